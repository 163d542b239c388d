"""An experiment's search space, as Optuna and Weights & Biases each want it."""

from collections.abc import Iterator, Sequence
from typing import Any

from zoo.errors import UserError
from zoo.workflows.training.config import Config

Space = dict[str, Config]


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
    def one(entry: Config) -> Config:
        if "values" in entry:
            return {"values": entry["values"]}
        whole, real = (
            ("q_log_uniform_values", "log_uniform_values") if entry.get("log") else ("int_uniform", "uniform")
        )
        return {"distribution": whole if _is_whole(entry) else real, "min": entry["min"], "max": entry["max"]}

    return {key: one(entry) for key, entry in space.items()}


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
    return (
        isinstance(low, int | float)
        and isinstance(high, int | float)
        and low < high
        and (low > 0 or not entry.get("log"))
    )
