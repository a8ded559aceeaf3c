"""How soon the dashboard shows a study of a million tickets, in Chromium with an empty cache.

Give a store's path or URL to keep the study there for the next run.
"""

import random
import shutil
import sys
import tempfile
import time

from harness import finish, row
from playwright.sync_api import sync_playwright
from server import serving

import dialin

TICKETS, BAR = 1_000_000, 2
# By the browser's own clock: a page that is starting the chart library answers no questions.
FIRST_PAINT = "performance.getEntriesByName('first-contentful-paint')[0].startTime"


def fill(store):
    study = dialin.Study(store, "region", dialin.Chooser(["east", "west"], max_period=14, seed=0))
    rng = random.Random(0)
    while (told := study.counts().asked) < TICKETS:
        with study.batch():
            for step in range(told, told + 20_000):
                option = rng.choice(["east", "west"])
                study.record(option, ((option == "east") == (step % 7 < 3)) + rng.gauss())


def time_page(browser, what, address):
    with browser.new_page() as page:
        start = time.perf_counter()
        page.goto(address, wait_until="commit")
        page.wait_for_selector(".xtick")
        charts = time.perf_counter() - start
        text = page.evaluate(FIRST_PAINT) / 1000
    row(what, f"answer {text:.2f} s; first chart {charts:.2f} s", f"{BAR} s", text < BAR)


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = sys.argv[1] if len(sys.argv) > 1 else f"{folder}/large.db"
        fill(store)
        chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        with serving(store) as server:
            study = f"http://{server.netloc}/?study=region"
            time_page(browser, "A million tickets, the server's first request", study)
            time_page(browser, "The same, later", study)
            time_page(browser, "Its oldest tickets", f"{study}&before=30")
            time_page(browser, "A filter that matches none", f"{study}&status=expired")
            time_page(browser, "An option that matches none", f"{study}&value=north")
    finish()


if __name__ == "__main__":
    main()
