"""The `kernel` decorator: numba compilation with a disk cache that cannot go stale.

numba notices an edit only to a kernel's own file, though it compiles callees and constants from other
files into it. So a cache folder is named after all the source of this package and of the kernel's own.
"""

import hashlib
import inspect
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.extending import overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record")

_ROOT = Path(__file__).parents[1]
_KEPT_FOR = 30 * 24 * 3600  # seconds after a cache folder's last use
# Sums may be reordered, so that loops vectorise; NaN and infinity keep their meaning.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile `function` when it is first called. It runs without the GIL."""
    return _compile(function, allocates=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither creates nor returns an array, and so need not count references to those it has.

    Those counts, and passing arrays in a call, can take most of a short kernel's time. So it is also inlined.
    """
    return _compile(function, allocates=False, inlined=True)


def long_kernel(function: Function) -> Function:
    """A lean kernel that is not inlined, because each copy of it would take seconds to compile."""
    return _compile(function, allocates=False)


def generic_kernel(function: Function) -> Function:
    """A kernel that calls methods of classes that may lie outside this package.

    It could not tell when those are edited, so it is kept on disk only as a part of the kernels that call it.
    """
    return _compile(function, allocates=True, cached=False)


def shared_function(function: Function) -> Function:
    """Plain Python, which kernels can call too."""
    return cast(Function, register_jitable(function))


def _compile(function: Function, allocates: bool, inlined: bool = False, cached: bool = True) -> Function:
    compiled = numba.njit(nogil=True, _nrt=allocates, forceinline=inlined, **_ARITHMETIC)(function)
    folder = _cache_folder(function.__module__.partition(".")[0]) if cached else None
    if folder and not numba.config.DISABLE_JIT:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


@cache
def _cache_folder(package: str) -> Path | None:
    """Where `package`'s compiled code is kept, or None if nothing can be written there."""
    options = f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    files = sorted(file for name in {__package__, package} for file in (_ROOT / name).rglob("*.py"))
    digest = hashlib.sha256(options + b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
    home = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("catsim-fieldtest", appauthor=False))
    folder = home / f"catsim-{digest}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.NamedTemporaryFile(dir=folder).close()  # which also marks the folder as used
    except OSError:
        return None
    for other in home.glob("catsim-" + "[0-9a-f]" * len(digest)):
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_FOR:
                shutil.rmtree(other)
    return folder


def compiled_methods(cls: type[Record]) -> type[Record]:
    """Let kernels call the methods of this named tuple, each as a lean kernel. Static methods stay Python's own.

    A kernel is compiled for each class that it is given, so a call costs nothing at run time. Methods of one name
    must have the same parameters.
    """
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _overload(name, *inspect.signature(member).parameters)
    return cls


@cache
def _overload(name: str, *parameters: str) -> None:
    def method(record: Any, *_: Any) -> Any:
        return getattr(getattr(record, "instance_class", None), name, None)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    method.__signature__ = inspect.Signature([inspect.Parameter(p, kind) for p in parameters])  # type: ignore[attr-defined]
    options = {"_nrt": False, "forceinline": True, **_ARITHMETIC}
    # On the base of all tuples, so that a named tuple's field of this name comes first.
    overload_method(numba.types.BaseTuple, name, jit_options=options, strict=False)(method)
