"""Tells a fault of the worker's machine from a fault of the job, which alone may count against the job."""

import os
import shutil
from pathlib import Path

from assistant.service.files import NO_ROOM_ERRNOS
from assistant.service.records import Outcome
from assistant.service.settings import MB, ServiceSettings
from assistant.service.storage import Storage
from diagnoses.errors import BadInput
from diagnoses.sandbox import isolation
from diagnoses.settings import load_settings

NO_SANDBOX = (
    "A worker takes no jobs, because the server is public and bubblewrap is not usable on its machine."
)
# Far below the floor for uploads, since the room between the two is kept for jobs.
_LEAST_FREE_BYTES = 4 * MB
_NO_ROOM = tuple(f": {os.strerror(number)}." for number in NO_ROOM_ERRNOS)


def checked_isolation(settings: ServiceSettings) -> str:
    found = isolation()
    if found != "bubblewrap" and settings.sandbox_required:
        raise BadInput(
            "Public mode runs strangers' models, and bubblewrap is not usable here. Install it or allow it "
            "(docs/deployment.md), or set ONNX_MEDIC_ALLOW_UNSANDBOXED=1 to accept the risk."
        )
    if found != "bubblewrap" and load_settings().sandbox == "required":
        raise BadInput(
            "ONNX_MEDIC_SANDBOX is 'required', and bubblewrap is not usable here. Install it or allow it "
            "(docs/deployment.md)."
        )
    return found


def machine_problem(folder: Path, storage: Storage) -> str | None:
    """What would stop any job here, worded for /healthz."""
    if _is_full(folder):
        return "A worker takes no jobs, because its disk is full."
    if not storage.is_reachable():
        return "A worker takes no jobs, because it cannot reach the file storage."
    return None


def is_spoilt_by_a_full_disk(outcome: Outcome, folder: Path) -> bool:
    """The engine gives a failed write as the reason for no repair, and a toolchain may just crash on one."""
    report = outcome.report
    if report and report.status != "unrepaired":
        return False
    reasons = report.summary if report else [outcome.error or ""]
    return _is_full(folder) or any(reason.endswith(_NO_ROOM) for reason in reasons)


def _is_full(folder: Path) -> bool:
    try:
        return shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    except OSError:  # It may have been removed to clear space, and the next job makes it again.
        return False
