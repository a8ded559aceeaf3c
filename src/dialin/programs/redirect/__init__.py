"""Lead a command's searches for programs and modules from the user's checkout to dialin's."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from dialin.programs.history import git


def redirected(environment: Mapping[str, str], tree: Path) -> dict[str, str]:
    """Return an environment in which `tree` comes before the user's tracked files."""
    own = Path(git("rev-parse", "--show-toplevel")).resolve()
    tracked = git("ls-files", "-z", "--full-name", "--", ":/")
    hook = tree.with_name("python")
    hook.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), hook)
    (hook / "checkouts").write_bytes(os.fsencode(f"{own}\0{tree}"))
    (hook / "tracked").write_bytes(os.fsencode(tracked))
    folders = {own / folder for name in tracked.split("\0") for folder in Path(name).parents}

    def mirrored(search_path: str) -> str:
        entries = []
        for entry in search_path.split(os.pathsep):
            if entry.startswith(os.sep) and (real := Path(os.path.realpath(entry))) in folders:
                entries.append(str(tree / real.relative_to(own)))
            entries.append(entry)
        return os.pathsep.join(entries)

    changed = {
        name: mirrored(value) if name.endswith(("PATH", "LIB")) else value
        for name, value in environment.items()
    }
    imports = filter(None, [str(hook), changed.get("PYTHONPATH")])
    return changed | {"PYTHONPATH": os.pathsep.join(imports)}
