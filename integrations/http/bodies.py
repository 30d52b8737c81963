"""Reads a request's body into a service Request. Files go to disk as they arrive."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from urllib.parse import unquote_to_bytes

from fastapi import Request
from pydantic import ValidationError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Message

import kb
from assistant import limits, service
from assistant.service import Service, logs
from assistant.service.admission import too_large_upload
from assistant.service.links import new_token
from assistant.service.options import parse_option_field
from assistant.service.refusals import TooLarge
from assistant.service.settings import MB
from diagnoses.errors import BadInput
from integrations.http.errors import ApiError
from integrations.http.multipart import FIELDS, Form, plain_fields
from integrations.http.schemas import Question

STALL_SECONDS = 120
# Escapes make a log longer in JSON or a form than it is.
_TEXT_BODY_BYTES = 2 * limits.LOG_BYTES
_MOST_FIELDS = 100
_QUICK_BYTES = 64 * 1024
_FORM = b"application/x-www-form-urlencoded"
_MULTIPART = b"multipart/form-data"
# Replies give shapes as flags, and people paste them as they are.
_BETWEEN_SHAPES = re.compile(";|--shape[ =]")
# Python's parser, since a log that was cut inside an emoji is still a log.
_JSON = json.JSONDecoder(strict=False)


async def read_short(request: Request) -> tuple[bytes | None, service.Request | None]:
    """A short body, and what it asks if that is plain text. `received` deals with all the rest."""
    if not 0 < int(request.headers.get("content-length") or 0) < _QUICK_BYTES:
        return None, None
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if kind == _MULTIPART:
        body = await _short_body(request)
        fields = plain_fields(body, parameters.get(b"boundary", b""))
        return body, _from_fields(fields, []) if fields else None
    _check_text_type(kind)
    body = await _short_body(request)
    return body, _parsed(body, kind)


async def _short_body(request: Request) -> bytes:
    body, message = b"", _arrived(request)
    if message is None or message.get("more_body"):
        async with _unless_stalled():
            message = message or await request.receive()
            parts = []
            while message.get("more_body"):
                parts.append(message.get("body", b""))
                message = await request.receive()
            body = b"".join(parts)
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return body + bytes(message.get("body", b""))


def _arrived(request: Request) -> Message | None:
    """The next message, if it is here already. A short body usually is, and then needs no timer."""
    receiving = request.receive().__await__()
    try:
        next(receiving)
    except StopIteration as finished:
        message: Message = finished.value
        return message
    receiving.close()
    return None


@asynccontextmanager
async def _unless_stalled() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            yield
    except TimeoutError:
        raise ApiError(408, "timeout", "The upload stalled.", {"Connection": "close"}) from None


@asynccontextmanager
async def received(
    request: Request, *, files_allowed: bool = True, whole: bytes | None = None
) -> AsyncIterator[service.Request]:
    """Files that no case has taken when the block ends are removed. `whole` is the body, if it was read."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    with _Body(request, whole) as body:
        if kind.lower() != _MULTIPART:
            yield await _from_text(body, kind.lower())
            return
        medic: Service = request.app.state.service
        # A megabyte more, for the form around the files.
        body.limit((medic.settings.max_upload_mb + 1) * MB, lambda: too_large_upload(medic.settings))
        if body.declared > MB:
            medic.files.check_room(body.declared)
        if body.declared > _TEXT_BODY_BYTES:
            medic.cases.check_queue()
        form = Form(parameters.get(b"boundary", b""), medic.files, f"request:{new_token()}", files_allowed)
        try:
            async for batch in body.batches():
                if body.ended and body.size == len(batch) and form.is_quick(batch):
                    form.write(batch)
                else:
                    await asyncio.to_thread(form.write, batch)
            yield await _decoded(body.size, lambda: _from_fields(*form.finish()))
        finally:
            if form.stored_any:
                await asyncio.to_thread(form.close)


class _Body(ExitStack):
    """One over a megabyte takes one of the server's few places for them, until it has been dealt with."""

    def __init__(self, request: Request, whole: bytes | None) -> None:
        super().__init__()
        self.declared = int(request.headers.get("content-length") or 0)
        self.size = 0
        self.ended = False
        self._request = request
        self._whole = whole

    def limit(self, size: int, refusal: Callable[[], TooLarge]) -> None:
        self._limit, self._refusal = size, refusal
        if self.declared > size:
            raise refusal()

    async def batches(self) -> AsyncIterator[bytes]:
        chunks = self._request.stream()
        while not self.ended:
            batch, self.ended = await _batch(chunks) if self._whole is None else (self._whole, True)
            if not (self.size or self.ended):
                self.enter_context(self._request.app.state.access.large_body(self._request))
            self.size += len(batch)
            if self.size > self._limit:
                raise self._refusal()
            yield batch


