"""RT-DC files, written here with h5py. Each picture has the event's own cell and a neighbour."""

import sys

import h5py
import numpy as np
import polars as pl
import pytest
from dclab.features.emodulus import get_emodulus

import zoo
from tests.previews import view_row
from zoo.assays.deformability.elasticity import find_isoelastics
from zoo.errors import UserError
from zoo.workflows.batches.preview import Previews

PIXEL_UM, COUNT = 0.34, 24
SETUP = {
    "imaging:pixel size": np.float32(PIXEL_UM),
    "imaging:frame rate": 2000.0,
    "setup:channel width": 20.0,
    "setup:flow rate": 0.04,
    "setup:chip region": "channel",
    "setup:medium": "CellCarrier",
}


def make_events():
    rng = np.random.default_rng(0)
    y, x = np.indices((80, 250)) * PIXEL_UM
    pos_x, radius = rng.permutation(np.linspace(12, 73, COUNT)), np.linspace(4, 6.5, COUNT)
    own = np.hypot(x - pos_x[:, None, None], y - 13.5) < radius[:, None, None]
    neighbour = np.hypot((x - (pos_x[:, None, None] + 20) % 61 - 12) / 2, y - 13.5) < 3
    image = 150 - 70 * (np.abs(y - 13.5) > 11) - 45 * (own | neighbour) + rng.normal(0, 1.5, own.shape)
    return {
        "image": image.astype(np.uint8),
        "mask": own,
        "frame": np.arange(COUNT, dtype=np.float32) * 7 + 100,
        "pos_x": pos_x,
        "pos_y": np.full(COUNT, 13.5),
        "area_um": np.pi * radius**2,
        "deform": np.append(np.linspace(0.03, 0.05, COUNT - 1), 0.6).astype(np.float32),
        "area_ratio": np.full(COUNT, 1.02),
        "fl1_max": np.arange(COUNT, dtype=np.uint32),
    }


def write(path, attributes=None, **changes):
    """A value of None leaves that feature or attribute out."""
    with h5py.File(path, "w") as file:
        for name, values in (make_events() | changes).items():
            if values is not None:
                file[f"events/{name}"] = values
        file.attrs.update({key: value for key, value in (SETUP | (attributes or {})).items() if value})
    return path


@pytest.fixture
def analyze(tmp_path):
    def run(attributes=None, features=None, **settings):
        path = write(tmp_path / "a.rtdc", attributes, **(features or {}))
        return zoo.analyze("deformability", path, tmp_path / "out", **settings)

    return run


@pytest.mark.parametrize("features", [{}, {"pos_x": None, "pos_y": None}], ids=["position", "mask"])
def test_each_event_has_one_row_with_its_own_cell(analyze, features):
    result, events = analyze(features=features), make_events()
    cells = pl.read_csv(result.folder / "cells.csv")
    assert cells["cell_id"].to_list() == list(range(1, COUNT + 1))
    for name in ("frame", "area_um", "deform", "fl1_max"):
        assert cells[name].to_numpy() == pytest.approx(events[name])
    assert cells["area_um2"].to_numpy() == pytest.approx(events["area_um"], rel=0.2)
    assert cells["aspect_ratio"].max() < 1.2  # a neighbour's is 2
    assert result.tables["tracks"]["x_um"].to_numpy() == pytest.approx(events["pos_x"], abs=0.5)
    assert result.tables["tracks"]["time_s"].to_numpy() == pytest.approx(events["frame"] / 2000)


def test_events_without_pictures_keep_their_rows_and_gates_take_either_column(analyze):
    short = {"image": make_events()["image"][:18], "kept": np.zeros(COUNT), "temp": np.full(3, 23.0)}
    cells = analyze(features=short, gates={"bright": "fl1_max in 10.."}).tables["cells"]
    assert cells["why_no_outline"].to_list() == [None] * 18 + ["no picture"] * 6
    assert (cells["area_um2"].count(), cells["temp"].count(), cells["stored_kept"].count()) == (18, 3, COUNT)
    assert cells["kept"].to_list() == [False] * 10 + [True] * 14
    gated = analyze(features=short, gates={"large": "area_um2 in 80.. and deform in ..0.1"}).tables["cells"]
    assert gated["kept"].equals((cells["area_um2"] > 80).fill_null(False))


