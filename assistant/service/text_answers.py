"""The answer to a request with no files, ready to be stored and sent."""

from dataclasses import dataclass

from assistant.report import Report, Status
from assistant.service.gaps import Excerpt, excerpt_of, unrecognised
from assistant.service.records import Request


def gap_in(text: str, report: Report) -> Excerpt | None:
    return excerpt_of("unrecognised", text.strip(), report) if unrecognised(report) else None


@dataclass(slots=True)
class TextAnswer:
    """JSON and not models: it is made once for the store and the reply, and is cheaper to keep."""

    request_json: str
    report_json: str
    status: Status
    gap: Excerpt | None

    @classmethod
    def of(cls, request: Request, report: Report, request_json: str | None = None) -> "TextAnswer":
        gap = gap_in(request.text, report)
        return cls(request_json or request.model_dump_json(), report.model_dump_json(), report.status, gap)

    @property
    def outcome_json(self) -> str:
        return f'{{"report":{self.report_json},"artifacts":[],"error":null,"fault":null}}'