async def _batch(chunks: AsyncIterator[bytes]) -> tuple[bytes, bool]:
    """The next megabyte or so, and whether it is the last."""
    parts, size = [], 0
    async with _unless_stalled():
        async for chunk in chunks:
            parts.append(chunk)
            size += len(chunk)
            if size >= MB:
                return b"".join(parts), False
    return b"".join(parts), True


def _is_json(kind: bytes) -> bool:
    return kind == b"application/json" or kind.endswith(b"+json")


def _check_text_type(kind: bytes) -> None:
    if not (_is_json(kind) or kind in (_FORM, b"", b"text/plain")):
        message = "Send multipart/form-data with `log` and `files`, JSON with `log`, or a log as text/plain."
        raise ApiError(415, "unsupported_media_type", message)


async def _from_text(body: _Body, kind: bytes) -> service.Request:
    _check_text_type(kind)
    body.limit(_TEXT_BODY_BYTES, logs.too_long)
    whole = b"".join([batch async for batch in body.batches()])
    return await _decoded(len(whole), lambda: _parsed(whole, kind))


async def _decoded(size: int, decode: Callable[[], service.Request]) -> service.Request:
    return decode() if size < _QUICK_BYTES else await asyncio.to_thread(decode)


def _parsed(body: bytes, kind: bytes) -> service.Request:
    # `curl -d` calls whatever it is given a form.
    if _is_json(kind) or (kind != b"text/plain" and body[:40].lstrip().startswith((b'{"log"', b'{"target"'))):
        return _from_json(body)
    if kind == _FORM and body[:10].partition(b"=")[0].decode("latin-1") in FIELDS and b"=" in body[:10]:
        pairs = (pair.replace(b"+", b" ").partition(b"=") for pair in body.split(b"&", _MOST_FIELDS) if pair)
        return _from_fields(
            [(name.decode("latin-1"), unquote_to_bytes(value)) for name, _, value in pairs], []
        )
    text = kb.decode(body)
    if text.count("\0", 0, 4096) > 8:
        raise BadInput("The body is not text. Send a model as a file: curl -F files=@model.onnx")
    return service.Request(text=text)


def _from_json(body: bytes) -> service.Request:
    try:
        given = _JSON.decode(kb.decode(body))
        if isinstance(given, dict) and len(given) == 1 and isinstance(given.get("log"), str):
            return service.Request(text=given["log"])
        question = Question.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        where = problem["loc"][0] if problem["loc"] else 'The body must be like {"log": "..."}'
        reason = "Give an object of words or numbers" if where == "options" else problem["msg"]
        raise BadInput(f"{where}: {reason}.") from None
    except (ValueError, RecursionError) as error:
        raise ApiError(400, "bad_request", f"The body is not JSON: {error}.") from None
    shapes = [question.shape] if isinstance(question.shape, str) else question.shape or []
    return service.Request(
        text=question.log or "",
        target=question.target or None,
        shapes=[shape for shape in shapes if shape],
        options={
            name: ",".join(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in (question.options or {}).items()
        },
    )


def _from_fields(fields: list[tuple[str, bytes]], files: list[service.StoredFile]) -> service.Request:
    if len(fields) == 1 and fields[0][0] == "log":
        return service.Request(text=kb.decode(fields[0][1]).strip(), files=files)
    values: dict[str, list[str]] = {name: [] for name in FIELDS}
    for name, value in fields:
        if name not in FIELDS:
            raise BadInput(f"There is no field {name[:40]!r}. Use {', '.join(FIELDS)}.")
        if text := kb.decode(value).strip():
            values[name].append(text)
    if values["files"]:
        raise BadInput("`files` must be a file, not its name. With curl: -F files=@model.onnx")
    return service.Request(
        text="\n\n".join(values["log"]),
        files=files,
        target=values["target"][-1] if values["target"] else None,
        shapes=[it.strip() for it in _BETWEEN_SHAPES.split(";".join(values["shape"])) if it.strip()],
        options=parse_option_field(" ".join(values["option"])),
    )
