"""Pages to watch and run studies in. They only read: their forms call the API from the browser."""

from dialin.server.dashboard.pages import refusal_page
from dialin.server.dashboard.routes import dashboard_routes

__all__ = ["dashboard_routes", "refusal_page"]
