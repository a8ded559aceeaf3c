"""What the dashboard shows is true, and showing it disturbs nobody."""

import re
import signal
import subprocess
import sys

from playwright.sync_api import expect

from dialin import Chooser, Study

X_RANGE = "plot => plot.layout.xaxis.range"


def step(study, steps=1):
    with study.batch():
        for _ in range(steps):
            ticket = study.ask()
            study.tell(ticket.id, ticket.value + ticket.id % 3)


def test_a_new_study_under_an_old_name_replaces_the_old_one(site):
    old = Study(site.store, "s", Chooser(["east", "west"]))
    old.ask()
    page = site.open("?study=s")
    page.locator(".bench [name=outcome]").fill("7")
    old.delete()
    Study(site.store, "s", Chooser(["up", "down"])).ask()
    expect(page.locator("#settings")).to_contain_text("up and down")
    expect(page.get_by_role("alert")).to_contain_text("deleted")
    expect(page.locator(".bench [name=outcome]")).to_be_empty()


def test_a_refused_login_gets_a_page(site):
    page = site.open(password="wrong")
    expect(page.get_by_role("heading")).to_have_text("This server needs its token")


def test_a_stopped_server_is_not_live(store, open_page):
    Study(store, "s", Chooser(["east", "west"]))
    command = [sys.executable, "-m", "dialin", "serve", "--store", store, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.:]+\d", x) for x in server.stdout)))
            page = open_page(f"{address[0]}/?study=s")
            status = page.locator("#status")
            expect(status).to_have_text("Live")
            server.send_signal(signal.SIGSTOP)
            expect(status).to_have_text("Not live", timeout=15_000)
            expect(page.locator("#updated")).to_contain_text(
                re.compile(r"\d\d:\d\d:\d\d \w+.* ago")
            )
            server.send_signal(signal.SIGCONT)
            expect(status).to_have_text("Live")
        finally:
            server.kill()


def test_a_page_on_another_origin_cannot_ask(browser, client, serve):
    target = f"{client.base_url}/studies/region/ask"
    with browser.new_page() as page:
        page.goto(f"{serve().base_url}/health")
        with page.expect_response(target) as answer:
            page.evaluate(
                "to => fetch(to, {method: 'POST', mode: 'no-cors'}).catch(String)", target
            )
        assert answer.value.status == 403
    assert client.get("/studies/region").json()["tickets"]["asked"] == 0
