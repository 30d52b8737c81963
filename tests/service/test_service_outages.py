"""Trouble with the storage or with one worker's machine delays jobs, and fails none."""

import hashlib
import shutil
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from assistant.report import Report
from assistant.service.fitness import NO_SANDBOX, is_spoilt_by_a_full_disk
from assistant.service.records import Outcome
from assistant.service.s3 import S3Storage
from assistant.service.settings import MB
from tests.chat.case_files import zipped
from tests.service import harness, samples
from tests.service.harness import MEDIC, Process, Server, bucket, environment, id_of, program, until
from tests.service.samples import KNOWN_LOG, RUNTIME


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    program("weed", needed_only_in_ci=True)
    with harness.s3(tmp_path_factory.mktemp("s3")) as settings:
        yield settings


@pytest.fixture
def shared(s3, tmp_path):
    """A Redis for each test, or one server's orders would reach the next one's workers."""
    with harness.redis(tmp_path, *harness.free_ports(1)) as redis:
        yield redis | s3 | {"lease_seconds": 3}


def problems(server):
    return " ".join(server.http.get("/healthz").json()["problems"])


def submit(server, seed):
    return id_of(server.ask(samples.sound(seed), target=RUNTIME))


def test_storage_that_hangs_is_reported_and_refuses_uploads(shared, tmp_path):
    [weed] = [child for child in psutil.Process().children() if child.name() == "weed"]
    with Server(tmp_path, workers=0, **shared) as server, ExitStack() as frozen:
        case, model = submit(server, 3), hashlib.sha256(samples.sound(3)[1]).hexdigest()
        weed.send_signal(signal.SIGSTOP)
        frozen.callback(weed.send_signal, signal.SIGCONT)
        until(lambda: "The file storage cannot be reached." in problems(server))
        assert server.ask(samples.sound()).json()["error"]["code"] == "storage_down"
        assert server.ask(log=KNOWN_LOG).status_code == 200
        assert server.http.delete(f"/cases/{case}").status_code == 204
        frozen.close()
        until(lambda: not any(item.key.endswith(model) for item in bucket(shared).objects.all()))
        until(lambda: "storage" not in problems(server))
        assert server.ask(("error.log", KNOWN_LOG.encode())).status_code == 200


def test_a_lost_bucket_is_no_outage(shared, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, shared[name])
    storage = S3Storage("lost", shared["s3_endpoint_url"])
    bucket(shared | {"s3_bucket": "lost"}).delete()
    assert storage.is_reachable()


def test_a_worker_whose_folder_was_cleared_goes_on(tmp_path):
    with Server(tmp_path) as server:
        until(lambda: list(server.data.glob("work/*/")))
        shutil.rmtree(server.data / "work")
        packed = "logs.zip", zipped(error_log=KNOWN_LOG.encode())
        assert server.ask(packed, wait=120).json()["status"] == "explained"


def test_jobs_wait_for_a_worker_whose_disk_is_full(shared, tmp_path):
    folder = tmp_path / "worker"
    folder.mkdir()
    small_disk = [program("bwrap"), "--dev-bind", "/", "/", "--size", str(64 * MB), "--tmpfs", folder]
    settings = environment(data_dir=folder, **shared)
    with (
        Server(tmp_path / "server", workers=0, **shared) as server,
        Process([*small_disk, *MEDIC, "worker"], tmp_path / "worker.log", settings) as worker,
    ):
        until(lambda: server.http.get("/healthz").json()["workers"] == 1)
        filler = Path(f"/proc/{worker.children()[0].pid}/root{folder}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(64 * MB))
        case = submit(server, 1)
        until(lambda: "its disk is full" in problems(server) and server.state(case) == "queued")
        filler.unlink()
        assert server.finished(case)["report"]["status"] == "works"
        assert (worker.output.count("Starting job"), problems(server)) == (2, "")


def test_a_worker_with_no_sandbox_leaves_a_public_servers_jobs_to_others(shared, tmp_path):
    with (
        Server(tmp_path / "server", workers=0, public=1, **shared) as server,
        harness.worker(tmp_path / "bare", sandbox="off", **shared) as bare,
    ):
        case = submit(server, 2)
        until(lambda: NO_SANDBOX in problems(server))
        with harness.worker(tmp_path / "sound", **shared):
            assert server.finished(case)["report"]["status"] == "works"
        assert bare.output.count("Starting job") == 1


def test_a_worker_that_requires_a_sandbox_does_not_start_without_one(shared, tmp_path):
    with harness.worker(tmp_path, sandbox="required", PATH=tmp_path, **shared) as worker:
        assert worker.process.wait(60) == 2
        assert "bubblewrap is not usable here" in worker.output


@pytest.mark.parametrize(
    ("reason", "spoilt"),
    [
        ("A working file could not be read or written: No space left on device.", True),
        ("Cause: OpenCV rejects Conv.", False),
    ],
)
def test_a_failed_write_is_no_verdict_on_the_model(tmp_path, reason, spoilt):
    unrepaired = Outcome(report=Report(status="unrepaired", summary=["Not repaired.", reason]))
    assert is_spoilt_by_a_full_disk(unrepaired, tmp_path) is spoilt
    assert is_spoilt_by_a_full_disk(Outcome(error=reason, fault="input"), tmp_path) is spoilt