def test_a_file_of_one_feature_keeps_its_events(analyze):
    cells = analyze(features=dict.fromkeys(make_events()) | {"userdef0": np.arange(5)}).tables["cells"]
    assert cells.filter("kept")["userdef0"].to_list() == list(range(5))


def test_debris_does_not_borrow_the_outline_of_the_cell_beneath_it(analyze):
    area = np.append(1.0, make_events()["area_um"][1:])
    first = analyze(features={"area_um": area}).tables["cells"].row(0, named=True)
    assert (first["area_um2"], first["reason"]) == (None, "too small")


def test_a_raw_recording_has_a_row_for_each_cell_and_for_each_empty_frame(analyze):
    events = make_events()
    events["image"][3] = np.median(events["image"][:, :, -4:], axis=(0, 2))[:, None]
    raw = dict.fromkeys(events) | {"image": events["image"], "frame": events["frame"]}
    cells = analyze(features=raw).tables["cells"]
    assert cells["frame"].unique(maintain_order=True).to_list() == events["frame"].tolist()
    assert cells.filter(frame=121)["reason"].to_list() == ["no cell found"]
    assert cells.height > 1.8 * COUNT


@pytest.mark.parametrize(
    ("stated", "given", "expected"),
    [
        ({}, {"temperature_c": 24}, {"medium": "CellCarrier", "temperature": 24}),
        ({"temp": np.linspace(22, 30, COUNT)}, {"medium": "cellcarrierb"}, {"medium": "CellCarrierB"}),
        ({}, {"viscosity_mpa_s": 6}, {"medium": 6.0, "temperature": None, "visc_model": None}),
    ],
)
def test_the_modulus_is_dclabs(analyze, stated, given, expected):
    result, events = analyze(features={"image": None, **stated}, **given), make_events()
    options = {"temperature": stated.get("temp"), "visc_model": "buyukurganci-2022"} | expected
    moduli = get_emodulus(events["deform"], events["area_um"], flow_rate=0.04, **options)
    cells = result.tables["cells"]
    assert cells["youngs_modulus_kpa"].to_numpy() == pytest.approx(moduli, rel=1e-4, nan_ok=True)
    assert cells["why_no_modulus"].to_list() == [None] * (COUNT - 1) + ["outside the lookup table"]
    assert "isoelasticity lines, with their" in (result.folder / "report.html").read_text("utf-8")


def test_isoelasticity_lines_follow_a_corrected_pixel_size_as_the_moduli_do(analyze):
    def find_moduli(**features):
        absent = dict.fromkeys(make_events())
        return analyze(features=absent | features, viscosity_mpa_s=6, pixel_size_um=0.28).tables

    recordings = find_moduli(area_um=[80.0], deform=[0.04])["recordings"]
    points, modulus = find_isoelastics(recordings, "LE-2D-FEM-19")[4]
    area, deform = points[len(points) // 2]
    cells = find_moduli(area_um=[area], deform=[deform])["cells"]
    assert cells["youngs_modulus_kpa"][0] == pytest.approx(modulus, rel=0.03)


def test_a_file_that_only_links_to_its_events_is_refused(tmp_path):
    write(path := tmp_path / "a.rtdc", **dict.fromkeys(make_events()), basinmap0=np.arange(COUNT))
    with h5py.File(path, "a") as file:
        file.create_group("basins")
    with pytest.raises(UserError, match="only links to another file"):
        zoo.analyze("deformability", path, tmp_path / "out")


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"setup:chip region": "reservoir"}, "reservoir"),
        ({"setup:flow rate": None, "imaging:pixel size": None}, "give flow_rate_ul_s and pixel_size_um"),
        ({"setup:medium": "other"}, "'other' is unknown"),
        ({}, "dclab is not installed"),
    ],
)
def test_a_missing_modulus_has_its_reason(analyze, monkeypatch, attributes, reason):
    if not attributes:
        monkeypatch.setitem(sys.modules, "dclab", None)
    result = analyze(attributes, {"image": None}, temperature_c=23)
    cells = result.tables["cells"]
    assert cells["kept"].sum() == cells["youngs_modulus_kpa"].null_count() == COUNT
    assert cells["why_no_modulus"].str.contains(reason).all()
    assert reason in result.notes[-1]


