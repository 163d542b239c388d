"""The document and what is made of it, without a browser."""

import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

from zoo.app.comparing import COMPARISON, compare_words, run_comparison
from zoo.app.document import Document, Label
from zoo.app.experiment import FILES, Experiment
from zoo.app.inputs import find_again
from zoo.app.saving import DOCUMENT, encode_document
from zoo.app.session import Session, read_settings
from zoo.cli.main import main
from zoo.errors import UserError
from zoo.io.annotations.edits import Edit

SIDE, IMAGES = 64, 4
JSON_SEPARATOR = json.dumps(os.sep)[1:-1]
QUICK = {"segmenter": "threshold", "workers": "1"}


class JobInProcess:
    """The same command line as a Job's, less the start of a process."""

    def __init__(self, words, on_done):
        self.state = "done" if main(words) in (0, 1) else "failed"
        if self.state == "done":
            on_done()


def write_image(path, rng):
    y, x = np.mgrid[:SIDE, :SIDE]
    discs = [np.hypot(x - left, y - top) < rng.uniform(3, 8) for left in (20, 46) for top in (20, 46)]
    tifffile.imwrite(path, (10 + 200 * np.any(discs, axis=0)).astype(np.uint8))


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.app.experiment.Job", JobInProcess)
    monkeypatch.setattr("zoo.workflows.batches.resume.QUICK_INPUTS", IMAGES)
    (data := tmp_path / "lab" / "data").mkdir(parents=True)
    for number in range(IMAGES):
        write_image(data / f"{number}.tif", random.Random(number))
    return Experiment.create(tmp_path / "lab" / "outputs" / "first", Document("nuclei", [str(data)], QUICK))


@pytest.fixture
def session(tmp_path):
    return Session(location=tmp_path / "outputs", recent_file=tmp_path / "recent.json")


def files_of(experiment):
    return [str(Path(experiment.document.inputs[0], f"{number}.tif")) for number in range(IMAGES)]


def edit_at_random(experiment, rng):
    document, file = experiment.document, rng.choice(files_of(experiment))
    outline = [(0, 0), (side := rng.randint(6, 10), 0), (side, side), (0, side)]
    group = {"label": rng.choice("ab"), "replicate": rng.choice(["", "1", "2"])}
    changes = [
        {"settings": document.settings | {"min_area_px": str(rng.randint(30, 150))}},
        {"settings": document.settings | {"gates.size": f"area_px in ..{rng.randint(80, 200)}"}},
        {"settings": document.settings | {"populations.big": f"area_px in {rng.randint(60, 150)}.."}},
        {"exclusions": [{"file": file, "reason": "a bubble"}]},
        {"edits": [*document.edits, Edit(file, 0, 0, (1, SIDE, SIDE), "add", outline)]},
        {"groups": document.groups | {file: group}},
        {"comparison": {"value": "count", "test": rng.choice(["welch", "mann_whitney"])}},
        {"labels": [*document.labels, Label(file, {"id": "1"}, "round")]},
    ]
    experiment.edit("An edit", **rng.choice(changes))


def without_folders(table):
    return table.with_columns(pl.col(pl.String).str.replace(r"^/.*/|^.:\\.*\\", ""))


