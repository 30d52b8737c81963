"""Runs one Request through `assistant.diagnose`, from stored files to stored files."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import assistant
from assistant.intake import gather
from assistant.report import Report
from assistant.service.files import refusing_when_full, safe_name, sha256_of
from assistant.service.records import Outcome, Request, StoredFile
from assistant.service.storage import Storage
from assistant.service.text_answers import TextAnswer
from assistant.service.unused_sizes import about_an_unused_size
from diagnoses.errors import BadInput


def analyse(
    request: Request, storage: Storage, scratch: Path, progress: Callable[[str], None] | None = None
) -> Outcome:
    with refusing_when_full(), tempfile.TemporaryDirectory(dir=scratch) as name:
        inputs, out = Path(name) / "inputs", Path(name) / "fixed"
        inputs.mkdir()
        files = sorted(request.files, key=lambda file: file.superseded)  # Its successor keeps the name.
        paths = [inputs / name for name in _distinct([file.name for file in files])]
        for file, path in zip(files, paths, strict=True):
            storage.fetch(file.sha256, path)
        paths = _without_replaced_models(dict(zip(paths, files, strict=True)), scratch)
        try:
            report = _diagnose(request, *paths, out=out, progress=progress)
        except BadInput as error:
            raise BadInput(str(error).replace(f"{inputs}/", "")) from None
        if unused := about_an_unused_size(request.hinted_size, report.command or ""):
            report.summary.append(unused)
        artifacts = _store_artifacts(report, storage)
        return Outcome(report=_without_folders(report, inputs, out), artifacts=artifacts)


def analyse_text(request: Request) -> Outcome:
    """The same for a request with no files, which needs no disk."""
    return Outcome(report=_diagnose(request))


def answer_text(request: Request, request_json: str | None = None) -> TextAnswer:
    """`request_json` is the request's JSON, if the caller has it."""
    return TextAnswer.of(request, _diagnose(request), request_json)


def _diagnose(
    request: Request, *paths: Path, out: Path | None = None, progress: Callable[[str], None] | None = None
) -> Report:
    return assistant.diagnose(
        *paths,
        text=request.text,
        target=request.target,
        shapes=request.shapes,
        options=request.options,
        out=out,
        progress=progress,
    )


def _without_replaced_models(files: dict[Path, StoredFile], scratch: Path) -> list[Path]:
    if not any(file.round for file in files.values()):
        return list(files)
    with_a_model = {
        path
        for path, file in files.items()
        if file.kind == "model" or (file.kind == "archive" and _holds_a_model(path, scratch))
    }
    rounds = {files[path].round for path in with_a_model}
    first_kept = max(rounds) if len(rounds) > 1 else 0
    return [
        path
        for path, file in files.items()
        if (file.round >= first_kept or file.outlasts_its_model)
        and (path in with_a_model or not file.superseded)
    ]


def _holds_a_model(archive: Path, scratch: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        try:
            return gather([archive], "", Path(folder)).model is not None
        except BadInput:  # It may hold only a model's data. A real fault is reported by the diagnosis.
            return False


def _distinct(names: list[str]) -> list[str]:
    """Every pasted screenshot is called image.png. The first of a name keeps it."""
    taken: dict[str, None] = {}
    for name in map(safe_name, names):
        free, number = name, 1
        while free in taken:
            number += 1
            free = f"{number}-{name}"
        taken[free] = None
    return list(taken)


def _store_artifacts(report: Report, storage: Storage) -> list[StoredFile]:
    stored = []
    names = _distinct([artifact.path for artifact in report.artifacts])
    for artifact, name in zip(report.artifacts, names, strict=True):
        path = Path(artifact.path)
        file = StoredFile(name=name, sha256=sha256_of(path), size=path.stat().st_size, kind=artifact.kind)
        storage.put(file.sha256, path)
        artifact.path = name
        stored.append(file)
    return stored


def _without_folders(report: Report, inputs: Path, out: Path) -> Report:
    """The server's folders mean nothing to the user."""
    text = json.dumps(report.model_dump())
    for folder, plain in ((f"{inputs}/", ""), (str(out), out.name)):
        text = text.replace(json.dumps(folder)[1:-1], plain)
    return Report.model_validate_json(text)
