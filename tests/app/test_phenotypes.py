"""Sorting cells into classes, and scoring the experiment with what is learnt from them."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tifffile
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import zoo
from tests.app.test_experiment import JobInProcess
from zoo.app.document import Document, Label
from zoo.app.experiment import Experiment
from zoo.app.freshness import mark_name
from zoo.app.phenotyping.gallery import PREDICTED, UNSURE, offer_cells
from zoo.app.phenotyping.scoring import read_scores, start_scoring
from zoo.app.phenotyping.sorting import add_class, open_sorting, remove_class, rename_class
from zoo.cli.main import main
from zoo.errors import UserError

pytestmark = pytest.mark.slow

RINGED = {"A1": 3, "A2": 3, "B1": 9, "B2": 9}
CELLS = 12
RING, PLAIN = "=ring <b>$1$</b>", "NA"
SETTINGS = {"segmenter": "threshold", "pattern": "{well}", "correct_illumination": "false", "workers": "1"}


def write_well(path, ringed, seed):
    """Twelve nuclei, a little wider in the second channel. The first ``ringed`` have a bright cytoplasm."""
    y, x = np.indices((72, 96))
    planes = np.random.default_rng(seed).normal(100, 5, (3, *y.shape))
    for cell in range(CELLS):
        distance = np.hypot(y - 12 - 24 * (cell // 4), x - 12 - 24 * (cell % 4))
        planes[0] += 1000 * (distance < 5)
        planes[1] += 1000 * (distance < 6) * (cell > 0)
        planes[2] += 800 * (cell < ringed) * (distance >= 5) * (distance < 9)
    tifffile.imwrite(path, planes.astype(np.uint16), imagej=True, metadata={"axes": "CYX"})


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.app.experiment.Job", JobInProcess)
    monkeypatch.setattr("zoo.workflows.batches.resume.QUICK_INPUTS", len(RINGED))
    monkeypatch.setattr(JobInProcess, "cancel", lambda job: None, raising=False)
    (data := tmp_path / "lab" / "data").mkdir(parents=True)
    for seed, (well, ringed) in enumerate(RINGED.items()):
        write_well(data / f"{well}.tif", ringed, seed)
    document = Document("nuclei", [str(data)], SETTINGS | {"channel": "1", "crops": "true"})
    (experiment := Experiment.create(tmp_path / "lab" / "first", document)).start()
    return experiment


def place_of(cell):
    return cell["well"], int(cell["y_px"] // 24 * 4 + cell["x_px"] // 24)


def class_of(cell):
    well, number = place_of(cell)
    return RING if number < RINGED[well] else PLAIN


def teach(experiment, wells, numbers=(0, 1, 2, 9, 10, 11)):
    sorting = open_sorting(experiment)
    for name in (RING, PLAIN):
        if name not in experiment.document.classes:
            add_class(experiment, name)
        cells = enumerate(sorting.cells.index.to_dicts())
        wanted = [(well, number) for well in wells for number in numbers]
        sorting.sort(
            [row for row, cell in cells if place_of(cell) in wanted and class_of(cell) == name], name
        )
    return sorting


def sorted_places(experiment):
    sorting = open_sorting(experiment)
    return {place_of(sorting.look_up(row)): name for row, name in sorting.list_sorted().items()}


def test_a_label_stays_with_its_cell_or_is_set_aside(experiment, tmp_path):
    teach(experiment, ["A1", "B1"])
    taught = sorted_places(experiment)
    assert len(taught) == 12

    experiment.set("channel", "2")  # other outlines, and other ids, since each well's first cell is gone
    experiment.start()
    assert sorted_places(experiment) == {place: name for place, name in taught.items() if place[1] != 0}
    assert len(open_sorting(experiment).list_unmatched()) == 2

    experiment.undo()
    write_well(tmp_path / "lab/data/B1.tif", 9, seed=99)  # other cells, in the very same places
    experiment.start()
    (tmp_path / "lab").rename(tmp_path / "moved")
    experiment = Experiment.open(tmp_path / "moved" / "first")
    assert sorted_places(experiment) == {place: name for place, name in taught.items() if place[0] == "A1"}

    first = experiment.document.labels[0]
    odd = [Label(first.file, {"id": "1"}, RING), replace(first, key=first.key | {"x_px": "left"})]
    experiment.edit("By hand", labels=[*experiment.document.labels, *odd])
    assert len(open_sorting(experiment).list_unmatched()) == 8
    open_sorting(experiment).forget_unmatched()
    assert len(experiment.document.labels) == 6


def test_the_model_holds_out_wells_and_offers_what_it_has_not_seen(experiment):
    sorting = teach(experiment, ["A1"])
    assert sorting.learner.learn(sorting.list_sorted()).held_out is None
    with pytest.raises(UserError, match="5 cells in each"):
        start_scoring(sorting)
    teach(experiment, ["B1"])
    lesson = sorting.learner.learn(labels := sorting.list_sorted())
    assert (lesson.held_out, lesson.confusion.tolist()) == ("well", [[6, 0], [0, 6]])

    unsure = offer_cells(sorting, UNSURE, sorting.cells.find_rows()).tolist()
    chances = [chance for _, chance in sorting.learner.predict(lesson, unsure).values()]
    assert (len(unsure), set(unsure) & set(labels), chances) == (36, set(), sorted(chances))
    ringed = sorting.cells.index[offer_cells(sorting, PREDICTED + RING, sorting.cells.find_rows("B2"))]
    assert sorted(map(place_of, ringed.to_dicts())) == [("B2", number) for number in range(9)]

    rename_class(experiment, PLAIN, " plain  cell ")
    with pytest.raises(UserError, match="already"):
        add_class(experiment, "Plain cell")
    remove_class(experiment, RING)
    assert list(sorting.list_sorted().values()) == ["plain cell"] * 6
    experiment.undo(), experiment.undo()
    assert sorting.list_sorted() == labels


def test_scores_are_those_of_the_commands_and_go_out_of_date(experiment, tmp_path):
    start_scoring(teach(experiment, ["A1", "B1"]))
    scores = read_scores(sorting := open_sorting(experiment))
    shares = scores.table.select("well", f"percent_{RING}", f"percent_{PLAIN}")
    assert shares.rows() == [(well, 100 * n / CELLS, 100 - 100 * n / CELLS) for well, n in RINGED.items()]
    assert experiment.is_current()
    assert main([*experiment.analyze_words()[:-1], str(tmp_path / "again")]) == 0
    assert_frame_equal(pl.read_csv(tmp_path / "again/wells.csv").select(shares.columns), shares)

    row, name = next(iter(sorting.list_sorted().items()))
    sorting.sort([row], None)
    assert mark_name(Experiment.open(experiment.folder), "a.csv") == "a_out_of_date.csv"
    sorting.sort([row], name)
    assert experiment.is_current()

    experiment.set("channel", "2")  # the table of labels now has other cells' ids
    experiment.start()
    with pytest.raises(UserError, match="names none of the cells"):
        zoo.train(
            "few_shot", dict(word.split("=", 1) for word in scores.model.words[2:-2]), tmp_path / "model"
        )


def test_cells_are_sorted_by_keys_and_mouse_and_scored(user, experiment):
    page = user.page
    page.set_viewport_size({"width": 1024, "height": 700})
    experiment.set("crops", "false")
    experiment.start()
    user.reopens(experiment.folder)
    user.open("Phenotypes")
    user.press("Cut out the cells")
    expect(tiles := page.get_by_role("listbox", name="Cells").get_by_role("option")).to_have_count(40)
    sorting = open_sorting(Experiment.open(experiment.folder))
    for name in (RING, PLAIN):
        user.type("New class", name)
        page.keyboard.press("Enter")
        user.sees(name)
    page.keyboard.press("Enter")
    expect(page.locator(".gallery")).to_be_focused()
    truth = [class_of(cell) for cell in sorting.cells.index[sorting.cells.find_rows()].to_dicts()]
    for name in truth[:4]:
        page.keyboard.press("1" if name == RING else "2")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("1")
    expect(page.locator(".tile.sorted")).to_have_text([*truth[:4], RING, RING])
    page.keyboard.press("Control+z")
    expect(page.locator(".tile.sorted")).to_have_count(4)
    user.press("Score the experiment")
    user.sees("Scoring needs two classes, and 5 cells in each.")
    user.press("Dismiss")
    for name in (RING, PLAIN):
        for count, at in enumerate(at for at in range(4, 20) if truth[at] == name):
            tiles.nth(at).click(modifiers=["Control"] if count else [])
        page.get_by_title(f"Sort the chosen cells into {name}").click()
    expect(page.locator(".tile.sorted")).to_have_text(truth[:20])
    user.sees("Balanced accuracy 100%, on 20 sorted cells")
    user.sees("On held-out wells")
    user.press("Show the least sure")
    user.sees("1 to 28 of 28 cells")
    page.keyboard.press("Enter")
    expect(page.locator(".viewer .canvas .marked")).to_be_visible()
    user.press("Close")

    user.press("Scores")
    user.sees("Sort some cells, and score the experiment.")
    user.press("Experiments")
    start_scoring(open_sorting(Experiment.open(experiment.folder)))  # here, which spares two processes
    user.reopens(experiment.folder)
    user.open("Phenotypes")
    user.sees("Scored by Phenotypes 1")
    expect(page.get_by_role("columnheader", name=f"{RING} (%)")).to_be_visible()
    assert pl.read_csv(user.downloads("CSV"))[f"percent_{RING}"].to_list() == [25, 25, 75, 75]
    assert user.last_download == "phenotypes.csv"
    zipfile.ZipFile(io.BytesIO(user.downloads("Model"))).extractall(
        unpacked := experiment.folder.parent / "zip"
    )
    assert zoo.load(unpacked).classes == [RING, PLAIN]
    user.press(f"Remove {PLAIN}")
    user.press("Remove")
    user.sees("Out of date: there are changes to the labels")
    assert b"<svg" in user.downloads("SVG")
    assert user.last_download == "phenotypes_out_of_date.svg"
    user.downloads_table("wells")
    assert user.last_download == "wells_out_of_date.csv"
    user.press("Open Phenotypes")
    user.sees("Scored by Phenotypes 1")
