"""What a case asks once the user has added something to it."""

import re
from contextlib import suppress

from assistant.service.options import options_for, options_in
from assistant.service.records import Request, StoredFile
from assistant.service.size_answers import LONGEST_ANSWER, shape_flags, shapes_alone, size_alone
from assistant.service.unused_sizes import hinted_size
from assistant.sizes import SIZE_ANSWER, crossed, for_other_inputs, if_present, input_of, sizes_in
from diagnoses.errors import BadInput
from diagnoses.targets import parse_target

_QUOTED = re.compile(r"'([^'\s]+)'")
_TARGET_FLAG = re.compile(r"--target[ =]([a-z]+(?:@\d+(?:\.\d+)*)?)")
_FLAGS = re.compile(r"--(?:shape|target)[ =]")


def extended(earlier: Request, addition: Request, question: str = "", error: str = "") -> Request:
    """`question` and `error` are what the earlier request was answered with."""
    inputs = {*map(input_of, earlier.shapes), *_QUOTED.findall(question + error)}
    addition = _as_answer(addition, inputs)
    shapes = _shapes(earlier.shapes, addition, question, error)
    is_only_a_hint = shapes and not addition.shapes and not size_alone(addition.text)
    return Request(
        text="\n\n".join(filter(None, [earlier.text, addition.text.strip()])),
        files=_files(earlier.files, addition.files),
        target=addition.target or earlier.target,
        shapes=shapes,
        options=options_for(addition.target, earlier.options) | addition.options,
        hinted_size=hinted_size(addition.text) if is_only_a_hint else "",
    )


def _shapes(earlier: list[str], addition: Request, question: str, error: str) -> list[str]:
    may_bring_a_model = any(file.may_hold_a_model for file in addition.files)
    if not addition.shapes:
        shapes = earlier if question else _corrected(earlier, addition.text, error)
        return list(map(if_present, shapes)) if may_bring_a_model else shapes
    others = [] if may_bring_a_model else for_other_inputs(earlier, addition.shapes)
    return [it for it in others if not _is_misnamed(it, error)] + addition.shapes


def _is_misnamed(shape: str, error: str) -> bool:
    """Such a name could not be taken back otherwise."""
    return f"no input {input_of(shape)!r}" in error


def _corrected(earlier: list[str], text: str, error: str) -> list[str]:
    """A size in words is only a hint, which a shape that was given before would silently overrule."""
    said = sizes_in(SIZE_ANSWER + size) if earlier and (size := size_alone(text)) else []
    if not said:
        return earlier
    size = crossed(said[0])
    if len(earlier) > 1:
        raise BadInput(f"Say which input that size is for, as in {input_of(earlier[-1]) or 'NAME'}={size}.")
    return [size if _is_misnamed(earlier[0], error) else "".join(earlier[0].rpartition("=")[:2]) + size]


def _files(earlier: list[StoredFile], added: list[StoredFile]) -> list[StoredFile]:
    # Only a worker may look into an archive, so it is left to tell whether one holds a model.
    if any(file.kind == "model" for file in added) and any(file.kind == "model" for file in earlier):
        earlier = [file for file in earlier if file.outlasts_its_model]
    kept = []
    for file in earlier:
        successors = [new for new in added if _replaces(new, file)]
        if not successors:
            kept.append(file)
        elif file.kind == "archive" and all(new.sha256 != file.sha256 for new in successors):
            kept.append(file.model_copy(update={"superseded": True}))
    rounds = [file.round for file in kept if file.may_hold_a_model]
    latest = max(rounds) + any(file.may_hold_a_model for file in added) if rounds else 0
    return [*kept, *(file.model_copy(update={"round": latest}) for file in added)]


def _replaces(new: StoredFile, old: StoredFile) -> bool:
    """Logs add up, whatever their names. A corrected script or config, or another blob, does not."""
    if new.kind in ("text", "image") and not new.name.lower().endswith((".py", ".json")):
        return False
    return new.name == old.name or new.kind == old.kind == "blob"


def _as_answer(addition: Request, inputs: set[str]) -> Request:
    """Below a log, a bare size or name could be part of it. Sent alone, it is meant as a fact."""
    if not 0 < len(addition.text.strip()) <= LONGEST_ANSWER:
        return addition
    options, rest = options_in(addition.text)
    if options:
        addition = addition.model_copy(update={"text": rest, "options": options | addition.options})
    words = _FLAGS.sub("", addition.text).strip()
    if shapes := shapes_alone(addition.text, inputs):
        return addition.model_copy(update={"text": "", "shapes": shapes})
    if "=" not in words and (size := size_alone(words)):
        if "--shape" in addition.text:
            return addition.model_copy(update={"text": "", "shapes": [size]})
        return addition.model_copy(update={"text": SIZE_ANSWER + size})
    if not addition.shapes and (shapes := shape_flags(addition.text)):
        return addition.model_copy(
            update={"shapes": shapes, "target": addition.target or _target(addition.text)}
        )
    with suppress(BadInput):
        if words and " " not in words and parse_target(words):
            return addition.model_copy(update={"text": "", "target": words})
    return addition


def _target(command: str) -> str | None:
    flag = _TARGET_FLAG.search(command)
    return flag[1] if flag else None
