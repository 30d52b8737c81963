"""Picks, out of many phrases, the few that a text may hold. Texts come squashed."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ahocorasick_rs import BytesAhoCorasick, Implementation

# A process that reads one log must not pay for an automaton, or for the sharper one that a server wants.
_CHARS_TO_PAY_OFF = 8000
_LOGS_TO_PAY_OFF = 40
# An anchor is common if this many phrases share it, or if it is shorter than a rare word.
_CROWD = 3
_RARE_CHARS = 7

_Shelf = tuple[tuple[str, int], ...]
"""What is filed under one word: another that the text must hold, and the phrase that it may hold then."""


class _Anchored(Protocol):
    anchor: str

    def second_clue(self) -> tuple[str, ...]: ...


class _Index(NamedTuple):
    automaton: BytesAhoCorasick
    words: list[str]
    shelves: list[_Shelf | None]
    """Most are filled when their word is first met."""
    wordless: _Shelf


def _indexed(shelves: dict[str, _Shelf | None]) -> _Index:
    wordless = shelves.pop("") or ()
    words = [word.encode() for word in shelves]
    automaton = BytesAhoCorasick(words, implementation=Implementation.ContiguousNFA)
    return _Index(automaton, list(shelves), list(shelves.values()), wordless)


class Sieve:
    """Both questions are answered with positions in `phrases`, in order."""

    def __init__(self, phrases: Sequence[_Anchored]) -> None:
        self._phrases = phrases
        self._anchored: dict[str, list[int]] = {"": []}
        for index, phrase in enumerate(phrases):
            self._anchored.setdefault(phrase.anchor, []).append(index)
        self._chars_seen = self._logs_seen = 0
        self._index: _Index | None = None  # Set as a whole, since threads share a sieve.

    def anchored_in(self, stretch: str) -> list[int]:
        """For a part of a log, where a phrase's second clue may lie outside."""
        if index := self._index or self._index_if_worth_it(stretch):
            found = index.automaton.find_matches_as_indexes(stretch.encode(), overlapping=True)
            words = {"", *(index.words[place] for place in {it[0] for it in found})}
        else:
            words = set(filter(stretch.__contains__, self._anchored))
        return sorted(phrase for word in words for phrase in self._anchored.get(word, ()))

    def likely_in(self, whole_log: str) -> list[int]:
        """An anchor such as "exception" is too common to tell, so this asks for the second clue too."""
        self._logs_seen += 1
        if self._logs_seen == _LOGS_TO_PAY_OFF:
            self._index = _indexed(self._without_crowds())
        if index := self._index or self._index_if_worth_it(whole_log):
            automaton, words, shelves, wordless = index
            filed = [*wordless]
            found = automaton.find_matches_as_indexes(whole_log.encode(), overlapping=True)
            for place in {it[0] for it in found}:
                shelf = shelves[place]
                if shelf is None:
                    shelf = shelves[place] = self._shelf(words[place])
                filed += shelf
        else:
            filed = [pair for word in self._anchored if word in whole_log for pair in self._shelf(word)]
        return sorted({phrase for clue, phrase in filed if clue in whole_log})

    def _shelf(self, anchor: str) -> _Shelf:
        phrases = self._anchored.get(anchor, ())
        return tuple((clue, phrase) for phrase in phrases for clue in self._phrases[phrase].second_clue())

    def _index_if_worth_it(self, text: str) -> _Index | None:
        """It finds all words in one pass, but for a little text it is quicker to look for each."""
        self._chars_seen += len(text)
        if self._chars_seen >= _CHARS_TO_PAY_OFF:
            plain = _indexed(dict.fromkeys(self._anchored) | {"": self._shelf("")})
            self._index = self._index or plain  # Another thread may have made the sharper one meanwhile.
        return self._index

    def _without_crowds(self) -> dict[str, _Shelf | None]:
        """Dozens of phrases share "failed". Each is filed under its rare clue, with that word as the clue."""
        shelves: dict[str, _Shelf | None] = dict.fromkeys(self._anchored)
        moved = []
        for anchor, phrases in self._anchored.items():
            if len(phrases) >= _CROWD or len(anchor) < _RARE_CHARS:
                shelf = self._shelf(anchor)
                shelves[anchor] = tuple(pair for pair in shelf if len(pair[0]) < _RARE_CHARS)
                moved += [(clue, anchor, phrase) for clue, phrase in shelf if len(clue) >= _RARE_CHARS]
        for clue, anchor, phrase in moved:
            own = shelves.get(clue)
            shelves[clue] = (*(self._shelf(clue) if own is None else own), (anchor, phrase))
        return shelves
