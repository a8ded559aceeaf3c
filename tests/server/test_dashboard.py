"""The dashboard's pages, as far as they can be checked without a browser."""

import re

import pytest

from dialin import Study
from dialin.planning import ErrorModel, Planner, SettingModel, grid

OVEN = ErrorModel(
    errors=grid(-5, 5, 1),
    settings=grid(0, 9, 1),
    tolerance=0.5,
    effect=lambda error, move: error + move,
)
VALVE = SettingModel(
    settings=grid(0, 9, 1),
    response="setting * condition",
    target=6,
    tolerance=0.5,
    conditions={"values": [2, 3], "transitions": [[0.9, 0.1], [0.2, 0.8]]},
)


@pytest.mark.parametrize(
    ("model", "start", "fields"),
    [
        (OVEN, {"error": 3}, {"Error": "outcome"}),
        (VALVE, {"condition": 2}, {"Outcome": "outcome.outcome", "Condition": "outcome.condition"}),
    ],
)
def test_the_bench_asks_for_what_a_planner_is_told(serve, store, model, start, fields):
    Study(store, "s", Planner(model, start=start | {"setting": 5}, tries=3)).ask()
    page = serve().get("/?study=s").text
    assert dict(re.findall(r'<span>(\w+)</span>\s*<input name="(outcome.*?)"', page)) == fields
    assert "plan again" not in page


@pytest.mark.parametrize(
    ("query", "status", "cause"), [("region&before=x", 422, "before"), ("north", 404, "north")]
)
def test_a_mistyped_address_gets_a_page(client, query, status, cause):
    reply = client.get(f"/?study={query}")
    assert (reply.status_code, reply.headers["content-type"][:9]) == (status, "text/html")
    assert cause in reply.text.partition("<main")[2]
