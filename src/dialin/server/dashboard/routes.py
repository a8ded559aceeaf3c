"""The list of studies, the page of one, and the scripts that they load."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from typing import Annotated, Literal, Self
from urllib.parse import urlencode

from fastapi import FastAPI, Header, Request, Response
from pydantic import BaseModel, Field, ValidationError

from dialin.errors import DialinError, InputError
from dialin.ground.spelling import moment
from dialin.reports.page import chart_library
from dialin.reports.studies import Overview, describe, overview
from dialin.server.dashboard.attention import Attention
from dialin.server.dashboard.pages import HEADERS, page
from dialin.server.dashboard.readings import readings
from dialin.server.open_studies import OpenStudies
from dialin.server.replies import status_of
from dialin.studies import NotFoundError, Study, Ticket

TICKETS_A_PAGE = 25
_MOST_ON_THE_BENCH = 3
_SCRIPTS = {"charts.js": "dialin.reports", "live.js": __package__, "forms.js": __package__}

TicketId = Annotated[int | None, Field(ge=0, lt=2**63)]


class View(BaseModel):
    """What the address asks for: a study, which of its tickets to list, and one to edit."""

    study: str | None = None
    status: Literal["", "open", "told", "expired", "withdrawn", "corrected"] = ""
    value: str = ""
    before: TicketId = None
    after: TicketId = None
    ticket: TicketId = None

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        """Read here, not by FastAPI, so that a mistyped address gets a page and not JSON."""
        try:
            return cls.model_validate(dict(query))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"In this address, {fault['loc'][0]}: {fault['msg']}") from None

    def link(self, **changes: object) -> str:
        fields = self.model_dump() | changes
        return "?" + urlencode({name: value for name, value in fields.items() if value})


def dashboard_routes(app: FastAPI, studies: OpenStudies) -> None:
    attention = Attention(studies)

    @lru_cache(maxsize=16)
    def overview_at(name: str, version: str) -> Overview:
        """Made once for each version, however many people are watching."""
        return overview(studies.open(name))

    @app.get("/", include_in_schema=False)
    def dashboard(request: Request, if_none_match: Annotated[str, Header()] = "") -> Response:
        try:
            view = View.of(request.query_params)
            if view.study is None:
                rows = attention.rows()
                return page(
                    "studies.html", title="Studies", rows=rows, store=studies.label, moment=moment
                )
            study = studies.open(view.study)
            version = f"{study.version}-{time.time() // 60:.0f}"  # An answer also ages.
            tag = {"ETag": f'"{version}"'}
            # A proxy that compresses marks the tag as weak.
            if if_none_match.removeprefix("W/") == tag["ETag"]:
                return Response(status_code=304, headers=HEADERS | tag)
            reply = _study_page(study, overview_at(view.study, version), view)
            reply.headers.update(tag)
            return reply
        except DialinError as error:
            return page(
                "missing.html",
                status_of(error),
                title="Nothing to show",
                error=error,
                store=studies.label,
            )

    @app.get("/static/plotly.js", include_in_schema=False)
    def library() -> Response:
        headers = HEADERS | {"Content-Encoding": "gzip", "Cache-Control": "private, max-age=86400"}
        return Response(chart_library(), headers=headers, media_type="text/javascript")

    @app.get("/static/dashboard.js", include_in_schema=False)
    def script() -> Response:
        parts = (
            files(package).joinpath("static", name).read_bytes()
            for name, package in _SCRIPTS.items()
        )
        return Response(b"\n".join(parts), headers=HEADERS, media_type="text/javascript")


def _study_page(study: Study, seen: Overview, view: View) -> Response:
    tickets, newer, older = _ticket_page(study, view)
    chosen = None
    if view.ticket:
        with suppress(NotFoundError):
            chosen = study.ticket(view.ticket)
    return page(
        "study.html",
        title=study.name,
        study=study,
        seen=seen,
        view=view,
        readings=readings(seen.learner),
        about=describe(study, seen.clock),
        bench=study.tickets(status="open", newest_first=True, limit=_MOST_ON_THE_BENCH)[::-1],
        latest=study.tickets(status="told", newest_first=True, limit=1),
        tickets=tickets,
        newer=newer,
        older=older,
        chosen=chosen,
    )


def _ticket_page(study: Study, view: View) -> tuple[list[Ticket], bool, bool]:
    """Return a page of tickets, newest first, and whether there are newer and older ones."""
    forward = view.after is not None
    found = study.tickets(
        after=view.after or 0,
        before=view.before,
        limit=TICKETS_A_PAGE + 1,
        status=None if view.status in ("", "corrected") else view.status,
        corrected=view.status == "corrected",
        value=view.value or None,
        newest_first=not forward,
    )
    shown, more = found[:TICKETS_A_PAGE], len(found) > TICKETS_A_PAGE
    return (shown[::-1], more, True) if forward else (shown, view.before is not None, more)
