"""Settings of the commands that train nothing: dataclasses whose fields explain themselves."""

import copy
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from zoo.errors import UserError, nearest

S = TypeVar("S")
Overrides = Mapping[str, Any]


def setting(default: Any, description: str, *, is_path: bool = False, section: str = "", **more: Any) -> Any:
    """Declare a field of a settings dataclass.

    Args:
        default: Its default value.
        description: Its help, for ``--help`` and the app.
        is_path: Whether it names a file or folder, for which the app offers a chooser.
        section: The heading under which the app folds it away.
        **more: Pydantic's bounds: ``gt``, ``ge``, ``lt`` and ``le``.

    Returns:
        A dataclass field.

    Examples:
        >>> level: float = setting(100.0, "a brighter pixel belongs to a cell", gt=0)
    """
    metadata = {"description": description, "is_path": is_path, "section": section, **more}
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
        values[name] = {**values.get(name, {}), inner: _parse_value(value)} if inner else _parse_value(value)
    try:
        return TypeAdapter(settings_class).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        has_comma = problem["type"] == "float_parsing" and "," in problem["input"]
        advice = "write it with a decimal point, as in 0.25" if has_comma else problem["msg"].lower()
        name = str(problem["loc"][0])
        raise UserError(f"{name}={problem['input']}:", setting=name, remedy=f"{advice}.") from None


def describe(settings_class: type[Any]) -> list[tuple[str, Any, str]]:
    """Each setting's name, default and help."""
    defaults, rows = settings_class(), []
    for field in dataclasses.fields(settings_class):
        text, section = field.metadata["description"], field.metadata.get("section")
        # As declared: an instance may have resolved a default that depends on other settings.
        default = getattr(defaults, field.name) if field.default is dataclasses.MISSING else field.default
        rows.append((field.name, default, f"{section}: {text}" if section else text))
    return rows


def _format_scalar(value: object) -> str:
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "null" if value is None else str(value)


def format_value(value: object, format_scalar: Callable[[object], str] = _format_scalar) -> str:
    """A value as it is written on the command line, such as [140,880], true or null."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{format_value(value[key], format_scalar)}" for key in value) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return "[" + ",".join(format_value(item, format_scalar) for item in value) + "]"
    return format_scalar(value)


def _parse_value(value: Any) -> Any:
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
