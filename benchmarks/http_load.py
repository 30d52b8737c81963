"""An HTTP client that only posts and counts.

On two cores its CPU time is taken from a server that uses both, but not from an empty route, which uses
one. So it does as little as it can: requests are encoded beforehand, and sockets are read directly.
"""

import itertools
import select
import socket
import time
from contextlib import ExitStack

_NUMBER = "#" * 9
_numbers = itertools.count()


def requests(logs, encode, new):
    """Without end. A `new` log has a line of its own added, so the server has never seen it."""
    whole = [_request(*encode(f"{log}\nrun {_NUMBER}" if new else log)) for log in logs]
    if not new:
        return itertools.cycle(whole)
    halves = itertools.cycle([request.rpartition(_NUMBER.encode())[::2] for request in whole])
    return (b"%b%09d%b" % (head, next(_numbers), tail) for head, tail in halves)


def _request(kind, body):
    head = f"POST /diagnose HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def post(port, stream, connections, seconds):
    """Returns each request's latency. A connection sends its next request when it has a whole answer."""
    latencies, asked, deadline = [], {}, time.perf_counter() + seconds
    with ExitStack() as stack:
        readable = stack.enter_context(select.epoll())
        for _ in range(connections):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            readable.register(connection, select.EPOLLIN)
            asked[connection.fileno()] = connection, time.perf_counter(), b""
            connection.sendall(next(stream))
        while asked:
            events = readable.poll(30)
            assert events, "the server does not answer"
            for number, _ in events:
                connection, started, answer = asked.pop(number)
                more = connection.recv(65536)
                assert more, "the server closed a connection"
                if not _is_whole(answer := answer + more):
                    asked[number] = connection, started, answer
                    continue
                latencies.append((now := time.perf_counter()) - started)
                if now < deadline:
                    asked[number] = connection, now, b""
                    connection.sendall(next(stream))
    return latencies


def _is_whole(answer):
    head, gap, body = answer.partition(b"\r\n\r\n")
    if not gap:
        return False
    assert head.startswith(b"HTTP/1.1 200"), head
    return len(body) == int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
