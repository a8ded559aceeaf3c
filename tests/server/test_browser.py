"""The dashboard in real Chromium. Each test leaves a screenshot in its temporary folder."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dialin import Chooser, Study

NAME = "<script>window.ran=1</script>"
OPTIONS = ['<img src=x onerror="window.ran=1">', "$west$ & co"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 60_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install Chromium, or run .ci/run")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, tmp_path):
    with browser.new_context(http_credentials={"username": "", "password": "t" * 16}) as context:
        page = context.new_page()
        yield page
        page.screenshot(path=tmp_path / "page.png", full_page=True)


def test_the_dashboard_follows_a_study_and_runs_none_of_its_text(page, serve, store):
    address = str(serve(token="t" * 16).base_url)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    expect(page.get_by_text("None yet")).to_be_visible()

    study = Study(store, NAME, Chooser(OPTIONS, max_period=8, seed=0))
    page.get_by_role("link", name=NAME).click(timeout=PATIENCE)
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME, timeout=PATIENCE)
    with study.batch():
        for step in range(200):
            ticket = study.ask()
            study.tell(ticket.id, ticket.value == OPTIONS[step % 4 < 1])

    expect(page.get_by_text("200 told")).to_be_visible(timeout=PATIENCE)
    expect(page.get_by_role("cell", name=OPTIONS[0]).first).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Live")
    assert page.locator("main img").first.evaluate("image => image.naturalWidth") > 500
    assert page.locator("main script, img[src=x]").count() == 0
    assert (page.evaluate("window.ran"), errors) == (None, [])
    assert all(url.startswith((address, "data:")) for url in requests)


def test_a_page_on_another_origin_cannot_ask(page, client, serve):
    target = f"{client.base_url}/studies/region/ask"
    page.goto(f"{serve().base_url}/health")
    with page.expect_response(target) as answer:
        page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(String)", target)
    assert answer.value.status == 403
    assert client.get("/studies/region").json()["tickets"]["asked"] == 0
