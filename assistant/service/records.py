"""What the service keeps. It is stored as JSON: a field may be added, with a default, but never changed."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field

from assistant.report import Report

State = Literal["queued", "running", "done", "failed"]
Fault = Literal["input", "server"]

_INLINE_BYTES = 32 * 1024**2


class StoredFile(BaseModel, frozen=True):
    name: str
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """It names the file in storage, and may come from a worker."""
    size: int
    kind: str
    """What `intake.sniff` saw in an upload, or the kind of an artifact."""
    round: int = 0
    """Rises with each follow-up that may bring a model. A model replaces those of earlier rounds."""
    superseded: bool = False
    """An archive whose name a later one has. It counts only while it holds the latest model."""

    @property
    def may_hold_a_model(self) -> bool:
        return self.kind in ("model", "archive")

    @property
    def outlasts_its_model(self) -> bool:
        return self.kind in ("text", "image", "sample")


class Request(BaseModel):
    """The arguments of `assistant.diagnose`, with files by hash."""

    # Factories, since pydantic would deep-copy each plain default.
    text: str = ""
    files: list[StoredFile] = Field(default_factory=list)
    target: str | None = None
    shapes: list[str] = Field(default_factory=list)
    options: dict[str, str] = Field(default_factory=dict)
    hinted_size: str = ""
    """A size in a follow-up's words, beside an earlier shape. The reply says if it was not used."""

    @property
    def needs_worker(self) -> bool:
        """Whether a file has to be unpacked, run or read by eye. The server does none of that itself."""
        return any(
            file.kind in ("model", "archive", "image") or file.size > _INLINE_BYTES for file in self.files
        )


class Outcome(BaseModel):
    """How a case ended: with a report, or with an error and whose fault it was."""

    report: Report | None = None
    artifacts: list[StoredFile] = Field(default_factory=list)
    error: str | None = None
    fault: Fault | None = None


@dataclass(frozen=True)
class Case:
    id: str
    """Cannot be guessed: whoever has it may read and delete the case."""
    created: float
    expires: float
    state: State
    request: Request
    origin: str | None = None
    family: str | None = None
    step: str = ""
    report: Report | None = None
    artifacts: list[StoredFile] = field(default_factory=list)
    error: str | None = None
    fault: Fault | None = None

    @property
    def finished(self) -> bool:
        return self.state in ("done", "failed")


@dataclass(frozen=True)
class Event:
    id: int
    origin: str
    kind: str
    case_id: str | None
    data: dict[str, Any]
    attempts: int
