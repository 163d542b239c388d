"""A second simulator, built another way than the product's, and the scoring of events against their truth.

Cells are spheres on a fine grid of places, seen through Gaussian optics and an analogue amplifier. Speeds
follow the paper's parabola, with a mid-height speed from finite differences.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import spsolve

from zoo.assays.scatter.decoding import decode
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.settings import ScatterSettings
from zoo.settings import configure

FINE = 4
STEP_UM = 0.25


@dataclass(frozen=True)
class Rig:
    seconds: float = 5
    rate_hz: int = 100_000
    events_per_s: float = 40
    noise: float = 0.05
    diameter_um: tuple[float, float] = (6, 20)
    blur_um: float = 2
    spread: float = 0.0
    """Of the logarithm of the cells' heights."""
    x_um: tuple[float, float] = (12, 88)
    y_um: tuple[float, float] = (0, 16)
    bandwidth_hz: float | None = None
    coupling_hz: float | None = None
    hum: float = 0.5
    mains_hz: float = 60.05
    drift: float = 2
    spot_um: float | None = None
    """The standard deviation of the laser's spot along the mask."""
    sign: int = 1
    flow_ul_min: float = 75
    near_um: tuple[float, ...] = (50, 100, 50, 100)
    far_um: tuple[float, ...] = (100, 50, 100, 50)
    gap_um: float = 50
    seed: int = 0

    def cells(self) -> pl.DataFrame:
        rng = np.random.default_rng([self.seed, 1])
        count = rng.poisson(self.events_per_s * self.seconds)
        return self.place(
            time_s=np.sort(rng.uniform(0.001, self.seconds - 0.02, count)),
            x_um=rng.uniform(*self.x_um, count),
            y_um=rng.uniform(*self.y_um, count),
            forward_scatter=rng.lognormal(0, self.spread, count),
            diameter_um=rng.uniform(*self.diameter_um, count),
        )

    def place(self, time_s, x_um=40.0, y_um=10.0, forward_scatter=1.0, diameter_um=10.0) -> pl.DataFrame:
        given = np.broadcast_arrays(np.atleast_1d(time_s), x_um, y_um, forward_scatter, diameter_um)
        time, x, y, height, diameter = np.array(given, float)
        speed = mid_height_speed(x) * self.flow_ul_min / 75 * (1 - (y / 22.5) ** 2)
        length = np.array([self._edges(across)[-1] for across in x])
        columns = {"time_s": time, "x_um": x, "y_um": y, "forward_scatter": height, "diameter_um": diameter}
        return pl.DataFrame(columns | {"velocity_m_s": speed, "end_s": time + 1e-6 * length / speed})

    def trace(self, cells: pl.DataFrame) -> np.ndarray:
        rng, fine_hz = np.random.default_rng([self.seed, 2]), FINE * self.rate_hz
        light = np.zeros(round(self.seconds * self.rate_hz) * FINE, np.float32)
        for cell in cells.rows(named=True):
            places, seen = self._profile(cell["x_um"], cell["diameter_um"])
            times = (cell["time_s"] + 1e-6 * places / cell["velocity_m_s"]) * fine_hz
            at = np.arange(max(0, int(times[0])), min(len(light), int(times[-1])))
            light[at] += cell["forward_scatter"] * np.interp(at, times, seen)
        noise = rng.standard_normal(len(light) if self.bandwidth_hz else len(light) // FINE, np.float32)
        if self.bandwidth_hz:
            amplifier = signal.butter(2, self.bandwidth_hz, fs=fine_hz, output="sos")
            light, noise = signal.sosfilt(amplifier, light), signal.sosfilt(amplifier, noise)[::FINE]
        volts = light[::FINE] + self.noise * noise / noise.std()
        time = np.arange(len(volts)) / self.rate_hz
        volts = volts + self.drift * (np.sin(1.9 * time + 1) + time / self.seconds)
        for harmonic, share in ((1, 1), (2, 0.3), (3, 0.2)):
            volts += share * self.hum * np.sin(2 * np.pi * harmonic * self.mains_hz * time + harmonic)
        if self.coupling_hz:
            coupling = signal.butter(1, self.coupling_hz, "high", fs=self.rate_hz)
            volts = signal.lfilter(*coupling, volts - volts[0])
        return (self.sign * volts).astype(np.float32)

    def _edges(self, x_um: float) -> np.ndarray:
        edges = [-self.gap_um]
        for near, far in zip(self.near_um, self.far_um, strict=True):
            edges += [edges[-1] + self.gap_um, edges[-1] + self.gap_um + near + (far - near) * x_um / 100]
        return np.array(edges[1:])

    def _profile(self, x_um: float, diameter_um: float) -> tuple[np.ndarray, np.ndarray]:
        edges = self._edges(x_um)
        places = np.arange(-60, edges[-1] + 60, STEP_UM)
        glass = ((places[:, None] - edges) / STEP_UM + 0.5).clip(0, 1) @ (-1.0) ** np.arange(len(edges))
        if self.spot_um:
            spot = np.exp(-0.5 * ((places - 0.45 * edges[-1]) / self.spot_um) ** 2)
            glass *= spot / spot[(places > 0) & (places < edges[-1])].mean()
        sphere = 1.001 - np.linspace(-1, 1, 2 * round(diameter_um / STEP_UM / 2) + 1) ** 2
        seen = np.convolve(glass, sphere / sphere.sum(), "same")
        return places, ndimage.gaussian_filter1d(seen, max(1e-3, self.blur_um / STEP_UM))


def mid_height_speed(x_um: np.ndarray) -> np.ndarray:
    return np.interp(x_um, np.arange(101), np.pad(duct_speeds()[:, 44], 1))


@cache
def duct_speeds() -> np.ndarray:
    """At 75 uL/min, inside the walls: every micrometre across, and every half upwards."""

    def second_difference(points, step):
        return sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], (points, points)) / step**2

    laplace = sparse.kronsum(second_difference(89, 0.5), second_difference(99, 1))
    speeds = spsolve(laplace.tocsc(), np.ones(89 * 99)).reshape(99, 89)
    return speeds / (speeds.sum() * 0.5e-12) * 75e-9 / 60


