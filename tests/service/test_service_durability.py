"""An accepted job is never lost, whatever dies."""

import gzip
import hashlib
from contextlib import ExitStack

import pytest

from tests.service import harness, samples
from tests.service.harness import Server, id_of, until
from tests.service.samples import KNOWN_LOG, OPENCV, RUNTIME

LEASE = {"lease_seconds": 3}


def submit(server, seeds):
    return [id_of(server.ask(samples.sound(seed), target=RUNTIME)) for seed in seeds]


def statuses(server, cases):
    return [(server.finished(case)["report"] or {}).get("status") for case in cases]


def crash_drill(folder, jobs):
    """Kills the server and one of its two workers during the ninth and tenth jobs."""
    with Server(folder, workers=2, **LEASE) as first:
        until(lambda: first.output.count("is ready") == 2)
        cases = [id_of(first.ask(file, target=target)) for file, target in jobs]
        until(
            lambda: first.state(cases[9]) != "queued" and first.http.get("/healthz").json()["running"] == 2,
            600,
        )
        assert first.state(cases[-1]) == "queued"
        killed, survivor = first.workers()
        first.kill([killed])
        with Server(folder, workers=2, **LEASE) as second:
            ended = statuses(second, cases)
            assert second.metric("onnx_medic_job_retries_total") >= 1
        # A worker that outlives its server ends its job, and then leaves.
        until(lambda: not survivor.is_running() or survivor.status() == "zombie")
    return ended


def test_twenty_jobs_finish_after_kill_9_of_a_worker_and_of_the_server(tmp_path):
    """The jobs that nothing interrupts are packed logs here, and repairs in benchmarks/service_crash.py."""
    jobs = [((f"{n}.log.gz", gzip.compress(KNOWN_LOG.encode())), "") for n in range(20)]
    jobs[8:10] = [(samples.broken(seed=seed), OPENCV) for seed in (0, 1)]
    assert crash_drill(tmp_path, jobs) == ["explained"] * 8 + ["repaired"] * 2 + ["explained"] * 10


def test_a_model_that_keeps_killing_workers_fails_with_a_reason(tmp_path):
    with Server(tmp_path, **LEASE) as server:
        [case] = submit(server, [0])
        for attempt in (1, 2, 3):
            server.said(rf"Starting job \w+\.{attempt}")
            server.workers()[0].kill()
        status = server.finished(case)
        assert (status["state"], status["error"]["code"]) == ("failed", "job_failed")
        assert "died 3 times" in status["error"]["message"]
        assert server.ask(log=KNOWN_LOG).status_code == 200


def test_stopping_the_server_hands_its_job_back_without_a_wait(tmp_path):
    patient = {"lease_seconds": 3600}
    with Server(tmp_path, **patient) as first:
        [case] = submit(first, [0])
        first.said("Starting job")
        [worker] = first.workers()
        assert first.stop() == 0
        assert not worker.is_running()
        assert "Traceback" not in first.output
    with Server(tmp_path, **patient) as second:
        assert statuses(second, [case]) == ["works"]
        with pytest.raises(AssertionError, match="Another onnx-medic server"):
            Server(tmp_path / "rival", data_dir=second.data)


@pytest.mark.parametrize(("ci", "ending"), [("true", AssertionError), ("", pytest.skip.Exception)])
def test_a_missing_s3_server_is_skipped_everywhere_but_in_ci(monkeypatch, ci, ending):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((AssertionError, pytest.skip.Exception)) as raised:
        harness.program("no-such-server", needed_only_in_ci=True)
    assert raised.type is ending


def test_two_workers_with_redis_and_s3_share_no_disk_with_the_server(tmp_path):
    harness.program("weed", needed_only_in_ci=True)
    [port] = harness.free_ports(1)
    with ExitStack() as stack, ExitStack() as first_redis:
        shared = first_redis.enter_context(harness.redis(tmp_path, port)) | LEASE
        shared |= stack.enter_context(harness.s3(tmp_path))
        server = stack.enter_context(Server(tmp_path / "server", workers=0, **shared))
        cases = submit(server, range(2))

        # Redis comes back empty, and the store sends the jobs again.
        first_redis.close()
        until(lambda: "The job queue cannot be reached." in server.http.get("/healthz").json()["problems"])
        repair = id_of(server.ask(samples.broken(), target=OPENCV))
        stack.enter_context(harness.redis(tmp_path, port))

        workers = [stack.enter_context(harness.worker(tmp_path / name, **shared)) for name in "ab"]
        until(lambda: server.http.get("/healthz").json()["workers"] == 2)
        workers[0].said("Starting job")
        workers[0].kill()
        assert statuses(server, [*cases, repair]) == ["works"] * 2 + ["repaired"]
        assert server.metric("onnx_medic_job_retries_total") >= 1
        until(lambda: server.http.get("/healthz").json()["workers"] == 1)

        for artifact in server.finished(repair)["report"]["artifacts"]:
            assert hashlib.sha256(server.http.get(artifact["url"]).content).hexdigest() == artifact["sha256"]
        assert "readNet" in server.http.get(f"/results/{repair}").text
        assert not list(tmp_path.glob("*/**/files/*"))
        assert not list(tmp_path.glob("[ab]/*.db"))

        bucket = harness.bucket(shared)
        uploaded = hashlib.sha256(samples.broken()[1]).hexdigest()
        assert any(item.key.endswith(uploaded) for item in bucket.objects.all())
        server.http.delete(f"/cases/{repair}")
        assert not any(item.key.endswith(uploaded) for item in bucket.objects.all())

        with harness.worker(tmp_path / "c", **shared | {"AWS_SECRET_ACCESS_KEY": "wrong"}) as stranger:
            assert stranger.process.wait(60) == 2
            assert "AWS_SECRET_ACCESS_KEY" in stranger.output
