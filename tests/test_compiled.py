import os
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numba
import pytest
from numba.core.registry import cpu_target

import dialin
from dialin.compiled import _SourceCache
from dialin.randomness import uniform

CALLEE = "from dialin.compiled import rule\n\n@rule\ndef gain():\n    return {}\n"
CALLER = """from dialin.callee import gain
from dialin.compiled import rule

@rule
def run():
    return gain()
"""
PROGRAM = """from dialin import caller
rules = [each for name, each in vars(caller).items() if hasattr(each, "stats") and name != "gain"]
print(caller.run(), sum(len(each.stats.cache_misses) for each in rules))
"""


@pytest.fixture
def package(tmp_path):
    copy = shutil.copytree(Path(dialin.__file__).parent, tmp_path / "dialin")
    (copy / "caller.py").write_text(CALLER)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def result_and_compilations(package, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_a_second_process_compiles_nothing_until_a_callee_changes(package, tmp_path):
    installed = set(package.rglob("*"))
    assert result_and_compilations(package, tmp_path / "cache") == ["1", "1"]
    assert result_and_compilations(package, tmp_path / "cache") == ["1", "0"]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert result_and_compilations(package, tmp_path / "cache") == ["2", "1"]
    assert set(package.rglob("*")) == installed


def test_it_works_with_nowhere_to_cache(package):
    assert result_and_compilations(package, package / "caller.py" / "cache") == ["1", "1"]


def test_a_full_disk_is_left_as_it_was(package, tmp_path):
    with (package / "caller.py").open("a") as caller:
        caller.write("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n")
    assert result_and_compilations(package, tmp_path / "cache") == ["1", "1"]
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_damaged_or_misplaced_file_is_compiled_anew(package, tmp_path):
    cache, names = tmp_path / "cache", ("one", "two", "three")
    rules = "".join(f"@rule\ndef {name}():\n    return gain()\n" for name in names)
    total = f"def run():\n    return sum(each() for each in ({', '.join(names)}))\n"
    (package / "caller.py").write_text(CALLER.partition("@rule")[0] + rules + total)
    result_and_compilations(package, cache)
    (empty,), (cut,), (misplaced,) = (cache.rglob(f"{name}-*") for name in names)
    misplaced.write_bytes(cut.read_bytes())
    cut.write_bytes(cut.read_bytes()[:-100])
    empty.write_bytes(b"")
    assert result_and_compilations(package, cache) == ["3", "3"]
    assert result_and_compilations(package, cache) == ["3", "0"]


def test_each_signature_has_a_file_of_its_own_whatever_was_saved_before(tmp_path, monkeypatch):
    """No index is shared, so no order of writes can put one's code under another's key."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    states = [namedtuple("State", "value", module=module)(1) for module in ("one", "another")]
    codegen, cache = cpu_target.target_context.codegen(), _SourceCache(uniform.py_func)
    paths = [cache._path((numba.typeof(state),), codegen) for state in (*states, 1, states[0])]
    assert len(set(paths)) == 3
    assert paths[0] == paths[3]


def test_it_works_with_no_home_folder(package):
    homeless = "import os, pwd; os.environ.pop('HOME'); pwd.getpwuid = {}.__getitem__\n"
    environment = {"HOME": "", "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-B", "-c", homeless + PROGRAM]
    printed = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    assert printed.split() == ["1", "1"]
    assert list(package.parent.iterdir()) == [package]
