"""An experiment's search space, as Optuna and Weights & Biases each want it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from zoo.errors import UserError
from zoo.workflows.training.config import Config
from zoo.workflows.training.overrides import spell

Space = dict[str, Config]
HYDRA_WORDS = ("null", "true", "false", "inf", "nan")


def search_space(config: Config, arguments: Sequence[str]) -> Space:
    """Each dotted key's ``{min, max, log}`` or ``{values}``. What the user has set stays as set."""
    fixed = {argument.partition("=")[0].lstrip("+") for argument in arguments}
    space = {key: entry for key, entry in _entries(config["sweep"]["space"], "") if key not in fixed}
    if not space:
        raise UserError(
            "There is nothing to search. Add a setting, "
            "as in '+sweep.space.optimizer.lr={min:0.001,max:0.1}'."
        )
    return space


def suggest(trial: Any, space: Space) -> Config:
    def one(key: str, entry: Config) -> Any:
        if "values" in entry:  # by position, since Optuna cannot store a list as a choice
            return entry["values"][trial.suggest_categorical(key, range(len(entry["values"])))]
        draw = trial.suggest_int if _is_whole(entry) else trial.suggest_float
        return draw(key, entry["min"], entry["max"], log=entry.get("log", False))

    return {key: one(key, entry) for key, entry in space.items()}


def wandb_parameters(space: Space) -> Space:
    """``space`` as the ``parameters`` of a W&B sweep file."""
    return {key: _describe_for_wandb(entry) for key, entry in space.items()}


def _describe_for_wandb(entry: Config) -> Config:
    if "values" in entry:
        return {"values": list(map(_encode_for_agent, entry["values"]))}
    bounds = {"min": entry["min"], "max": entry["max"]}
    if not entry.get("log"):
        return {"distribution": "int_uniform" if _is_whole(entry) else "uniform", **bounds}
    if _is_whole(entry):  # W&B's default step is 1.0, which gives floats
        return {"distribution": "q_log_uniform_values", **bounds, "q": 1}
    return {"distribution": "log_uniform_values", **bounds}


def _encode_for_agent(value: Any) -> Any:
    """A value passes through YAML, JSON and ``str`` on its way to Hydra. What that alters goes as text."""
    if isinstance(value, str):
        survives = re.fullmatch(r"[a-z]\w+", value, re.ASCII) and value.lower() not in HYDRA_WORDS
    else:  # JSON has no 1.0 apart from 1, and scikit-learn tells a share from a count by that
        survives = isinstance(value, int) or (isinstance(value, float) and 0 < value % 1 < 1)
    return value if survives else spell(value)


def _is_whole(entry: Config) -> bool:
    return isinstance(entry["min"], int) and isinstance(entry["max"], int)


def _entries(node: Any, key: str) -> Iterator[tuple[str, Config]]:
    if isinstance(node, dict) and not {"values", "min", "max"} & set(node):
        for name, inner in node.items():
            yield from _entries(inner, f"{key}.{name}".lstrip("."))
    elif node is not None:
        if not _is_valid(node):
            raise UserError(
                f"sweep.space.{key} must be {{values: [a, b]}}, "
                f"or {{min: a, max: b}} with a below b (and above 0 for log)."
            )
        yield key, node


def _is_valid(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    if "values" in entry:
        return isinstance(entry["values"], list) and bool(entry["values"])
    low, high = entry.get("min"), entry.get("max")
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return False
    return low < high and (low > 0 or not entry.get("log"))
