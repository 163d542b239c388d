"""What says nothing of the cells does not change the answer, and what cannot be known is not guessed."""

import numpy as np
import polars as pl
import pytest

import zoo
from scripts.benchmarks.scatter_rig import Rig, events_of

pytestmark = pytest.mark.slow

RIG = Rig(seconds=0.4, events_per_s=50)
FORWARD = RIG.trace(RIG.cells()).astype(float)
SIDE = FORWARD / 2 + np.random.default_rng(0).normal(0, 0.02, len(FORWARD))
TIMES = np.arange(len(FORWARD)) / RIG.rate_hz
HEADERS = [
    ("time_s", "FSC", "SSC"),
    ("Zeit (s)", "forward scatter", "large angle"),
    ("x", "CH1", "CH2"),
    ("t", "Dev1/ai2", "Dev1/ai10"),
    ("clock", "pd", "side"),
    ("Time", "Channel A", "Channel B"),
]


def check_same(events, plain, gain=1.0):
    assert plain["kept"].sum() > 10
    assert events["reason"].equals(plain["reason"])
    for name, error in {"time_s": 1e-6, "x_um": 0.05, "y_um": 0.1, "velocity_m_s": 1e-4}.items():
        assert events[name].to_numpy() == pytest.approx(plain[name].to_numpy(), abs=error, nan_ok=True)
    for name in ("forward_scatter", "large_angle_scatter"):
        assert events[name].to_numpy() / gain == pytest.approx(plain[name].to_numpy(), rel=2e-3, nan_ok=True)


@pytest.mark.parametrize("seed", range(8))
def test_offset_gain_and_sign_do_not_matter(seed):
    rng, signals = np.random.default_rng(seed), np.array([FORWARD, SIDE])
    gain, offsets = 10 ** rng.uniform(-10, 6), 10.0**seed * rng.uniform(-1, 1, (2, 1))
    check_same(events_of((signals + offsets) * gain * (-1) ** seed), events_of(signals), gain)


def test_a_converters_counts_far_from_zero_are_decoded():
    counts = np.rint(100 * np.array([FORWARD, SIDE])).astype(np.int32)
    check_same(events_of(counts + 2**30), events_of(counts))


def test_names_and_order_of_files_and_columns_do_not_matter(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for name, header in zip(rng.permutation(["a", "B 2", "b 10", "ctrl", "zz", "7"]), HEADERS, strict=True):
        table = pl.DataFrame(dict(zip(header, (TIMES, FORWARD, SIDE), strict=True)))
        paths.append(tmp_path / f"{name}.csv")
        table.select(np.roll(header[::-1], len(paths)).tolist()).write_csv(paths[-1])
    events = zoo.analyze("scatter", paths, tmp_path / "out", workers=1).tables["events"]
    for path in paths:
        check_same(events.filter(file=str(path)), events_of([FORWARD, SIDE]))


@pytest.mark.parametrize(
    ("names", "setting"),
    [
        (("CH1", "CH2", "CH3"), "forward_channel"),
        (("photodiode", "pmt"), "forward_channel"),
        (("FSC 1", "FSC 2", "SSC"), "forward_channel"),
        (("FSC", "SSC red", "SSC blue"), "large_angle_channel"),
    ],
)
def test_a_detector_that_could_be_any_of_several_channels_is_asked_for(tmp_path, names, setting):
    np.savez(tmp_path / "a.npz", **dict.fromkeys(names, FORWARD), fs=RIG.rate_hz)
    with pytest.raises(zoo.UserError, match=f"Name it as {setting}"):
        zoo.analyze("scatter", tmp_path / "a.npz", tmp_path / "out")


def test_no_cell_is_kept_where_many_outrun_the_stated_flow():
    events = events_of(FORWARD, flow_rate_ul_min=62)
    assert set(events["reason"]) == {"faster than the flow", "flow rate in doubt"}
    assert events["y_um"].count() == events["kept"].sum() == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_cells_that_point_the_other_way_have_rows(sign):
    cells = RIG.place(np.linspace(0.02, 0.38, 12), forward_scatter=sign * np.resize([1, 1, 1, -1], 12))
    events = events_of(RIG.trace(cells))
    assert events["reason"].to_list() == [None, None, None, "opposite polarity"] * 3
    assert events["time_s"].to_numpy() == pytest.approx(cells["time_s"].to_numpy(), abs=1e-4)
