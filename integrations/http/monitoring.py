"""/healthz, /metrics, and the middleware that times requests."""

import time
from collections.abc import Iterator
from functools import cache

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assistant.service import Service
from assistant.service.core import product_version
from diagnoses.sandbox import isolation
from integrations.http import examples
from integrations.http.schemas import Health

router = APIRouter()

_BUCKETS = (0.002, 0.01, 0.05, 0.25, 1, 5, 30, 300)


def health_of(service: Service) -> Health:
    dispatcher = service.dispatcher
    isolations = list(dispatcher.workers.values()) if dispatcher else []
    # The server's own workers take a moment to report, and run as it does.
    isolations += [isolation()] * ((service.settings.workers or 0) - len(isolations))
    checks = {
        "No worker is running, so models wait.": bool(isolations),
        "The job queue cannot be reached.": dispatcher is not None and dispatcher.reachable,
        "The file storage cannot be reached.": service.files.reachable,
        "The disk is too full to take uploads.": service.files.has_room(),
    }
    problems = [problem for problem, fine in checks.items() if not fine]
    problems += dispatcher.worker_problems if dispatcher else []
    return Health(
        status="degraded" if problems else "ok",
        problems=problems,
        version=product_version(),
        isolation=max(isolations, key=lambda kind: kind != "bubblewrap", default=None),
        workers=len(isolations),
        **service.cases.job_counts(),
    )


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", summary="Health")
def health(request: Request) -> Health:
    """200 whenever logs can be answered. `problems` says what keeps models from being repaired."""
    return health_of(request.app.state.service)


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse, **examples.METRICS)
def metrics(request: Request) -> Response:
    """Needs the API token, if one is set."""
    request.app.state.access.admit_operator(request)
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        requests = Histogram(
            "onnx_medic_http_request_seconds",
            "Time to answer a request.",
            ("route", "status"),
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.requests = cache(requests.labels)

    def collect(self) -> Iterator[Metric]:
        health = health_of(self._service)
        jobs = GaugeMetricFamily("onnx_medic_jobs", "Jobs that are not finished.", labels=["state"])
        jobs.add_metric(["queued"], health.queued)
        jobs.add_metric(["running"], health.running)
        yield jobs
        yield GaugeMetricFamily("onnx_medic_workers", "Workers that are alive.", health.workers)
        yield GaugeMetricFamily("onnx_medic_problems", "Problems that /healthz lists.", len(health.problems))
        answers = CounterMetricFamily(
            "onnx_medic_answers", "Logs answered and jobs ended.", labels=["status"]
        )
        for status, count in sorted(self._service.answers.items()):
            answers.add_metric([status], count)
        yield answers
        retries = self._service.dispatcher.retries if self._service.dispatcher else 0
        yield CounterMetricFamily("onnx_medic_job_retries", "Jobs taken back from a worker.", retries)


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            # The route's pattern: its path would hold a case's secret.
            route = (
                "/diagnose" if scope["path"] == "/diagnose" else getattr(scope.get("route"), "path", "other")
            )
            self._metrics.requests(route, status).observe(time.perf_counter() - started)