def test_a_mistyped_medium_is_refused(analyze):
    with pytest.raises(UserError, match="Did you mean CellCarrier"):
        analyze(medium="CelCarrier")


def test_the_preview_shows_a_row_on_its_own_picture(analyze, tmp_path):
    tables = analyze(features={"image": make_events()["image"][:18]}).tables
    previews = Previews("deformability", [str(tmp_path / "a.rtdc")], {})
    view, number = view_row(previews, tables["cells"].row(5, named=True), tables)
    assert (number, view.objects["fl1_max"].to_list(), np.unique(view.labels).tolist()) == (6, [5], [0, 6])
    with pytest.raises(UserError, match="no picture"):
        view_row(previews, tables["cells"].row(20, named=True), tables)


def test_real_files_agree_with_what_their_programs_stored(real_data, tmp_path):
    def analyze(name, **settings):
        path = real_data / f"deformability/rtdc_gpl/{name}.rtdc"
        return zoo.analyze("deformability", path, tmp_path / name, **settings).tables["cells"]

    blood = analyze("naiad-capture_blood_pipeline")
    assert blood.height == 47
    assert blood.select(pl.corr("deform", "deformability")).item() > 0.9
    wide = analyze("wide_channel_issue_212", viscosity_model="herold-2017")
    assert wide["youngs_modulus_kpa"].to_numpy() == pytest.approx(wide["emodulus"].to_numpy(), rel=0.01)
    assert wide["why_no_outline"].drop_nulls().to_list() == ["several cells"]


def test_a_few_moduli_do_not_stand_for_a_file(analyze):
    deform = np.where(np.arange(COUNT) < 6, 0.04, 0.6)
    features = {"image": None, "deform": deform}
    result = analyze(features=features, temperature_c=23)
    assert result.tables["cells"]["youngs_modulus_kpa"].count() == 6
    assert result.tables["recordings"]["youngs_modulus_kpa"].item() is None
    assert any("a.rtdc (75%)" in note for note in result.notes)
    gated = analyze(features=features, temperature_c=23, gates={"round": "deform in ..0.1"})
    assert gated.tables["recordings"]["youngs_modulus_kpa"].item() > 0


def test_another_set_up_gives_new_moduli_without_segmenting_again(tmp_path, monkeypatch):
    path, sheet = write(tmp_path / "a.rtdc", image=None), tmp_path / "samples.csv"
    first = zoo.analyze("deformability", path, tmp_path / "out", viscosity_mpa_s=3).tables["recordings"]
    monkeypatch.delattr("zoo.assays.deformability.pipeline.segment_recording")
    sheet.write_text("file,viscosity_mpa_s\na,6\n")
    result = zoo.analyze("deformability", path, tmp_path / "out", samples=sheet, flow_rate_ul_s=0.08)
    second = result.tables["recordings"]
    assert second["youngs_modulus_kpa"].item() == pytest.approx(4 * first["youngs_modulus_kpa"].item())
    assert second.select("viscosity_mpa_s", "flow_rate_ul_s").row(0) == (6, 0.08)
    assert any("the file states 0.04" in note for note in result.notes)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"viscosity_mpa_s": 0.006}, "0.1"),  # in Pa s
        ({"gates": {"stiff": "youngs_modulus_kpa in 1.."}}, "give temperature_c"),
    ],
)
def test_what_the_modulus_needs_is_named(analyze, settings, words):
    with pytest.raises(UserError, match=words):
        analyze(features={"image": None}, **settings)
