"""Sorts what the user sent by its content."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import kb
from assistant import limits
from assistant.intake.camera_files import is_camera_file
from assistant.intake.refusals import REFUSALS, refusal
from assistant.intake.sniffing import sniff
from diagnoses.errors import BadInput

if TYPE_CHECKING:
    from assistant.intake.archives import Unpacker

__all__ = ["Intake", "gather", "sniff"]

_LOG_SUFFIXES = {".log", ".txt", ".out", ".err", ".md"}


@dataclass(slots=True)
class Intake:
    texts: list[str] = field(default_factory=list)
    """Logs and the user's words."""
    packed_texts: list[str] = field(default_factory=list)
    """Text found in archives, which may be a log or just a README."""
    model: Path | None = None
    data_files: list[Path] = field(default_factory=list)
    """Files that may be the model's external data."""
    samples: list[Path] = field(default_factory=list)
    blobs: list[Path] = field(default_factory=list)
    camera_files: list[str] = field(default_factory=list)
    """The text of DepthAI scripts and decoder configs."""
    notes: list[str] = field(default_factory=list)
    text_named_as_model: Path | None = None


def gather(paths: Sequence[Path], text: str, scratch: Path) -> Intake:
    """Raises BadInput for what cannot be used. Archives are unpacked under `scratch`."""
    _refuse_above(len(text), limits.LOG_BYTES, "The text", "Send the part around the first error.")
    if not paths and text.strip():
        return Intake([text])
    sorter = _Sorter(scratch)
    if text.strip():
        sorter.intake.texts.append(text)
    for path in paths:
        try:
            sorter.add(_regular_file(path, scratch), depth=0)
        except OSError as error:
            raise BadInput(f"{path} cannot be read: {error.strerror or error}.") from None
    return sorter.finish()


def _regular_file(path: Path, scratch: Path) -> Path:
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name the model and the log in it.")
    if path.is_file():
        return path
    # A pipe, as from `<(command)`, can be read only once.
    copy = scratch / f"piped-{path.name}"
    with path.open("rb") as source, copy.open("wb") as sink:
        while sink.tell() <= limits.MODEL_BYTES and (chunk := source.read(1 << 20)):
            sink.write(chunk)
    return copy


def _refuse_above(size: int, limit: int, what: str, advice: str) -> None:
    if size > limit:
        raise BadInput(f"{what} is larger than the limit of {limits.in_words(limit)}. {advice}")


class _Sorter:
    def __init__(self, scratch: Path) -> None:
        self.intake = Intake()
        self._scratch = scratch
        self._models: list[Path] = []
        self._unusable: list[tuple[Path, str, bool]] = []

    @cached_property
    def _unpacker(self) -> "Unpacker":
        from assistant.intake.archives import Unpacker

        return Unpacker(self._scratch)

    def add(self, path: Path, depth: int) -> None:
        kind, size = sniff(path), path.stat().st_size
        if kind == "html" and path.suffix.lower() in {".html", ".htm", *_LOG_SUFFIXES}:
            kind = "text"
        if kind != "model":
            self.intake.data_files.append(path)
        if kind == "model":
            _refuse_above(size, limits.MODEL_BYTES, path.name, "Send the log alone for a diagnosis.")
            self._models.append(path)
        elif kind == "archive":
            self._add_archive(path, depth)
        elif kind == "sample":
            _refuse_above(size, limits.SAMPLE_BYTES, path.name, "Send one input, not a data set.")
            self.intake.samples.append(path)
        elif kind == "blob":
            _refuse_above(size, limits.MODEL_BYTES, path.name, "No camera could load it.")
            self.intake.blobs.append(path)
        elif kind == "text":
            self._add_text(path, size, packed=depth > 0)
        elif kind == "image":
            self._add_screenshot(path, packed=depth > 0)
        elif kind in REFUSALS:
            self._unusable.append((path, kind, depth > 0))

    def _add_archive(self, path: Path, depth: int) -> None:
        if depth >= limits.ARCHIVE_DEPTH:
            raise BadInput(f"{path.name} is nested in {depth} other archives. Pack the files once.")
        members = [
            member
            for member in self._unpacker.unpack(path)
            if "__MACOSX" not in member.parts and not member.name.startswith(("._", ".DS_Store"))
        ]
        if not members:
            raise BadInput(f"{path.name} is an archive with no files in it. Pack it again.")
        for member in members:
            if len(members) == 1 and sniff(member) != "archive":
                self.add(member, 0)  # A file packed alone is what the user means to send.
            else:
                self.add(member, depth + 1)

    def _add_text(self, path: Path, size: int, packed: bool) -> None:
        if packed and size > limits.LOG_BYTES and path.suffix.lower() not in _LOG_SUFFIXES:
            return
        _refuse_above(size, limits.LOG_BYTES, path.name, "Send the part around the first error.")
        text = kb.decode(path.read_bytes())
        said = self.intake.packed_texts if packed else self.intake.texts
        (self.intake.camera_files if is_camera_file(text) else said).append(text)
        if path.suffix.lower() == ".onnx":
            self.intake.text_named_as_model = path

    def _add_screenshot(self, path: Path, packed: bool) -> None:
        if packed:
            return  # Pictures in an archive are usually test images, and reading each takes seconds.
        from assistant.screenshots import read_screenshot

        try:
            text = read_screenshot(path)
        except ValueError as error:
            raise BadInput(str(error)) from None
        self.intake.texts.append(text)
        read = " ".join(kb.mask(text).split())[:1500]
        self.intake.notes.append(f"Read from {path.name}: {read}" if read else f"{path.name} shows no text.")

    def finish(self) -> Intake:
        intake = self.intake
        if self._models:
            intake.model, *others = self._models
            if not all(filecmp.cmp(intake.model, other, shallow=False) for other in others):
                names = ", ".join(model.name for model in self._models[:5])
                raise BadInput(f"There are {len(self._models)} models ({names}). Send one at a time.")
        # The file most likely meant as the model is reported first.
        for path, kind, packed in sorted(self._unusable, key=lambda item: item[0].suffix != ".onnx"):
            named_as_model = path.suffix.lower() == ".onnx"
            if intake.model and not named_as_model and (packed or kind in ("binary", "empty")):
                continue
            if packed and not named_as_model and kind in ("binary", "empty", "html"):
                continue
            if intake.model and not named_as_model:
                intake.notes.append(f"Not used: {refusal(path.name, kind)}")
            elif kind == "empty" and path.suffix.lower() in _LOG_SUFFIXES:
                if not intake.texts:
                    raise BadInput(f"{path.name} is empty. Errors go to stderr: save them with `2> FILE`.")
            else:
                raise refusal(path.name, kind)
        if not (intake.model or intake.texts or intake.packed_texts or intake.blobs or intake.camera_files):
            raise BadInput("There is no log, question or ONNX model to look at. Send at least one.")
        return intake
