"""A command deletes only what its record shows to be its own."""

import os
import shutil
from pathlib import Path

import pytest

import zoo
from tests import tiny
from tests.faults.helpers import contents, write
from tests.outlines import write_outlined
from tests.released.stored import V1
from zoo.io.files import are_simulated, find_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toy")]
SEGMENTER = V1 / "checkpoints" / "unet"
STACKS = {"nuclei": 2, "planes": 1, "frame_shape": (32, 32), "overwrite": True}


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def kept(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder, "kept").rglob("*") if path.is_file()}


def test_predict_replaces_its_own_labels_and_nothing_else():
    images = write_outlined(Path("data"), count=4) / "images"
    zoo.predict(SEGMENTER, images, output="out")
    write({"out/labels/mine.tif": "mine", "out/labels/day 2/notes.txt": "notes"})
    write({"out/labels/field_0.tif": "corrected", "out/labels/field_1.tif": "corrected too"})
    result = zoo.predict(
        SEGMENTER, [images / "field_0.tif", images / "field_3.tif"], {"overwrite": True}, "out"
    )
    assert names("out/labels") == ["day 2", "field_0.tif", "field_3.tif", "mine.tif"]
    assert kept() == {"field_0.tif": b"corrected", "field_1.tif": b"corrected too"}
    assert "labels/field_0.tif, labels/field_1.tif" in result.notes[-1]


def test_simulate_leaves_real_files_among_its_own_and_does_not_call_them_simulated():
    zoo.simulate("nuclei", "out", stacks=3, masks=True, **STACKS)
    write({"out/stacks/real.tif": "real", "out/stacks/stack_003.tif": "edited"})
    zoo.simulate("nuclei", "out", stacks=1, **STACKS)
    assert names("out") == ["kept", "report.html", "run.json", "stacks", "truth.csv"]
    assert kept() == {"stack_003.tif": b"edited"}
    assert [file.path.name for file in find_files(["out"], [".tif"])] == ["real.tif", "stack_001.tif"]
    assert are_simulated(["out/stacks/stack_001.tif", "out/stacks", "out"])
    assert not are_simulated(["out/stacks/real.tif"])


@pytest.mark.parametrize("name", ["raw/a.txt", "raw", "truth.csv/inner.txt", "report.html", "run.json"])
def test_a_users_file_in_the_way_is_refused_or_kept(name):
    write({f"out/{name}": "mine"})
    with pytest.raises(zoo.UserError, match="overwrite=true"):
        zoo.simulate("toy", "out")
    assert contents("out") == {name: "mine"}
    assert "are kept" in zoo.simulate("toy", "out", overwrite=True).notes[-1]
    assert contents("out/kept") == {name: "mine"}
    assert Path("out/raw/a.txt").read_text().isdigit()


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_nothing_is_deleted_or_replaced_through_a_link():
    zoo.simulate("toy", "out")
    before = contents(shutil.move("out/raw", "archive"))
    Path("out/raw").symlink_to(Path("archive").absolute())
    zoo.simulate("toy", "out", seed=1, overwrite=True)
    assert contents("archive") == before != contents("out/raw")


def test_a_sweep_leaves_the_users_files_when_it_begins_anew():
    settings = {
        "data.path": tiny.saved(tiny.feature_table()),
        "sweep.trials": 1,
        "split.folds": 2,
        "workers": 1,
    }
    write({"out/study.sqlite": "another study"})
    zoo.sweep("logistic", settings | {"overwrite": True}, "out")
    assert kept() == {"study.sqlite": b"another study"}
    mine = ["out/conf/experiment/mine.yaml", "out/checkpoint/notes.txt", "out/trials/a/notes.txt"]
    zoo.simulate("toy", "out/trials/a")
    write(dict.fromkeys(mine, "mine"))
    zoo.sweep("logistic", settings | {"seed": 1, "overwrite": True}, "out")
    assert [Path(name).read_text() for name in mine] == ["mine"] * 3
    assert names("out/trials/a") == ["notes.txt"]


@pytest.mark.parametrize("copy", [shutil.copy2, shutil.copyfile])
def test_folders_of_version_0_1_lose_nothing(copy):
    """Their records do not list what is in a subfolder, so that is never deleted."""
    shutil.copytree(V1 / "raw" / "nuclei", "simulated", copy_function=copy)
    shutil.copytree(V1 / "predictions" / "unet", "predicted", copy_function=copy)
    for mine in ("simulated/stacks/mine.tif", "predicted/labels/mine.tif"):
        write({mine: "mine"})
        os.utime(mine, (1e9, 1e9))
    zoo.simulate("nuclei", "simulated", stacks=1, **STACKS)
    zoo.predict(SEGMENTER, V1 / "data/outlined/images/field_0.tif", {"overwrite": True}, "predicted")
    assert names("simulated/stacks") == ["mine.tif", "stack_001.tif"]
    assert names("predicted/labels") == ["field_0.tif", "mine.tif"]
    assert sorted(kept("simulated")) == names(V1 / "raw/nuclei/stacks")
    assert sorted(kept("predicted")) == names(V1 / "predictions/unet/labels")
