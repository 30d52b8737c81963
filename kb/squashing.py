"""Tells from a log's squashed text alone that a phrase cannot be in it, which spares a search."""

import re
import string
import sys
from collections.abc import Iterator

HOLE = re.compile(r"\{(\w+)(?::(\w+))?\}|\{([^{}]*\|[^{}]*)\}")
# A log may have an ASCII letter where a phrase has one of these.
_STANDS_FOR_A_LETTER = re.compile("[\u0130\u212a]")
_FOLD = bytes.maketrans((string.ascii_uppercase + "l1|!0").encode(), b"abcdefghijkimnopqrstuvwxyziiiio")
_OPTIONAL = bytes([*range(33), *b"\"'`", *range(127, 256)])
_NO_LETTERS = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}|".encode()))


def squash(data: bytes) -> str:
    """Keep only what every spelling of a text has in common: its ASCII, folded, without spaces and quotes."""
    # As text, since `in` is several times slower for bytes.
    return data.translate(_FOLD, _OPTIONAL).decode()


def count_letters(text: str) -> int:
    """With digits, and the bar that OCR makes of an I."""
    return len(text.encode().translate(None, _NO_LETTERS))


class Needs:
    """What a phrase's occurrences all hold, once squashed."""

    __slots__ = ("_choices", "_choices_anywhere", "_fixed")

    def __init__(self, parts: list[str], anchor_part: int) -> None:
        self._fixed = tuple(fixed_words(parts[anchor_part]))
        self._choices = tuple(word_choices(parts[anchor_part]))
        others = parts[:anchor_part] + parts[anchor_part + 1 :]
        self._choices_anywhere = (
            *((fixed,) for part in others for fixed in fixed_words(part)),
            *(choices for part in parts for choices in word_choices(part)),
        )

    def room_in(self, squashed: str, is_all: bool) -> int:
        """How many there can be at most. Parts beyond a gap may lie outside a stretch that is not all."""
        for choices in self._choices_anywhere if is_all else self._choices:
            for choice in choices:
                if choice in squashed:
                    break
            else:
                return 0
        room = sys.maxsize
        for fixed in self._fixed:
            if (count := squashed.count(fixed)) < room:
                if not count:
                    return 0
                room = count
        return room


def between_holes(part: str) -> list[str]:
    return HOLE.split(part)[::4] if "{" in part else [part]


def fixed_words(part: str) -> list[str]:
    pieces = (piece for text in between_holes(part) for piece in _STANDS_FOR_A_LETTER.split(text))
    return [fixed for piece in pieces if (fixed := squash(piece.encode()))]


def longest_word(text: str) -> str:
    if text.isascii() and "{" not in text:  # Nothing splits it. Loading asks this of every phrase.
        return squash(text.encode())
    return max(fixed_words(text), key=len, default="")


def word_choices(part: str) -> Iterator[tuple[str, ...]]:
    """Each choice with the fixed words on both sides of it, since alone it is often a common word."""
    pieces, always = HOLE.split(part), fixed_words(part)
    for before, hole, after in zip(pieces[::4], pieces[3::4], pieces[4::4], strict=False):
        spellings = (before + choice + after for choice in hole.split("|")) if hole else ()
        choices = tuple(map(longest_word, spellings))
        # If one of them is part of the fixed words, every log with those words has it.
        if choices and not any(choice in fixed for choice in choices for fixed in (*always, "")):
            yield tuple(dict.fromkeys(choices))
