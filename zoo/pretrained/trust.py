"""A checkpoint names classes, and only known ones are built from it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo.errors import UserError

ENTRY_POINTS = "cytozoo.modules"


def build(config: dict[str, Any], base: type, trust: Sequence[str], **extra: Any) -> Any:
    """Build the subclass of ``base`` that ``config`` names. Its settings stay plain values."""
    settings = dict(config)
    name = str(settings.pop("_target_", ""))
    target = resolve(name, base, trust)
    try:
        return target(**settings | extra)
    except TypeError as error:
        raise UserError(f"The checkpoint's settings do not fit {name}: {error}.") from None


def resolve(name: str, base: type, trust: Sequence[str]) -> type:
    module, _, attribute = name.rpartition(".")
    _require_trust(module, name, trust)
    try:
        target = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise UserError(f"The checkpoint needs {name}, which cannot be imported: {error}.") from None
    if not (isinstance(target, type) and issubclass(target, base)):
        raise UserError(f"The checkpoint names {name}, which is no {base.__name__}.")
    _require_trust(target.__module__, name, trust)  # a trusted module may import anything
    return target


def load_estimator(path: Path, trust: Sequence[str]) -> Any:
    from skops.io import get_untrusted_types, load

    types = get_untrusted_types(file=path)
    for name in types:
        _require_trust(name.rpartition(".")[0], name, [*trust, "sklearn"])
    return load(path, trusted=types)


def _require_trust(module: str, name: str, trust: Sequence[str]) -> None:
    if _is_within(module, ["zoo", *trust]):
        return
    from importlib.metadata import entry_points

    if not _is_within(module, [entry.module for entry in entry_points(group=ENTRY_POINTS)]):
        raise UserError(
            f"The checkpoint names {name}, which is not part of cytozoo. If you trust that code, "
            f"add trust={module}."
        )


def _is_within(module: str, packages: Sequence[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
