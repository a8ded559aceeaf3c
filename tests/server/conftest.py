import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from dialin.server import create_app, listen
from dialin.server.running import server_for


@pytest.fixture
def store(tmp_path):
    return tmp_path / "dialin.db"


@contextmanager
def _serving(app):
    server = server_for(app)
    with listen("127.0.0.1", 0, protected=False) as listener:
        address = "http://{}:{}".format(*listener.getsockname())
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        # There is no TLS here, and loading its certificates would take longer than many a test.
        with httpx.Client(base_url=address, timeout=120, trust_env=False, verify=False) as client:
            yield client
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def serving():
    """`with serving(app) as client` runs a real server on a loopback port."""
    return _serving


@pytest.fixture
def serve(store):
    """Start a real server on a loopback port, and return a client for it."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(_serving(create_app(store, **options)))


@pytest.fixture
def client(serve):
    """A client of a server that holds the chooser "region"."""
    client = serve()
    chooser = {"kind": "chooser", "settings": {"options": ["east", "west"], "max_period": 8}}
    client.put("/studies/region", json=chooser).raise_for_status()
    return client
