"""Progress bars, shown where a person is watching."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T] | None, what: str, total: int | None = None, unit: str = "") -> tqdm:
    """A bar with the time left. It appears only on a terminal, once the work has lasted a second."""
    return tqdm(items, desc=what, total=total, unit=f" {unit}", delay=1, leave=False, disable=None)
