"""Loops that numba compiles once, and that later runs load without starting its compiler."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])
_njit: Any = numba.njit  # its annotations lack some options


class _QuickCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports all that it could compile, and SciPy: a fifth of a short run.

        Saved code needs only the memory manager, as long as it uses no dict, set or string.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba watches only the loop's own file, though the saved code holds the loops that it imports."""
        loops = filter(is_jitted, list(self._py_func.__globals__.values()))
        files = sorted({inspect.getfile(loop.py_func) for loop in loops} - {inspect.getfile(self._py_func)})
        return *super()._index_key(sig, codegen), *(
            hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files
        )


def compiled(**options: Any) -> Callable[[F], F]:
    """``numba.njit(cache=True, **options)``. Other threads run while the loop does."""

    def decorate(function: F) -> F:
        loop = _njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # no folder may be written to, so each run compiles
            loop._cache = _QuickCache(function)
        return loop

    return decorate


def inner_loop(**options: Any) -> Callable[[F], F]:
    """Only compiled code calls it, so it needs no wrapper for Python and no cache of its own."""
    return _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
