"""Log signatures: a message as the toolchain prints it, with holes.

A phrase ignores case, white space and the letters that OCR confuses, so one spelling covers a
wrapped, joined or photographed log. It compiles to RE2, so no log can make it slow.
docs/adding-an-entry.md has the syntax.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from kb.phrase_parts import Part, compile_part
from kb.sieve import Sieve
from kb.squashing import (
    HOLE,
    Needs,
    between_holes,
    count_letters,
    fixed_words,
    longest_word,
    squash,
    word_choices,
)

GAP = 1000  # MSVC prints function signatures of some 700 characters in mid-message.
_LONGEST_PART = 1500
_FEWEST_TO_SIEVE = 20


@dataclass(slots=True)
class Found:
    start: int
    end: int
    values: dict[str, str]


class Phrase:
    __slots__ = ("_anchor_part", "_middle", "_needs", "_parts", "anchor", "source", "weight")

    def __init__(self, source: str, measures: tuple[str, int, int] | None = None) -> None:
        """`measures` are those of an earlier Phrase of this source, and save working them out."""
        self.source = source
        self._parts = [part.strip() for part in source.split(" ... ")]
        self._middle: Part | None = None
        self._needs: Needs | None = None
        # Only a log that holds the anchor, the longest fixed stretch, is searched for the phrase.
        self.anchor, self._anchor_part, self.weight = measures or self._measure()

    def _measure(self) -> tuple[str, int, int]:
        longest, most, anchor_part, weight = "", 0, 0, 0
        for index, part in enumerate(self._parts):
            for literal in between_holes(part):
                weight += (letters := count_letters(literal))
                if letters > most:
                    longest, most, anchor_part = literal, letters, index
        return longest_word(longest), anchor_part, weight

    @property
    def anchor_letters(self) -> int:
        return max(count_letters(literal) for literal in between_holes(self._parts[self._anchor_part]))

    @property
    def measures(self) -> tuple[str, int, int]:
        return self.anchor, self._anchor_part, self.weight

    @property
    def names(self) -> set[str]:
        return {hole[1] for hole in HOLE.finditer(self.source) if hole[1]} - {"_"}

    def second_clue(self) -> tuple[str, ...]:
        """Besides the anchor, a squashed log with this phrase holds one of these."""
        clues = [(fixed,) for part in self._parts for fixed in fixed_words(part) if fixed not in self.anchor]
        others = [*clues, *(choices for part in self._parts for choices in word_choices(part))]
        return max(others, key=lambda choices: min(map(len, choices)) / len(choices) ** 0.5, default=("",))

    def validate(self) -> None:
        for part in self._parts:
            compile_part(part)

    def find(self, log: bytes, start: int = 0, end: int | None = None) -> Iterator[Found]:
        """Yield each occurrence whose anchor lies in log[start:end]."""
        start, end = max(start, 0), len(log) if end is None else min(end, len(log))
        yield from self.first_finds(log, start, end, squash(log[start:end]), len(log) + 1)

    def first_finds(self, log: bytes, start: int, end: int, squashed: str, most: int) -> list[Found]:
        """The same, given that stretch squashed. Counting in it spares the searches that would fail."""
        room = (self._needs or self._learn_needs()).room_in(squashed, start == 0 and end == len(log))
        if not room:
            return []
        part = self._middle or self._compile_middle()
        finds: list[Found] = []
        while spans := part.search(log, start, end, squashed):
            if part.text_holes and (stray := part.swallowed_line(log, spans)):
                start = stray
                continue
            first, last = spans[0]
            if last - first <= _LONGEST_PART and not part.cuts_a_word(log, first, last):
                found = Found(first, last, part.values(log, spans) if len(spans) > 1 else {})
                if len(self._parts) == 1 or self._extend(log, found):
                    finds.append(found)
            room -= 1
            if not room or len(finds) == most or start == end:
                break
            start = last if last > start else start + 1
        return finds

    def _learn_needs(self) -> Needs:
        self._needs = Needs(self._parts, self._anchor_part)
        return self._needs

    def _compile_middle(self) -> Part:
        self._middle = compile_part(self._parts[self._anchor_part])
        return self._middle

    def _extend(self, log: bytes, found: Found) -> bool:
        """Add the parts beyond each gap, nearest first, so that a phrase spans as little as it can."""
        for part in map(compile_part, reversed(self._parts[: self._anchor_part])):
            earlier = list(part.each(log, max(found.start - GAP, 0), found.start))
            if not earlier:
                return False
            found.start, found.values = earlier[-1][0][0], part.values(log, earlier[-1]) | found.values
        for part in map(compile_part, self._parts[self._anchor_part + 1 :]):
            later = next(part.each(log, found.end, min(found.end + GAP, len(log))), None)
            if not later:
                return False
            found.end, found.values = later[0][1], found.values | part.values(log, later)
        return True


class Phrases(tuple[Phrase, ...]):
    """Phrases that are looked for together, such as an entry's `unless`."""

    __hash__ = object.__hash__  # A tuple's own would visit every phrase at each look-up.

    @cached_property
    def _anchors(self) -> tuple[str, ...]:
        return tuple(phrase.anchor for phrase in self)

    def anchored_in(self, squashed: str) -> Iterator[Phrase]:
        return compress(self, map(squashed.__contains__, self._anchors))

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(self)

    def likely_in(self, whole_log: str) -> Iterator[Phrase]:
        if len(self) < _FEWEST_TO_SIEVE:
            return self.anchored_in(whole_log)
        return map(self.__getitem__, self._sieve.likely_in(whole_log))
