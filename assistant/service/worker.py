"""A worker: takes orders from the queue, one model at a time, and posts how they are going."""

import logging
import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from assistant.service.analysis import analyse
from assistant.service.fitness import NO_SANDBOX, checked_isolation, is_spoilt_by_a_full_disk, machine_problem
from assistant.service.queue import LANES, Lane, Order, Queue, RunNotice, WorkerNotice
from assistant.service.records import Outcome
from assistant.service.refusals import DiskFull, Refused
from assistant.service.settings import ServiceSettings
from assistant.service.storage import open_storage
from assistant.service.ticker import ticking
from diagnoses.errors import BadInput

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.1
_POST_TRIES = 60
_BEATS_AFTER_TROUBLE = 5
_INTERNAL = "onnx-medic met an internal error on this input. The server's log has the details."


class _Unwanted(BaseException):
    """The case was deleted, or given to another worker. Not an Exception, so that it ends the repair."""


class _Stopped(BaseException):
    """The worker was told to stop."""


class _Run:
    """One attempt at one job, and its notice."""

    def __init__(self, queue: Queue, name: str) -> None:
        self._queue = queue
        self._name = name
        self._notice = RunNotice()
        self._lock = threading.Lock()
        self._wanted = True

    def post(self, **changes: object) -> None:
        with self._lock:
            self._notice = self._notice.model_copy(update={**changes, "beat": self._notice.beat + 1})
            self._wanted = self._wanted and self._queue.wanted(self._name)
            # An unwanted result is posted all the same, so that the server removes its files.
            if self._wanted or self._notice.outcome:
                self._queue.post_run(self._name, self._notice)

    def progress(self, step: str) -> None:
        # The heartbeat posts the step again, so a queue that is down need not end the repair.
        with suppress(Exception):
            self.post(step=step)
        if not self._wanted:
            raise _Unwanted

    def conclude(self, **changes: object) -> None:
        for _ in range(_POST_TRIES):
            with suppress(Exception):
                self.post(**changes)
                return
            time.sleep(1)


class Worker:
    def __init__(self, settings: ServiceSettings) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.isolation = checked_isolation(settings)
        self._folder = settings.data_dir / "work"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot work in {self._folder} ({error}). Check ONNX_MEDIC_DATA_DIR.") from None
        self._queue = Queue(settings)
        self._storage = open_storage(settings)
        self._beat_seconds = settings.lease_seconds / 10
        self._beats = count()
        self._runs: dict[Lane, _Run] = {}
        self._problems: dict[Lane, str | None] = dict.fromkeys(LANES)

    def work(self, keep_going: Callable[[], bool] = lambda: True) -> None:
        """Work until a signal comes, which hands back the jobs in hand, or until `keep_going` says no."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, _stop)
        main, *others = LANES
        log.info("Worker %s is ready; isolation: %s", self.name, self.isolation)
        with self._scratch() as scratch, ticking(self._beat, self._beat_seconds):
            try:
                for lane in others:
                    threading.Thread(
                        target=self._serve, args=(lane, scratch, keep_going), daemon=True
                    ).start()
                self._serve(main, scratch, keep_going)
            except _Stopped:
                log.info("Stopping")
        with suppress(Exception):
            for run in list(self._runs.values()):
                run.post(gave_up="stopped")
            self._queue.drop_worker(self.name)

    def _beat(self) -> None:
        problem = next(filter(None, self._problems.values()), None)
        notice = WorkerNotice(beat=next(self._beats), isolation=self.isolation, problem=problem)
        self._queue.post_worker(self.name, notice)
        for run in list(self._runs.values()):
            run.post()

    def _serve(self, lane: Lane, scratch: Path, keep_going: Callable[[], bool]) -> None:
        while keep_going():
            if problem := self._problems[lane]:
                time.sleep(self._beat_seconds)
                if problem != NO_SANDBOX:
                    self._problems[lane] = machine_problem(scratch, self._storage)
                continue
            try:
                order = self._queue.take(lane)
            except Exception:
                # The heartbeat reports the outage.
                time.sleep(1)
                continue
            if order is None:
                time.sleep(_IDLE_SECONDS)
                continue
            run = self._runs[lane] = _Run(self._queue, order.run)
            log.info("Starting job %s", order.run)
            with suppress(_Unwanted):
                self._problems[lane] = self._carry_out(order, run, scratch)
            del self._runs[lane]

    def _carry_out(self, order: Order, run: _Run, scratch: Path) -> str | None:
        """Returns what keeps this machine from taking the next job, if anything."""
        if order.sandbox_required and self.isolation != "bubblewrap":
            return _handed_back(run, NO_SANDBOX)
        try:
            outcome = self._outcome_of(order, run, scratch)
        except (Refused, OSError) as error:
            log.warning("Job %s: %s", order.run, error)
            if problem := machine_problem(scratch, self._storage):
                return _handed_back(run, problem)
            reason = str(error) if isinstance(error, Refused) else "They could not read or write its files."
            run.conclude(step=reason, gave_up="trouble")
            # Another worker, or a later moment, may do better.
            time.sleep(self._beat_seconds * _BEATS_AFTER_TROUBLE)
        else:
            run.conclude(outcome=outcome)
        return None

    def _outcome_of(self, order: Order, run: _Run, scratch: Path) -> Outcome:
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            outcome = analyse(order.request, self._storage, scratch, run.progress)
        except (Refused, OSError):
            raise
        except BadInput as error:
            outcome = Outcome(error=str(error), fault="input")
        except Exception:
            log.exception("Job %s failed", order.run)
            outcome = Outcome(error=_INTERNAL, fault="server")
        if is_spoilt_by_a_full_disk(outcome, scratch):
            raise DiskFull
        return outcome

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A folder of this worker's own. Those of dead workers, whose locks are free, are removed."""
        for folder in self._folder.glob("*/"):
            lock = folder.with_name(f"{folder.name}.lock")
            with suppress(Timeout, OSError), FileLock(lock, timeout=0):
                shutil.rmtree(folder, ignore_errors=True)
                lock.unlink(missing_ok=True)
        mine = self._folder / self.name
        lock = mine.with_name(f"{mine.name}.lock")
        with FileLock(lock):
            mine.mkdir(mode=0o700)
            # The engine's temporary files too, which are large and would outlive a killed worker.
            tempfile.tempdir = str(mine)
            try:
                yield mine
            finally:
                shutil.rmtree(mine, ignore_errors=True)
                lock.unlink(missing_ok=True)


def _handed_back(run: _Run, problem: str) -> str:
    log.warning("%s", problem)
    run.conclude(gave_up="stopped")
    return problem


def _stop(*_: object) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    raise _Stopped


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", stream=sys.stderr)
    for package in ("assistant", "integrations", "__main__"):
        logging.getLogger(package).setLevel(logging.INFO)


def _work_for_server() -> None:
    """A worker that `LocalWorkers` started. If the server is killed, it finishes its job and leaves."""
    server = int(sys.argv[1])
    # Answers to logs come before repairs when the cores are full.
    os.nice(3)
    start_logging()
    Worker(ServiceSettings.model_validate_json(sys.stdin.read())).work(lambda: os.getppid() == server)


if __name__ == "__main__":
    _work_for_server()
