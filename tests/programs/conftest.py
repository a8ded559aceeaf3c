import os
import subprocess
from pathlib import Path

import pytest


class Repository:
    """A real git repository in the current folder."""

    def __init__(self):
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], text=True).strip()

    def commit(self, subject, **files):
        for name, text in files.items():
            Path(name).write_text(f"{text}\n")
        self.git("add", *files or ["."])
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def state(self):
        """All of the user's that a bisection must leave as it was."""
        questions = ["status --porcelain", "diff", "reflog", "worktree list", "for-each-ref"]
        return [self.git(*question.split()) for question in questions]


@pytest.fixture
def repository(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("LOGS", str(tmp_path))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Repository()
