"""Each command's usage, and the workflow that it calls."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from itertools import takewhile
from types import ModuleType
from typing import Any

import zoo
from zoo.cli.printing import print_result, settings_text, table_text
from zoo.errors import UserError

Options = dict[str, dict[str, Any]]
"""Each option's flags, with its keywords for argparse."""
OUTPUT = {"-o --output": {"metavar": "DIR", "help": "the output folder; by default a new one in outputs/"}}
JSON = {"--json": {"action": "store_true", "help": "print JSON"}}
MULTIRUN = {"-m --multirun": {"action": "store_true", "help": "run once for each of key=a,b and compare"}}
SERVING: Options = {
    "--port": {"type": int, "default": 0, "help": "the port on 127.0.0.1; a free one by default"},
    "--no-browser": {"action": "store_true", "help": "only print the address"},
}
HYDRA: Options = OUTPUT | {
    "-c --cfg": {"choices": ["job", "hydra", "all"], "help": "print the config instead of running"},
    "--resolve": {"action": "store_true", "help": "with --cfg, fill in interpolations"},
    "-cd --config-dir": {"metavar": "DIR", "help": "a folder with your own configs and modules"},
}


@dataclass(frozen=True)
class Call:
    name: str
    inputs: list[str]
    overrides: list[str]
    options: dict[str, Any]

    @property
    def settings(self) -> dict[str, str]:
        return {key.lstrip("+"): value for key, _, value in (word.partition("=") for word in self.overrides)}

    @property
    def output(self) -> str | None:
        return self.options["output"]


@dataclass(frozen=True)
class Command:
    purpose: str
    usage: str
    run: Callable[[Call], int]
    settings_help: Callable[[Call], str] = lambda call: ""
    options: Options = field(default_factory=OUTPUT.copy)

    def check_inputs(self, call: Call) -> None:
        """The usage begins with a word for each input. One that ends in dots may repeat."""
        names = list(takewhile(lambda word: word.rstrip(".").isalpha(), self.usage.split()))
        has_stray = len(call.inputs) > len(names) and not "".join(names).endswith("...")
        if has_stray or len(call.inputs) < len(names):
            stray = f"'{call.inputs[-1]}' is not understood. " if has_stray else ""
            raise UserError(f"{stray}Usage: cytozoo {call.name} {self.usage}")


def _workflow(module: str) -> ModuleType:
    return import_module(f"zoo.workflows.{module}")


def _list(call: Call) -> int:
    from zoo.pretrained.catalogue import catalogue, list_experiments

    entries = catalogue()
    if call.options["json"]:
        print(json.dumps(entries, indent=2))
        return 0
    rows = []
    for entry in entries:
        score = next(iter(entry["scores"].get("intervals", [])), None)
        shown = f"{score} {entry['scores'][score]:.3g}" if score else ""
        rows.append((entry["name"], shown, entry["description"]))
    print(table_text(["checkpoint", "held-out score", "what it does"], rows))
    print(f"\nExperiments to train: {', '.join(list_experiments())}")
    return 0


def _info(call: Call) -> int:
    from zoo.pretrained.card import model_card
    from zoo.pretrained.catalogue import describe_model

    spec = describe_model(call.inputs[0])
    print(json.dumps(vars(spec), indent=2) if call.options["json"] else model_card(spec))
    return 0


def _experiment(call: Call) -> int:
    config, config_dir = _workflow("training.config"), call.options["config_dir"]
    if call.options["cfg"]:
        text = config.config_text(call.overrides, config_dir, call.options["cfg"], call.options["resolve"])
        print(text, end="")
        return 0
    if call.options.get("multirun"):
        result = _workflow("multirun").multirun(call.name, call.overrides, call.output, config_dir)
        return print_result(result)
    if call.name == "sweep":
        return print_result(zoo.sweep(None, call.overrides, call.output, config_dir=config_dir))
    # Composed first, so that a misspelt key does not wait for torch to load.
    settings = config.configure_experiment(None, call.overrides, config_dir)
    return print_result(getattr(_workflow(call.name), f"run_{call.name}")(settings, call.output))


