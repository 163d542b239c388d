"""The one exception that users see, and help for misspelt names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any


class UserError(Exception):
    """A wrong call or unusable input. ``str(error)`` is the message followed by the remedy.

    Args:
        message: What is wrong, and with which file.
        setting: The setting, or settings, that the message and the remedy name. "output" is ``-o``.
        remedy: What to do about it.

    Examples:
        >>> str(UserError("a.avi has no scale.", setting="pixel_size_um", remedy="Give pixel_size_um=."))
        'a.avi has no scale. Give pixel_size_um=.'
    """

    def __init__(self, message: str, *, setting: str | tuple[str, ...] = (), remedy: str = "") -> None:
        super().__init__(message)
        self.message, self.setting, self.remedy = message, setting, remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}" if self.remedy else str(self.message)


@dataclass(frozen=True)
class Failure:
    """An error as a value, which a worker returns, run.json records and a front end shows."""

    reason: str
    """The whole text, as the terminal prints it."""
    settings: tuple[str, ...] = ()
    remedy: str = ""

    @classmethod
    def from_error(cls, error: UserError) -> "Failure":
        settings = (error.setting,) if isinstance(error.setting, str) else error.setting
        return cls(str(error), settings, error.remedy)

    @classmethod
    def from_json(cls, reason: str, record: Mapping[str, Any]) -> "Failure":
        return cls(reason, tuple(record.get("settings", ())), record.get("remedy", ""))

    def details(self) -> dict[str, Any]:
        """What JSON holds beside the reason."""
        return {"settings": list(self.settings), "remedy": self.remedy}

    def of_input(self, file: str) -> "Failure":
        """With a reason that names the file."""
        return self if file in self.reason else replace(self, reason=f"{file}: {self.reason}")

    def to_error(self) -> UserError:
        message = self.reason.removesuffix(f" {self.remedy}")
        setting = self.settings[0] if len(self.settings) == 1 else self.settings
        return UserError(message, setting=setting, remedy=self.remedy)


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
