"""Loops that numba compiles once, and that later runs load from its cache."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_BLAS = "scipy.linalg.cython_blas"
_source_files: dict[int, str] = {}
"""Of each loop, by its ``id``."""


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
        try:
            loop = numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # no folder may be written to, so each run compiles
            loop = numba.njit(nogil=True, **options)(function)
        _source_files[id(loop)] = own
        return loop

    return decorate


def inner_loop(**options: Any) -> Callable[[F], F]:
    """Only compiled code calls it, so it needs no wrapper for Python and no cache of its own."""

    def decorate(function: F) -> F:
        _source_files[id(function)] = inspect.getfile(function)
        return register_jitable(nopython=True, **options)(function)

    return decorate


def start_numba() -> None:
    """Its first call imports scipy.linalg only to see whether there is a BLAS, which no loop of ours uses."""
    if sys.modules.setdefault(_BLAS, None) is None:  # type: ignore[arg-type]
        try:
            _do_nothing()
        finally:
            sys.modules.pop(_BLAS, None)


@compiled()
def _do_nothing() -> None:
    pass
