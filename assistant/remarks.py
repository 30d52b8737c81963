"""The user's latest words, which may correct a size that a log or a shape gave."""

from collections.abc import Sequence

from assistant.knowledge import knowledge_base
from assistant.sizes import NOT_AN_INPUT, sizes_in
from diagnoses.messages import Outcome

_LONGEST_REMARK = 500
_IMAGE_RANK = 4


def last_remark(text: str) -> str:
    """The last paragraph, unless it is a log or about another size than the input's."""
    remark = text.strip().rpartition("\n\n")[2]
    if len(remark) > _LONGEST_REMARK or not sizes_in(remark) or knowledge_base().match(remark):
        return ""
    return "" if NOT_AN_INPUT.search(remark) and "input" not in remark.lower() else remark


def about_an_overruled_size(remark: str, outcome: Outcome) -> str | None:
    size, frozen = next(iter(sizes_in(remark)), ()), outcome.frozen_shapes
    if not size or any(_holds(shape, size, remark) for shape in frozen.values()):
        return None
    ranks = (len(size), _IMAGE_RANK) if len(size) == 2 else (len(size),)
    names = [name for name, shape in frozen.items() if len(shape) in ranks]
    if not names:
        return None
    name = f"{names[0]}=" if len(outcome.inputs) > 1 else ""
    return (
        f"The size {_crossed(size)} in your text was not used, because a shape was given. "
        f"If it is the right one, use --shape {name}{_crossed(size)}."
    )


def _holds(shape: Sequence[int], size: tuple[int, ...], remark: str) -> bool:
    # A screen format such as 640x480 is read width first, but a shape may have been given as written.
    readings = (size,) if len(size) > 2 or _crossed(size) in remark else (size, size[::-1])
    return any(tuple(shape[start : start + len(size)]) in readings for start in range(len(shape)))


def _crossed(size: Sequence[int]) -> str:
    return "x".join(map(str, size))
