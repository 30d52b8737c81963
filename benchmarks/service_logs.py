"""How fast the server answers logs: against an empty FastAPI route, and while it repairs a model.

    python -m benchmarks.service_logs [LOG...] [--connections 8] [--model MODEL --target opencv@4.6.0]

Without logs it sends the knowledge base's examples. A .jsonl file holds one log to a line, under "log". A
"new" log has a line of its own added, so the server has never seen it; a "repeated" one is sent as it is.
Rounds come in every order, so that all meet the same noise, and the same writes left by the round before.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from assistant.knowledge import knowledge_base
from benchmarks.http_load import post, requests
from tests.service import samples
from tests.service.harness import Process, Server, free_ports, id_of, until

EMPTY_ROUTE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/diagnose")
async def empty():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
"""
ROUND_SECONDS = 0.5
REMEMBERED = 500  # The server keeps the answers to 512 logs.


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    cpu_seconds: float = 0
    client_seconds: float = 0

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    @property
    def cpu_ms(self):
        return 1000 * self.cpu_seconds / len(self.latencies)

    @property
    def client_ms(self):
        return 1000 * self.client_seconds / len(self.latencies)

    @property
    def p95_ms(self):
        return 1000 * statistics.quantiles(self.latencies, n=20)[-1]


def as_json(log):
    return "application/json", json.dumps({"log": log}).encode()


def as_multipart(log):
    """As `curl -F log=@error.log` sends it."""
    boundary = "-" * 24 + "3f0c5b7e9a1d4c26"
    head = 'Content-Disposition: form-data; name="log"; filename="error.log"\r\nContent-Type: text/plain'
    body = f"--{boundary}\r\n{head}\r\n\r\n{log}\r\n--{boundary}--\r\n"
    return f"multipart/form-data; boundary={boundary}", body.encode()


def read_logs(path):
    text = path.read_text("utf-8")
    return [json.loads(line)["log"] for line in text.splitlines()] if path.suffix == ".jsonl" else [text]


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def load(tally, process, port, stream, connections, seconds):
    family = [psutil.Process(process.process.pid), *process.children()]
    cpu, own_cpu, started = cpu_seconds(family), time.process_time(), time.perf_counter()
    tally.latencies += post(port, stream, connections, seconds)
    tally.client_seconds += time.process_time() - own_cpu
    tally.seconds += time.perf_counter() - started
    tally.cpu_seconds += cpu_seconds(family) - cpu


def compare_rates(server, port, logs, connections, folder):
    [empty_port] = free_ports(1)
    with Process([sys.executable, "-c", EMPTY_ROUTE, str(empty_port)], folder / "empty.log") as empty:
        empty.said("Uvicorn running")
        runs = {
            "empty route": (Tally(), empty, empty_port, requests(logs, as_json, new=False)),
            "repeated logs": (Tally(), server, port, requests(logs[:REMEMBERED], as_json, new=False)),
            "new logs": (Tally(), server, port, requests(logs, as_json, new=True)),
            "new, multipart": (Tally(), server, port, requests(logs, as_multipart, new=True)),
        }
        for log in logs:  # An entry is read and compiled on its first use.
            server.http.post("/diagnose", json={"log": log})
        for order in itertools.permutations(runs.items()):
            for name, run in order:
                if name == "repeated logs":
                    for log in logs[:REMEMBERED]:
                        server.http.post("/diagnose", json={"log": log})
                load(*run, connections, ROUND_SECONDS)
    base = runs["empty route"][0]
    for name, (tally, *_) in runs.items():
        print(
            f"{name:15}{tally.rate:7.0f} /s  {tally.rate / base.rate:5.3f} of empty  "
            f"{tally.cpu_ms:6.2f} ms of server CPU each, {tally.client_ms:.2f} of the client's"
        )
    return min(tally.rate for tally, *_ in runs.values()) / base.rate


def compare_latencies(server, port, logs, model, target):
    idle, busy, stream = Tally(), Tally(), requests(logs, as_json, new=True)
    for number in range(3):
        load(idle, server, port, stream, 1, 3)
        case = id_of(server.ask(model, target=target, log=f"round {number}"))
        until(lambda case=case: server.state(case) != "queued")
        while server.state(case) == "running":
            load(busy, server, port, stream, 1, 0.25)
        status = server.finished(case)
        assert status["report"], status
    print(f"p95, new logs: {idle.p95_ms:.1f} ms idle, {busy.p95_ms:.1f} ms in {busy.seconds:.0f} s of repair")
    return busy.p95_ms / idle.p95_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--model", type=Path, default=samples.broken(height=1024, width=1024))
    parser.add_argument("--target", default=samples.OPENCV)
    parser.add_argument("--connections", type=int, default=8)
    arguments = parser.parse_args()
    logs = [log for path in arguments.logs for log in read_logs(path)]
    logs = logs or [entry.examples[0].log for entry in knowledge_base().entries if entry.examples]
    print(f"{len(logs)} logs of {statistics.mean(map(len, logs)):.0f} characters on average")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.said("is ready")
        port = int(server.url.rpartition(":")[2])
        share = compare_rates(server, port, logs, arguments.connections, Path(folder))
        slowdown = compare_latencies(server, port, logs, arguments.model, arguments.target)
    print(f"Slowest rate: {share:.3f} of the empty route (goal: 0.33 or more)")
    print(f"p95 while repairing: {slowdown:.2f} times idle (goal: 3 or less)")
    return share < 1 / 3 or slowdown > 3


if __name__ == "__main__":
    sys.exit(main())
