"""Anchored corrections, from a preview to the batch's tables and to a training folder."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import tifffile

import zoo
from zoo.io.annotations.edits import PlaneMask, write_edits
from zoo.io.images import read_labels
from zoo.workflows.batches.corrections import make_edit
from zoo.workflows.batches.preview import Previews
from zoo.workflows.batches.training_folder import list_images, save_training

pytestmark = pytest.mark.slow

THRESHOLD = {"segmenter": "threshold"}
LEFT, RIGHT, TINY = (22, 40), (52, 40), (40, 12)


def disc(x, y, radius, side=80):
    return np.hypot(*(np.mgrid[:side, :side] + 0.5 - np.reshape([y, x], (2, 1, 1)))) < radius


def square(x, y, half):
    return [(x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)]


@dataclass
class Corrector:
    settings: dict
    assay: str = "nuclei"
    file: str = "a.tif"
    edits: list = field(default_factory=list)

    def look(self, **more):
        return Previews(self.assay, [self.file], self.settings | more).view(self.file, 0, self.edits)

    def does(self, action, *points, plane=0, **options):
        self.edits.append(make_edit(self.look(), (self.file, 0, plane), action, points, **options))

    def analyze(self, *others, **more):
        write_edits(Path("edits.json"), self.edits)
        return zoo.analyze(
            self.assay, [self.file, *others], "out", edits="edits.json", **self.settings | more
        )


@pytest.fixture(autouse=True)
def stack(tmp_path, monkeypatch):
    """Four planes. The second channel has an object where the first has its left nucleus."""
    monkeypatch.chdir(tmp_path)
    channels = [disc(*LEFT, 11) | disc(*RIGHT, 11) | disc(*TINY, 4), disc(*LEFT, 11)]
    pixels = (200 * np.array([channels] * 4)).astype(np.uint8)
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(name, pixels, imagej=True, metadata={"axes": "ZCYX"})


@pytest.fixture
def user():
    return Corrector(THRESHOLD | {"channel": "1", "min_area_px": "100"})


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_survives_being_stored(seed):
    pixels = np.flatnonzero(np.random.default_rng(seed).random(200) < 0.7)
    assert np.array_equal(PlaneMask.of(0, pixels).pixels(), pixels)


def test_each_tool_changes_the_count_by_what_was_done(user):
    def areas():
        return user.look().objects.filter("kept").sort("x_px")["area_px"].to_list()

    whole, _ = areas()
    user.does("split", (22, 25), (22, 55))
    assert areas() == pytest.approx([whole / 2, whole / 2, whole], abs=25)
    user.does("merge", (17, 40), (27, 40), plane=3)
    assert areas() == [whole, whole]
    user.does("brush", LEFT, (22, 62), radius_px=3)
    assert areas() == pytest.approx([whole + 80, whole], abs=20)
    user.does("erase", (22, 55), (22, 66), radius_px=5)
    assert areas() == pytest.approx([whole, whole], abs=8)
    user.does("brush", (66, 66), radius_px=4)  # kept, however small
    user.does("delete", RIGHT)
    nuclei = user.analyze().tables["nuclei"]
    assert nuclei.select("planes", "reason").rows() == [(4, None), (1, None), (4, "small")]
    assert nuclei["area_px"].to_list() == user.look().objects["area_px"].to_list()
    assert set(np.unique(read_labels("out/labels/a.tif"))) == {0, 1, 2}
    for action, points in {"delete": [RIGHT], "split": [(5, 40), LEFT], "merge": [LEFT]}.items():
        with pytest.raises(zoo.UserError):
            user.does(action, *points)


def test_a_correction_hits_its_own_object_or_none(user):
    user.does("delete", LEFT, plane=3)
    other = user.analyze(channel=2)
    assert other.tables["counts"].select("count", "corrected").row(0) == (1, False)
    assert any("not applied" in note for note in other.notes)
    for settings in ({"preset": "paper"}, {"segmenter": "unet.nuclei"}):
        view = user.look(**settings)
        assert not view.labels[:, 40, 22].any()
        assert view.labels[:, 40, 52].all()
    fused = np.array([[200 * (disc(30, 40, 19))] * 2] * 4, np.uint8)
    tifffile.imwrite("a.tif", fused, imagej=True, metadata={"axes": "ZCYX"})
    assert user.look().labels[:, 40, 22].all()
    assert len(user.look().corrected.waiting) == 1


def test_a_correction_redoes_its_own_file_only(user):
    user.does("delete", LEFT)
    user.analyze("b.tif")
    before = {path.name: path.stat().st_mtime_ns for path in Path("out/labels").iterdir()}
    user.does("delete", RIGHT)
    assert user.analyze("b.tif").tables["counts"]["count"].to_list() == [0, 2]
    assert [name for name, time in before.items() if Path("out/labels", name).stat().st_mtime_ns != time] == [
        "a.tif"
    ]


def test_files_that_differ_each_get_the_first_channel_that_they_have():
    tifffile.imwrite("b.tif", (200 * disc(*LEFT, 11)).astype(np.uint8))
    counts = zoo.analyze("nuclei", ["a.tif", "b.tif"], "out", channel="2,1", **THRESHOLD).tables["counts"]
    assert counts.select("channel", "count").rows() == [(2, 1), (1, 1)]


@pytest.mark.parametrize("objects", ["largest", "all"])
def test_a_spheroid_is_measured_as_it_was_drawn(objects):
    noise = np.random.default_rng(0).normal(0, 3, (200, 200))
    tifffile.imwrite("A1_00d00h00m.tif", (200 - 140 * disc(60, 60, 30, 200) + noise).astype(np.uint8))
    user = Corrector({"objects": objects}, "spheroids", "A1_00d00h00m.tif")
    user.does("add", *square(150, 150, 10))
    for _ in range(len(user.look().objects) - 1):
        view = user.look()
        y, x = np.argwhere((view.labels[0] > 0) & ~np.isin(view.labels[0], [*view.corrected.drawn]))[0]
        user.does("delete", (x + 0.5, y + 0.5))
    assert user.analyze().tables["sizes"]["value"].to_list() == [400]


def test_a_cell_that_is_split_keeps_its_dry_mass():
    phase = 2 * np.sqrt(np.clip(1 - ((np.mgrid[:120, :120] - 60) ** 2).sum(axis=0) / 400, 0, None))
    tifffile.imwrite(
        "a.tif", (phase + np.random.default_rng(0).normal(0, 0.01, phase.shape)).astype(np.float32)
    )
    user = Corrector(THRESHOLD | {"pixel_size_um": "0.5", "wavelength_nm": "650"}, "holography")
    whole = user.look().objects["dry_mass_pg"].item()
    user.does("split", (60, 30), (60, 90))
    masses = user.analyze().tables["cells"]["dry_mass_pg"]
    assert masses.to_list() == pytest.approx([whole / 2] * 2, rel=0.1)
    assert masses.sum() == pytest.approx(whole, rel=0.01)


def test_a_training_folder_grows_and_loses_only_what_was_undone(user):
    def save(user, owner):
        return save_training(
            Previews("nuclei", [user.file], user.settings), user.edits, Path("training"), owner
        )

    other = Corrector(user.settings, file="b.tif")
    for plane in (0, 1):
        user.does("add", *square(66, 66, 5), plane=plane)
    other.does("delete", LEFT)
    assert (len(save(user, "one")), len(save(other, "two"))) == (2, 1)
    user.edits.pop()
    (name,) = save(user, "one")
    assert [path.parent.name for path in list_images(Path("training"))] == ["of_a", "of_b"]
    Path("training/masks", name).write_text("refined elsewhere")
    with pytest.raises(zoo.UserError, match="changed outside the app"):
        save(user, "one")
    other.file = "a.tif"
    with pytest.raises(zoo.UserError, match="nothing was saved"):
        save(other, "two")


def test_another_plates_file_of_the_same_name_takes_nothing_back(user):
    Path("second").mkdir()
    tifffile.imwrite("second/a.tif", (20 + 200 * disc(*RIGHT, 14)).astype(np.uint8))
    for own in (user, Corrector(user.settings, file="second/a.tif")):
        own.does("add", *square(66, 66, 5))
        save_training(Previews("nuclei", [own.file], own.settings), own.edits, Path("training"), "one")
    assert len(list_images(Path("training"))) == 2
