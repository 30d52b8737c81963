"""Markdown files with YAML front matter, and errors in them that name a file and a line."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kb.paste import decode
from kb.phrases import Phrase, Phrases

LARGEST_FILE = 200_000

# The base loader reads every value as text, so version 4.10 does not become 4.1, nor "no" False.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_DEEPEST_NESTING = 10


@dataclass(frozen=True)
class Problem:
    """Something wrong in a knowledge-base file."""

    path: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class BadDocument(ValueError):
    def __init__(self, path: Path, line: int, message: str) -> None:
        self.problem = Problem(path, line, message)
        super().__init__(str(self.problem))


def skim_list(path: Path, key: str) -> list[str]:
    """Read one list of texts without building the rest of the file. Empty if it is anything else."""
    block = re.search(rf"\n{key}:(.*\n(?:[ \t].*\n|- .*\n)*)", path.read_bytes().decode(errors="replace"))
    try:
        node = yaml.compose(block[1], Loader=_LOADER) if block else None
    except yaml.YAMLError:
        return []
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return [item.value.strip() for item in node.value]
    return []


class Document:
    def __init__(self, path: Path, known_keys: Collection[str]) -> None:
        self.path = path
        self._text = self._read()
        front = _FRONT_MATTER.match(self._text)
        if not front:
            raise BadDocument(path, 1, "the file must start with front matter between two --- lines")
        self.body = self._text[front.end() :]
        self.body_line = self._text.count("\n", 0, front.end()) + 1
        self.fields = self._parse(front[1], self._text.count("\n", 0, front.start(1)) + 1)
        for key in self.fields:
            if key not in known_keys:
                raise self.error(key, f"unknown key {key!r}; the keys are {', '.join(known_keys)}")

    def _read(self) -> str:
        try:
            if not self.path.is_file():
                raise BadDocument(self.path, 1, "this is not a readable file")
            if self.path.stat().st_size > LARGEST_FILE:
                raise BadDocument(self.path, 1, f"the file is over {LARGEST_FILE:,} bytes")
            return decode(self.path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
        except OSError as error:
            raise BadDocument(self.path, 1, f"cannot read the file: {error.strerror}") from error

    def _parse(self, front: str, first_line: int) -> dict[str, Any]:
        try:
            depth = 0
            for event in yaml.parse(front, Loader=_LOADER):  # The C loader overflows its stack otherwise.
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > _DEEPEST_NESTING:
                    raise BadDocument(self.path, first_line, "the front matter is nested too deeply")
            fields = yaml.load(front, Loader=_LOADER)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
            line = first_line + (mark.line if mark else 0)
            raise BadDocument(self.path, line, f"the front matter is not YAML: {reason}") from error
        if not isinstance(fields, dict):
            raise BadDocument(self.path, first_line, "the front matter must be `key: value` lines")
        return fields

    def line_of(self, key: str, containing: str = "") -> int:
        start = max(self._text.find(f"\n{key}:"), 0)
        position = self._text.find(containing[:30], start + 1) if containing else -1
        return self._text.count("\n", 0, max(start + 1, position)) + 1

    def error(self, key: str, message: str, containing: str = "") -> BadDocument:
        return BadDocument(self.path, self.line_of(key, containing), message)

    def text(self, key: str, default: str | None = None, choices: Collection[str] = ()) -> str:
        value = self.fields.get(key) or default
        if value is None:
            raise self.error(key, f"{key!r} is missing")
        if not isinstance(value, str):
            raise self.error(key, f"{key!r} must be text; put quotes around it")
        if choices and value not in choices:
            raise self.error(key, f"{key!r} must be one of {', '.join(choices)}")
        return value.strip()

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.fields.get(key) or []
        values = [values] if isinstance(values, str) else values
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(
                key, f"{key!r} must be a list of texts; quote any that holds ': ' or starts with {{"
            )
        return tuple(value.strip() for value in values)

    def phrases(self, key: str) -> Phrases:
        return Phrases(Phrase(source) for source in self.texts(key))

    def record(self, key: str, value: object, required: set[str], optional: set[str]) -> dict[str, str]:
        """Check one nested mapping of texts, found under `key`."""
        if not (
            isinstance(value, dict)
            and required <= set(value) <= required | optional
            and all(isinstance(text, str) for text in value.values())
        ):
            wanted, allowed = ", ".join(sorted(required)), ", ".join(sorted(optional))
            raise self.error(key, f"{key!r} needs {wanted} and may have {allowed}, each as text")
        return value
