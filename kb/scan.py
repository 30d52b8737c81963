"""Finds where any of many phrases occur in a log, in time linear in the log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from kb.phrases import Found, Phrase, Phrases
from kb.sieve import Sieve
from kb.squashing import squash

_CHUNK = 32_000
_OVERLAP = 2_000
# A log that repeats itself a million times teaches nothing new, and must not cost a million searches.
_MOST_FINDS = 40
_MOST_CHUNKS = 40
_STRETCHES_KEPT = 32


class Stretch:
    """A part of a log, which remembers what it was searched for: rival entries ask the same of it."""

    __slots__ = ("_end", "_log", "_searches", "_start", "squashed")

    def __init__(self, log: bytes, start: int, end: int) -> None:
        self.squashed = squash(log[start:end])
        self._log, self._start, self._end = log, start, end
        self._searches: dict[Phrases, tuple[list[list[Found]], Iterator[Phrase]]] = {}

    def find(self, phrase: Phrase) -> list[Found]:
        return phrase.first_finds(self._log, self._start, self._end, self.squashed, _MOST_FINDS)

    def find_nth(self, phrases: Phrases, rank: int) -> list[Found]:
        """The occurrences of the `rank`th phrase that occurs. Ask in order: later ones are not tried yet."""
        search = self._searches.get(phrases)
        if search is None:
            is_all = self._end - self._start == len(self._log)
            untried = phrases.likely_in(self.squashed) if is_all else phrases.anchored_in(self.squashed)
            search = self._searches[phrases] = [], untried
        results, untried = search
        if rank < len(results):
            return results[rank]
        for phrase in untried:
            if finds := phrase.first_finds(self._log, self._start, self._end, self.squashed, _MOST_FINDS):
                results.append(finds)
                return finds
        return []

    def find_all(self, phrases: Phrases) -> list[Found]:
        """Phrase by phrase."""
        finds: list[Found] = []
        rank = 0
        while phrases and (more := self.find_nth(phrases, rank)):
            finds += more
            rank += 1
        return finds


class Log:
    __slots__ = ("_stretches", "_whole", "data")

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self._stretches: dict[tuple[int, int], Stretch] = {}
        self._whole: Stretch | None = None

    def stretch(self, start: int, end: int) -> Stretch:
        """Every reach around a message in a short log is the same stretch: the whole log."""
        size = len(self.data)
        if start <= 0 and end >= size:
            whole = self._whole = self._whole or Stretch(self.data, 0, size)
            return whole
        span = start if start > 0 else 0, end if end < size else size
        stretch = self._stretches.get(span)
        if stretch is None:
            if len(self._stretches) == _STRETCHES_KEPT:
                self._stretches.clear()
            stretch = self._stretches[span] = Stretch(self.data, *span)
        return stretch


class Scanner:
    def __init__(self, phrases: Sequence[Phrase]) -> None:
        self._phrases = phrases
        self._sieve = Sieve(phrases)

    def scan(self, log: Log) -> Iterator[tuple[int, Found]]:
        """Yield the index of a phrase and one of its occurrences."""
        if len(log.data) > _CHUNK:
            return self._scan_chunks(log)
        return self.scan_for(self.likely(log), log)

    def scan_for(self, indexes: Iterable[int], log: Log) -> Iterator[tuple[int, Found]]:
        """The same for some of the phrases, in a short log."""
        data, squashed = log.data, log.stretch(0, _CHUNK).squashed
        for index in indexes:
            end = -1
            for found in self._phrases[index].first_finds(data, 0, len(data), squashed, _MOST_FINDS):
                if found.end != end:
                    end = found.end
                    yield index, found

    def _scan_chunks(self, log: Log) -> Iterator[tuple[int, Found]]:
        seen: set[tuple[int, int]] = set()
        finds: Counter[int] = Counter()
        chunks: Counter[int] = Counter()
        for start in range(0, len(log.data), _CHUNK):
            chunk = log.stretch(start, start + _CHUNK + _OVERLAP)
            for index in self._sieve.anchored_in(chunk.squashed):
                chunks[index] += 1
                if chunks[index] > _MOST_CHUNKS or finds[index] == _MOST_FINDS:
                    continue
                for found in chunk.find(self._phrases[index])[: _MOST_FINDS - finds[index]]:
                    # One that starts in the overlap may be cut short here; the next chunk has it whole.
                    if found.start < start + _CHUNK and (index, found.end) not in seen:
                        seen.add((index, found.end))
                        finds[index] += 1
                        yield index, found

    def likely(self, log: Log) -> list[int]:
        """The phrases that a short log may hold."""
        return self._sieve.likely_in(log.stretch(0, _CHUNK).squashed)


def nearby(phrases: Phrases, log: Log, start: int, end: int) -> list[Found]:
    """The occurrences of a few phrases in one stretch of the log, phrase by phrase."""
    return log.stretch(start, end).find_all(phrases) if phrases else []