class Walk:
    """Steps of a user's, beside a plain list of the states that undo and redo must lead through."""

    def __init__(self, experiment, rng):
        self.experiment, self.rng, self.lab = experiment, rng, experiment.folder.parents[1]
        self.states, self.at, self.overwrites, self.fresh = [self.state()], 0, 0, {}

    def state(self):
        plain = json.loads(encode_document(self.experiment.document, self.experiment.folder))
        return json.loads(
            json.dumps(plain | {"output": "", "places": ""}).replace(f"{self.lab.name}{JSON_SEPARATOR}", "")
        )

    def edit(self):
        edit_at_random(self.experiment, self.rng)
        self.note_state()

    def note_state(self):
        if self.state() != self.states[self.at]:
            self.states, self.at = [*self.states[: self.at + 1], self.state()], self.at + 1

    def undo(self):
        self.experiment.undo()
        self.at = max(0, self.at - 1)

    def redo(self):
        self.experiment.redo()
        self.at = min(len(self.states) - 1, self.at + 1)

    def run(self):
        self.experiment.start()
        assert self.experiment.is_current()
        with suppress(UserError):  # one group is left
            run_comparison(self.experiment)
        self.note_state()

    def overwrite(self):
        write_image(files_of(self.experiment)[0], self.rng)
        self.experiment.forget_survey()
        self.overwrites += 1

    def restart(self, moves=False):
        was_current, folder = self.currency(), self.experiment.folder
        if moves:
            name = f"moved{self.rng.getrandbits(32)}"
            self.lab = self.lab.rename(self.lab.with_name(name))
            folder = (self.lab / "outputs" / folder.name).rename(self.lab / "outputs" / name.upper())
        self.experiment, self.states, self.at = Experiment.open(folder), [self.states[self.at]], 0
        assert self.currency() == was_current

    def move(self):
        self.restart(moves=True)

    def currency(self):
        return self.experiment.is_current(), self.experiment.is_current(COMPARISON)

    def check(self, words, names):
        key = (*self.experiment.analyze_words(), self.overwrites, *words)
        if key not in self.fresh:
            self.fresh[key] = self.lab.with_name(f"fresh{len(self.fresh)}")
            assert main([*words[:-1], str(self.fresh[key])]) == 0
        for name in names:
            shown, afresh = (
                pl.read_csv(Path(place, f"{name}.csv")) for place in (words[-1], self.fresh[key])
            )
            assert_frame_equal(without_folders(shown), without_folders(afresh))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("CYTOZOO_WALKS", 1))))
def test_what_is_called_current_is_what_the_command_gives_afresh(experiment, seed):
    groups = {file: {"label": label} for file, label in zip(files_of(experiment), "aabb", strict=True)}
    experiment.fill_in(groups=groups)
    walk, seen = Walk(experiment, rng := random.Random(seed)), set()
    steps = ["edit"] * 12 + ["undo"] * 6 + ["redo", "restart", "move"] * 2 + ["run"] * 4 + ["overwrite"]
    for step in ["run", *rng.sample(steps, len(steps))]:
        getattr(walk, step)()
        experiment = walk.experiment
        assert walk.state() == walk.states[walk.at]
        assert Experiment.open(experiment.folder).document == experiment.document
        seen.add(walk.currency())
        if experiment.is_current():
            walk.check(experiment.analyze_words(), experiment.results().table_names)
            assert set(experiment.table("counts")["file"]) <= set(files_of(experiment))
        if experiment.is_current(COMPARISON):
            assert experiment.is_current()
            walk.check(compare_words(experiment), ["tests", "groups"])
    assert {(True, True), (False, False)} <= seen


@pytest.mark.slow
def test_staleness_names_its_cause_and_undo_ends_it(experiment):
    experiment.start()
    experiment.set("gates.size", "area_px in ..100")
    experiment.set("workers", "2")
    assert experiment.list_changes() == ["gates"]
    experiment.undo()
    experiment.undo()
    assert experiment.is_current()

    old = Path(experiment.document.inputs[0])
    new = shutil.move(old, old.parents[1] / "elsewhere")
    experiment.forget_survey()
    assert experiment.list_changes() == [FILES]
    experiment.relocate(find_again(experiment.document, str(old), str(new)))
    assert experiment.is_current()
    assert experiment.table("counts")["file"].to_list() == files_of(experiment)

    assert main([*experiment.analyze_words(), "gates.mine=area_px in ..100"]) == 0
    assert not experiment.is_current()


