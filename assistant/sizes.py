"""Reads input sizes from `--shape` values, logs and the user's words."""

import re
from collections.abc import Sequence

from diagnoses.errors import BadInput

LARGEST_INPUT = 2**28
"""Elements. Larger inputs would not fit in memory beside the model's own tensors."""

_TIMES = r" ?[xX\u00d7*] ?"
_CROSSED = re.compile(rf"(?<![\w.])[1-9]\d{{0,5}}(?:{_TIMES}[1-9]\d{{0,5}}){{1,5}}(?=px|[^\w]|$)(?!\.\d)")
_LISTED = re.compile(r"[\[({] ?([1-9]\d{0,5}(?:(?:, ?| )[1-9]\d{0,5}){1,5}) ?[\])}]")
_AFTER_A_KEY = re.compile(
    r"(?:imgsz|img[-_ ]?size|--img|image[-_ ]size|input[-_ ]size)\W{1,3}(?:is |of )?(\d{2,4})\b"
    r"(?:( by | )([1-9]\d{1,3})(?=\s*(?:$|--|[.,;](?!\d))))?"
)
_SIDE = re.compile(r"\b(height|width|h|w)(?: is | of | ?[=:] ?| )(\d{1,5})\b")
_CUE = re.compile(
    r"input[-_ ]?(shape|size|resolution)|--shape|--input|imgsz|img[-_ ]?size|image[-_ ]size|randn?\($"
    r"|\b(inputs?|images?|frames?|size|shape|resolution) (is|are|of|was)\b|\binputs?:? $"
    r"|\b(trained|exported|runs?) (it )?(at|on|with|for)\b|\b(takes|expects|feed|it'?s|it is)\b"
)
_A_CAMERAS = re.compile(
    rf"\b(?:camera|webcam|screen|monitor)(?:'s)? (?:resolution |size )?(?:is|has|gives) \d+{_TIMES}\d+"
)
_REJECTED = re.compile(
    r"(?i),? ?\b(?:(?:and )?(?<!why )not|instead of|rather than) "
    rf"[1-9]\d{{0,5}}(?:(?:{_TIMES}| by )\d{{1,6}}){{1,5}}"
)
_WORKS = re.compile(r"(?i)\b(?:works?|runs?|loads?|fine|but not)\b")
NOT_AN_INPUT = re.compile(r"(?i)\b(?:camera|webcam|screen|monitor|display|video|kernel|output)s?\b")
# People name screen formats width first, and everything else in the order of the model's axes.
_SCREENS = {(320, 240), (640, 360), (640, 400), (640, 480), (800, 600), (1280, 720), (1920, 1080)}
_SHORT_MESSAGE = 60
SIZE_ANSWER = "The input size is "
"""How an answer about the size is put among a case's words."""


def sizes_in(text: str) -> list[tuple[int, ...]]:
    """Input sizes that the text states: latest first, a camera's last. A pair is height, then width."""
    found: list[tuple[int, ...]] = []
    cameras: list[tuple[int, ...]] = []
    needs_cue = len(text.strip()) > _SHORT_MESSAGE
    for line in text.lower().replace("\u2019", "'").splitlines():
        if len(line) < 4000 and (sizes := _in_line(without_rejected_sizes(line), needs_cue)):
            (cameras if _has_only_a_cameras_size(line) else found).extend(sizes)
    return list(dict.fromkeys(reversed(cameras + found)))[:8]


def _has_only_a_cameras_size(line: str) -> bool:
    rest = _A_CAMERAS.sub("", line)
    return rest != line and not _in_line(rest, needs_cue=False)


def _in_line(line: str, needs_cue: bool) -> list[tuple[int, ...]]:
    sides = {name[0]: int(size) for name, size in _SIDE.findall(line)}
    if len(sides) == 2 and all(sides.values()):
        return [(sides["h"], sides["w"])]
    found: list[tuple[int, ...]] = []
    for pattern in (_CROSSED, _LISTED):
        for match in pattern.finditer(line):
            # A log is full of inner tensors' shapes, so a size counts only beside words about the input.
            before = line[max(match.start() - 40, 0) : match.start() + (pattern is _LISTED)]
            after = line[match.end() : match.end() + 8]
            cued = _CUE.search(before) or _CUE.search(before[:-1]) or re.match(r" (input|image)", after)
            if cued or not needs_cue or match[0] == line.strip(" ."):
                size = tuple(map(int, re.findall(r"\d+", match[0])))
                found.append(size[::-1] if size in _SCREENS and pattern is _CROSSED else size)
    return found or [_pair(*sides) for sides in _AFTER_A_KEY.findall(line) if int(sides[0])]


def _pair(first: str, between: str, second: str) -> tuple[int, ...]:
    size = int(first), int(second or first)
    return size[::-1] if between == " by " and size in _SCREENS else size


def crossed(size: Sequence[int]) -> str:
    return "x".join(map(str, size))


def may_be_about_the_input(clause: str) -> bool:
    return "input" in clause.lower() or not NOT_AN_INPUT.search(clause)


def since_the_size_answer(words: str) -> str:
    return words[words.rfind(SIZE_ANSWER) :] if SIZE_ANSWER in words else ""


def without_rejected_sizes(text: str) -> str:
    """Leaves "48x64" of "48x64, not 24x32". After "it works at 48x64", the other one is wanted."""
    return text if _WORKS.search(text) else _REJECTED.sub("", text)


def if_present(shape: str) -> str:
    """A named shape, marked so that a model without that input passes it over."""
    name, _, dims = shape.rpartition("=")
    return f"{name}?={dims}" if name and not name.endswith("?") else shape


def input_of(shape: str) -> str:
    """The name in a shape, if any."""
    return shape.rpartition("=")[0].removesuffix("?")


def for_other_inputs(earlier: Sequence[str], told: Sequence[str]) -> list[str]:
    """The earlier shapes that `told` leaves standing. One with no name could be for any input."""
    names = set(map(input_of, told))
    by_name = {} if "" in names else {input_of(shape): shape for shape in earlier}
    return [shape for name, shape in by_name.items() if name and name not in names]


def parse_shape(value: str) -> tuple[str | None, tuple[int, ...]]:
    """`[NAME=]1x3x224x224`, also with commas or brackets."""
    name, _, dims = value.rpartition("=")
    parts = re.split(r"\s*[xX\u00d7*,]\s*|\s+", dims.strip().strip("[]()").strip())
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", part) for part in parts):
        raise BadInput(f"{value!r} is not a shape. Give positive sizes, as in 1x3x224x224 or NAME=1x128.")
    shape, elements = tuple(map(int, parts)), 1
    for size in shape:
        elements *= size
    if elements > LARGEST_INPUT:
        raise BadInput(f"The shape {value} has more than the limit of {LARGEST_INPUT:,} elements.")
    return name.strip() or None, shape
