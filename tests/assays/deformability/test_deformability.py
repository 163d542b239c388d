import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.channel import CAMERA, START_UM, Ellipse, film, save_raw
from zoo.errors import UserError
from zoo.io.images import read_labels

pytestmark = pytest.mark.slow

CELLS = [Ellipse(0, 6.0, 1.3), Ellipse(7, 7.2, 1.6, y_um=-1.5), Ellipse(22, 5.4, 1.15, y_um=2)]


def analyze(frames, folder, **settings):
    return zoo.analyze(
        "deformability", save_raw(frames, folder / "film.raw"), folder / "out", **CAMERA | settings
    )


@pytest.fixture(scope="module")
def frames():
    return film(CELLS, 60)


@pytest.fixture(scope="module")
def result(frames, tmp_path_factory):
    return analyze(frames, tmp_path_factory.mktemp("plain"), frame_rate_hz=10_000)


def check_cells(result, peak_error=0.02):
    cells, tracks = result.tables["cells"], result.tables["tracks"]
    assert cells["kept"].to_list() == [True] * 3
    assert cells["radius_um"].to_list() == pytest.approx([cell.radius_um for cell in CELLS], rel=0.03)
    assert cells["ar_r1"].to_list() == pytest.approx([cell.peak for cell in CELLS], abs=peak_error)
    for cell, track in zip(CELLS, tracks.partition_by("cell_id"), strict=True):
        assert track["x_um"].to_numpy() == pytest.approx(cell.x_um(track["frame"].to_numpy()), abs=0.8)
        assert track["y_um"].to_numpy() == pytest.approx(cell.y_um, abs=0.5)


def test_cells_are_measured_in_the_channels_own_coordinates(result):
    check_cells(result)
    cells, (recording,) = result.tables["cells"], result.tables["recordings"].to_dicts()
    assert recording["channel_start_um"] == pytest.approx(START_UM, abs=0.6)
    assert recording["speed_mm_s"] == pytest.approx(70, rel=0.01)
    assert cells["rd2"].to_list() == pytest.approx([0.7 * (cell.peak - 1) for cell in CELLS], abs=0.03)
    x_um = np.arange(20, 75)
    assert cells["r2_slope"][1] == pytest.approx(np.polyfit(x_um, CELLS[1].aspect_ratio(x_um), 1)[0], rel=0.2)
    assert cells["r2_hu1"][0] == pytest.approx(1 / (2 * np.pi), rel=0.01)  # a disc's
    assert (cells["r1_mu20_um4"] / cells["r1_mu02_um4"]).sqrt().to_list() == pytest.approx(
        cells["ar_r1"].to_list(), abs=0.005
    )


def test_the_report_has_the_papers_figures(result):
    page = (result.folder / "report.html").read_text("utf-8")
    for words in ("with its outlines", "fitted slopes", "strain rate", "each condition", "The first frame"):
        assert words in page


def test_flow_to_the_left_gives_the_same_cells(frames, tmp_path):
    result = analyze(frames[:, :, ::-1], tmp_path)
    check_cells(result)
    assert result.tables["recordings"]["flow"][0] == "left"
    assert result.tables["tracks"]["time_s"].count() == 0


def test_bright_cells_and_a_stray_second_frame(tmp_path):
    frames = film(CELLS, 60, body=0.15)
    frames[1] = 0
    check_cells(analyze(frames, tmp_path))


def test_the_papers_route_finds_the_same_cells(frames, tmp_path):
    result = analyze(np.concatenate([frames, film([], 40)]), tmp_path, preset="paper")
    assert set(json.loads((result.folder / "run.json").read_bytes())["checkpoints"]) == {
        "frame_filter.channel",
        "mask_rcnn.channel",
    }
    assert result.tables["recordings"]["segmented_frames"][0] < 64
    crossing = result.tables["cells"].filter(pl.col("frames") > 25)
    assert crossing["radius_um"].to_list() == pytest.approx([cell.radius_um for cell in CELLS], rel=0.1)


def test_cells_that_touch_and_overtake_keep_their_tracks(tmp_path):
    cells = [
        Ellipse(0, 5.5, 1.3, y_um=4.9, step_um=5.5),
        Ellipse(4, 5.5, 1.3, y_um=-4.9, step_um=7.5),
        Ellipse(20, 6.0, 1.0),
        Ellipse(21.7, 6.0, 1.0),
    ]
    result = analyze(film(cells, 62), tmp_path, max_offset_um=6)
    assert result.tables["cells"]["touches_other"].to_list() == [True] * 4
    assert result.tables["cells"]["kept"].all()
    for cell, track in zip(cells, result.tables["tracks"].partition_by("cell_id"), strict=True):
        assert track["x_um"].to_numpy() == pytest.approx(cell.x_um(track["frame"].to_numpy()), abs=1)


def test_twins_in_single_file_do_not_reverse_the_flow(tmp_path):
    cells = [Ellipse(start + behind, 6.0, 1.0, step_um=9) for start in (0, 27) for behind in (0, 1.37)]
    result = analyze(film(cells, 58), tmp_path)
    assert result.tables["cells"]["speed_um_per_frame"].to_list() == pytest.approx([9] * 4, rel=0.01)


def test_frames_missing_from_a_folder_keep_their_time(frames, tmp_path):
    (tmp_path / "film").mkdir()
    for number in (number for number in range(len(frames)) if number % 10 != 4):
        tifffile.imwrite(tmp_path / "film" / f"frame_{number + 1}.tif", frames[number])
    result = zoo.analyze("deformability", tmp_path / "film", tmp_path / "out", pixel_size_um=0.26)
    check_cells(result)
    assert "6 frames are missing" in result.notes[0]


