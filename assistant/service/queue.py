"""All that the server and its workers tell each other, through huey on SQLite or Redis.

Jobs go out on huey's queue. News comes back as notices in huey's key-value store, where reading does not
consume them, so a server that dies while reading loses nothing. Workers never touch the server's store.
"""

import json
import logging
from typing import Any, Literal

from huey import Huey, RedisHuey, SqliteHuey
from pydantic import BaseModel, ValidationError

from assistant.service.records import Outcome, Request
from assistant.service.settings import ServiceSettings
from diagnoses.errors import BadInput

log = logging.getLogger(__name__)

Lane = Literal["models", "screenshots"]
LANES: tuple[Lane, ...] = ("models", "screenshots")


class Order(BaseModel):
    run: str
    request: Request
    sandbox_required: bool = False


class RunNotice(BaseModel):
    beat: int = 0
    """Goes up while the worker lives. A count, since the machines' clocks may disagree."""
    step: str = ""
    outcome: Outcome | None = None
    gave_up: Literal["stopped", "trouble"] | None = None


class WorkerNotice(BaseModel):
    beat: int
    isolation: str
    problem: str | None = None
    """Why it takes no jobs for now."""


def lane_of(request: Request) -> Lane:
    """A screenshot is a log too, and must not wait behind a compile."""
    return "screenshots" if all(file.kind in ("text", "image") for file in request.files) else "models"


class Queue:
    # Messages are JSON on huey's storage. Its task wrapper pickles them, which would let whoever can write
    # to Redis, such as a worker that a model took over, run code on the server.

    def __init__(self, settings: ServiceSettings) -> None:
        self._lanes = {lane: _open(settings, f"onnx_medic_{lane}").storage for lane in LANES}
        self._notices = self._lanes["models"]
        try:
            self._notices.queue_size()
        except Exception as error:
            raise BadInput(f"Cannot reach the job queue ({error}). Check ONNX_MEDIC_REDIS_URL.") from None

    def send(self, order: Order) -> None:
        self._lanes[lane_of(order.request)].enqueue(order.model_dump_json().encode())

    def length(self) -> int:
        return sum(lane.queue_size() for lane in self._lanes.values())

    def waiting(self) -> set[str]:
        return {
            json.loads(bytes(item))["run"] for lane in self._lanes.values() for item in lane.enqueued_items()
        }

    def take(self, lane: Lane) -> Order | None:
        """The next order, now claimed. A second copy of an order is dropped."""
        while (item := self._lanes[lane].dequeue()) is not None:
            order = Order.model_validate_json(bytes(item))
            if self._notices.put_if_empty(f"run:{order.run}", RunNotice().model_dump_json().encode()):
                return order
        return None

    def post_run(self, run: str, notice: RunNotice) -> None:
        self._notices.put_data(f"run:{run}", notice.model_dump_json().encode())

    def post_worker(self, name: str, notice: WorkerNotice) -> None:
        self._notices.put_data(f"worker:{name}", notice.model_dump_json().encode())

    def notices(self) -> tuple[dict[str, RunNotice], dict[str, WorkerNotice]]:
        runs: dict[str, RunNotice] = {}
        workers: dict[str, WorkerNotice] = {}
        items: dict[Any, bytes] = self._notices.result_items()
        for key, value in items.items():
            kind, _, name = (key.decode() if isinstance(key, bytes) else key).partition(":")
            try:
                if kind == "run":
                    runs[name] = RunNotice.model_validate_json(bytes(value))
                elif kind == "worker":
                    workers[name] = WorkerNotice.model_validate_json(bytes(value))
            except ValidationError:
                log.warning("Dropping a notice that cannot be read. Is a worker of another version?")
                self._notices.delete_data(key)
        return runs, workers

    def drop_run(self, run: str) -> None:
        """Also tells a worker that is still at it to stop."""
        self._notices.delete_data(f"run:{run}")

    def wanted(self, run: str) -> bool:
        return bool(self._notices.has_data_for_key(f"run:{run}"))

    def drop_worker(self, name: str) -> None:
        self._notices.delete_data(f"worker:{name}")


def _open(settings: ServiceSettings, name: str) -> Huey:
    if not settings.redis_url:
        return SqliteHuey(name, filename=str(settings.data_dir / "queue.db"), timeout=30)
    from redis import ConnectionPool

    try:
        url = settings.redis_url.get_secret_value()
        pool = ConnectionPool.from_url(url, socket_timeout=10, socket_connect_timeout=5)
    except ValueError as error:
        raise BadInput(f"ONNX_MEDIC_REDIS_URL: {error}.") from None
    return RedisHuey(name, connection_pool=pool, blocking=False)
