"""Recognises a message that gives a size or shapes, such as "sorry, I meant 48 by 64"."""

import re
from collections.abc import Collection

from assistant.sizes import NOT_AN_INPUT, input_of, sizes_in, without_rejected_sizes

_NUMBERS = re.compile(r"\d{1,6}(?:(?: ?[xX\u00d7*,] ?| by | )\d{1,6}){0,5}(?: ?px)?\.?")
_SIZE_NAMES = ("size", "shape", "imgsz", "resolution")
_LABEL = re.compile("|".join([*_SIZE_NAMES, "^(?:input|[nbchw](?:x?[nbchw]){1,3})$"]), re.IGNORECASE)
# A message of these words and one size can mean nothing else.
_AROUND_A_SIZE = """
actually and be but correction i input instead is it its make mean meant no oops pixels please px real really
s set should sorry the to try use wait
"""
_FILLERS = frozenset((*_AROUND_A_SIZE.split(), *_SIZE_NAMES))
_INTERJECTION = re.compile(r"\s*[a-z]+, (?=[a-z])")
_OTHER_MARK = re.compile(r"[^\w\s,.!:=*\u00d7'\u2019]")  # As in "#123", "100%" or a question.
_DIMS = r"\d{1,9}(?:[x\u00d7,]\d{1,9})"
_NAME = r"[^\s=,;`'\"(]+"
_SHAPE_FLAG = re.compile(rf"--shape[ =]['\"]?((?:{_NAME}=)?{_DIMS}+)(?!\w|\.\d)")
_NAMED_SHAPE = re.compile(rf"(?<![^\s,;`'\"(])({_NAME})=({_DIMS}+)(?!\w|\.\d)")
_ORDER = re.compile(
    r"(?im)(?:\b(?:use|try|run|add|set)(?: it)?(?: with)? `?|onnx-medic .*|^--target \S+ )--shape"
)
_DOUBT = re.compile(r"(?im)^\s*>|\d(?: ?[x\u00d7] ?| by )\d|(?:\bnot|n't|\bshould i|\bwhy)\b[^.,]*--shape")
LONGEST_ANSWER = 500
# In "it is 11" or "try 2022", a lone number is more likely an opset or a release.
_NO_SIDES = (*range(9, 16), *range(17, 24), *range(2018, 2031))


def size_alone(text: str) -> str | None:
    """Its numbers, as in 48x64."""
    if len(text) > LONGEST_ANSWER or _OTHER_MARK.search(text):
        return None
    text = without_rejected_sizes(text.lower())
    numbers = _NUMBERS.search(text)
    if not numbers:
        return None
    words = _words_in(f"{text[: numbers.start()]} {text[numbers.end() :]}")
    sides = re.findall(r"\d+", numbers[0])
    is_doubtful = len(sides) == 1 and int(sides[0]) in _NO_SIDES and words and words.isdisjoint(_SIZE_NAMES)
    return "x".join(sides) if words <= _FILLERS and not is_doubtful else None


def shapes_alone(text: str, inputs: Collection[str]) -> list[str]:
    """Each NAME=1x3x24x32 of a message that says nothing else. `inputs` are the names known so far."""
    text = without_rejected_sizes(text).replace("--shape=", "--shape ")
    pairs, rest = _NAMED_SHAPE.findall(text), _NAMED_SHAPE.sub(" ", text)
    are_inputs = "--shape" in rest or all(pair[0] in inputs or _may_be_an_input(*pair) for pair in pairs)
    is_plain = are_inputs and "?" not in rest and _words_in(rest.lower()) <= _FILLERS
    return [f"{name}={dims}" for name, dims in pairs] if is_plain else []


def _may_be_an_input(name: str, dims: str) -> bool:
    """Not "imgsz=640x640", "HxW=48x64", "kernel=3x3" or "anchors=10,13,16,30"."""
    return not (_LABEL.search(name) or NOT_AN_INPUT.search(name) or "," in dims)


def shape_flags(text: str) -> list[str]:
    """The values of `--shape` among other words, if it is asked for, and no other size is given."""
    rest = _SHAPE_FLAG.sub("--shape", text)
    if not _ORDER.search(rest) or _DOUBT.search(rest) or sizes_in(rest):
        return []
    return list({input_of(shape): shape for shape in _SHAPE_FLAG.findall(text)}.values())


def _words_in(text: str) -> set[str]:
    start = opening.end() if (opening := _INTERJECTION.match(text)) else 0
    return set(re.findall(r"\w+", text[start:]))
