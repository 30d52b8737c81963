"""Picks, out of many phrases, the few that a text may hold. Texts come squashed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ahocorasick_rs import BytesAhoCorasick, Implementation

_CHARS_TO_PAY_OFF = 8000
# An anchor is common if this many phrases share it, or if it is shorter than a rare word.
_CROWD = 3
_RARE_CHARS = 7
_MOST_WORDS_IN_A_TABLE = 1000  # The quickest automaton takes 200 bytes for each letter.

_Clues = tuple[tuple[str, list[int]], ...]


class _Anchored(Protocol):
    anchor: str

    def second_clue(self) -> tuple[str, ...]: ...


@dataclass(eq=False, slots=True)
class _Shelf:
    """The phrases that have a word as their anchor; and, by their other clues, those filed under it."""

    word: str
    anchored: list[int]
    by_clue: _Clues | None = None


class Sieve:
    """Both questions are answered with positions in `phrases`, in order."""

    def __init__(self, phrases: Sequence[_Anchored]) -> None:
        self._phrases = phrases
        self._anchored: dict[str, list[int]] = {}
        for index, phrase in enumerate(phrases):
            self._anchored.setdefault(phrase.anchor, []).append(index)
        self._chars_seen = 0
        # Set as a whole and never changed, since threads share a sieve.
        self._index: tuple[BytesAhoCorasick, list[_Shelf], list[_Shelf]] | None = None

    def anchored_in(self, stretch: str) -> list[int]:
        """For a part of a log, where a phrase's second clue may lie outside."""
        return sorted(index for shelf in self._shelves_in(stretch) for index in shelf.anchored)

    def likely_in(self, whole_log: str) -> list[int]:
        """An anchor such as "exception" is too common to tell, so this asks for the second clue too."""
        likely: list[int] = []
        for shelf in self._shelves_in(whole_log):
            if shelf.by_clue is None:
                shelf.by_clue = tuple(self._by_clue(shelf.anchored).items())
            for clue, indexes in shelf.by_clue:
                if clue in whole_log:
                    likely += indexes
        return sorted(set(likely)) if len(likely) > 1 else likely

    def _shelves_in(self, text: str) -> set[_Shelf]:
        """In one pass, however many words there are, once there is enough text to pay for an automaton."""
        if self._index is None:
            self._chars_seen += len(text)
            if self._chars_seen < _CHARS_TO_PAY_OFF:
                return {_Shelf(word, indexes) for word, indexes in self._anchored.items() if word in text}
            self._index = self._indexed()
        automaton, shelves, wordless = self._index
        found = set(wordless)
        for place, _, _ in automaton.find_matches_as_indexes(text.encode(), True):
            found.add(shelves[place])
        return found

    def _indexed(self) -> tuple[BytesAhoCorasick, list[_Shelf], list[_Shelf]]:
        every = [shelf for word, indexes in self._anchored.items() for shelf in self._spread(word, indexes)]
        shelves = [shelf for shelf in every if shelf.word]
        is_small = len(shelves) <= _MOST_WORDS_IN_A_TABLE
        automaton = BytesAhoCorasick(
            [shelf.word.encode() for shelf in shelves],
            implementation=Implementation.DFA if is_small else Implementation.ContiguousNFA,
        )
        return automaton, shelves, [shelf for shelf in every if not shelf.word]

    def _spread(self, anchor: str, indexes: list[int]) -> list[_Shelf]:
        """Dozens of phrases share "failed". Each is filed under its rare clue, with that word as the clue."""
        if len(indexes) < _CROWD and len(anchor) >= _RARE_CHARS:
            return [_Shelf(anchor, indexes)]
        by_clue = self._by_clue(indexes)
        rare = [clue for clue in by_clue if len(clue) >= _RARE_CHARS]
        shelves = [_Shelf(clue, [], ((anchor, by_clue.pop(clue)),)) for clue in rare]
        return [*shelves, _Shelf(anchor, indexes, tuple(by_clue.items()))]

    def _by_clue(self, indexes: list[int]) -> dict[str, list[int]]:
        by_clue: dict[str, list[int]] = {}
        for index in indexes:
            for clue in self._phrases[index].second_clue():
                by_clue.setdefault(clue, []).append(index)
        return by_clue
