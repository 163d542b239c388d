"""A command for the user to copy, in which every word stays the text that it is."""

import re
import shlex
import sys
from collections.abc import Sequence


def command_line(words: Sequence[str], platform: str = sys.platform) -> str:
    return " ".join(map(_quote_for_windows if platform == "win32" else shlex.quote, ["cytozoo", *words]))


def _quote_for_windows(word: str) -> str:
    """Double quotes suit both cmd and PowerShell. Only PowerShell's single ones hold every sign."""
    if re.fullmatch(r"[\w\\/:=.+]+(?:-[\w\\/:=.+]*)*|-+\w[\w-]*", word):
        return word
    if re.search(r'[$`%"“”„]|\\$', word):
        return "'" + re.sub("['\u2018\u2019\u201a\u201b]", r"\g<0>\g<0>", word) + "'"
    return f'"{word}"'
