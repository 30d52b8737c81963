"""The process that matches short logs for the server: a Request to a line in, an answer to a line out."""

import json
import socket
import sys
import time
from contextlib import suppress
from functools import cache
from typing import cast

from assistant.engine import explain
from assistant.knowledge import knowledge_base
from assistant.report import Status
from assistant.service.gaps import Excerpt
from assistant.service.text_answers import TextAnswer, gap_in
from assistant.service.warm_up import warm_up

_NO_ANSWER = b"\n"
_READ_BYTES = 64 * 1024
# Answers that are sent together cost the server one wake-up and one commit.
_HOLD_SECONDS = 0.001
_JSON = json.JSONDecoder()

_base = cache(knowledge_base)


def read_answer(request_json: str, line: bytes) -> TextAnswer | None:
    """None if the request raised an error there."""
    if not line:
        return None
    status, gap, report_json = line.decode().split("\t")
    excerpt = Excerpt(*json.loads(gap)) if gap else None
    return TextAnswer(request_json, report_json, cast(Status, status), excerpt)


def _line_for(request_json: bytes) -> bytes:
    try:
        asked, _ = _JSON.raw_decode(request_json.decode())  # The server has checked it.
        report = explain(_base(), asked["text"], asked["target"], asked["options"])
        gap = gap_in(asked["text"], report)
    except Exception:
        # The server then tries for itself, and has the error where it can report it.
        return _NO_ANSWER
    # JSON escapes tabs and line ends.
    return f"{report.status}\t{json.dumps(gap) if gap else ''}\t{report.model_dump_json()}\n".encode()


def _serve(server: socket.socket) -> None:
    """Until the server closes its end, as it also does by dying."""
    warm_up()
    rest = b""
    while received := server.recv(_READ_BYTES):
        *requests, rest = (rest + received).split(b"\n")
        answers, due = b"", time.perf_counter() + _HOLD_SECONDS
        for number, request in enumerate(requests, 1):
            answers += _line_for(request)
            if number == len(requests) or time.perf_counter() > due:
                server.sendall(answers)
                answers, due = b"", time.perf_counter() + _HOLD_SECONDS


if __name__ == "__main__":
    with suppress(ConnectionError), socket.socket(fileno=int(sys.argv[1])) as _server:
        _serve(_server)
