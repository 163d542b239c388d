"""Spelling a user's values so that Hydra's grammar takes them as meant."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from zoo.errors import UserError
from zoo.settings import format_value

HydraOverrides = Mapping[str, Any] | Sequence[str] | None
PATH_KEYS = ("data.path", "data.annotations", "split.file", "init")


def as_arguments(overrides: HydraOverrides, *, multirun: bool = False) -> list[str]:
    """Python values, or text as typed on the command line, in Hydra's grammar."""
    if isinstance(overrides, Mapping):
        return [f"{key}={spell(value)}" for key, value in overrides.items()]
    return [_repair_argument(argument, multirun) for argument in overrides or ()]


def spell(value: object) -> str:
    return format_value(value, _hydra_literal)


def _hydra_literal(value: object) -> str:
    """Hydra infers types from the text, so a string is quoted and 1.0 keeps its point."""
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()
    if not (value is None or isinstance(value, Real)):
        raise UserError(f"A {type(value).__name__} cannot be a setting.")
    return "null" if value is None else str(value)


def _repair_argument(argument: str, multirun: bool) -> str:
    key, equals, value = argument.partition("=")
    if not equals or value in ("null", "None"):  # W&B's agent writes None
        return f"{key}=null" if equals else argument
    if key.lstrip("+") in PATH_KEYS and not value.startswith(("'", '"', "${")):
        is_sweep = multirun and not os.path.exists(value)  # noqa: PTH110, as a Path refuses too long a name
        return f"{key}=" + ",".join(map(spell, value.split(",") if is_sweep else [value]))
    try:
        is_sweep = OverridesParser.create().parse_override(argument).is_sweep_override()
    except HydraException:
        if value.startswith("[") and value.endswith("]"):
            return f"{key}={spell([item.strip() for item in value[1:-1].split(',')])}"
        return f"{key}={spell(value)}"
    return f"{key}={spell(value)}" if is_sweep and not multirun and ", " in value else argument
