"""The manual's tables say what the code does."""

import re
from dataclasses import fields

import pytest
import yaml

import zoo
from tests.docs.pages import ROOT, names, prose, rows, sections
from zoo.assays.base import AssaySettings, SimulatorSettings, assay_names, find_assay, find_simulator
from zoo.cli.commands import COMMANDS
from zoo.pretrained.catalogue import CONF, catalogue, list_experiments, list_shipped
from zoo.pretrained.checkpoint import Spec
from zoo.settings import describe
from zoo.workflows.comparing.settings import CompareSettings
from zoo.workflows.embed import EmbedSettings
from zoo.workflows.evaluate import EvaluateSettings
from zoo.workflows.explain import ExplainSettings
from zoo.workflows.export import ExportSettings
from zoo.workflows.predict import PredictSettings

HEADINGS = ["", "Files", "Settings", "Results", "Going further", "Method", "Simulator", "Measured", "Limits"]


def _spelt(value):
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelt, value))}]"
    return (
        f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def _defaults(*classes):
    return {name: default for settings in classes for name, default, _ in describe(settings)}


def _check_settings(text, defaults, elsewhere):
    listed = set()
    for name_cell, default_cell, _ in rows(text, "setting"):
        own = [name.partition(".")[0] for name in names(name_cell)]
        stated = default_cell.replace("`", "").split(", ")
        for place, name in enumerate(own):
            if defaults.get(name) not in (None, [], {}):
                assert stated[place] == _spelt(defaults[name]), f"the default of {name}"
        listed |= set(own)
    assert listed == set(defaults) - set(elsewhere)


def _first_names(page, heading):
    return {name for row in rows(prose(page), heading) for name in names(row[0])}


@pytest.mark.parametrize("assay", assay_names())
def test_assay_page_has_the_common_headings_and_every_setting(assay):
    parts = sections(prose(assay))
    assert list(parts) == HEADINGS
    text = parts["Settings"] + parts["Method"]
    _check_settings(text, _defaults(find_assay(assay).settings), _defaults(AssaySettings))
    _check_settings(
        parts["Simulator"], _defaults(find_simulator(assay).settings), _defaults(SimulatorSettings)
    )


@pytest.mark.parametrize(
    ("page", "classes", "elsewhere"),
    [
        ("index", [SimulatorSettings], []),
        ("batch", [AssaySettings], []),
        ("compare", [CompareSettings], ["overwrite"]),
        ("predict", [PredictSettings, EvaluateSettings], ["overwrite", "seed"]),
        ("embed", [EmbedSettings], _defaults(EvaluateSettings)),
        ("explain", [ExplainSettings], _defaults(EvaluateSettings)),
        ("export", [ExportSettings], _defaults(EvaluateSettings)),
    ],
)
def test_command_page_has_every_setting(page, classes, elsewhere):
    _check_settings(prose(page), _defaults(*classes), elsewhere)


def test_every_command_experiment_and_group_is_listed():
    assert {name.split()[0] for name in _first_names("index", "`cytozoo")} == set(COMMANDS)
    assert set(list_experiments()) <= set(names(sections(prose("train"))["Experiments"]))
    for group, options in rows(prose("train"), "group"):
        assert set(names(options)) == {path.stem for path in (CONF / names(group)[0]).glob("*.yaml")}


def test_checkpoints_and_their_format_are_listed():
    assert _first_names("checkpoints", "checkpoint") == set(list_shipped())
    assert _first_names("checkpoints", "model") == set(zoo.list_models()) - set(list_shipped())
    assert _first_names("checkpoints", "key") == {field.name for field in fields(Spec)}
    assert _first_names("checkpoints", "file") >= {path.name for path in ROOT.glob("checkpoints/*/*")}
    for row in rows(prose("checkpoints"), "checkpoint"):
        assert (ROOT / "scripts" / f"rebuild_{names(row[-1])[0]}").exists()


def test_the_record_of_a_run_is_listed(tmp_path):
    zoo.simulate("scatter", tmp_path, runs=1, duration_s=0.05)
    assert _first_names("outputs", "key") == set(yaml.safe_load((tmp_path / "run.json").read_bytes()))


def test_the_readme_gives_the_checkpoints_own_scores():
    score_names = {"AP": "ap50", "Dice": "dice", "error": "mape_percent"}
    stated = {names(row[0])[0]: row[2] for row in rows(prose("README"), "checkpoint")}
    for entry in catalogue():
        if not entry["training"]["simulated"] and entry["name"] in list_shipped():
            name, figure = re.match(r"(\D+) ([\d.]+)", stated[entry["name"]]).groups()
            score = entry["scores"][score_names.get(name, name.replace(" ", "_"))]
            assert figure == f"{score:.{len(figure.partition('.')[2])}f}", entry["name"]


def test_the_citation_has_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == zoo.__version__
