import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import soundfile
from flowio import FlowData
from polars.testing import assert_frame_equal

import zoo
from scripts.benchmarks.scatter_rig import Rig, score

pytestmark = pytest.mark.slow

RIG = Rig(seconds=0.5)
CELLS = RIG.place([0.1, 0.2, 0.3], x_um=[20, 50, 70])
TRACE = RIG.trace(CELLS)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scatter")
    zoo.simulate("scatter", folder / "sample", runs=2, duration_s=2)
    return zoo.analyze("scatter", folder / "sample", folder / "out", workers=1)


def analyzed(tmp_path, name="a.npz", **settings):
    return zoo.analyze("scatter", tmp_path / name, tmp_path / "out", **settings)


@pytest.mark.parametrize("kind", ["wav", "csv", "npy", "tdms", "h5"])
def test_simulated_cells_come_back_from_every_format(kind, tmp_path):
    options = {"mixed": True, "runs": 1, "duration_s": 3, "polarity": "negative", "format": kind}
    truth = zoo.simulate("scatter", tmp_path / "sample", **options).tables["truth"]
    result = analyzed(tmp_path, "sample", height_profile="duct")
    events = result.tables["events"]
    scores = score(truth.with_columns(end_s=pl.col("time_s") + 450e-6 / pl.col("velocity_m_s")), events)
    assert not result.failed
    assert scores["lone_found"] == 100
    assert max(scores["x_um"], scores["y_um"], scores["speed"], scores["wrong"]) < 0.6
    assert scores["scatter"] < 3
    assert events["large_angle_scatter"].median() == pytest.approx(
        truth["large_angle_scatter"].median(), 0.03
    )
    assert result.tables["recordings"].select("samples", "sample_rate_hz", "polarity").row(0) == (
        300_000,
        100_000,
        "negative",
    )


def test_kept_cells_are_written_as_fcs(labelled):
    cells = labelled.tables["events"].filter("kept", pl.col("file").str.ends_with("wbc_2.wav"))
    file = FlowData(labelled.folder / "fcs/wbc/wbc_2.fcs")
    assert file.pnn_labels == [
        "forward_scatter",
        "large_angle_scatter",
        "x_um",
        "y_um",
        "velocity_m_s",
        "Time",
    ]
    assert file.as_array() == pytest.approx(
        cells.select(*file.pnn_labels[:-1], "time_s").to_numpy(), rel=1e-6
    )


def test_the_report_has_every_figure(labelled):
    page = (labelled.folder / "report.html").read_text("utf-8")
    for caption in (
        "A typical cell",
        "Density over",
        "against place",
        "scatter and x",
        "With |y|",
        "the pump",
    ):
        assert re.search(f"<figcaption>[^<]*{re.escape(caption)}", page)


def test_an_svm_learns_from_an_analysis_or_its_fcs_files_and_counts_cells(labelled, tmp_path):
    from_fcs = zoo.train("svm", {"data.path": labelled.folder / "fcs"}, tmp_path / "from_fcs")
    assert from_fcs.metrics["balanced_accuracy"] > 0.7
    trained = zoo.train("svm", {"data.path": labelled.folder}, tmp_path / "svm")
    assert zoo.load(trained.checkpoint).encoder.channels == ["forward_scatter", "x_um", "y_um"]

    truth = zoo.simulate("scatter", tmp_path / "mix", mixed=True, runs=1, duration_s=5, seed=3).tables[
        "truth"
    ]
    for classifier in (trained.checkpoint, from_fcs.checkpoint, "svm.scatter_sim"):
        result = analyzed(tmp_path, "mix", classifier=classifier)
        cells = result.tables["events"].join_asof(truth, on="time_s", strategy="nearest")
        assert (cells["prediction"].is_null() == ~cells["kept"]).all()
        assert (cells["prediction"] == cells["label"]).mean() > 0.75
        assert result.tables["classes"]["predicted"].sum() == cells["kept"].sum()
    tumour = result.tables["classes"].row(0, named=True)
    assert tumour["lower"] < (truth["label"] == "mcf7").mean() < tumour["upper"]
    assert any("simulated cells" in note for note in result.notes)


