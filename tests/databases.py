"""Fixtures for the real databases that `.ci/run` starts."""

import os
import secrets

import pytest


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
