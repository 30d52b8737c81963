"""Adds a thread's notes up to one case. Nothing else goes in, so it follows edits and deletions."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from assistant.conversation.notes import CAMERA_TOOLCHAINS, Failure, Note, digest
from assistant.service import Request, StoredFile
from assistant.sizes import SIZE_ANSWER, for_other_inputs, if_present
from diagnoses.targets import all_targets


@dataclass
class Facts:
    failure: Failure | None = None
    texts: list[str] = field(default_factory=list)
    log_files: list[StoredFile] = field(default_factory=list)
    models: list[StoredFile] = field(default_factory=list)
    extras: dict[str, StoredFile] = field(default_factory=dict)
    camera_files: dict[str, StoredFile] = field(default_factory=dict)
    """The latest of each sort."""
    options: dict[str, str] = field(default_factory=dict)
    toolchain: str | None = None
    version: str | None = None
    """With `toolchain`: what people asked for, which outranks the log."""
    shapes: list[str] = field(default_factory=list)
    shapes_are_a_hint: bool = False
    """They were said before this model came, so they apply only where the model leaves its size open."""
    carried_shapes: set[str] = field(default_factory=set)
    """Those of `shapes` that were told before the latest, or for another model. Their names may not fit."""
    owners: set[str] = field(default_factory=set)
    """Those who sent a log or a model."""
    _seen: set[str] = field(default_factory=set)

    @property
    def subject(self) -> str:
        """Changes whenever the answer might."""
        files = [file.sha256 for file in (*self.models, *self.extras.values())] if self.models else []
        camera, options = self._for_the_camera()
        files += [file.sha256 for file in camera]
        return digest(self.failure and self.failure.signature, files, self.target, self.shapes, options)

    @property
    def target(self) -> str | None:
        return f"{self.toolchain}@{self.version}" if self.version else self.toolchain

    def request(self) -> Request:
        if not self.models:
            return self.log_alone()
        texts, files = list(self.texts), self.log_files
        shapes = [if_present(shape) if shape in self.carried_shapes else shape for shape in self.shapes]
        if self._moved_on:
            texts, files = [], []
        if shapes and self.shapes_are_a_hint:
            texts, shapes = [*texts, f"{SIZE_ANSWER}{shapes[0]}."], []
        camera, options = self._for_the_camera()
        files = [*files, *self.models, *self.extras.values(), *camera]
        return Request(
            text="\n\n".join(texts), files=files, target=self.target, shapes=shapes, options=options
        )

    def log_alone(self) -> Request:
        files = [*self.log_files, *self._for_the_camera()[0]]
        return Request(text="\n\n".join(self.texts), files=files, target=self.target)

    def _for_the_camera(self) -> tuple[list[StoredFile], dict[str, str]]:
        """Its files and options, which rest while the thread is about another toolchain."""
        logged = self.failure.toolchain if self.failure else None
        if self.toolchain == "myriad" or (not self.toolchain and logged in (None, *CAMERA_TOOLCHAINS)):
            return list(self.camera_files.values()), self.options
        return [], {}

    @property
    def _moved_on(self) -> bool:
        """The log is of another toolchain or version than the one now asked for, so it is no evidence."""
        failure = self.failure
        if not (failure and failure.toolchain and self.toolchain) or self._leads_to_myriad(failure):
            return False
        other_version = failure.version and self.version and not _fits(failure.version, self.version)
        return failure.toolchain != self.toolchain or bool(other_version)

    def add(self, author: str, note: Note) -> None:
        failure = note.best_failure
        brings_log = failure is not None and self._is_news(failure, author, note)
        may_steer = note.explicit or not self.owners or author in self.owners
        # Once there is a model, a bystander's is a suggestion to its owner, unless it comes with an error.
        models = note.files("model") if may_steer or failure or not self.models else []
        if models and models != self.models:
            if self.models:
                self.carried_shapes = set(self.shapes)
            self.models = models
            self.shapes_are_a_hint = len(self.shapes) == 1 and "=" not in self.shapes[0]
        if may_steer or models:
            self.extras |= {file.name: file for file in note.files("extra")}
        if may_steer or models or brings_log:
            self.camera_files |= {_sort_of(file): file for file in note.files("camera")}
        if failure and brings_log:
            self._take_log(failure, note)
        if models or brings_log:
            self.owners.add(author)
            self._take_words(note, with_evidence=True)
        elif note.aside or (note.wants_advice and self.models and (self.failure or self.toolchain)):
            return
        elif may_steer:
            self._take_words(note, with_evidence=False)
        elif not (self.shapes or note.asks or note.failure):
            self.shapes, self.shapes_are_a_hint = note.shapes, True  # A colleague may know the size.

    def _is_news(self, failure: Failure, author: str, note: Note) -> bool:
        if failure.signature in self._seen:
            # People quote old errors to each other. Told to the bot, one has come back.
            return note.explicit and self.failure is not None and failure.signature != self.failure.signature
        if failure.matched or self.failure is None:
            return True
        # An error that is not understood replaces one that is only if it seems to be the next on the way.
        return note.explicit or (bool(failure.toolchain) and author in self.owners and not note.aside)

    def _take_log(self, failure: Failure, note: Note) -> None:
        toolchain, version = self._aim()
        self._seen.add(failure.signature)
        self.failure, self.log_files, self.texts = failure, note.files("log"), []
        self.toolchain, self.version = toolchain, version
        says_where = failure.toolchain in all_targets() and (
            failure.toolchain != toolchain or failure.version
        )
        if says_where and not self._leads_to_myriad(failure):
            self.toolchain = self.version = None

    def _take_words(self, note: Note, with_evidence: bool) -> None:
        before = (self.target, self.shapes)
        self._take_target(note)
        self.options |= note.options
        # A size that is only read from a log does not overrule one that was told.
        if note.shapes and (note.exact or not (note.failure and self.shapes and not self.shapes_are_a_hint)):
            self._take_shapes(note.shapes)
            self.shapes_are_a_hint = not note.exact and (
                with_evidence or bool(note.failure) or not self.models
            )
        if note.text and (with_evidence or before != (self.target, self.shapes)):
            self.texts.append(note.text)

    def _take_shapes(self, told: list[str]) -> None:
        """Inputs may be sized one at a time, by name."""
        kept = for_other_inputs(self.shapes, told)
        if not set(told) <= set(self.shapes) or not kept:  # Saying one of them again changes nothing.
            self.shapes, self.carried_shapes = [*kept, *told], set(kept)

    def _take_target(self, note: Note) -> None:
        current, known = self._aim()
        name = note.toolchain or current
        if name not in all_targets():
            return
        if name != current:
            if current is None or note.asks or note.explicit or name == "myriad":
                self.toolchain, self.version = name, note.version
        elif note.version and not _fits(known or "", note.version):
            self.toolchain, self.version = name, note.version

    def _aim(self) -> tuple[str | None, str | None]:
        """The toolchain and version, from what was asked for or else from the log."""
        failure = self.failure
        if failure and failure.toolchain in all_targets() and self.toolchain in (None, failure.toolchain):
            return failure.toolchain, self.version or failure.version
        return self.toolchain, self.version

    def _leads_to_myriad(self, failure: Failure) -> bool:
        """A blob is made by way of OpenVINO, whose errors do not change what an OAK user wants."""
        return self.toolchain == "myriad" and failure.toolchain in ("openvino", "depthai")


def _sort_of(file: StoredFile) -> str:
    return "config" if file.name.lower().endswith(".json") else file.kind


def _fits(version: str, asked: str) -> bool:
    return f"{version}.".startswith(f"{asked}.")


def add_up(notes: Iterable[tuple[str, Note]]) -> Facts:
    facts = Facts()
    for author, note in notes:
        if note.fresh_start:
            facts = Facts()
        facts.add(author, note)
    return facts
