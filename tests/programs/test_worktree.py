from pathlib import Path

import pytest

from dialin import InputError
from dialin.programs.history import commits_between, git, merged_branches
from dialin.programs.worktree import worktree


@pytest.fixture
def merged(repository):
    """main: start, ahead, merge, end. side: start, side 1, side 2, merge."""
    ids = {"start": repository.commit("start", a=0)}
    repository.git("switch", "-qc", "side")
    ids |= {name: repository.commit(name, b=name) for name in ("side 1", "side 2")}
    repository.git("switch", "-q", "main")
    ids["ahead"] = repository.commit("ahead", a=1)
    repository.git("merge", "-m", "merge", "side")
    return ids | {"end": repository.commit("end", a=2)}


def subjects(good, bad):
    return [commit.subject for commit in commits_between(good, bad)]


def test_a_merge_is_one_step_whose_branch_can_be_searched_next(merged):
    assert subjects(merged["start"], "main") == ["start", "ahead", "merge", "end"]
    _, ahead, merge, _ = commits_between(merged["start"], "main")
    [ends] = merged_branches(merge, ahead)
    assert subjects(*ends) == ["start", "side 1", "side 2"]


def test_the_line_leaves_first_parents_to_reach_a_good_commit_on_a_branch(merged):
    assert subjects(merged["side 1"], "main") == ["side 1", "side 2", "merge", "end"]


@pytest.mark.parametrize(
    ("good", "bad", "complaint"),
    [
        ("main", "main~2", "older commit first"),
        ("main~2", "side", "common ancestor"),
        ("main", "HEAD", "the same commit"),
        ("--all", "main", "GOOD must be a commit"),
    ],
)
def test_ends_with_no_line_between_them_are_refused(merged, good, bad, complaint):
    with pytest.raises(InputError, match=complaint):
        commits_between(good, bad)


def test_a_build_comes_back_whole_even_after_an_interruption(repository):
    first, second = (repository.commit("change", source=n) for n in (1, 2))
    before = repository.state()

    def build_and_interrupt():
        with worktree("search", [], fresh=False) as tree:
            for commit in (first, second):
                assert not tree.switch(commit)
                assert not (tree.folder / "built").exists()
                (tree.folder / "built").write_text(commit)
                tree.mark_built()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_and_interrupt()
    assert repository.state() == before
    with worktree("search", [], fresh=False) as tree:
        assert tree.switch(first)
        assert (tree.folder / "built").read_text() == first
        assert git("rev-parse", "HEAD", folder=tree.folder) == first
        assert git("status", "--porcelain", folder=tree.folder) == "?? built"
    assert not list(Path("../dialin/worktrees").iterdir())


def test_the_users_checkout_is_safe_inside_a_git_hook(repository, monkeypatch):
    first, second, _ = (repository.commit("change", source=n) for n in (1, 2, 3))
    Path("source").write_text("unsaved work")
    before = repository.state()
    for name, path in (("DIR", ".git"), ("WORK_TREE", "."), ("INDEX_FILE", ".git/index")):
        monkeypatch.setenv(f"GIT_{name}", str(Path(path).resolve()))
    with worktree("search", [], fresh=False) as tree:
        tree.switch(first)
        tree.switch(second)
        assert (tree.folder / "source").read_text() == "2\n"
    assert repository.state() == before


def test_commands_run_in_the_same_folder_with_the_untracked_scripts_they_name(
    repository, monkeypatch
):
    commit = repository.commit("start", source=1)
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    for name in ("bench.sh", "other.sh", "stale"):
        Path(name).write_text("text")
    with worktree("search", ["sh", "-c", "sh ./bench.sh stale"], fresh=False) as tree:
        tree.switch(commit)
        assert tree.folder.name == "inner"
        assert [path.name for path in tree.folder.iterdir()] == ["bench.sh"]


def test_the_same_bisection_twice_at_once_is_refused(repository):
    with worktree("search", [], fresh=False), pytest.raises(InputError, match="another process"):
        worktree("search", [], fresh=False).__enter__()
