"""Requests made up from the OpenAPI description meet no server error, and replies match it."""

import os
import subprocess
import sys

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"
EXAMPLES = "300" if os.environ.get("DIALIN_TEST_FULL") else "8"


def test_no_generated_request_breaks_the_server(client, tmp_path, salt):
    client.post("/studies/region/ask-batch", json={"count": 50})
    # Made-up names would all end at "no such study", short of the code that matters.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "region"\n')
    options = ["--checks", CHECKS, "--max-examples", EXAMPLES, "--seed", str(1 + salt)]
    options += ["--exclude-method", "DELETE"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
    finished = subprocess.run(
        [*command, *options, "--phases", "examples,coverage,fuzzing"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert client.get("/studies/region").json()["tickets"]["asked"] > 50
