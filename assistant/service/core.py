"""The Service: the one object that integrations hold."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

import kb
from assistant import limits
from assistant.service.admission import admit, encodable
from assistant.service.analysis import analyse, analyse_text, answer_text
from assistant.service.cases import Asker, Cases, Job
from assistant.service.files import Files
from assistant.service.follow_up import extended
from assistant.service.gaps import Gaps, unrecognised
from assistant.service.links import Links, new_token
from assistant.service.outbox import Outbox
from assistant.service.recent import RecentAnswers, is_kept
from assistant.service.records import Case, Outcome, Request
from assistant.service.settings import ServiceSettings
from assistant.service.store import Store
from assistant.service.text_answers import TextAnswer
from diagnoses.errors import BadInput

if TYPE_CHECKING:
    from assistant.service.dispatcher import Dispatcher

COMMENT_CHARS = 2000
_SMALL_CHARS = 256 * 1024
_GAP_TEXT_BYTES = 256 * 1024


@cache
def product_version() -> str:
    return metadata.version("onnx-medic")


class Service:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.store = Store(settings.data_dir)
        self.files = Files(settings, self.store)
        self.outbox = Outbox(self.store)
        self.links = Links(settings, self.store)
        self.gaps = Gaps(self.store)
        self.cases = Cases(settings, self.store, self.files, self.outbox)
        self.dispatcher: Dispatcher | None = None
        self.answers: Counter[str] = Counter()
        self._recent = RecentAnswers()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hand out jobs, keep the local workers alive and remove what has expired, until the block ends."""
        from assistant.service.dispatcher import Dispatcher
        from assistant.service.pool import LocalWorkers
        from assistant.service.ticker import ticking

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.settings.data_dir / "server.lock", 2, thread_local=False))
            except Timeout:
                raise BadInput(f"Another onnx-medic server is using {self.settings.data_dir}.") from None
            self.files.clear_scratch()
            self.dispatcher = Dispatcher(self)
            stack.enter_context(ticking(self.dispatcher.tick, 0.1))
            workers = stack.enter_context(LocalWorkers(self.settings))
            stack.enter_context(ticking(workers.replace_dead, 1))
            stack.enter_context(ticking(self.store.checkpoint, 0.5))
            stack.enter_context(ticking(self.files.probe, min(5, self.settings.lease_seconds / 4)))
            stack.enter_context(ticking(self.expire, min(60, self.settings.retention_seconds)))
            stack.enter_context(ticking(lambda: self.files.collect_strays(time.time()), 3600))
            yield

    def submit(self, request: Request, *, origin: str | None = None, key: str | None = None) -> Case:
        return self.cases.by_key(key) or self._submit(request, Asker(origin, key, origin))

    def answer_text(self, request: Request) -> TextAnswer:
        """The first half of `submit`, for a short text with no files. Nothing is stored yet."""
        return self._recent.get_or_make(request, lambda asked: answer_text(self.admitted(asked)))

    def record_answers(self, answers: Sequence[TextAnswer], *, wait: bool = True) -> list[str]:
        """The second half, for several in one transaction. Returns the ids of their cases.

        Without `wait`, a store that is in use raises `Busy`, and nothing is stored.
        """
        with self.store.transaction() if wait else self.store.transaction_at_once():
            ids = self.cases.add_text_answers(answers)
            for case_id, answer in zip(ids, answers, strict=True):
                if answer.gap:
                    self.gaps.add(case_id, answer.gap)
        for answer in answers:
            self.answers[answer.status] += 1
        return ids

    def answered_lately(self, request: Request) -> bool:
        """If so, `submit` only has to store the answer."""
        return self._recent.get(request) is not None

    def remember(self, request: Request, answer: TextAnswer) -> None:
        """Keep an answer that was made elsewhere, as `answer_text` keeps its own."""
        self._recent.get_or_make(request, lambda _: answer)

    def admitted(self, asked: Request) -> Request:
        """The request as it may be stored and matched. Raises why it cannot be."""
        request = admit(asked, self.settings)
        if len(request.text) > _SMALL_CHARS:
            # The room that uploads leave free is for short logs and for jobs under way.
            self.files.check_room(len(request.text))
        return request

    def follow_up(self, case: Case, addition: Request) -> Case:
        """Ask again with more, such as the answer to a question. A conversation hears nothing of it."""
        question = " ".join(case.report.questions) if case.report else ""
        request = extended(case.request, addition, question, case.error or "")
        return self._submit(request, Asker(family=case.family or case.id))

    def case(self, case_id: str) -> Case | None:
        return self.cases.get(case_id)

    def delete(self, case_id: str) -> bool:
        """Remove a case and its family, with their files, feedback and excerpts. False if there is none."""
        with self.store.transaction():
            case = self.case(case_id)
            if case is None:
                return False
            freed = []
            for member in self.cases.family_of(case):
                freed += self.cases.delete(member)
                self.gaps.forget(member.id)
        self._recent.clear()
        self.files.collect(freed)
        self.store.wipe_log()
        return True

    def feedback(self, case_id: str, *, helpful: bool, voter: str = "", comment: str = "") -> bool:
        """Says whether there is such an answer."""
        case = self.case(case_id)
        if case is None or case.report is None:
            return False
        text = self._text_of(case.request)
        # Votes need telling apart, but who cast them is not ours to keep.
        anonymous = hashlib.sha256(f"{case_id} {voter}".encode()).hexdigest()[:16]
        with self.store.transaction():
            if self.gaps.vote(case_id, anonymous, helpful, kb.mask(encodable(comment))[:COMMENT_CHARS]):
                self.gaps.note(case_id, "unhelpful", text, case.report)
        return True

    def hand_to_conversation(self, origin: str, request: Request) -> None:
        """Pass on what arrived at a conversation's upload link."""
        request = admit(request, self.settings)
        with self.store.transaction():
            self.files.share(origin, request.files, time.time() + self.settings.retention_seconds)
            self.outbox.put(origin, "upload", request.model_dump())
        self.store.flush()

    def finish(self, job: Job, outcome: Outcome) -> bool:
        """Record how a job ended. False, with nothing recorded, if one of its files is gone."""
        with self._holding(outcome):
            if not all(self.files.storage.exists(file.sha256) for file in outcome.artifacts):
                return False
            for case in self.cases.finish(job, outcome):
                if case.report and unrecognised(case.report):
                    self.gaps.note(case.id, "unrecognised", self._text_of(case.request), case.report)
        self.answers[outcome.report.status if outcome.report else "failed"] += 1
        return True

    def expire(self, now: float | None = None) -> None:
        now = time.time() if now is None else now
        self.cases.expire(now)
        self.files.expire(now)
        self.links.expire(now)
        self.outbox.expire(now - self.settings.retention_seconds)
        self.gaps.expire(now - self.settings.gap_retention_days * 86400)

    def _submit(self, asked: Request, asker: Asker) -> Case:
        if is_kept(asked):
            answer = self.answer_text(asked)
            outcome = Outcome.model_validate_json(answer.outcome_json)
            return self._record(Request.model_validate_json(answer.request_json), outcome, asker)
        request = self.admitted(asked)
        if not request.files:
            return self._record(request, analyse_text(request), asker)
        if not request.needs_worker:
            return self._answer_now(request, asker)
        with self.store.transaction():
            case = self.cases.by_key(asker.key) or self.cases.add_job(request, _fingerprint(request), asker)
        self.store.flush()
        return case

    def _answer_now(self, request: Request, asker: Asker) -> Case:
        self.files.require(request.files)
        outcome = analyse(request, self.files.storage, self.files.scratch)
        with self._holding(outcome):
            case = self._record(request, outcome, asker)
            self.files.share(case.id, outcome.artifacts)
        return case

    def _record(self, request: Request, outcome: Outcome, asker: Asker) -> Case:
        report = outcome.report
        unknown = self._text_of(request) if report and unrecognised(report) else None
        with self.store.transaction():
            case = self.cases.by_key(asker.key) or self.cases.add_answered(request, outcome, asker)
            if report and unknown:
                self.gaps.note(case.id, "unrecognised", unknown, report)
        self.answers[report.status if report else "failed"] += 1
        return case

    @contextmanager
    def _holding(self, outcome: Outcome) -> Iterator[None]:
        """Keep fresh artifacts until their cases hold them."""
        owner = f"result:{new_token()}"
        self.files.hold(owner, [file.sha256 for file in outcome.artifacts], time.time() + 3600)
        try:
            yield
        finally:
            self.files.drop(owner)

    def _text_of(self, request: Request) -> str:
        """The end of the user's words and logs."""
        parts = [request.text[-_GAP_TEXT_BYTES:]]
        for file in request.files:
            if file.kind == "text" and file.size <= limits.LOG_BYTES:
                with self.files.local(file) as path:
                    parts.append(kb.decode(path.read_bytes())[-_GAP_TEXT_BYTES:])
        return "\n".join(parts).strip()


def _fingerprint(request: Request) -> str:
    asked = request.model_dump()
    asked["files"] = sorted((file.name, file.sha256, file.round) for file in request.files)
    asked["text"] = request.text.replace("\r\n", "\n").strip()
    return hashlib.sha256(json.dumps([product_version(), asked], sort_keys=True).encode()).hexdigest()
