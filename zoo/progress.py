"""Progress bars, shown where a person is watching."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a worker that is ended would leak
T = TypeVar("T")
watcher: Callable[[dict[str, Any]], None] | None = None
"""Set by a front end that draws the outermost bar itself."""


def progress(
    items: Iterable[T] | None, what: str, total: int | None = None, unit: str = "", done: int = 0
) -> tqdm:
    """A bar with the time left. It appears only on a terminal, once the work has lasted a second."""
    bar: dict[str, Any] = {"desc": what, "total": total, "unit": f" {unit}", "initial": done, "leave": False}
    if watcher:  # a bar of one step says nothing, and would hide those within it
        return _Watched(
            items, **bar, miniters=max(1, (total or 0) // 1000), mininterval=0, disable=total == 1
        )
    return tqdm(items, **bar, delay=1, disable=None)


class _Watched(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if watcher and self.pos == 0:
            watcher(
                {key: self.format_dict[key] for key in ("prefix", "n", "total", "unit", "initial", "elapsed")}
            )
        return False
