"""The worker processes that the server keeps on its own machine."""

import json
import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Self

from assistant.service.fitness import checked_isolation
from assistant.service.settings import ServiceSettings

log = logging.getLogger(__name__)

_SERVER_ONLY = re.compile(r"ONNX_MEDIC_\w*(TOKEN|SECRET|PRIVATE_KEY)")


class LocalWorkers:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        if self._settings.workers:
            checked_isolation(self._settings)
        self._processes = [self._start() for _ in range(self._settings.workers or 0)]
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(8)
            _end_group(process)

    def replace_dead(self) -> None:
        for position, process in enumerate(self._processes):
            if process.poll() is not None:
                log.warning(
                    "Worker %d ended with status %d; starting another", process.pid, process.returncode
                )
                _end_group(process)
                self._processes[position] = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        settings = self._settings.model_dump(mode="json", exclude={"api_token"})
        if self._settings.redis_url:
            settings["redis_url"] = self._settings.redis_url.get_secret_value()
        # -P: a folder called "assistant" in the operator's current directory is not ours.
        command = [sys.executable, "-P", "-m", "assistant.service.worker", str(os.getpid())]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, start_new_session=True, env=without_secrets()
        )
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(settings).encode())
        return process


def without_secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _SERVER_ONLY.match(name)}


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """End a worker, and any toolchain that it left running."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
