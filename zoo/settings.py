"""Settings of the commands that train nothing: dataclasses whose fields explain themselves."""

import copy
import dataclasses
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from zoo.errors import UserError, nearest

S = TypeVar("S")
Overrides = Mapping[str, Any]


def setting(default: Any, description: str, **more: Any) -> Any:
    """A dataclass field with its help text. ``more`` may be pydantic's ``gt``, ``ge``, ``lt`` and ``le``."""
    metadata = {"description": description, **more}
    if isinstance(default, list | dict):
        return dataclasses.field(default_factory=lambda: copy.copy(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def configure(settings_class: type[S], overrides: Overrides | None) -> S:
    """Build checked settings from Python values or command-line text. ``a.b`` fills the dict ``a``."""
    from pydantic import TypeAdapter, ValidationError

    names = [name for name, _, _ in describe(settings_class)]
    values: dict[str, Any] = {}
    for key, value in (overrides or {}).items():
        name, _, inner = key.partition(".")
        if name not in names:
            raise UserError(f"There is no setting '{key}'. {nearest(key, names)}")
        values[name] = {**values.get(name, {}), inner: _typed(value)} if inner else _typed(value)
    try:
        return TypeAdapter(settings_class).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        has_comma = problem["type"] == "float_parsing" and "," in problem["input"]
        advice = "write it with a decimal point, as in 0.25" if has_comma else problem["msg"].lower()
        raise UserError(f"{problem['loc'][0]}={problem['input']}: {advice}.") from None


def describe(settings_class: type[Any]) -> list[tuple[str, Any, str]]:
    """Each setting's name, default and help."""
    defaults = settings_class()
    return [
        (field.name, getattr(defaults, field.name), field.metadata["description"])
        for field in dataclasses.fields(settings_class)
    ]


def _typed(value: Any) -> Any:
    """Read Hydra's spelling of nothing and of a list; the field's type decides the rest."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str):
        return value
    if value in ("null", "None"):
        return None
    if value.startswith("[") and value.endswith("]"):
        return [item.strip().strip("'\"") for item in value[1:-1].split(",") if item.strip()]
    return value
