"""Real servers, workers, Redis and S3 on loopback, for tests and benchmarks."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import httpx
import psutil
import pytest

MEDIC = [sys.executable, "-m", "integrations.cli"]
MB = 2**20
HEAD = b'--b\r\nContent-Disposition: form-data; name="files"; filename="weights.bin"\r\n\r\n'
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


def streamed(megabytes):
    block = os.urandom(MB)
    yield HEAD
    for _ in range(megabytes):
        yield block
    yield b"\r\n--b--\r\n"


def until(condition, seconds=90, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return result


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def program(name, *, needed_only_in_ci=False):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    if not found and needed_only_in_ci and os.environ.get("CI", "").lower() in ("", "0", "false"):
        pytest.skip(f"{name} is not installed: install micromamba and run scripts/test-programs")
    assert found, f"{name} is not installed: run scripts/test-programs"
    return found


def environment(**settings):
    """Ours, less any service settings. Lower-case names get the ONNX_MEDIC_ prefix."""
    ours = ("ONNX_MEDIC_", "AWS_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(ours) or k == "ONNX_MEDIC_CACHE_DIR"}
    return kept | {f"ONNX_MEDIC_{k.upper()}" if k.islower() else k: str(v) for k, v in settings.items()}


class Process:
    def __init__(self, command, log, env=None):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, env=env, stdout=file, stderr=file, cwd=log.parent)
        self._family = [psutil.Process(self.process.pid)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill(self._with_descendants())

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def said(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return until(found, what=repr(pattern))

    def children(self):
        children = psutil.Process(self.process.pid).children()
        self._family += children
        return children

    def kill(self, others=()):
        """kill -9 of this process alone, as a crash would."""
        self._with_descendants()
        self.process.kill()
        self.process.wait()
        for process in others:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def stop(self):
        self._with_descendants()
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def _with_descendants(self):
        for process in list(self._family):
            with suppress(psutil.NoSuchProcess):
                self._family += process.children(recursive=True)
        return self._family


class Server(Process):
    def __init__(self, folder, *, port=0, wrapper=(), **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        env = environment(**{"data_dir": self.data, "workers": 1, "min_free_mb": 1, **settings})
        super().__init__([*wrapper, *MEDIC, "serve", "--port", str(port)], folder / "server.log", env)
        try:
            self.url = self.said(r"Serving on (http://[^,]+),")[1]
        except BaseException:
            self.__exit__()
            raise
        self.http = httpx.Client(base_url=self.url, timeout=600, trust_env=False)

    def workers(self):
        return self._running("assistant.service.worker")

    def matcher(self):
        return until(lambda: self._running("assistant.service.matcher"), what="a matcher")[0]

    def _running(self, module):
        found = []
        for child in self.children():
            with suppress(psutil.NoSuchProcess):
                found += [child] if module in child.cmdline() else []
        return found

    def ask(self, *files, path="/diagnose", wait=None, headers=None, **fields):
        """`files` are paths, or pairs of a name and bytes."""
        parts = [("files", (f.name, f.read_bytes()) if isinstance(f, Path) else f) for f in files]
        parts += [(name, (None, value)) for name, value in fields.items()]
        return self.http.post(
            path, files=parts, params={} if wait is None else {"wait": wait}, headers=headers
        )

    def finished(self, case_id):
        status = self.http.get(f"/cases/{case_id}", params={"wait": 300}).json()
        assert status["state"] in ("done", "failed"), self.output
        return status

    def state(self, case_id):
        return self.http.get(f"/cases/{case_id}").json()["state"]

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.http.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else 0

    def stored(self):
        return {path.name for path in (self.data / "files").iterdir()}


def id_of(response):
    return response.headers["location"].rpartition("/")[2]


def worker(folder, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    return Process([*MEDIC, "worker"], folder / "worker.log", environment(**{"data_dir": folder, **settings}))


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def redis(folder, port):
    """It keeps nothing on disk, so a restart loses the whole queue."""
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Process(command, folder / "redis.log") as process:
        process.said("Ready to accept connections")
        yield {"redis_url": f"redis://127.0.0.1:{port}/0"}


@contextmanager
def s3(folder):
    """SeaweedFS, which checks signatures. Yields the settings that reach it."""
    keys = {"accessKey": "medic", "secretKey": "only-for-this-test"}
    identity = {"name": "medic", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "s3").mkdir()
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(program("weed"), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none"),
        *(f"-dir={folder / 's3'}", f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0"),
        *(
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=0",
        ),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with Process(command, folder / "s3.log"):
        until(lambda: _accepts(ports["s3.port"]), what="SeaweedFS")
        yield {
            "s3_bucket": "medic",
            "s3_endpoint_url": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def bucket(settings):
    """The bucket that `s3`'s settings name, for a test to look into."""
    keys = {name.lower(): settings[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    api = boto3.resource("s3", endpoint_url=settings["s3_endpoint_url"], region_name="us-east-1", **keys)
    return api.Bucket(settings["s3_bucket"])
