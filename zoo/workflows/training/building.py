"""Building what a config's ``_target_`` names, with mistakes put in a user's terms."""

import inspect
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from zoo.errors import UserError, nearest

LENIENT = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)


def import_target(config: dict[str, Any], where: str) -> Any:
    from hydra.utils import get_object  # evaluate checks settings too, and needs no Hydra

    try:
        return get_object(config["_target_"])
    except (ImportError, KeyError, ValueError) as error:
        cause = error.__cause__ or error
        raise UserError(f"{where}._target_={config.get('_target_')} cannot be imported: {cause}.") from None


def is_network(config: dict[str, Any]) -> bool:
    """Whether an experiment's model is a torch module. One that is has imported torch."""
    model, torch = import_target(config["model"], "model"), sys.modules.get("torch")
    return torch is not None and isinstance(model, type) and issubclass(model, torch.nn.Module)


def build_target(config: dict[str, Any], where: str, **objects: Any) -> Any:
    """Instantiate ``config``, the settings under the key ``where``. ``objects`` go to it as they are."""
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    target = import_target(config, where)
    _require_known(target, objects)
    settings = check_settings(target, config, where)
    # Text has been resolved once already, and a file's or a column's name may look like an interpolation.
    texts = {
        name: settings.pop(name) for name in list(settings) if name[0] != "_" and _is_text(settings[name])
    }
    try:
        make = partial(instantiate(settings, _partial_=True, _convert_="all"), **texts)
        return make if config.get("_partial_") else make(**objects)
    except (InstantiationException, TypeError, ValueError) as error:
        raise UserError(f"{where}: {' '.join(str(error).split())}") from error


def check_settings(target: Any, settings: dict[str, Any], where: str) -> dict[str, Any]:
    """``settings`` with their names checked; and their values too, where ``target`` is our own."""
    _require_known(target, settings)
    own = inspect.signature(target).parameters if target.__module__.startswith("zoo.") else {}
    typed = {name: own[name].annotation for name in settings if name in own}
    return settings | {name: _check_value(settings[name], typed[name], f"{where}.{name}") for name in typed}


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(map(_is_text, value)))


def _require_known(target: Any, names: Iterable[str]) -> None:
    parameters = inspect.signature(target).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in names:
            if name not in parameters and not name.startswith("_"):
                raise UserError(f"{target.__name__} has no setting '{name}'. {nearest(name, parameters)}")


def _check_value(value: Any, annotation: Any, key: str) -> Any:
    """``value`` in the type that our own class asks for. One name may stand for a list of one."""
    if annotation is inspect.Parameter.empty or isinstance(annotation, str) or isinstance(value, dict):
        return value
    if value is not None and "list[str]" in str(annotation):
        value = [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
    try:
        return TypeAdapter(annotation, config=LENIENT).validate_python(value)
    except ValidationError as error:
        raise UserError(f"{key}={value}: {error.errors()[0]['msg'].lower()}.", setting=key) from None
