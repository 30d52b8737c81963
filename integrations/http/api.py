"""The JSON API: ask, poll, follow up, download, judge and delete."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Path, Request
from fastapi.responses import RedirectResponse, Response, StreamingResponse

from assistant.service import Case, Service, links
from assistant.service.admission import admit
from assistant.service.analysis import analyse_text
from assistant.service.refusals import DiskFull
from assistant.service.settings import MB
from assistant.service.storage import LocalStorage
from diagnoses.errors import BadInput
from integrations.http import examples, schemas, short_logs
from integrations.http.access import Access
from integrations.http.bodies import read_short, received
from integrations.http.errors import ApiError, Download, gone
from integrations.http.rendering import root_of, wants_page

router = APIRouter()

_POLL_SECONDS = 0.05
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PRIVATE_RAW = [(name.lower().encode(), value.encode()) for name, value in _PRIVATE.items()]

CaseId = Annotated[str, Path(description="From the `Location` of the answer that made the case.")]


def _wait_of(request: Request) -> float | None:
    given = request.query_params.get("wait") if request.scope["query_string"] else None
    if given is None:
        return None
    with suppress(ValueError):
        if (seconds := float(given)) >= 0:
            return min(seconds, examples.LONGEST_WAIT)
    raise BadInput("wait must be a number of seconds, as in ?wait=60.")


def _parts(request: Request) -> tuple[Service, Access]:
    state = request.app.state
    return state["service"], state["access"]


def base_url(request: Request) -> str:
    public: str | None = request.app.state["service"].settings.public_url
    return public or f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}"


def find_case(request: Request, case_id: str) -> Case:
    case = _parts(request)[0].case(case_id)
    if case is None:
        raise gone("case")
    return case


@router.post("/diagnose", summary="Explain a log, and repair a model", **examples.ASKING)
async def diagnose(request: Request) -> Response:
    """A log alone is answered at once, with 200 and the Report.

    With a model, an archive or a screenshot the answer is 202, and its `Location` is the case to poll.
    With `wait`, it is 200 and the Report if that is ready in time.
    """
    medic, access = _parts(request)
    access.admit(request)
    wait = _wait_of(request)
    body, short = await read_short(request)
    quick = short is not None and len(short.text) <= short_logs.LONGEST
    if quick and (answered := await request.app.state["short_logs"].submit(short)):
        case_id, answer = answered
        if wants_page(request):
            return _to_page(request, case_id)
        return _Json(answer.report_json, 200, _links(base_url(request), case_id))
    async with received(request, whole=body) as asked:
        try:
            case = await asyncio.to_thread(medic.submit, asked)
        except DiskFull:
            if asked.files or wants_page(request):
                raise
            # The answer to a log needs no disk. Only its link does.
            outcome = await asyncio.to_thread(lambda: analyse_text(admit(asked, medic.settings)))
            assert outcome.report is not None
            return _Json(outcome.report.model_dump_json())
    return await _answer(request, case, wait)


@router.get("/cases/{case_id}", summary="Poll a case", **examples.POLLING)
async def read_case(request: Request, case_id: CaseId) -> Response:
    """With `wait`, the answer is held back until the case is `done` or `failed`, or the time is up."""
    case = await _waited(request, await asyncio.to_thread(find_case, request, case_id), _wait_of(request))
    return _Json(schemas.status_of(case, base_url(request)).model_dump_json())


@router.post("/cases/{case_id}/follow-up", summary="Add to a case", **examples.FOLLOWING_UP)
async def follow_up(request: Request, case_id: CaseId) -> Response:
    """Answer a question, or add a log or a model, without sending the rest again.

    It takes and answers the same as `POST /diagnose`, and makes a new case. Only new files need the token.
    """
    medic, access = _parts(request)
    access.admit(request, by_link=True)
    wait = _wait_of(request)
    earlier = await asyncio.to_thread(find_case, request, case_id)
    async with received(request, files_allowed=access.may_upload(request)) as addition:
        case = await asyncio.to_thread(medic.follow_up, earlier, addition)
    return await _answer(request, case, wait)


@router.get("/cases/{case_id}/files/{name}", summary="Download an artifact", **examples.DOWNLOADING)
def download(request: Request, case_id: CaseId, name: str) -> Response:
    """The address is an artifact's `url`."""
    files = _parts(request)[0].files
    file = next((file for file in find_case(request, case_id).artifacts if file.name == name), None)
    files.check_reachable()
    storage = files.storage
    if file is None or not storage.exists(file.sha256):
        raise gone("file")
    plain = quote(name) == name
    disposition = f'attachment; filename="{name}"' if plain else f"attachment; filename*=utf-8''{quote(name)}"
    headers = {**_PRIVATE, "Content-Disposition": disposition, "ETag": f'"{file.sha256}"'}
    if isinstance(storage, LocalStorage):
        return Download(storage.path(file.sha256), headers=headers, media_type=examples.BYTES)
    headers["Content-Length"] = str(file.size)
    return StreamingResponse(_chunks(storage.open(file.sha256)), headers=headers, media_type=examples.BYTES)


