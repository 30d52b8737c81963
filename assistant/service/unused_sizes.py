"""Tells the user when an earlier shape has overruled what may have been their correction of it."""

import re
import shlex
from itertools import pairwise

from assistant.knowledge import knowledge_base
from assistant.service.size_answers import LONGEST_ANSWER
from assistant.sizes import crossed, input_of, may_be_about_the_input, sizes_in, without_rejected_sizes

_CLAUSE_END = re.compile(r"[.,;!?]\s")
# As people write a size. Programs print theirs in brackets, and those are mostly an inner tensor's.
_CROSSED = re.compile(r"(?<![\w.])[1-9][0-9]{0,5}(?: ?[xX\u00d7] ?[1-9][0-9]{0,5}){1,5}")
_IMAGE_RANK = 4


def hinted_size(words: str) -> str:
    """The last size that could be the input's, as it is written."""
    if len(words) > LONGEST_ANSWER:
        return ""
    lines = (
        line for line in words.splitlines() if not (line.startswith(">") or knowledge_base().match(line))
    )
    clauses = [clause for line in lines for clause in _CLAUSE_END.split(without_rejected_sizes(line))]
    sizes = _CROSSED.findall("\n".join(filter(may_be_about_the_input, clauses)))
    return "x".join(re.findall(r"\d+", sizes[-1])) if sizes else ""


def about_an_unused_size(written: str, command: str) -> str | None:
    """`command` repeats the repair, so it has each shape that was fixed."""
    size = next(iter(sizes_in(written)), None)
    if size is None:
        return None
    flags = [value for flag, value in pairwise(shlex.split(command)) if flag == "--shape"]
    shapes = [tuple(map(int, re.findall(r"\d+", flag.rpartition("=")[2]))) for flag in flags]
    ranks = (2, _IMAGE_RANK) if len(size) == 2 else (len(size),)
    if not any(len(shape) in ranks for shape in shapes) or any(_holds(it, size, written) for it in shapes):
        return None
    names = list(filter(None, map(input_of, flags)))
    choices = " or ".join(f"--shape {name}={crossed(size)}" for name in names) or f"--shape {crossed(size)}"
    return (
        f"The size {written} in your message was not used, because a shape was given before. "
        f"If it is the right one, send {choices}."
    )


def _holds(shape: tuple[int, ...], size: tuple[int, ...], written: str) -> bool:
    # A screen format such as 640x480 is read width first, but a shape may have been given as written.
    readings = (size,) if len(size) > 2 or crossed(size) == written else (size, size[::-1])
    return any(shape[start : start + len(size)] in readings for start in range(len(shape)))
