"""A sweep's trials: run here on Optuna, or by W&B's agents."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
import yaml
from sqlalchemy import URL, NullPool

from zoo.errors import UserError
from zoo.io.files import RUN_RECORD
from zoo.report.page import flattened
from zoo.workflows.config import Config, compose, to_plain
from zoo.workflows.crossval import Scheme, predict_out_of_fold
from zoo.workflows.experiment import Experiment
from zoo.workflows.overrides import spell
from zoo.workflows.parallel import share_out, workers_and_threads
from zoo.workflows.search_space import Space, suggest, wandb_parameters

STUDY = "study.sqlite"
RANDOM_TRIALS = 5


@dataclass(frozen=True)
class Trial:
    name: str
    settings: Config
    score: float | None
    error: str | None = None


@dataclass(frozen=True)
class Search:
    folder: Path
    arguments: list[str]
    """Hydra's overrides for a trial, without those that are searched."""
    space: Space
    objective: str
    higher_is_better: bool

    def arguments_with(self, settings: Config) -> list[str]:
        return [*self.arguments, *(f"{key}={spell(value)}" for key, value in settings.items())]

    @property
    def goal(self) -> Literal["maximize", "minimize"]:
        return "maximize" if self.higher_is_better else "minimize"


def optuna_trials(search: Search, config: Config) -> list[Trial]:
    """Run the trials that are still missing, and give them all."""
    study = _study(search, config["seed"])
    for trial in study.get_trials(states=[optuna.trial.TrialState.RUNNING]):  # cut short in an earlier run
        study.tell(trial.number, state=optuna.trial.TrialState.FAIL)
    done = {trial.name for trial in _finished(study)}
    missing = [number for number in range(config["sweep"]["trials"]) if str(number) not in done]
    workers, threads = workers_and_threads(config, len(missing))
    share_out(
        _run_trial, [(search, number, config["seed"], threads) for number in missing], workers, "Trials"
    )
    return sorted(_finished(study), key=lambda trial: int(trial.name))


def wandb_sweep(search: Search, config: Config) -> str:
    """The sweep.yaml for ``wandb sweep``. Each trial is one cross-validation, and one W&B run."""
    arguments = [
        argument for argument in search.arguments if not argument.startswith(("logger=", "overwrite="))
    ]
    arguments += ["logger=wandb", f"sweep.trials_folder={spell(search.folder / 'trials')}"]
    return yaml.safe_dump(
        {
            "name": config["name"],
            "project": (config["logger"] or {}).get("project", "cytozoo"),
            "program": "cytozoo",
            "method": "bayes",
            "metric": {"name": search.objective, "goal": search.goal},
            "parameters": wandb_parameters(search.space),
            "command": ["${env}", "${program}", "crossval", *arguments, "${args_no_hyphens}"],
        },
        sort_keys=False,
        allow_unicode=True,
        width=1000,
    )


def wandb_trials(search: Search) -> list[Trial]:
    """The trials that agents have finished, from the results that they left in the sweep's folder."""
    trials = []
    for record in sorted(search.folder.glob(f"trials/*/{RUN_RECORD}")):
        settings = flattened(json.loads(record.read_bytes())["settings"])
        score = json.loads(record.with_name("metrics.json").read_bytes())[search.objective]
        trials.append(Trial(record.parent.name, {key: settings[key] for key in search.space}, score))
    return trials


def _study(search: Search, *seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    address = URL.create("sqlite", database=str(search.folder / STUDY)).render_as_string()
    return optuna.create_study(
        storage=optuna.storages.RDBStorage(address, {"poolclass": NullPool}),
        sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=hash(seed) % 2**32),
        study_name="sweep",
        direction=search.goal,
        load_if_exists=True,
    )


def _run_trial(search: Search, number: int, seed: int, threads: int) -> None:
    study = _study(search, seed, number)
    trial = study.ask()
    settings = suggest(trial, search.space)
    trial.set_user_attr("trial", {"name": str(number), "settings": settings})
    try:
        experiment = Experiment(
            to_plain(compose(search.arguments_with(settings))) | {"workers": 1, "threads": threads}
        )
        by_group = experiment.splitter.settings.by_group
        (out_of_fold,) = predict_out_of_fold(
            experiment, [Scheme(experiment.splitter.folds(by_group), by_group)]
        )
    except UserError as error:
        trial.set_user_attr("error", str(error))
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
    else:
        study.tell(trial, experiment.scorer.metrics(out_of_fold.predictions)[search.objective])


def _finished(study: optuna.Study) -> list[Trial]:
    ended: list[Any] = [
        trial for trial in study.trials if trial.value is not None or "error" in trial.user_attrs
    ]
    return [
        Trial(**trial.user_attrs["trial"], score=trial.value, error=trial.user_attrs.get("error"))
        for trial in ended
    ]
