"""The dashboard: the same reports as `dialin show`, in pages that keep themselves up to date."""

import threading
from functools import lru_cache
from importlib.resources import files
from typing import Annotated

from fastapi import FastAPI, Header, Response
from fastapi.responses import HTMLResponse

from dialin.errors import DialinError
from dialin.reports.blocks import Report, Text
from dialin.reports.studies import store_report, study_report
from dialin.server.messages import status_of
from dialin.server.open_studies import OpenStudies

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
        "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def dashboard_routes(app: FastAPI, studies: OpenStudies) -> None:
    script = files("dialin.server").joinpath("static", "dashboard.js").read_bytes()
    drawing = threading.Lock()

    @lru_cache(maxsize=16)
    def study_page(name: str, revision: int) -> str:
        """Drawn once for each revision, however many people are watching."""
        return _render("dashboard.html", study_report(studies.open(name)))

    @app.get("/", include_in_schema=False)
    def dashboard(
        study: str | None = None, if_none_match: Annotated[str | None, Header()] = None
    ) -> Response:
        try:
            if study is None:
                page = _render("studies.html", store_report(studies.listings()))
                return HTMLResponse(page, headers=_HEADERS)
            revision = studies.open(study).revision
            headers = _HEADERS | {"ETag": f'"{revision}"'}
            if if_none_match == headers["ETag"]:
                return Response(status_code=304, headers=headers)
            with drawing:
                return HTMLResponse(study_page(study, revision), headers=headers)
        except DialinError as error:
            page = _render("dashboard.html", Report("Nothing to show", [Text(str(error))]))
            return HTMLResponse(page, status_of(error), _HEADERS)

    @app.get("/dashboard.js", include_in_schema=False)
    def dashboard_script() -> Response:
        return Response(script, headers=_HEADERS, media_type="text/javascript")


def _render(template: str, report: Report) -> str:
    from dialin.reports.page import templates

    page = templates("dialin.server", "dialin.reports").get_template(template)
    return page.render(report=report, title=report.title)
