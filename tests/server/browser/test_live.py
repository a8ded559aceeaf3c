"""What the dashboard shows is true, and showing it disturbs nobody."""

import re
import signal
import subprocess
import sys
import time

from playwright.sync_api import expect

from dialin import Chooser, Study, Tracker

X_RANGE = "plot => plot.layout.xaxis.range"


def step(study, steps=1):
    with study.batch():
        for _ in range(steps):
            ticket = study.ask()
            study.tell(ticket.id, ticket.value + ticket.id % 3)


def test_an_update_keeps_typing_focus_scroll_and_zoom(site):
    study = Study(site.store, "s", Tracker(low=0, high=100, target=50, tolerance=5, seed=0))
    step(study, 20)
    page = site.open("?study=s&ticket=3", charts=True)
    plot = page.locator(".plot").first
    expect(plot.locator(".xtick").first).to_be_attached()
    whole = plot.evaluate(X_RANGE)
    plot.get_by_label("Zoom in").click()
    zoomed = plot.evaluate(X_RANGE)
    assert zoomed != whole
    field = page.locator("#ticket [name=outcome]")
    field.fill("4")
    field.evaluate("field => field.scrollIntoView({block: 'center'})")
    drawn, place = plot.evaluate("plot => plot.wanted"), field.bounding_box()["y"]

    step(study, 5)
    study.ask()
    expect(page.locator("#bench-26")).to_be_attached()
    page.wait_for_function("old => document.querySelector('.plot').wanted !== old", arg=drawn)
    assert abs(field.bounding_box()["y"] - place) < 2
    page.keyboard.type("2")
    expect(field).to_have_value("42")
    assert plot.evaluate(X_RANGE) == zoomed


def test_a_new_study_under_an_old_name_replaces_the_old_one(site):
    old = Study(site.store, "s", Chooser(["east", "west"]))
    old.ask()
    page = site.open("?study=s")
    page.locator(".bench input:required").fill("7")
    old.delete()
    Study(site.store, "s", Chooser(["up", "down"])).ask()
    expect(page.locator("#settings")).to_contain_text("up and down")
    expect(page.get_by_role("alert")).to_contain_text("deleted")
    expect(page.locator(".bench input:required")).to_be_empty()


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
            page.clock.set_system_time(time.time() + 10)  # Spares the test the wait.
            expect(status).to_have_text("Not live")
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