# Download managers and chat previews ask for the headers first.
router.add_api_route("/cases/{case_id}/files/{name}", download, methods=["HEAD"], include_in_schema=False)


@router.post(
    "/cases/{case_id}/feedback",
    summary="Say whether an answer helped",
    status_code=204,
    responses=schemas.errors(400, 403, 404, 409, 413, 422, 429, 503),
)
async def give_feedback(request: Request, case_id: CaseId, feedback: schemas.Feedback) -> None:
    """Unhelpful answers are listed by `onnx-medic kb gaps`. A later vote replaces an earlier one."""
    medic, access = _parts(request)
    access.admit(request, by_link=True)
    await asyncio.to_thread(find_case, request, case_id)
    vote = partial(medic.feedback, case_id, helpful=feedback.helpful, voter="http", comment=feedback.comment)
    if not await asyncio.to_thread(vote):
        raise ApiError(409, "no_answer", "This case has no answer to judge.")


@router.delete(
    "/cases/{case_id}", summary="Delete a case", status_code=204, responses=schemas.errors(404, 422, 503)
)
def delete_case(request: Request, case_id: CaseId) -> None:
    """Removes the case, its earlier and later follow-ups, and their files. A running job is stopped."""
    if not _parts(request)[0].delete(case_id):
        raise gone("case")


async def _waited(request: Request, case: Case, wait: float | None) -> Case:
    started = time.monotonic()
    deadline = started + (wait or 0)
    while not case.finished and (now := time.monotonic()) < deadline:
        if request.app.state.stopping() or await request.is_disconnected():
            break
        await asyncio.sleep(min(deadline - now, 0.5, max(_POLL_SECONDS, (now - started) / 20)))
        case = await asyncio.to_thread(find_case, request, case.id)
    return case


async def _answer(request: Request, case: Case, wait: float | None) -> Response:
    if wants_page(request):
        return _to_page(request, case.id)
    case = await _waited(request, case, wait)
    base = base_url(request)
    headers = _links(base, case.id)
    # A repair that was made before still gets 202, so that a client has one way to handle a model.
    if not case.finished or (case.request.needs_worker and wait is None):
        return _Json(schemas.status_of(case, base).model_dump_json(), 202, headers)
    if problem := schemas.problem_of(case):
        raise ApiError(422 if case.fault == "input" else 500, problem.code, problem.message, headers)
    report = schemas.report_of(case, base)
    assert report is not None
    return _Json(report.model_dump_json(), 200, headers)


def _to_page(request: Request, case_id: str) -> Response:
    return RedirectResponse(root_of(request) + links.page_path(case_id), 303)


def _links(base: str, case_id: str) -> dict[str, str]:
    page = base + links.page_path(case_id)
    return {"location": base + links.case_path(case_id), "link": f'<{page}>; rel="alternate"'}


class _Json(Response):
    """Sets its headers itself, which is quicker than Starlette's general way."""

    def __init__(self, body: str, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.body, self.status_code, self.background = body.encode(), status, None
        self.raw_headers = [*_PRIVATE_RAW]
        for name, value in (headers or {}).items():
            self.raw_headers.append((name.encode(), value.encode("latin-1")))
        self.raw_headers += (
            (b"content-length", b"%d" % len(self.body)),
            (b"content-type", b"application/json"),
        )


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    try:
        while chunk := file.read(MB):
            yield chunk
    finally:
        file.close()
