"""Reads a message's text: the failure in it, or else a target and a size."""

from collections.abc import Sequence

import kb
from assistant.conversation import words
from assistant.conversation.messages import Message
from assistant.conversation.notes import CAMERA_TOOLCHAINS, Failure, Note, digest
from assistant.knowledge import knowledge_base
from assistant.report import Finding
from assistant.service.options import options_in
from assistant.sizes import crossed, sizes_in
from diagnoses.errors import BadInput
from diagnoses.targets import parse_target


def failure_of(found: Sequence[kb.Match | Finding], version: str | None) -> Failure:
    first = found[0]
    matched, entry = first.confidence != "family", knowledge_base().get(first.id)
    return Failure(
        signature=digest(first.id, first.op, first.node, version, "" if matched else first.evidence),
        matched=matched,
        repairable=entry.repairable != "no" if entry else not matched,
        toolchain=first.toolchain,
        version=version,
        title=first.title,
        cause=first.explanation.split("\n\n")[0],
    )


def failure_in(text: str) -> Failure | None:
    if found := knowledge_base().match(text):
        return failure_of(found, found[0].version)
    return Failure(signature=digest(text.split())) if words.looks_like_a_log(text) else None


def read_words(message: Message) -> Note:
    text = message.text
    note = Note(
        failure=failure_in(text), explicit=message.addressed, aside=message.aside, asks=words.asks(text)
    )
    note.opens = message.opens
    if note.failure:
        _read_around_log(note, note.failure, text)
    elif not words.takes_leave(text):
        note.toolchain, note.version = words.target_in(text)
        note.options = words.options_asked_in(text)
        # Three means look like a shape.
        note.shapes = words.shapes_in(options_in(text)[1] if note.options else text)
        note.exact = any("=" in shape or shape.count("x") > 1 for shape in note.shapes)
        note.wants_advice = words.asks_how(text) and not note.version
    note.options |= message.options
    if message.target:
        try:
            target, note.version = parse_target(message.target.strip().replace(" ", "@", 1))
            note.toolchain = target.name
        except BadInput as refusal:
            note.complaint = str(refusal)
    if message.shapes:
        note.shapes, note.exact = message.shapes, True
    if note.failure or note.toolchain or note.version or note.shapes:
        note.text = text
    return note


def _read_around_log(note: Note, failure: Failure, text: str) -> None:
    """What must outlast this log when the next one replaces it."""
    named = dict(kb.named_toolchains(text))
    if "myriad" in named and failure.toolchain in CAMERA_TOOLCHAINS:
        note.toolchain, note.version = "myriad", named["myriad"]
    elif failure.toolchain in named and not failure.version:
        note.toolchain, note.version = failure.toolchain, named[failure.toolchain]
    note.shapes = [crossed(size) for size in sizes_in(text)[:1]]
