"""Loops that numba compiles once, and that later runs load from its cache."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_BLAS = "scipy.linalg.cython_blas"
_source_files: dict[int, str] = {}
"""Of each loop, by its ``id``."""


class _QuickCache(FunctionCache):
    """Loads a loop without setting up the compiler, which takes longer than loading all our loops."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would import scipy.linalg only to see whether there is a BLAS, which no loop of ours uses.
        is_hidden = sys.modules.setdefault(_BLAS, None) is None  # type: ignore[arg-type]
        try:
            rtsys.initialize(context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)
        finally:
            if is_hidden:
                del sys.modules[_BLAS]


def compiled(**options: Any) -> Callable[[F], F]:
    """``numba.njit(cache=True, **options)``. Other threads run while the loop does."""

    def decorate(function: Any) -> Any:
        # numba watches only a loop's own file, though what it saves holds the imported loops too. It saves
        # under the loop's name, so a checksum there makes it notice a change in them.
        own = inspect.getfile(function)
        for file in sorted(
            {_source_files.get(id(item), own) for item in function.__globals__.values()} - {own}
        ):
            function.__qualname__ += f"_{crc32(Path(file).read_bytes()):x}"
        loop = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder may be written to, so each run compiles
            loop._cache = _QuickCache(function)
        _source_files[id(loop)] = own
        return loop

    return decorate


def inner_loop(**options: Any) -> Callable[[F], F]:
    """Only compiled code calls it, so it needs no wrapper for Python and no cache of its own."""

    def decorate(function: F) -> F:
        _source_files[id(function)] = inspect.getfile(function)
        return register_jitable(nopython=True, **options)(function)

    return decorate
