"""Put the application together: routes, errors, the guard and the metrics."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dialin.errors import DialinError
from dialin.ground.documents import place
from dialin.ground.files import FilePath
from dialin.server.api import study_routes
from dialin.server.dashboard import dashboard_routes
from dialin.server.guard import Guard, check_prefix, check_token
from dialin.server.local import local_routes
from dialin.server.metrics import Metrics, Timing
from dialin.server.open_studies import OpenStudies
from dialin.server.queues import Queues
from dialin.server.replies import Problem, refuse, reply, status_of
from dialin.server.requests import TOO_MANY
from dialin.server.routing import DirectRoute


def create_app(
    store: FilePath,
    *,
    token: str | None = None,
    prefix: str = "",
    max_studies: int = 1_000,
    max_tickets: int = 10_000_000,
) -> FastAPI:
    """Return the ASGI application. Without a token, it answers only to loopback host names.

    `prefix` is the path under which a proxy offers it, whether the proxy strips that or not.
    """
    check_token(token)
    prefix = check_prefix(prefix)
    studies, metrics = OpenStudies(store, max_studies, max_tickets), Metrics()
    queues, probing = Queues(studies), ThreadPoolExecutor(1)
    app = FastAPI(
        title="dialin",
        version=version("dialin"),
        description="Ask for a ticket, use its value, then tell the outcome.",
        docs_url=None,  # Both pages would load scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        responses={code: {"model": Problem, "description": why} for code, why in _ERRORS.items()},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={DialinError: _refused, RequestValidationError: _malformed},
    )
    app.router.route_class = DirectRoute
    study_routes(app, studies, queues, metrics)
    local_routes(app, studies, queues, metrics)
    dashboard_routes(app, studies)

    @app.get("/health", response_model=dict[str, str])
    async def health() -> Response:
        """Answer 200 while the store can be read. This alone needs no token."""
        if await asyncio.get_running_loop().run_in_executor(probing, studies.is_readable):
            return reply({"status": "ok"})
        return refuse(503, "the store is down")

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus_metrics() -> Response:
        """Count this process's requests, asks and tells, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    if token is not None:
        description = app.openapi()
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
    app.add_middleware(Guard, token=token, prefix=prefix)
    app.add_middleware(Timing, metrics=metrics)
    return app


_ERRORS: dict[int | str, str] = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The request came from another site.",
    404: "There is no such study or ticket.",
    409: "The request contradicts what the study holds.",
    413: "A limit of size was passed.",
    422: "A value was refused.",
    503: "The store cannot be reached; try again.",
}


async def _refused(request: Request, error: DialinError) -> Response:
    return refuse(status_of(error), str(error))


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        return refuse(422, "send the body as JSON, with Content-Type: application/json")
    faults = [f"{place(fault['loc'])}: {fault['msg']}" for fault in error.errors()[:5]]
    too_many = all(fault["type"] == TOO_MANY for fault in error.errors())
    return refuse(413 if too_many else 422, "; ".join(faults))