def _experiment_help(call: Call) -> str:
    from zoo.pretrained.catalogue import CONF

    groups = {folder.name: sorted(path.stem for path in folder.glob("*.yaml")) for folder in CONF.iterdir()}
    rows = sorted((f"  {group}=", ", ".join(names)) for group, names in groups.items() if names)
    table = table_text(["config groups:", ""], rows)
    return f"\n{table}\n\n`experiment=NAME --cfg job` prints every setting."


def _with_checkpoint(call: Call) -> int:
    from zoo.pretrained.catalogue import is_checkpoint

    checkpoint, *files = sorted(call.inputs, key=lambda word: not is_checkpoint(word))
    inputs = [files] if files else []
    return print_result(getattr(zoo, call.name)(checkpoint, *inputs, call.settings, call.output))


def _with_input(call: Call) -> int:
    return print_result(getattr(zoo, call.name)(call.inputs[0], call.output, **call.settings))


def _analyze(call: Call) -> int:
    from zoo.assays.base import assay_names

    assay, *inputs = sorted(call.inputs, key=lambda word: word not in assay_names())
    return print_result(zoo.analyze(assay, inputs, call.output, **call.settings))


def _app(call: Call) -> int:
    from zoo.app.server import serve

    if call.overrides:
        raise UserError(f"'{call.overrides[0]}' is not understood. Settings are chosen in the app's page.")
    serve(call.options["port"], opens_browser=not call.options["no_browser"])
    return 0


def _assay_help(call: Call) -> str:
    if call.inputs:
        return settings_text(_workflow(call.name).settings_class(call.inputs[0]))
    names = ", ".join(import_module("zoo.assays.base").assay_names())
    return f"\nASSAY is one of: {names}. `cytozoo {call.name} ASSAY --help` lists its settings."


def _settings_help(call: Call) -> str:
    return settings_text(getattr(_workflow(call.name), f"{call.name.title()}Settings"))


def _experiment_command(purpose: str, more: Options) -> Command:
    usage = f"experiment=NAME [key=value ...] [-o DIR]{' [-m]' if more else ''}"
    return Command(purpose, usage, _experiment, _experiment_help, HYDRA | more)


def _checkpoint_command(purpose: str, usage: str) -> Command:
    return Command(purpose, f"CHECKPOINT {usage} [-o DIR]", _with_checkpoint, _settings_help)


COMMANDS = {
    "demo": Command(
        "try everything on simulated data",
        "[-o DIR]",
        lambda call: print_result(_workflow("demo").demo(call.settings, call.output)),
    ),
    "app": Command("use the assays in a web browser", "[--port PORT] [--no-browser]", _app, options=SERVING),
    "list": Command("list the shipped checkpoints", "[--json]", _list, options=JSON),
    "info": Command("print a model card", "CHECKPOINT [--json]", _info, options=JSON),
    "train": _experiment_command("train a model, and score it on held-out data", MULTIRUN),
    "crossval": _experiment_command("cross-validate a model, with a shortcut audit", MULTIRUN),
    "sweep": _experiment_command("search for a model's best settings", {}),
    "evaluate": _checkpoint_command("score a checkpoint on labelled data", "data.path=PATH"),
    "predict": _checkpoint_command("apply a checkpoint to files", "INPUT..."),
    "embed": _checkpoint_command("give each cell a vector, and map and cluster them", "INPUT..."),
    "explain": _checkpoint_command("show what a checkpoint's predictions rest on", "data.path=PATH"),
    "export": _checkpoint_command("write a checkpoint for other programs", "format=onnx|torch|bioimageio"),
    "simulate": Command(
        "write an assay's raw files, with their ground truth",
        "ASSAY [key=value ...] [-o DIR]",
        _with_input,
        _assay_help,
    ),
    "analyze": Command(
        "take an instrument's files to tables and a report",
        "ASSAY INPUT... [key=value ...] [-o DIR]",
        _analyze,
        _assay_help,
    ),
    "compare": Command(
        "test whether groups in a table differ",
        "TABLE value=COLUMN by=COLUMN [key=value ...] [-o DIR]",
        _with_input,
        _settings_help,
    ),
}
