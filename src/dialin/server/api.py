"""The routes that create, ask, tell and read studies."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from dialin.errors import InputError
from dialin.learners import learner_class
from dialin.server.metrics import Metrics
from dialin.server.open_studies import OpenStudies, require_uid
from dialin.server.queues import Named, Queues, attempt
from dialin.server.replies import StudyReply, TellBatchReply, TicketReply, reply, status_of
from dialin.server.requests import (
    Ask,
    AskBatch,
    Change,
    Name,
    NewStudy,
    Tell,
    TellBatch,
    TicketFilter,
    Undo,
    parameters,
)
from dialin.studies import Listing, Study, Ticket
from dialin.studies.typed import as_typed


def study_routes(app: FastAPI, studies: OpenStudies, queues: Queues, metrics: Metrics) -> None:
    _ask(app, studies, queues, metrics)
    _tell(app, queues, metrics)
    _amend(app, studies, queues)
    _create_and_delete(app, studies, queues)
    _read(app, studies, queues)


def _ask(app: FastAPI, studies: OpenStudies, queues: Queues, metrics: Metrics) -> None:
    @app.post("/studies/{name}/ask", response_model=TicketReply, openapi_extra=parameters(key=True))
    async def ask(request: Request, name: Name, body: Ask | None = None) -> Response:
        """Issue a ticket with the option or setting to use. The same key gets the same ticket."""

        def issue(study: Study) -> Ticket:
            studies.require_room(study, 1)
            return study.ask(**(body or Ask()).arguments(request))

        ticket = await queues.share(Named.of(request, name), issue)
        metrics.asks.labels(name).inc()
        return reply(ticket.to_plain())

    @app.post(
        "/studies/{name}/ask-batch",
        response_model=list[TicketReply],
        openapi_extra=parameters(key=True),
    )
    async def ask_batch(request: Request, name: Name, body: AskBatch) -> Response:
        """Issue several tickets in one commit and, on the wall clock, for one moment."""

        def issue(study: Study) -> Response:
            arguments = body.arguments(request)
            with study.batch():
                studies.require_room(study, body.count)
                tickets = study.ask_many(arguments.pop("count"), **arguments)
            return reply([ticket.to_plain() for ticket in tickets])

        response = await queues.alone(Named.of(request, name), issue)
        metrics.asks.labels(name).inc(body.count)
        return response


def _tell(app: FastAPI, queues: Queues, metrics: Metrics) -> None:
    @app.post("/studies/{name}/tell", response_model=TicketReply, openapi_extra=parameters())
    async def tell(request: Request, name: Name, body: Tell) -> Response:
        """Give a ticket its outcome. The same tell again is harmless; another is a conflict."""
        ticket = await queues.share(Named.of(request, name), body.tell)
        metrics.tells.labels(name).inc()
        return reply(ticket.to_plain())

    @app.post(
        "/studies/{name}/tell-batch", response_model=TellBatchReply, openapi_extra=parameters()
    )
    async def tell_batch(request: Request, name: Name, body: TellBatch) -> Response:
        """Tell several tickets in one commit. A refused one does not hold back the others."""
        refused = await queues.share(
            Named.of(request, name),
            lambda study: [
                {"ticket": one.ticket, "status": status_of(error), "detail": str(error)}
                for one in body.tells
                if isinstance(error := attempt(one.tell, study), InputError)
            ],
        )
        accepted = len(body.tells) - len(refused)
        metrics.tells.labels(name).inc(accepted)
        return reply({"accepted": accepted, "refused": refused})


def _amend(app: FastAPI, studies: OpenStudies, queues: Queues) -> None:
    async def amended(named: Named, call: Callable[[Study], Ticket]) -> Response:
        def amend(study: Study) -> Ticket:
            studies.require_room(study)
            return call(study)

        return reply((await queues.alone(named, amend)).to_plain())

    @app.post("/studies/{name}/correct", response_model=TicketReply, openapi_extra=parameters())
    async def correct(request: Request, name: Name, body: Tell) -> Response:
        """Replace a ticket's outcome."""
        return await amended(Named.of(request, name), body.correct)

    @app.post("/studies/{name}/undo", response_model=TicketReply, openapi_extra=parameters())
    async def undo(request: Request, name: Name, body: Undo) -> Response:
        """Take back a ticket, and its outcome if it has one."""
        return await amended(Named.of(request, name), lambda study: study.undo(body.ticket))

    @app.post("/studies/{name}/withdraw", response_model=TicketReply, openapi_extra=parameters())
    async def withdraw(request: Request, name: Name, body: Undo) -> Response:
        """Close a ticket that will get no outcome."""
        return await amended(Named.of(request, name), lambda study: study.withdraw(body.ticket))

    @app.post("/studies/{name}/change", response_model=StudyReply, openapi_extra=parameters())
    async def change(request: Request, name: Name, body: Change) -> Response:
        """Change the learner: add or retire one of a chooser's options, for example."""

        def apply(study: Study) -> Response:
            studies.require_room(study)
            study.change(body.method, *body.arguments)
            return reply(study.summary())

        return await queues.alone(Named.of(request, name), apply)


def _create_and_delete(app: FastAPI, studies: OpenStudies, queues: Queues) -> None:
    @app.put("/studies/{name}", response_model=StudyReply)
    async def create_study(name: Name, body: NewStudy) -> Response:
        """Create a study. The same request again is harmless; other settings are a conflict."""

        def create() -> None:
            learner = learner_class(body.kind).from_settings(body.settings)
            studies.create(name, learner, body.expire_after, as_typed(body.default_outcome))

        await run_in_threadpool(create)
        return reply(await queues.alone(Named(name), Study.summary))

    @app.delete("/studies/{name}", response_model=dict[str, str], openapi_extra=parameters())
    async def delete_study(request: Request, name: Name) -> Response:
        """Remove a study and its whole record."""
        await queues.alone(Named.of(request, name), Study.delete)
        return reply({"deleted": name})


def _read(app: FastAPI, studies: OpenStudies, queues: Queues) -> None:
    @app.get("/studies", response_model=list[Listing])
    def list_studies() -> Response:
        """List the studies."""
        return reply([listing.to_plain() for listing in studies.listings()])

    @app.get("/studies/{name}", response_model=StudyReply, openapi_extra=parameters())
    async def read_study(request: Request, name: Name) -> Response:
        """Return the settings, the counts of tickets and the learner's present conclusion."""
        return reply(await queues.alone(Named.of(request, name), Study.summary))

    @app.get("/studies/{name}/tickets", response_model=list[TicketReply])
    def read_tickets(name: Name, wanted: Annotated[TicketFilter, Query()]) -> Response:
        """Return a page of tickets."""
        tickets = studies.use(name, lambda study: study.tickets(**vars(wanted)))
        return reply([ticket.to_plain() for ticket in tickets])

    @app.get(
        "/studies/{name}/export",
        response_class=FileResponse,
        responses={200: {"content": {"text/csv": {}, "application/octet-stream": {}}}},
        openapi_extra=parameters(),
    )
    def export(request: Request, name: Name, format: Literal["csv", "parquet"] = "csv") -> Response:
        """Return every ticket as a table."""
        folder = TemporaryDirectory()
        path = Path(folder.name, f"tickets.{format}")
        studies.use(
            name, lambda study: require_uid(study, Named.of(request, name).uid).export_history(path)
        )
        return FileResponse(
            path,
            media_type="text/csv" if format == "csv" else "application/octet-stream",
            filename=f"{name}.{format}",
            background=BackgroundTask(folder.cleanup),
        )
