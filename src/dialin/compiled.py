"""Write a rule once, for both the Python object and the compiled loop.

A rule is a function over plain state: a NamedTuple of arrays and numbers, changed in place.

- `kernel` compiles a function that allocates; `rule` compiles one that does not, and so needs no
  reference counting, which would otherwise dominate a step over a tuple of arrays.
- `generic` lets each state class bring its own version of a rule, chosen at compile time.
- `bind` resolves a kernel for one call's types, so that later calls from Python skip dispatch.

Machine code is cached for each user, keyed on the source of the function's module and of every
dialin module that it imports, directly or not. Numba's own key sees one file only: it would serve
stale code after a callee changed. So a module must import those whose rules it compiles in.

This is the only module that touches Numba's internals.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numba.extending import overload, register_jitable

from dialin.errors import InputError
from dialin.ground.files import replacing

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent
_IMPORT = re.compile(r"^from dialin([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_SIZE = hashlib.sha256().digest_size
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Sums may be reordered, so that loops vectorise; NaN and infinity keep their meaning.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile a function on first use. It releases the GIL, so threads run it in parallel."""
    return _compile(function)


def rule(function: F) -> F:
    """Compile a function that creates and returns no arrays."""
    return _compile(function, _nrt=False)


def inline_rule(function: F) -> F:
    """Compile a small `rule` into its callers, which spares copying a large state at each call."""
    return _compile(function, _nrt=False, forceinline=True)


def inner_rule(function: F) -> F:
    """Mark a `rule` that only other rules call. With no entry from Python, it compiles sooner."""
    options = {"error_model": "numpy", "_nrt": False, "forceinline": True}
    return cast(F, register_jitable(**options)(function))


def vector_rule(function: F) -> F:
    """Compile a `rule` whose loops may use SIMD, at the price of last digits that vary by CPU."""
    return _compile(function, _nrt=False, fastmath=_VECTOR_MATH)


def bind(function: F, *example: object) -> F:
    """Return `function` resolved for the types of `example`.

    The result checks no types: pass it only state whose dtypes and shapes are known to be right.
    """
    if numba.config.DISABLE_JIT:
        return function
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(F, cast(Any, function).compile(signature))


class Versions(Protocol[P, R_co]):
    """The type of a `generic` rule."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def register(self, state_class: type) -> Callable[[F], F]: ...


def generic(declaration: Callable[P, R]) -> Versions[P, R]:
    """Declare a rule that each NamedTuple state class implements for itself.

    `@choose.register(Tsetlin)` marks the version for a first argument of class `Tsetlin`.
    Versions are plain functions with the declaration's parameter names and no `rule` decorator.
    """
    versions: dict[type, Callable[..., Any]] = {}

    @wraps(declaration)
    def dispatch(state: Any, *arguments: Any) -> Any:
        return versions[type(state)](state, *arguments)

    def register(state_class: type) -> Callable[[Any], Any]:
        return lambda version: versions.setdefault(state_class, version)

    @overload(dispatch, strict=False, jit_options=_OPTIONS | {"_nrt": False, "forceinline": True})  # type: ignore[untyped-decorator]
    def _select(state: Any, *arguments: Any) -> Any:
        return versions.get(state.instance_class)

    dispatch.register = register  # type: ignore[attr-defined]
    return cast(Versions[P, R], dispatch)


def _compile(function: F, **options: object) -> F:
    dispatcher = numba.njit(**_OPTIONS, **{"_nrt": True, "fastmath": False} | options)(function)
    if not numba.config.DISABLE_JIT and function.__module__.startswith("dialin."):
        dispatcher._cache = _SourceCache(function)
    return cast(F, dispatcher)


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """Return a module's source and the dialin modules that it imports at the top level."""
    source = path.read_text(encoding="utf-8")
    stems = []
    for package, names in _IMPORT.findall(source):
        stem = _ROOT.joinpath(*package.split("."))
        stems += [stem, *(stem / name for name in re.findall(r"\w+", names))]
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return source, [file for file in files if file.is_file()]


@cache
def _fingerprint(module: Path) -> str:
    reached = [module]
    for path in reached:
        reached += [file for file in dict.fromkeys(_read(path)[1]) if file not in reached]
    sources = [sys.version, numba.__version__, *(_read(path)[0] for path in reached)]
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:20]


def _cache_root() -> Path | None:
    try:
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("dialin"))
    except (KeyError, RuntimeError):
        return None
    return None if root.parts[:1] == ("~",) else root  # A user with no home folder.


class _SourceCache(caching.NullCache):  # type: ignore[misc]
    """Machine code on disk. Whatever goes wrong with it, the function is compiled afresh.

    Numba's own cache numbers its files through an index that it updates without a lock, so two
    processes can file one's code under the other's key. Here a file is named by its key, appears
    whole or not at all, and begins with a digest of its name and content.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # `context.refresh` would load the whole compiler, in 0.3 s.
        if path := self._path(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                digest, payload = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
                if digest == _digest(path, payload):
                    return CompileResult._rebuild(context, *serialize.loads(payload))
        logging.getLogger(__name__).info("compiling %s", self._function.__qualname__)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path and not result.library.has_dynamic_globals:
            payload = serialize.dumps(result._reduce())
            with suppress(OSError, InputError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as scratch:
                    scratch.touch(0o600)  # It is code that this user will run.
                    scratch.write_bytes(_digest(path, payload) + payload)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        if (root := _cache_root()) is None:
            return None
        code = self._function.__code__
        arguments, returned = normalize_signature(signature)
        key = (code.co_firstlineno, [*map(_spell, arguments)], returned, codegen.magic_tuple())
        name = f"{self._function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
        return root / _fingerprint(Path(code.co_filename)) / name


def _spell(kind: Any) -> str:
    """Numba's name for a NamedTuple leaves out its module, and two modules may share a name."""
    owner = getattr(kind, "instance_class", None)
    members = [*map(_spell, kind)] if isinstance(kind, numba.types.BaseTuple) else []
    return f"{kind}{owner}{members}"


def _digest(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
