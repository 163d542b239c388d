"""A compiled parser for lines of plain numbers, which a general CSV reader takes longer over."""

import numpy as np

from zoo.compiled import compiled, inner_loop

_ZERO, _NINE, _NEWLINE, _RETURN, _SPACE, _QUOTE, _MINUS, _PLUS, _E = b'09\n\r "-+e'
_LOWER_CASE = 32
_MOST_DIGITS = 19
_INLINED = {"error_model": "numpy", "forceinline": True}
_POWERS = 10.0 ** np.arange(64)
_ONE, _TEN = np.uint64(1), np.uint64(10)
"""Unsigned places spare each read a test for a negative index."""


def parse_lines(text: bytes, separator: str, mark: str, columns: list[int]) -> np.ndarray | None:
    """A row for each of the rising ``columns``, or None if one of their cells is anything but a number."""
    rows = np.full(columns[-1] + 1, -1)
    rows[columns] = range(len(columns))
    content = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    values = np.empty((len(columns), len(content) // (len(rows) + len(columns)) + 1))
    count = _parse_lines(content, ord(separator), ord(mark), rows, values)
    return None if count < 0 else values[:, :count]


@inner_loop(**_INLINED)
def _read_digits(content: np.ndarray, at: np.uint64, number: np.uint64) -> tuple[np.uint64, np.uint64]:
    while _ZERO <= content[at] <= _NINE:
        number = number * _TEN + np.uint64(content[at] - _ZERO)
        at += _ONE
    return at, number


@inner_loop(**_INLINED)
def _read_number(content: np.ndarray, at: np.uint64, mark: int) -> tuple[np.uint64, float]:
    """The place after it, and its value, which is NaN if there is none."""
    is_negative = content[at] == _MINUS
    start = at + np.uint64(is_negative | (content[at] == _PLUS))
    at, number = _read_digits(content, start, np.uint64(0))
    digits, power = np.int64(at - start), np.int64(0)
    if content[at] == mark:
        start = at + _ONE
        at, number = _read_digits(content, start, number)
        power = -np.int64(at - start)
        digits -= power
    if content[at] | _LOWER_CASE == _E:
        sign = content[at + _ONE]
        start = at + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS))
        at, exponent = _read_digits(content, start, np.uint64(0))
        power += -np.int64(exponent) if sign == _MINUS else np.int64(exponent)
        digits *= 0 < np.int64(at - start) < 4
    if not 0 < digits <= _MOST_DIGITS or abs(power) >= len(_POWERS):
        return at, np.nan
    value = number / _POWERS[-power] if power <= 0 else number * _POWERS[power]
    return at, value * (1 - 2 * is_negative)


@inner_loop(**_INLINED)
def _skip(content: np.ndarray, at: np.uint64, byte: int) -> np.uint64:
    while content[at] == byte:
        at += _ONE
    return at


@inner_loop(**_INLINED)
def _skip_text(content: np.ndarray, at: np.uint64, end: int) -> np.uint64:
    """It stops at a quote too, which might hide a separator."""
    while content[at] != end and content[at] != _NEWLINE and content[at] != _QUOTE and content[at] != _RETURN:
        at += _ONE
    return at


@compiled(**_INLINED)
def _parse_lines(content: np.ndarray, separator: int, mark: int, rows: np.ndarray, values: np.ndarray) -> int:
    """The number of lines, or -1. Every loop ends at a line's end, and ``content`` ends with one."""
    at, count = np.uint64(0), 0
    while at < np.uint64(len(content)):
        for column in range(len(rows)):
            at = _skip(content, at, _SPACE)
            if rows[column] < 0:
                at = _skip_text(content, at, separator)
            else:
                at, value = _read_number(content, at, mark)
                if np.isnan(value):
                    return -1
                values[rows[column], count] = value
            if content[at] == separator:
                at += _ONE
            elif column + 1 < len(rows) or (content[at] != _NEWLINE and content[at] != _RETURN):
                return -1
        at = _skip(content, _skip_text(content, at, _NEWLINE), _RETURN)
        if content[at] != _NEWLINE:
            return -1
        at, count = at + _ONE, count + 1
    return count
