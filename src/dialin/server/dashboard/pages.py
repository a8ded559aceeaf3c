"""The dashboard's templates as replies, under its content security policy."""

from fastapi.responses import HTMLResponse

from dialin.reports.page import templates

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
        "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    found = templates(__package__, "dialin.reports").get_template(template)
    return HTMLResponse(found.render(values), status, HEADERS)


def refusal_page(status: int, detail: str) -> HTMLResponse:
    """Explain a refusal to a person. The page holds nothing of the store, and fetches nothing."""
    title = "This server needs its token" if status == 401 else "This request was refused"
    return page("refusal.html", status, title=title, detail=detail, needs_token=status == 401)
