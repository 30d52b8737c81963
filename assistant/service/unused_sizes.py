"""Tells the user when an earlier shape has overruled what may have been their correction of it."""

import re
import shlex
from itertools import pairwise

from assistant.knowledge import knowledge_base
from assistant.service.size_answers import LONGEST_ANSWER
from assistant.sizes import NOT_AN_INPUT, input_of, sizes_in, without_rejected_sizes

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
    about_inputs = [it for it in clauses if "input" in it.lower() or not NOT_AN_INPUT.search(it)]
    sizes = _CROSSED.findall("\n".join(about_inputs))
    return "x".join(re.findall(r"\d+", sizes[-1])) if sizes else ""


def about_an_unused_size(written: str, command: str) -> str | None:
    """`command` repeats the repair, so it has each shape that was fixed."""
    flags = [value for flag, value in pairwise(shlex.split(command)) if flag == "--shape"]
    shapes = [tuple(map(int, re.findall(r"\d+", flag.rpartition("=")[2]))) for flag in flags]
    size = next(iter(sizes_in(written)), ())
    ranks = (2, _IMAGE_RANK) if len(size) == 2 else (len(size),)
    if not any(len(shape) in ranks for shape in shapes) or any(_holds(it, size, written) for it in shapes):
        return None
    names = list(filter(None, map(input_of, flags)))
    choices = " or ".join(f"--shape {name}={_crossed(size)}" for name in names) or f"--shape {_crossed(size)}"
    return (
        f"The size {written} in your message was not used, because a shape was given before. "
        f"If it is the right one, send {choices}."
    )


def _holds(shape: tuple[int, ...], size: tuple[int, ...], written: str) -> bool:
    # A screen format such as 640x480 is read width first, but a shape may have been given as written.
    readings = (size,) if len(size) > 2 or _crossed(size) == written else (size, size[::-1])
    return any(shape[start : start + len(size)] in readings for start in range(len(shape)))


def _crossed(size: tuple[int, ...]) -> str:
    return "x".join(map(str, size))
