"""Gets a toolchain ready and sends a model to it."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import kb
from assistant.intake import Intake
from assistant.sizes import sizes_in
from diagnoses.child import OUT, run_in_child
from diagnoses.errors import Unavailable
from diagnoses.messages import Outcome, Request, Task
from diagnoses.settings import load_settings
from diagnoses.targets.release import Release
from diagnoses.toolchains import Environments


@dataclass(frozen=True)
class Case:
    intake: Intake
    said: str = ""
    matches: Sequence[kb.Match] = ()
    shapes: Sequence[tuple[str | None, tuple[int, ...]]] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    answer: str = ""
    """The user's answer about the size. It outranks log files, though `said` has those last."""

    @property
    def model(self) -> Path:
        assert self.intake.model
        return self.intake.model


@dataclass(frozen=True)
class Examination:
    outcome: Outcome
    folder: Path
    """Holds the outcome's files."""
    stem: str
    unavailable: str | None
    """Why the toolchain could not be had."""


def examine(
    case: Case, release: Release, task: Task, scratch: Path, progress: Callable[[str], None]
) -> Examination:
    settings = load_settings()
    toolchain, unavailable = None, None
    if release.packages and task != "load":
        try:
            toolchain = Environments(settings).ensure(release, progress)
        except Unavailable as error:
            unavailable = kb.mask(str(error))
    name = re.sub(r"[^\w.-]+", "_", case.model.name.removesuffix(".onnx"), flags=re.ASCII).strip("._-")
    stem = f"{name[:80] or 'model'}.{release.key}"
    request = Request(
        task=task,
        model=_anchored(case.model),
        data_files=[_anchored(path) for path in case.intake.data_files],
        samples=[_anchored(path) for path in case.intake.samples],
        target=release.toolchain,
        version=release.version,
        toolchain=toolchain,
        unavailable=bool(unavailable),
        shapes=list(case.shapes),
        size_hints=_size_hints(case),
        options=dict(case.options),
        stem=stem,
        settings=settings,
    )
    folder = Path(tempfile.mkdtemp(prefix="job-", dir=scratch)).resolve()
    return Examination(run_in_child(request, folder, progress), folder / OUT, stem, unavailable)


def _size_hints(case: Case) -> list[tuple[int, ...]]:
    answered = sizes_in(case.answer)
    return sorted(sizes_in(case.said), key=lambda size: size not in answered)


def _anchored(path: Path) -> Path:
    """Absolute, but a link keeps its own name and neighbours."""
    return path.parent.resolve() / path.name