@pytest.mark.slow
def test_a_large_table_is_the_same_after_a_restart_and_follows_the_next_run(experiment, monkeypatch):
    monkeypatch.setattr("zoo.app.experiment.LARGE_TABLE_BYTES", 0)
    for limit in (100, 150):
        experiment.set("gates.size", f"area_px in ..{limit}")
        experiment.start()
        assert_frame_equal(
            Experiment.open(experiment.folder).table("nuclei"), experiment.results().tables["nuclei"]
        )


def test_a_copy_keeps_its_data_and_takes_its_own_files_along(experiment, tmp_path):
    experiment.set("samples", str(experiment.folder / "sheet.csv"))
    shutil.copytree(tmp_path / "lab", tmp_path / "copy")
    copy = Experiment.open(tmp_path / "copy" / "outputs" / "first")
    assert copy.document.inputs == experiment.document.inputs
    assert copy.document.settings["samples"] == str(copy.folder / "sheet.csv")


def test_a_moved_run_still_shows_its_corrections(experiment, tmp_path):
    experiment.edit(
        "Delete", edits=[Edit(files_of(experiment)[0], 0, 0, (1, SIDE, SIDE), "delete", [(20, 20)])]
    )
    experiment.start()
    moved = Experiment.open((tmp_path / "lab").rename(tmp_path / "moved") / "outputs" / "first")
    assert moved.previews_as_run().view(files_of(moved)[0], 0).corrected.applied == 1


def test_a_folder_from_windows_opens(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "out" / "app").mkdir(parents=True)
    saved = {"assay": "nuclei", "inputs": ["D:\\lab\\data"], "groups": {"D:\\lab\\data\\a\\1.tif": {}}}
    places = {"D:\\lab\\out": ".", "D:\\lab\\data": "../data"}
    (tmp_path / "out" / DOCUMENT).write_text(json.dumps(saved | {"places": places}))
    assert list(Experiment.open(tmp_path / "out").document.groups) == [str(tmp_path / "data/a/1.tif")]


def test_neither_of_two_apps_overwrites_the_other(experiment):
    Experiment.open(experiment.folder).set("gates.theirs", "area_px in ..100")
    with pytest.raises(UserError, match="another app"):
        experiment.set("gates.mine", "area_px in 5..")
    assert list(Experiment.open(experiment.folder).document.gates) == ["theirs"]


def test_typing_is_one_step(experiment):
    for text in ("1", "12", "120"):
        experiment.type_in("Change the area", settings=QUICK | {"min_area_px": text})
    experiment.undo()
    assert experiment.document.settings == QUICK


def test_recent_experiments_outlast_a_restart_and_a_new_name(session, tmp_path):
    for name in ("first", "second"):
        session.create(tmp_path / "lab" / name, Document("nuclei"))
    with pytest.raises(UserError, match="exists already"):
        session.create(tmp_path / "lab" / "first", Document("scatter"))
    (tmp_path / "lab" / "first").rename(tmp_path / "lab" / "renamed")
    again = Session(location=tmp_path / "outputs", recent_file=session.recent_file)
    assert {entry.folder.name for entry in again.list_recent()} == {"renamed", "second"}


def test_a_loaded_file_replaces_no_experiment(session, experiment):
    saved = read_settings("mine.json", encode_document(experiment.document, experiment.folder))
    assert session.adopt(saved).folder == experiment.folder
    session.experiment.set("gates.later", "area_px in 5..")
    assert session.adopt(saved).document == saved.document
    assert Experiment.open(experiment.folder).document.gates == {"later": "area_px in 5.."}


@pytest.mark.parametrize(
    "content",
    [b"", b"[1, 2", b"[]", b'{"assay": 1}', b'{"assay": "nuclei", "inputs": 3}', b'{"format_version": 99}'],
)
def test_a_damaged_document_is_named_and_left_alone(session, experiment, content):
    (experiment.folder / DOCUMENT).write_bytes(content)
    with pytest.raises(UserError, match=r"experiment\.json"):
        session.open(experiment.folder)
    assert (experiment.folder / DOCUMENT).read_bytes() == content
