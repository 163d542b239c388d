"""Composing an experiment's config with Hydra."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from zoo.errors import UserError, nearest
from zoo.io.documents import check_yaml
from zoo.io.files import PathLike, require_path
from zoo.pretrained.catalogue import CONF, list_experiments
from zoo.workflows.training.overrides import HydraOverrides, as_arguments, spell

Config = dict[str, Any]
PRIMARY = "config"


def configure_experiment(
    experiment: str | None, overrides: HydraOverrides, config_dir: PathLike | None
) -> Config:
    return to_plain(compose(hydra_arguments(experiment, overrides, config_dir)))


def config_text(overrides: HydraOverrides, config_dir: PathLike | None, part: str, resolve: bool) -> str:
    """What Hydra's ``--cfg`` prints: the config of the "job", of "hydra", or "all"."""
    config = compose(hydra_arguments(None, overrides, config_dir))
    keys = [str(key) for key in config if part == "all" or (key == "hydra") == (part == "hydra")]
    return OmegaConf.to_yaml(OmegaConf.masked_copy(config, keys), resolve=resolve and part == "job")


def as_experiment(arguments: Sequence[str], without: Sequence[str]) -> str:
    """An experiment file that gives what ``arguments`` give, less the dotted keys ``without``."""
    config = compose(arguments)
    chosen = config.hydra.runtime.choices
    own = [
        name
        for name in chosen
        if name not in ("experiment", "preset", "recipe", "estimator") and "/" not in name
    ]
    groups = {name: chosen[name] for name in own if chosen[name]}
    search_path = [argument for argument in arguments if argument.startswith("hydra.searchpath=")]
    base = compose([*search_path, *(f"{name}={choice}" for name, choice in groups.items())])
    values = _difference(OmegaConf.to_container(config), OmegaConf.to_container(base), ["hydra", *without])
    defaults = [{f"override /{name}": choice} for name, choice in groups.items()]
    return "# @package _global_\n" + OmegaConf.to_yaml({"defaults": defaults, **values})


def hydra_arguments(
    experiment: str | None, overrides: HydraOverrides, config_dir: PathLike | None, *, multirun: bool = False
) -> list[str]:
    given = as_arguments(overrides, multirun=multirun)
    arguments = [re.sub(r"^\+(?=experiment=)", "", argument) for argument in given]
    if experiment is not None:
        arguments.insert(0, f"experiment={spell(experiment)}")
    if config_dir is not None:
        arguments.append(f"hydra.searchpath={spell([f'file://{require_path(config_dir).absolute()}'])}")
        for path in require_path(config_dir).rglob("*.yaml"):
            check_yaml(path)
        make_importable(config_dir)
    return arguments


def make_importable(folder: PathLike) -> None:
    """Let ``_target_`` name a user's modules in this folder, without hiding an installed package."""
    if (name := str(Path(folder).absolute())) not in sys.path:
        sys.path.append(name)


def compose(arguments: Sequence[str]) -> DictConfig:
    with hydra_session(arguments) as hydra:
        return hydra.compose_config(PRIMARY, list(arguments), RunMode.RUN, from_shell=False)


def to_plain(config: DictConfig) -> Config:
    """Resolved, and without Hydra's own settings."""
    try:
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        plain: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}.") from None
    if not plain.get("model") or not plain.get("data"):
        raise UserError(f"Choose what to run with experiment=NAME: {', '.join(list_experiments())}.")
    return plain


@contextmanager
def hydra_session(arguments: Sequence[str]) -> Iterator[Any]:
    """Hydra on our configs, with its errors put in a user's terms. A caller's own Hydra is left as it was."""
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            hydra = GlobalHydra.instance().hydra
            try:
                yield hydra
            except (HydraException, OmegaConfBaseException, YAMLError) as error:
                raise UserError(_explain(error, hydra, arguments)) from None
    finally:
        GlobalHydra.instance().hydra = callers


def _explain(error: Exception, hydra: Any, arguments: Sequence[str]) -> str:
    message = str(error).split("\n\nConfig search path")[0].split("\nSee https://")[0]
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"There is no {group} '{name}'. {nearest(name, error.options)}"
    if unknown := re.match(r"Could not override '([^']+)'\.\nTo append", message):
        groups = hydra.list_all_config_groups()
        choices = [word for word in arguments if word.partition("=")[0] in [*groups, "hydra.searchpath"]]
        first = [choice if choice.endswith(("'", "]")) else choice.split(",")[0] for choice in choices]
        config = OmegaConf.to_container(hydra.compose_config(PRIMARY, first, RunMode.RUN, from_shell=False))
        known = {*_dotted_keys(config), *groups}
        keys = [key for key in known if not key.startswith(("hydra", "sweep.space"))]
        key = unknown[1]
        return f"There is no setting '{key}'. {nearest(key, sorted(keys))} To add one, write +{key}=VALUE."
    if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", message):
        return f"{ambiguous[1]} has several values. Write a list as [a,b], or add -m to run once for each."
    return " ".join(message.split())


def _dotted_keys(config: Any, prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _dotted_keys(value, f"{prefix}{key}.")


def _difference(config: Any, base: Any, without: Sequence[str], prefix: str = "") -> Config:
    changed = {}
    for key, value in config.items():
        if f"{prefix}{key}" in without or (key in base and base[key] == value):
            continue
        if not (isinstance(value, dict) and isinstance(base.get(key), dict)):
            changed[key] = value
        elif inner := _difference(value, base[key], without, f"{prefix}{key}."):
            changed[key] = inner
    return changed