def test_each_filter_gives_its_reason_and_an_outlier_stays(tmp_path):
    usual = [Ellipse(3.2 * at, 5.5 + 0.02 * at) for at in range(14)]
    odd = [Ellipse(48, 9.0), Ellipse(53, 5.5, y_um=6.5), Ellipse(58, 7, 1.1, notch=True), Ellipse(80)]
    cells = analyze(film([*usual, *odd], 96), tmp_path).tables["cells"]
    assert cells["reason"].to_list() == [None] * 15 + [
        "off the axis",
        "not convex",
        "does not cross the channel",
    ]
    assert cells.filter("kept")["size_outlier"].to_list() == [False] * 14 + [True]


def test_without_walls_there_are_tracks_and_settings_place_the_channel(tmp_path):
    frames = film(CELLS, 60, walls=False)
    result = analyze(frames, tmp_path)
    assert "No undulating channel" in result.notes[0]
    assert result.tables["tracks"]["cell_id"].n_unique() == 3
    assert result.tables["cells"]["ar_r1"].count() == 0
    check_cells(analyze(frames, tmp_path, channel_start_um=START_UM))
    with pytest.raises(UserError, match="outside the picture"):
        analyze(frames, tmp_path, channel_start_um=190)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_no_cells_gives_empty_tables(tmp_path, noise):
    result = analyze(film([], 20, noise=noise), tmp_path, classifier="gru.hl60_sim")
    assert (
        pl.read_csv(result.folder / "cells.csv").select("file", "cell_id", "rd1", "kept", "reason").is_empty()
    )
    assert pl.read_csv(result.folder / "tracks.csv").select("x_um", "area_um2", "deformability").is_empty()


def test_no_unit_is_invented(frames, cli):
    save_raw(frames, Path("film.raw"))
    words = ("analyze", "deformability", "film.raw", "-o", "out", "frame_shape=[140,880]")
    assert "pixel_size_um" in cli(*words, status=2).err
    assert "init=unet.channel" in cli(*words, "pixel_size_um=0.26", "segmenter=unet.nuclei", status=2).err


def test_conditions_that_differ_in_speed_are_pointed_out(cli):
    for label, step_um in (("slow", 6), ("fast", 8)):
        save_raw(film([Ellipse(0, step_um=step_um)], 42), Path("films", label, "a.raw"))
    said = cli(
        "analyze",
        "deformability",
        "films",
        "-o",
        "out",
        "frame_shape=[140,880]",
        "pixel_size_um=0.26",
        "workers=1",
    ).out
    assert "differ in speed" in said
    assert "simulated" not in said
    assert "differ in focus" not in said


def test_an_analysis_trains_models_and_they_label_cells(cli, metrics):
    cli(
        "simulate",
        "deformability",
        "-o",
        "sample",
        "runs=2",
        "frames=220",
        "cells_per_frame=3",
        "format=avi",
        "seed=3",
    )
    cli("analyze", "deformability", "sample/recordings", "-o", "out", "workers=1")
    cells, truth = pl.read_csv("out/cells.csv"), pl.read_csv("sample/true_cells.csv")
    assert cells["kept"].sum() >= 0.85 * truth.height
    assert cells.filter("kept")["ar_r1"].mean() == pytest.approx(truth["ar_r1"].mean(), abs=0.04)
    for model in ("cnn_gru", "gru", "morphology_cnn", "random_forest"):
        quick = ("data.path=out", "trainer.max_epochs=1", "audit=false", "workers=1")
        cli("crossval", f"experiment={model}", *quick, "-o", model)
        assert metrics(model)["samples"] == cells["kept"].sum()
        assert metrics(model)["simulated"]
    for name in ("gru", "cnn_gru", "morphology_cnn"):
        cli(
            "analyze",
            "deformability",
            "sample/recordings/hl60/run1.avi",
            "-o",
            "labelled",
            f"classifier={name}.hl60_sim",
        )
        labelled = pl.read_csv("labelled/cells.csv")
        assert labelled["prediction"].is_not_null().equals(labelled["kept"])
        assert pl.read_csv("labelled/shares.csv")["predicted"].sum() == labelled["kept"].sum()
    cli("predict", "cnn_gru.hl60_sim", "out", "-o", "predicted")
    assert pl.read_csv("predicted/predictions.csv").height == cells.height


def test_real_blood_cells_are_outlined(real_data):
    folder, model = real_data / "deformability/blood_masks", zoo.load("unet.channel")
    pairs = [
        (model.predict(path) > 0, read_labels(folder / "masks" / path.name) > 0)
        for path in (folder / "images").iterdir()
    ]
    assert np.mean([(ours & true).sum() / (ours | true).sum() for ours, true in pairs]) > 0.857


def test_real_rtdc_files_give_shapes_and_no_tracks(real_data, tmp_path):
    folder = real_data / "deformability"
    result = zoo.analyze("deformability", [folder / "rtdc_mit", folder / "rtdc_gpl"], tmp_path, workers=1)
    cells = result.tables["cells"]
    assert not result.failed
    assert cells["frames"].max() == 1
    beads = cells.filter("kept", pl.col("file").str.contains("beads"))
    assert beads.height >= 40
    assert beads["deformability"].median() < 0.02


def test_real_clips_of_another_channel_give_their_tracks(real_data, tmp_path):
    result = zoo.analyze(
        "deformability",
        real_data / "deformability/constriction_clips",
        tmp_path,
        pixel_size_um=0.29,
        workers=1,
    )
    cells = result.tables["cells"].filter("kept", pl.col("radius_um") > 3)  # a speck drifts by too
    assert cells.group_by("file").len().sort("file")["len"].to_list() == [2, 1]
