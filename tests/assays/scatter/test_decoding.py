"""The decoder, on traces from a simulator that is built another way than the product's."""

import numpy as np
import polars as pl
import pytest
from scipy import signal

from scripts.benchmarks.scatter_rig import Rig, duct_speeds, events_of, mid_height_speed, score
from zoo.assays.scatter.decoding import CHUNK
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.settings import ScatterSettings

TARGETS = {"x_um": 0.8, "speed": 0.3, "y_um": 0.5, "scatter": 3, "wrong": 0.5}
OTHER_MASK = {"near_um": (120, 40, 80), "far_um": (50, 110, 60), "gap_um": 70}


def scored(rig, **settings):
    cells = rig.cells()
    return score(cells, events_of(rig.trace(cells), rig.rate_hz, **settings))


@pytest.mark.parametrize(
    ("rig", "settings"),
    [
        (Rig(seconds=12), {}),
        (Rig(sign=-1, hum=3, mains_hz=49.8), {}),
        (Rig(bandwidth_hz=35_000, coupling_hz=30, spread=0.3), {}),
        (Rig(spot_um=250), {}),
        (Rig(x_um=(8, 92), y_um=(0, 20)), {}),
        (Rig(noise=0, hum=0, drift=0), {}),
        (Rig(seconds=3, rate_hz=500_000), {}),
        (Rig(flow_ul_min=25, rate_hz=44_100), {"flow_rate_ul_min": 25}),
        (
            Rig(**OTHER_MASK),
            {"slits_near_um": "[120,40,80]", "slits_far_um": "[50,110,60]", "slit_gap_um": 70},
        ),
    ],
)
@pytest.mark.slow
def test_lone_cells_are_found_and_measured(rig, settings):
    scores = scored(rig, **settings)
    assert scores["lone_found"] >= 99.5
    assert {name: scores[name] for name, most in TARGETS.items() if not scores[name] < most} == {}
    assert scores["others_kept"] > 80


def test_the_papers_method_measures_lone_cells_and_keeps_no_mixture():
    scores = scored(Rig(), preset="paper")
    assert scores["lone_found"] > 95
    assert scores["x_um"] < 0.8
    assert scores["speed"] < 0.3
    assert scores["wrong"] == 0


@pytest.mark.parametrize("tones_hz", [(23, 50, 150), (420.3, 540.4)])
def test_other_tones_and_one_huge_artefact_lose_no_cells(tones_hz):
    cells = (rig := Rig()).cells().filter(~pl.col("time_s").is_between(2.7, 3.3))
    trace = rig.trace(cells) + 0.1 * np.sin(2 * np.pi * np.outer(np.arange(500_000) / 1e5, tones_hz)).sum(1)
    trace[300_000:300_200] += 300
    trace[[290_000, 310_000]] = 1e9, -1e5
    scores = score(cells, events_of(trace))
    assert scores["lone_found"] == 100
    assert scores["scatter"] < 3


def test_a_few_cells_without_noise_are_measured_almost_exactly():
    cells = (rig := Rig(seconds=3, noise=0, hum=0, drift=0)).place([0.5, 2.2], x_um=[15, 70])
    assert events_of(rig.trace(cells))["x_um"].to_list() == pytest.approx([15, 70], abs=0.1)


def test_a_crowded_trace_keeps_few_wrong_cells():
    scores = scored(Rig(seconds=3, events_per_s=250, spread=0.3))
    assert scores["others_kept"] > 70
    assert scores["wrong"] < 0.5


def test_the_flow_profile_is_a_rectangular_ducts():
    device = Device(ScatterSettings())
    assert device.mid_height_speed(np.array([50, 30, 20, 10])) == pytest.approx(
        [0.545, 0.503, 0.431, 0.285], abs=6e-4
    )
    across = np.arange(5.0, 96)
    assert device.mid_height_speed(across) == pytest.approx(mid_height_speed(across), rel=2e-3)
    upright = Device(ScatterSettings(channel_width_um=45, channel_height_um=100))
    assert upright.top_speed_m_s == pytest.approx(device.top_speed_m_s, rel=1e-4)


def test_near_a_wall_only_the_exact_profile_gives_the_true_height():
    x, y = np.array([10.0, 50]), np.array([12.0, 12])
    speed = duct_speeds()[x.astype(int) - 1, 44 + 24]
    parabola, duct = (Device(ScatterSettings(height_profile=kind)) for kind in ("parabola", "duct"))
    assert duct.height_um(x, speed) == pytest.approx(y, abs=0.05)
    assert parabola.height_um(x, speed) == pytest.approx([11.25, 11.95], abs=0.06)


@pytest.mark.parametrize("kind", ["white", "filtered", "pink", "coarse", "silent", "half silent"])
@pytest.mark.slow
def test_noise_alone_gives_no_event(kind):
    rig = Rig(seconds=12)
    noise = np.random.default_rng(1).standard_normal(1_200_000)
    spectrum = np.fft.rfft(noise)
    traces = {
        "white": lambda: rig.trace(rig.cells().clear()),
        "filtered": lambda: signal.lfilter(*signal.butter(2, 0.1), noise),
        "pink": lambda: np.fft.irfft(spectrum / np.sqrt(1 + np.arange(len(spectrum)))),
        "coarse": lambda: np.rint(0.4 * noise + 128),
        "silent": lambda: 0 * noise + 2.5,
        "half silent": lambda: noise * (np.arange(len(noise)) % 400_000 > 250_000),
    }
    assert events_of(traces[kind]()).is_empty()