def test_one_command_gives_the_papers_table(labelled, cli):
    features = "data.features=[forward_scatter],[forward_scatter,x_um],[forward_scatter,x_um,y_um]"
    words = ["experiment=svm", "audit=false", features, f"data.path={labelled.folder}", "workers=1"]
    cli("crossval", "-m", *words, "-o", "table")
    runs = pl.read_csv("table/runs.csv")
    assert runs["overrides"].str.count_matches(",").to_list() == [0, 1, 2]
    for run in runs.rows(named=True):
        cells = pl.read_csv(f"table/{run['run']}/predictions.csv")
        is_positive, is_called = cells["label"] == run["positive"], cells["prediction"] == run["positive"]
        assert (run["tp"], run["fn"]) == ((is_positive & is_called).sum(), (is_positive & ~is_called).sum())
        assert (run["fp"], run["tn"]) == ((~is_positive & is_called).sum(), (~is_positive & ~is_called).sum())
        assert run["sensitivity"] == pytest.approx(is_called.filter(is_positive).mean())
        assert run["specificity"] == pytest.approx(1 - is_called.filter(~is_positive).mean())


def test_channels_are_chosen_by_name_or_by_number(tmp_path):
    np.savez(tmp_path / "a.npz", trigger=0 * TRACE, SSC=TRACE / 2, FSC=TRACE, sample_rate_hz=1e5)

    def heights(**settings):
        return (
            analyzed(tmp_path, **settings)
            .tables["events"]
            .select("forward_scatter", "large_angle_scatter")
            .row(0)
        )

    assert heights() == pytest.approx((1, 0.5), abs=0.03)
    assert heights(forward_channel="ssc", large_angle_channel="3") == pytest.approx((0.5, 1), abs=0.03)
    assert heights(large_angle_channel="none")[1] is None
    with pytest.raises(zoo.UserError, match="are trigger, SSC, FSC"):
        heights(forward_channel="pmt")


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({}, "Give it as sample_rate_hz"),
        ({"sample_rate_hz": 10_000}, "Record at 33000 Hz or more"),
        ({"sample_rate_hz": 1e5, "flow_rate_ul_min": 300}, "Record at 140000 Hz or more"),
        ({"slits_near_um": "[50,100]"}, "the same 2 to 16 slits"),
        ({"classifier": "qpm_net.mcf7"}, "but events have forward_scatter"),
        ({"classifier": "unet.nuclei"}, "classification model is needed"),
    ],
)
def test_what_cannot_work_is_refused_with_its_remedy(settings, remedy, tmp_path):
    np.save(tmp_path / "a.npy", TRACE)
    with pytest.raises(zoo.UserError, match=remedy):
        analyzed(tmp_path, "a.npy", **settings)


@pytest.mark.parametrize(
    ("trace", "settings", "note"),
    [
        (RIG.trace(CELLS.clear()), {"classifier": "svm.scatter_sim"}, "No event rises"),
        (TRACE, {"flow_rate_ul_min": 40}, "Check flow_rate_ul_min"),
        (TRACE, {"slit_gap_um": 120}, "Under half"),
    ],
)
def test_a_wrong_setting_is_named_when_nothing_is_kept(trace, settings, note, tmp_path):
    soundfile.write(tmp_path / "a.wav", trace / 10, 100_000, "PCM_24")
    result = analyzed(tmp_path, "a.wav", **settings)
    assert any(note in said for said in result.notes)
    assert not result.tables["events"]["kept"].any()
    assert FlowData(result.folder / "fcs/a.fcs").event_count == 0


def test_a_truncated_tdms_gives_its_whole_samples(real_data, tmp_path):
    result = zoo.analyze("scatter", real_data / "scatter/truncated.tdms", tmp_path, sample_rate_hz=312_500)
    assert result.tables["recordings"]["samples"].to_list() == [25_093]
    assert any("truncated. Its 25,093 whole samples" in note for note in result.notes)
    assert not result.tables["events"]["kept"].any()


def test_a_second_run_compiles_nothing_and_imports_no_large_library(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", FSC=TRACE, sample_rate_hz=1e5)
    analyzed(tmp_path)
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")  # prints "data loaded from" or "data saved to"
    script = "import sys, zoo; zoo.analyze('scatter', 'a.npz', 'again'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "loaded" in loaded
    assert not {"saved", "scipy.signal", "scipy.stats", "sklearn", "torch"} & set(loaded)
    again, first = (pl.read_csv(tmp_path / name / "events.csv").drop("file") for name in ("again", "out"))
    assert_frame_equal(again, first, rel_tol=1e-9, abs_tol=1e-9)  # freshly compiled code differs by 1e-13
