"""Running a study with no terminal."""

from playwright.sync_api import expect

from dialin import Chooser, Study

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
