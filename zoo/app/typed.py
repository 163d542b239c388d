"""Numbers, lists and paths as people type them, to the spelling of the command line and back."""

import math
import re
import unicodedata
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from zoo.errors import UserError

QUOTES = {"'": "'", '"': '"', "`": "`", "“": "”", "\u2018": "\u2019", "„": "“"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_BETWEEN_NUMBERS = re.compile(r"\s*[,;x*\u00d7]\s*|\s+", re.I)
_BETWEEN_WORDS = re.compile(r";|(?<!\d),|,(?!\d+ ?[^\d\s,;])")
"""Not the comma of Cis 2,5 uM."""


def list_alternatives(kind: Any) -> list[Any]:
    parts = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [part for part in parts if part is not NoneType]


def read_typed(text: str, kind: Any, unit: str = "") -> str:
    """The value of a setting of the type ``kind``. Its ``unit`` may follow a number."""
    kinds, text = list_alternatives(kind), _unquote(text.strip())
    sequence = next((each for each in kinds if get_origin(each) in (list, tuple)), None)
    if not text:
        return ""
    if sequence is None:
        return read_number(_drop_unit(text, unit), kinds[0]) if kinds in ([int], [float]) else text
    text, item = text.removeprefix("[").removesuffix("]"), get_args(sequence)[0]
    if item in (int, float):
        text = _drop_unit(text, unit).strip("() ")
        has_decimal_commas = re.search(r"[;x\u00d7]|\d \d|,\d+, ", text)
        parts = re.split(r",? +|[;x\u00d7]", text) if has_decimal_commas else _BETWEEN_NUMBERS.split(text)
        return "[" + ",".join(read_number(part, item) for part in parts if part) + "]"
    words = [_unquote(word.strip()) for word in _BETWEEN_WORDS.split(text) if word.strip()]
    if len(words) == 1 and str in kinds:
        return words[0]
    return "[" + ",".join(word.replace(",", ".") for word in words) + "]"


def read_number(text: str, kind: type = float) -> str:
    """With a decimal point and no separators. A fraction of what is counted in wholes is rounded up."""
    plain = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-").replace("\u2019", "'")
    if grouped := _GROUPED.fullmatch(plain):
        joined = plain.replace(grouped[1], "")
        may_be_decimal = (
            grouped[1] in ",." and len(joined) == len(plain) - 1 and joined.lstrip("+-").isdigit()
        )
        if not may_be_decimal or kind is int or plain.endswith(",000"):
            plain = joined
        elif grouped[1] == ",":
            raise UserError(f"Is that {joined} or {plain.replace(',', '.')}? Type the one that you mean.")
    try:
        number = float(plain := plain.replace(",", "."))
        whole = math.ceil(number)
    except (ValueError, OverflowError):
        raise UserError(f"“{text}” is not a number.") from None
    return str(whole) if kind is int else plain


def read_path(text: str) -> str:
    """Absolute, if there is such a file, so that it means the same wherever the app is started."""
    try:
        path = Path(text).expanduser()
        return str(path.absolute()) if text and path.exists() else text
    except (OSError, RuntimeError):
        return text


def write_typed(text: str, kind: Any) -> str:
    """A list without its brackets."""
    is_list = any(get_origin(each) in (list, tuple) for each in list_alternatives(kind))
    return text[1:-1].replace(",", ", ") if is_list and text[:1] + text[-1:] == "[]" else text


def _unquote(text: str) -> str:
    is_quoted = len(text) > 1 and QUOTES.get(text[0]) == text[-1] and text[-1] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def _drop_unit(text: str, unit: str) -> str:
    def fold(words: str) -> str:
        return unicodedata.normalize("NFKC", words).casefold().replace("μ", "u")

    return fold(text).removesuffix(fold(unit)).strip() if unit and fold(text).endswith(fold(unit)) else text
