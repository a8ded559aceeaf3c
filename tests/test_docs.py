"""Run the examples in the README and the manual, each page from top to bottom in its own folder.

`python` blocks share one namespace, and their `assert` lines are the checks. In `sh` blocks each
`dialin` or `sh` command must succeed. A block with `title="name"` is saved under that name. A block
after a `<!-- not run: reason -->` line is passed over.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(<!-- not run: .*?-->\n)?```(\w*)([^\n]*)\n(.*?)^```", re.M | re.S)


def runnable(page):
    return [
        (language, re.findall(r'title="(.+)"', details), body)
        for skipped, language, details, body in BLOCK.findall(page.read_text())
        if not skipped
    ]


PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if runnable(page)]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    namespace = {"__name__": "example"}
    for language, titles, body in runnable(page):
        if titles:
            Path(titles[0]).write_text(body)
        elif language == "python":
            exec(compile(body, str(page), "exec"), namespace)
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("sh "):
                    subprocess.run(shlex.split(line), check=True)
                elif line.startswith("dialin "):
                    finished = cli(*shlex.split(line, comments=True)[1:])
                    assert finished.status == 0, f"{line}\n{finished.out}{finished.err}"
