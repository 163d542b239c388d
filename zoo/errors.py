"""The one exception that users see, and help for misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A wrong call or unusable input. Its message names the cause and the remedy."""


def nearest(name: str, options: Iterable[str]) -> str:
    """A sentence that offers the valid names closest to ``name``."""
    by_lower_case = {option.lower(): option for option in options}
    if close := get_close_matches(name.lower(), by_lower_case, n=3):
        return f"Did you mean {' or '.join(by_lower_case[match] for match in close)}?"
    return f"Choose from: {listed(by_lower_case.values(), most=30)}."


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few of ``items``, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
