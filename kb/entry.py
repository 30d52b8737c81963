"""One known failure, read from its file. docs/adding-an-entry.md describes the format."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from kb.documents import BadDocument, Document
from kb.phrases import Phrases

Repairable = Literal["yes", "maybe", "no"]
Role = Literal["cause", "symptom", "fallback", "warning"]

REPAIRABLE_TOOLCHAINS = ("opencv", "openvino", "myriad", "barracuda", "sentis", "onnxruntime")
SHORTEST_ANCHOR = 6
ID_PATTERN = r"[a-z0-9][a-z0-9_-]*/[a-z0-9][a-z0-9._-]*"

_KEYS = (
    *("title", "match", "requires", "unless", "ops", "op", "role", "priority", "repairable"),
    *("versions", "default_version", "sources", "examples", "reproduce"),
)
_ALWAYS_DEFINED = {"op", "op_name", "node", "version", "ops", "op_advice", "host"}
_FIX_HEADING = re.compile(r"^## Fix[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    log: str
    op: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class Reproduction:
    """A tiny model, in ONNX's text syntax, that provokes the message on a real toolchain."""

    model: str
    fails: str
    fixed: str | None = None
    script: str | None = None


@dataclass(frozen=True)
class Entry:
    id: str
    toolchain: str
    title: str
    explanation: str
    remedy: str
    match: Phrases
    requires: Phrases
    unless: Phrases
    ops: tuple[str, ...]
    op: str | None
    role: Role
    priority: int
    repairable: Repairable
    versions: str
    default_version: str | None
    sources: tuple[str, ...]
    examples: tuple[Example, ...]
    reproduction: Reproduction | None
    path: Path

    @cached_property
    def captures(self) -> set[str]:
        return {name for phrase in self.match + self.requires for name in phrase.names}

    @cached_property
    def rank(self) -> tuple[bool, int, int]:
        """Among entries that match one error, the lowest wins."""
        return self.role == "fallback", -self.priority, -bool(self.ops) - bool(self.requires)

    @cached_property
    def advises_on_ops(self) -> bool:
        return "op_advice" in self.explanation + self.remedy


def entry_id(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def read_entry(path: Path, *, validate: bool) -> Entry:
    """Read an entry. `validate` also compiles its phrases and templates, which takes longer."""
    document = Document(path, _KEYS)
    heading = _FIX_HEADING.search(document.body)
    if not heading:
        raise BadDocument(path, document.body_line, "the text needs an explanation, then a `## Fix` heading")
    entry = Entry(
        id=entry_id(path),
        toolchain=path.parent.name,
        title=document.text("title"),
        explanation=document.body[: heading.start()],
        remedy=document.body[heading.end() :],
        match=document.phrases("match"),
        requires=document.phrases("requires"),
        unless=document.phrases("unless"),
        ops=document.texts("ops"),
        op=document.text("op", "") or None,
        role=cast(Role, document.text("role", "cause", ("cause", "symptom", "fallback", "warning"))),
        priority=int(document.text("priority", "0", [str(number) for number in range(-3, 4)])),
        repairable=cast(Repairable, document.text("repairable", "no", ("yes", "maybe", "no"))),
        versions=document.text("versions", ""),
        default_version=document.text("default_version", "") or None,
        sources=document.texts("sources"),
        examples=_examples(document),
        reproduction=_reproduction(document),
        path=path,
    )
    if validate:
        _validate_fields(entry, document)
        _validate_templates(entry, document)
    return entry


def _examples(document: Document) -> tuple[Example, ...]:
    examples = document.fields.get("examples") or []
    return tuple(
        Example(example)
        if isinstance(example, str)
        else Example(**document.record("examples", example, {"log"}, {"op", "node"}))
        for example in (examples if isinstance(examples, list) else [examples])
    )


def _reproduction(document: Document) -> Reproduction | None:
    if "reproduce" not in document.fields:
        return None
    fields = document.fields["reproduce"]
    return Reproduction(**document.record("reproduce", fields, {"model", "fails"}, {"fixed", "script"}))


def _validate_fields(entry: Entry, document: Document) -> None:
    if not re.fullmatch(ID_PATTERN, entry.id):
        raise BadDocument(entry.path, 1, "name the file <toolchain>/<name>.md, in lower case with no spaces")
    if not entry.match:
        raise document.error("match", "'match' needs at least one phrase")
    for key, phrases in (("match", entry.match), ("requires", entry.requires), ("unless", entry.unless)):
        for phrase in phrases:
            if phrase.anchor_letters < (SHORTEST_ANCHOR if key == "match" else 2):
                message = f"{phrase.source!r} is too general: it needs a longer stretch of fixed words"
                raise document.error(key, message, phrase.source)
            try:
                phrase.validate()
            except ValueError as error:
                raise document.error(key, str(error), phrase.source) from error
    if entry.repairable != "no" and entry.toolchain not in REPAIRABLE_TOOLCHAINS:
        raise document.error("repairable", f"only {', '.join(REPAIRABLE_TOOLCHAINS)} can be repaired")
    if entry.default_version and not re.fullmatch(r"\d+(\.\d+){1,3}", entry.default_version):
        raise document.error("default_version", "'default_version' must be a version, such as 4.6.0")
    for source in entry.sources:
        if not re.fullmatch(r"https?://[^\s<>\"]+", source):
            raise document.error("sources", f"{source!r} is not a web address", source)
    if not entry.explanation.strip() or not entry.remedy.strip():
        raise BadDocument(entry.path, document.body_line, "both the explanation and the fix need some text")


def _validate_templates(entry: Entry, document: Document) -> None:
    from kb import templates

    for source, first_line in (
        (entry.title, document.line_of("title")),
        (entry.explanation, document.body_line),
        (entry.remedy, document.body_line + entry.explanation.count("\n")),
    ):
        try:
            templates.validate(source, entry.captures | _ALWAYS_DEFINED)
        except templates.BadTemplate as error:
            raise BadDocument(entry.path, first_line + error.line - 1, str(error)) from error
