import json
import logging
import os
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dialin.cli.main import main


def pytest_addoption(parser):
    parser.addoption("--reseed", type=int, metavar="SALT", help="draw every seed from this salt")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """The salt goes through the environment, so that modules and subprocesses see it too."""
    if config.option.reseed is not None:
        os.environ["DIALIN_TEST_SALT"] = str(config.option.reseed)
    # An example that runs `python3` means the environment's, as it does for a user.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    salt = os.environ.setdefault("DIALIN_TEST_SALT", "0")
    config.option.hypothesis_seed = None if salt == "0" else salt
    settings.register_profile(
        "seeded", derandomize=salt == "0", deadline=None, max_examples=40, database=None
    )
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def salt():
    """What every seed in a test is derived from: 0 unless `--reseed` says otherwise."""
    return int(os.environ["DIALIN_TEST_SALT"])


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder: `cli("plan", "--json").json()`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    # Whether a command says that it is compiling would hang on the tests before it.
    monkeypatch.setattr(logging.getLogger("dialin.compiled"), "disabled", True)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dialin", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run


def _server(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a URL, or run .ci/run")
    return os.environ[variable]


def _administer(sql):
    import psycopg

    with psycopg.connect(_server("DIALIN_TEST_POSTGRES"), autocommit=True) as admin:
        admin.execute(sql)


@pytest.fixture
def postgres():
    """The URL of an empty schema."""
    schema = f"test_{secrets.token_hex(6)}"
    _administer(f"CREATE SCHEMA {schema}")
    server = _server("DIALIN_TEST_POSTGRES")
    yield f"{server}?options=-csearch_path%3D{schema}&application_name={schema}"
    _administer(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def new_database():
    """Make a whole database, and return its URL: direct, or through PgBouncer."""
    name = f"test_{secrets.token_hex(6)}"

    def create(encoding="UTF8", pooled=False):
        server = _server("DIALIN_TEST_PGBOUNCER" if pooled else "DIALIN_TEST_POSTGRES")
        _administer(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")
        return f"{server.rpartition('/')[0]}/{name}"

    yield create
    _administer(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def any_store(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    return tmp_path / "dialin.db" if on_sqlite else request.getfixturevalue("postgres")
