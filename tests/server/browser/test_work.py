"""Running a study with no terminal."""

import csv
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from playwright.sync_api import expect

from dialin import Chooser, Seeker, Study, Tracker

NAME = "a/b <script>window.ran=1</script> 50%"
MARKUP = '<img src=x onerror="window.ran=1">'


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def create(page, kind, fields):
    form = page.locator(f"#new-{kind}")
    form.locator("summary").click()
    for name, text in fields.items():
        form.locator(f"[name='{name}']").fill(text)
    form.get_by_role("button").click()


def test_a_search_from_its_creation_to_its_deletion(site):
    page = site.open()
    expect(page.locator("#answer")).to_contain_text("The store is")
    goal = {"settings.target": "50ms", "settings.tolerance": "2ms"}
    create(page, "seeker", {"name": NAME, "settings.low": "9", "settings.high": "1"} | goal)
    expect(page.locator(".error")).to_contain_text("low")
    page.locator("#new-seeker [name='settings.high']").fill("2,000")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)

    press(page, "Get the next setting")
    expect(page.locator(".bench input:required")).to_be_focused()
    study = Study(site.store, NAME)
    shown = page.locator(".value")
    assert abs(float(shown.inner_text().replace(",", "")) - study.ticket(1).value) < 0.1
    size = "element => parseFloat(getComputedStyle(element).fontSize)"
    assert shown.evaluate(size) > 1.5 * page.locator("h1").evaluate(size)
    page.keyboard.type("heavy\n")
    expect(page.locator(".error")).to_contain_text("heavy")
    page.locator(".bench input:required").fill("0.04s")
    page.get_by_label("Setting really used").fill("1,002.5")
    page.keyboard.press("Enter")
    expect(page.locator("#ask button")).to_be_focused()
    expect(page.locator("#row-1")).to_contain_text("40 ms")
    assert study.ticket(1).value == 1002.5

    page.locator("#row-1 a").click()
    page.locator("#ticket [name=outcome]").fill("45")
    press(page, "Correct the outcome")
    expect(page.locator("#row-1")).to_contain_text("corrected")
    assert (study.ticket(1).value, study.ticket(1).outcome) == (1002.5, 45)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with download.value.path().open() as file:
        assert [float(row["outcome"]) for row in csv.DictReader(file)] == [45]
    press(page, "Undo this ticket")
    expect(page.locator("#row-1")).to_contain_text("withdrawn")
    assert not study.learner.history

    press(page, "Delete this study")
    expect(page.get_by_text("There are no studies yet")).to_be_visible()


def test_options_are_added_and_retired(site):
    page = site.open()
    create(page, "chooser", {"name": "region", "settings.options": f"east\n{MARKUP}"})
    page.get_by_label("New option").fill("north, by road")
    press(page, "Add")
    expect(page.locator("#settings")).to_contain_text("north, by road")
    page.get_by_label("Option to retire").select_option(label=MARKUP)
    press(page, "Retire")
    expect(page.locator("#settings")).not_to_contain_text(MARKUP)
    assert list(Study(site.store, "region").learner.options) == ["east", "north, by road"]


def test_tickets_are_paged_and_filtered(site):
    study = Study(site.store, "s", Chooser(["east", "west"], max_period=4))
    with study.batch():
        for step in range(60):
            study.record("west" if step % 20 else "east", step % 2)
    study.correct(7, 1)
    page = site.open("?study=s")
    ids = page.locator("#list td:first-child")
    for link, first, last in (("Older", 35, 11), ("Older", 10, 1), ("Newer", 35, 11)):
        page.get_by_role("link", name=link).click()
        expect(ids).to_have_text([str(ticket) for ticket in range(first, last - 1, -1)])
    page.locator("#filter [name=value]").fill("east")
    press(page, "Show")
    expect(ids).to_have_text(["41", "21", "1"])
    page.locator("#filter [name=value]").clear()
    page.locator("#filter select").select_option("corrected")
    press(page, "Show")
    expect(ids).to_have_text(["7"])


def test_a_suspect_outcome_links_to_its_ticket(serve, store, open_page, salt):
    seeker = Seeker(low=0, high=100, limits="p99 <= 50ms", tries=40, seed=salt)
    study = Study(store, "s", seeker)
    study.withdraw(study.ask().id)
    for setting in range(30, 72, 3):
        typo = 10 if setting == 45 else 1
        study.record(setting, {"p99": typo * setting + setting % 2 / 5})
    page = open_page(f"{serve().base_url}/?study=s")
    page.locator("#remarks p", has_text="suspect").get_by_role("link", name="Ticket 7").click()
    assert "ticket 7" in page.locator("figure script").first.text_content()
    page.locator("#ticket").get_by_label("p99").fill("45.2ms")
    press(page, "Correct the outcome")
    expect(page.locator("#remarks")).not_to_contain_text("suspect")
    assert study.ticket(7).outcome == {"p99": 45.2}


def test_the_list_says_which_studies_need_attention(serve, store, open_page, salt):
    far = Study(store, "far", Tracker(low=0, high=1, target=100, tolerance=1, seed=salt))
    for _ in range(40):
        ticket = far.ask()
        far.tell(ticket.id, ticket.value + ticket.id % 3 / 100)
    done = Study(store, "done", Seeker(low=0, high=100, target=50, tolerance=5, seed=salt))
    while not done.learner.done:
        ticket = done.ask()
        done.tell(ticket.id, ticket.value)
    with patch("time.time", return_value=(datetime.now(UTC) - timedelta(days=2)).timestamp()):
        Study(store, "idle", Chooser(["a", "b"])).record("a", 1)
    Study(store, "busy", Chooser(["a", "b"])).record("a", 1)
    page = open_page(f"{serve().base_url}/")
    expect(page.locator("#answer")).to_contain_text("2 of 4 studies need attention.")
    expect(page.locator("#studies a")).to_have_text(["far", "idle", "busy", "done"])
    expect(page.locator("#studies mark")).to_have_text(["off target", "stale", "finished"])


def test_a_percentage_needs_its_sign_and_a_ticket_may_have_no_outcome(serve, store, open_page):
    study = Study(store, "s", Seeker(low=1, high=100, limits="errors <= 1%"))
    page = open_page(f"{serve().base_url}/?study=s")
    press(page, "Get the next setting")
    errors = page.get_by_label("errors")
    errors.fill("0.5")
    assert not errors.evaluate("field => field.checkValidity()")
    errors.press_sequentially("%\n")
    expect(page.locator("#row-1")).to_contain_text("errors 0.5%")
    for ticket, label in enumerate(["It broke: too far", "Cannot be measured", "Withdraw"], 2):
        press(page, "Get the next setting")
        page.get_by_text("No outcome?").click()
        press(page, label)
        expect(page.locator(f"#row-{ticket}")).not_to_contain_text("open")
    outcomes = [ticket.outcome for ticket in study.tickets()]
    assert outcomes == [{"errors": 0.005}, "too far", "skip", None]
