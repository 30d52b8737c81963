"""What a case asks once the user has added something to it."""

import re
from contextlib import suppress

from assistant.service.options import options_for, options_in
from assistant.service.records import Request, StoredFile
from assistant.service.size_answers import LONGEST_ANSWER, shape_flags, shapes_alone, size_alone
from assistant.sizes import for_other_inputs, if_present, input_of, parse_shape, sizes_in
from diagnoses.errors import BadInput
from diagnoses.targets import parse_target

_QUOTED = re.compile(r"'([^'\s]+)'")
_FLAGS = re.compile(r"--(?:shape|target)[ =]")


def extended(earlier: Request, addition: Request, question: str = "", error: str = "") -> Request:
    """`question` and `error` are what the earlier request was answered with."""
    inputs = {*map(input_of, earlier.shapes), *_QUOTED.findall(question + error)}
    addition = _as_answer(addition, inputs)
    if not addition.shapes and _brings_another_model(earlier.files, addition.files):
        earlier = _with_its_shape_as_a_hint(earlier)
    # Or a size from before the shape would come back with the next model.
    latest = _in_words(addition.shapes) if addition.shapes and sizes_in(earlier.text) else ""
    return Request(
        text="\n\n".join(filter(None, [earlier.text, addition.text.strip(), latest])),
        files=_files(earlier.files, addition.files),
        target=addition.target or earlier.target,
        shapes=_shapes(earlier.shapes, addition, question, error),
        options=options_for(addition.target, earlier.options) | addition.options,
    )


def _brings_another_model(earlier: list[StoredFile], added: list[StoredFile]) -> bool:
    old = {file.sha256 for file in earlier if file.may_hold_a_model}
    return bool(old) and any(file.kind == "model" and file.sha256 not in old for file in added)


def _with_its_shape_as_a_hint(request: Request) -> Request:
    """A shape with no name would be forced on any model. As a hint it fills only open axes that it fits."""
    text = "\n\n".join(filter(None, [request.text, _in_words(request.shapes)]))
    return request.model_copy(update={"text": text, "shapes": list(filter(input_of, request.shapes))})


def _in_words(shapes: list[str]) -> str:
    if len(shapes) != 1 or input_of(shapes[0]):
        return ""
    # As a list, since 640x480 in words would be read width first.
    return f"The input size is {list(parse_shape(shapes[0])[1])}"


def _shapes(earlier: list[str], addition: Request, question: str, error: str) -> list[str]:
    may_bring_a_model = any(file.may_hold_a_model for file in addition.files)
    if not may_bring_a_model:  # A mistyped name could not be taken back otherwise.
        earlier = [it for it in earlier if f"no input {input_of(it)!r}" not in error]
    if not addition.shapes:
        shapes = earlier if question else _corrected(earlier, addition.text)
        return list(map(if_present, shapes)) if may_bring_a_model else shapes
    return ([] if may_bring_a_model else for_other_inputs(earlier, addition.shapes)) + addition.shapes


def _corrected(earlier: list[str], text: str) -> list[str]:
    """A size in words is only a hint, which a shape that was given before would silently overrule."""
    said = sizes_in(f"The input size is {size}") if earlier and (size := size_alone(text)) else []
    if not said:
        return earlier
    size = "x".join(map(str, said[0]))
    if len(earlier) > 1:
        raise BadInput(f"Say which input that size is for, as in {input_of(earlier[-1]) or 'NAME'}={size}.")
    return ["".join(earlier[0].rpartition("=")[:2]) + size]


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
        return addition.model_copy(update={"text": f"The input size is {size}"})
    if not addition.shapes and (shapes := shape_flags(addition.text)):
        return addition.model_copy(update={"shapes": shapes})
    with suppress(BadInput):
        if words and " " not in words and parse_target(words):
            return addition.model_copy(update={"text": "", "target": words})
    return addition
