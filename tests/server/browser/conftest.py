"""Real Chromium, and a real nginx that serves the dashboard under a path prefix."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from dialin.server import create_app

TOKEN = "t" * 16
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DESKTOP = {"viewport": {"width": 1200, "height": 800}, "color_scheme": "light"}
PHONE = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark", "has_touch": True}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        location /lab/dialin/ {{ proxy_pass {upstream}; proxy_set_header Host $http_host; }}
    }}
}}
"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    # The shell takes a quarter of the whole browser's time.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "install Chromium, or run .ci/run"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def open_page(browser):
    """Open pages that must raise no error, fit their window and call no other site."""
    faults, pages = [], []

    def open_page(address, *, phone=False, password=TOKEN, charts=False):
        login = {"username": "", "password": password}
        page = browser.new_page(http_credentials=login, **(PHONE if phone else DESKTOP))
        ours = (address.partition("?")[0], "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        if not charts:  # Starting the library is most of a test's time.
            page.route("**/plotly.js", lambda route: route.abort())
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
        ran = page.evaluate("window.ran")
        page.close()
        assert (overflow <= 0, ran, faults) == (True, None, [])


@contextmanager
def _proxy(upstream, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                assert nginx.poll() is None
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}/lab/dialin/"
        finally:
            nginx.terminate()


@pytest.fixture(params=["desktop, SQLite", "phone, PostgreSQL, proxy"])
def site(request, serving, open_page, tmp_path):
    """A store, and a way to open its dashboard."""
    remote = "proxy" in request.param
    store = request.getfixturevalue("postgres" if remote else "store")
    with ExitStack() as stack:
        app = create_app(store, token=TOKEN, prefix="/lab/dialin" if remote else "")
        address = str(stack.enter_context(serving(app)).base_url).rstrip("/")
        address = stack.enter_context(_proxy(address, tmp_path)) if remote else address + "/"
        yield SimpleNamespace(
            store=store,
            open=lambda query="", **how: open_page(address + query, phone=remote, **how),
        )
