"""Keeps the queue true to the store: sends jobs out, records their news, and brings back what was dropped."""

import logging
import time
from typing import TYPE_CHECKING

from assistant.service.cases import Job
from assistant.service.queue import Order, Queue, RunNotice
from assistant.service.records import Outcome

if TYPE_CHECKING:
    from assistant.service.core import Service

log = logging.getLogger(__name__)

MAX_DEATHS = 3


class _Pulses:
    """Tells, by this machine's clock alone, whose beat has stood still."""

    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._seen: dict[str, tuple[int, float]] = {}

    def stopped(self, beats: dict[str, int]) -> set[str]:
        now = time.monotonic()
        self._seen = {
            name: seen if (seen := self._seen.get(name)) and seen[0] == beat else (beat, now)
            for name, beat in beats.items()
        }
        return {name for name, (_, since) in self._seen.items() if now - since > self._lease}

    def forget(self) -> None:
        self._seen = {}


class Dispatcher:
    def __init__(self, service: "Service") -> None:
        self.workers: dict[str, str] = {}
        """The isolation of each living worker."""
        self.worker_problems: list[str] = []
        self.reachable = True
        self.retries = 0
        self._service = service
        self._queue = Queue(service.settings)
        self._run_pulses = _Pulses(service.settings.lease_seconds)
        self._worker_pulses = _Pulses(service.settings.lease_seconds)
        self._sent = self._queue.waiting()
        self._checked = time.monotonic()
        self._steps: dict[str, str] = {}

    def tick(self) -> None:
        try:
            runs, workers = self._queue.notices()
        except Exception:
            # Workers cannot be heard during an outage, which is no sign that they died.
            self.reachable = False
            self._run_pulses.forget()
            self._worker_pulses.forget()
            raise
        self.reachable = True
        gone = self._worker_pulses.stopped({name: notice.beat for name, notice in workers.items()})
        self.workers = {name: notice.isolation for name, notice in workers.items() if name not in gone}
        self.worker_problems = sorted({it for name in self.workers if (it := workers[name].problem)})
        for name in gone:
            self._queue.drop_worker(name)

        jobs = {job.run: job for job in self._service.cases.jobs()}
        self._send([job for run, job in jobs.items() if run not in runs])
        self._steps = {run: step for run, step in self._steps.items() if run in jobs}
        dead = self._run_pulses.stopped({run: notice.beat for run, notice in runs.items()})
        for run, notice in runs.items():
            if run in jobs:
                self._follow(jobs[run], notice, dead=run in dead)
            else:
                self._discard(run, notice)

    def _send(self, jobs: list[Job]) -> None:
        """Send what no worker has, unless it is in the queue. Claims make a second copy harmless."""
        settings, now = self._service.settings, time.monotonic()
        self._sent &= {job.run for job in jobs}
        if self._sent and now - self._checked > settings.lease_seconds / 4:
            # Reading the orders is dear, and needless while the queue is as long as it should be.
            if self._queue.length() < len(self._sent):
                self._sent &= self._queue.waiting()
            self._checked = now
        for job in jobs:
            if job.run not in self._sent and (request := self._service.cases.request_of(job)):
                self._queue.send(
                    Order(run=job.run, request=request, sandbox_required=settings.sandbox_required)
                )
                self._sent.add(job.run)

    def _follow(self, job: Job, notice: RunNotice, *, dead: bool) -> None:
        if notice.outcome:
            self._finish(job, notice.outcome)
        elif notice.gave_up == "stopped":
            self._retry(job, "Waiting for another worker", died=False)
        elif dead or notice.gave_up:
            self._after_death(job, notice)
        elif self._steps.get(job.run) != notice.step:
            self._service.cases.show(job, "running", notice.step or "Starting")
            self._steps[job.run] = notice.step

    def _after_death(self, job: Job, notice: RunNotice) -> None:
        log.warning("Job %s lost its worker (%s)", job.run, notice.step or "starting")
        if job.deaths + 1 < MAX_DEATHS:
            self._retry(job, "The worker stopped; waiting for another", died=True)
            return
        if notice.gave_up:
            error = f"The workers failed at this job {MAX_DEATHS} times. {notice.step}"
        else:
            error = (
                f"The worker died {MAX_DEATHS} times on this model, last at the step "
                f"'{notice.step or 'Starting'}'. It may need more memory than this server has: "
                "run `onnx-medic diagnose` on your own machine."
            )
        self._finish(job, Outcome(error=error, fault="server"))

    def _finish(self, job: Job, outcome: Outcome) -> None:
        if not self._service.finish(job, outcome):
            lost = "Their files never reached the server, which must share its storage with them."
            self._after_death(job, RunNotice(step=lost, gave_up="trouble"))

    def _retry(self, job: Job, step: str, *, died: bool) -> None:
        self._service.cases.retry(job, step, died=died)
        self.retries += 1

    def _discard(self, run: str, notice: RunNotice) -> None:
        """The run is recorded, replaced by a later attempt, or its case was deleted."""
        self._queue.drop_run(run)
        if notice.outcome and not any(job.id == run.partition(".")[0] for job in self._service.cases.jobs()):
            self._service.files.collect(file.sha256 for file in notice.outcome.artifacts)