@pytest.mark.parametrize("on_the_end", [0, 0.1, 0.2, 0.3])
@pytest.mark.slow
def test_cells_on_the_seams_between_chunks_count_once(on_the_end):
    rig = Rig(seconds=(CHUNK + 10_000) / 1e5)
    cells = rig.place(CHUNK / 1e5 - on_the_end - 0.0005 + 0.0037 * np.arange(-80, 25))
    events = events_of(rig.trace(cells))
    assert events["time_s"].to_numpy() == pytest.approx(cells["time_s"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_events_do_not_depend_on_gain_offset_sign_or_where_the_trace_begins(seed):
    rig, rng = Rig(seconds=6, seed=seed), np.random.default_rng(seed)
    trace = rig.trace(rig.cells())
    gain, late = rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 6), rng.integers(1, 100_000)
    plain = events_of(trace).filter(pl.col("time_s") > 1.01, ~pl.col("overlapped"))
    moved = events_of(gain * (trace[late:] + 30)).with_columns(pl.col("time_s") + late / 1e5)
    moved = plain.select("time_s").join_asof(moved, on="time_s", strategy="nearest", tolerance=1e-5)
    assert moved["x_um"].to_numpy() == pytest.approx(plain["x_um"].to_numpy(), abs=0.5)
    assert moved["forward_scatter"].to_numpy() / abs(gain) == pytest.approx(
        plain["forward_scatter"], rel=0.01
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_clipped_cells_are_flagged(sign):
    rig = Rig(seconds=0.5, hum=0, drift=0, sign=sign)
    cells = rig.place([0.1, 0.2, 0.3, 0.4], forward_scatter=[1, 2.2, 1.5, 9])
    events = events_of(rig.trace(cells).clip(-2, 2))
    assert events["reason"].to_list() == [None, "clipped", None, "clipped"]


def test_a_baseline_on_the_other_rail_clips_no_cell():
    rig = Rig(seconds=0.5, hum=0, drift=0)
    assert events_of(rig.trace(rig.place([0.1, 0.2])).clip(min=-0.04))["kept"].to_list() == [True, True]


def test_cells_that_lack_a_part_are_flagged():
    rig = Rig(seconds=0.5, hum=0, drift=0)
    cells = rig.place([-0.0004, 0.1, 0.2, 0.3, 0.4, 0.4994])
    trace = rig.trace(cells)
    trace[20_080:20_120] = rig.trace(cells.clear())[20_080:20_120]
    trace[30_050], trace[35_000] = np.nan, 9.9e37
    events = events_of(trace)
    assert events["reason"].to_list() == ["incomplete", None, "incomplete", "incomplete", None, "incomplete"]
    assert events["kept"].to_list() == [False, True, False, False, True, False]


def test_two_cells_at_once_are_told_apart_with_both_detectors():
    rig = Rig(seconds=0.3)
    cells = rig.place([0.1, 0.10033, 0.2], x_um=[30, 65, 50], y_um=[12, 6, 9], forward_scatter=[1, 1.6, 1])
    second = Rig(seconds=0.3, sign=-1, seed=5).trace(
        cells.with_columns(forward_scatter=np.array([2, 0.5, 1]))
    )
    events = events_of([rig.trace(cells), second])
    assert events["overlapped"].to_list() == [True, True, False]
    assert events["x_um"].to_numpy() == pytest.approx([30, 65, 50], abs=2)
    assert events["forward_scatter"].to_numpy() == pytest.approx([1, 1.6, 1], abs=0.06)
    assert events["large_angle_scatter"].to_numpy() == pytest.approx([2, 0.5, 1], abs=0.06)


def test_two_cells_abreast_are_not_one_bright_cell():
    rig = Rig(seconds=0.3)
    events = events_of(rig.trace(rig.place([0.1, 0.10006, 0.2], diameter_um=[10, 10, 28])))
    assert events["reason"].to_list() == ["overlapping", None]


def test_a_cell_on_the_axis_is_kept_and_a_faster_one_has_no_height():
    rig = Rig(seconds=1)
    cells = rig.place(np.arange(0.01, 0.9, 0.01), x_um=25, y_um=0)
    assert events_of(rig.trace(cells))["kept"].all()
    events = events_of(rig.trace(cells), flow_rate_ul_min=70)
    assert set(events["reason"]) == {"faster than the flow"}
    assert events["y_um"].count() == 0
    assert events["x_um"].mean() == pytest.approx(25, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_spikes_steps_and_other_pulse_trains_are_no_cells(seed):
    rng = np.random.default_rng(seed)
    trace = 0.05 * rng.standard_normal(300_000)
    for start in range(2000, 290_000, 3000):
        for _ in range(rng.choice([1, 2, 3, 5])):
            trace[start : start + (width := rng.integers(1, 60))] += 1
            start += width + rng.integers(30, 60)
    trace[150_500:] += 3
    events = events_of(trace)
    assert len(events) > 80
    assert not events["kept"].any()


@pytest.mark.parametrize("samples", [1, 2, 9, 45, 130, 700])
def test_a_very_short_trace_is_no_trouble(samples):
    rig = Rig(seconds=0.01)
    events = events_of(rig.trace(rig.place(0.003))[:samples])
    assert events["kept"].sum() == (samples == 700)