def events_of(channels, rate_hz=100_000, **settings) -> pl.DataFrame:
    device = Device(configure(ScatterSettings, settings))
    return decode([list(np.atleast_2d(channels))], rate_hz, device).tables["events"]


def score(truth: pl.DataFrame, events: pl.DataFrame) -> dict[str, float]:
    """Errors are root mean squares over the lone cells that were kept; shares are in percent."""
    starts, ends = truth["time_s"].to_numpy(), truth["end_s"].to_numpy()
    before, after = np.append(-1, np.maximum.accumulate(ends)[:-1]), np.append(starts[1:], np.inf)
    is_lone = (starts - before > 1e-3) & (after - ends > 1e-3)
    times = events["time_s"].to_numpy()
    rows = np.searchsorted(times, ends + 3e-4) - np.searchsorted(times, starts - 3e-4)
    kept = events.filter("kept")
    # Each kept event stands for the true cell nearest to both of its ends.
    first, last = kept["time_s"].to_numpy(), (kept["time_s"] + kept["duration_s"]).to_numpy()
    nearby = (np.searchsorted(starts, first)[:, None] + np.arange(-3, 3)).clip(0, len(truth) - 1)
    misses = np.abs(starts[nearby] - first[:, None]) + np.abs(ends[nearby] - last[:, None])
    match = nearby[np.arange(len(kept)), misses.argmin(axis=1)]
    true, lone = truth[match], is_lone[match]

    def error(name):
        return (kept[name] - true[name]).to_numpy()

    def rms(values):
        return float(np.sqrt(np.mean(values**2))) if len(values) else np.nan

    is_wrong = (np.abs(error("x_um")) > 5) | (np.abs(error("y_um")) > 5) | (misses.min(axis=1) > 3e-4)
    is_kept = np.bincount(match, minlength=len(truth)) == 1
    return {
        "lone_found": 100 * np.mean((is_kept & (rows == 1))[is_lone]),
        "others_kept": 100 * np.mean(is_kept[~is_lone]) if not is_lone.all() else np.nan,
        "x_um": rms(error("x_um")[lone]),
        "speed": 100 * rms((error("velocity_m_s") / true["velocity_m_s"].to_numpy())[lone]),
        "y_um": rms(error("y_um")[lone & (true["y_um"].to_numpy() >= 5)]),
        "scatter": 100 * rms((error("forward_scatter") / true["forward_scatter"].to_numpy())[lone]),
        "wrong": 100 * np.mean(is_wrong) if len(kept) else np.nan,
    }
