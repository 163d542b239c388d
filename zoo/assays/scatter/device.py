"""The mask and the channel: where the slits' edges lie, and how fast the liquid moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zoo.assays.scatter.settings import ScatterSettings

_ODD = np.arange(1, 60, 2)
_GRID = 201


@dataclass(frozen=True)
class Device:
    settings: ScatterSettings

    @cached_property
    def mask(self) -> np.ndarray:
        """Each edge lies ``mask[0] + mask[1] * x / width`` micrometres past the first. Even ones rise."""
        near, far = (
            np.cumsum([0, *(part for slit in slits for part in (slit, self.settings.slit_gap_um))])[:-1]
            for slits in (self.settings.slits_near_um, self.settings.slits_far_um)
        )
        return np.array([near, far - near], float)

    @property
    def finest_um(self) -> float:
        """The shortest slit or gap."""
        return min(*self.settings.slits_near_um, *self.settings.slits_far_um, self.settings.slit_gap_um)

    @property
    def top_speed_m_s(self) -> float:
        return float(self.mid_height_speed(np.array(self.settings.channel_width_um / 2)))

    @property
    def finest_s(self) -> float:
        """How long the fastest cell takes over the shortest slit or gap."""
        return 1e-6 * self.finest_um / self.top_speed_m_s

    def mid_height_speed(self, x_um: np.ndarray) -> np.ndarray:
        """The paper's vmax(x), in m/s."""
        across = np.linspace(0, self.settings.channel_width_um, _GRID)
        return np.interp(x_um, across, self._speeds[:, 0])

    def height_um(self, x_um: np.ndarray, speed_m_s: np.ndarray) -> np.ndarray:
        """The |y| at which the liquid has this speed; 0 where it is nowhere so fast."""
        half = self.settings.channel_height_um / 2
        depth = np.sqrt((1 - speed_m_s / self.mid_height_speed(x_um).clip(min=1e-12)).clip(min=0))
        if self.settings.height_profile == "parabola":
            return half * depth
        across = np.nan_to_num(x_um) / self.settings.channel_width_um
        columns = np.rint(across * (_GRID - 1)).clip(1, _GRID - 2)
        for column in np.unique(columns).astype(int):
            profile, here = self._speeds[column], columns == column
            as_parabola = np.sqrt((1 - profile / profile[0]).clip(min=0))
            depth[here] = np.interp(depth[here], as_parabola, np.linspace(0, 1, _GRID))
        return half * depth

    @cached_property
    def _speeds(self) -> np.ndarray:
        """Poiseuille flow in a rectangular duct as a series, from wall to wall in x and up from y = 0."""
        width, height = self.settings.channel_width_um, self.settings.channel_height_um
        x = np.linspace(0, width, _GRID)[:, None]
        y = np.linspace(0, height / 2, _GRID)
        waves = _ODD * np.pi / height
        near_walls = (np.exp(-waves * x) + np.exp(-waves * (width - x))) / (1 + np.exp(-waves * width))
        shape = (1 - near_walls) * (-1.0) ** (_ODD // 2) / _ODD**3 @ np.cos(waves[:, None] * y)
        mean = (2 / np.pi / _ODD**4 * (1 - np.tanh(waves * width / 2) / (waves * width / 2))).sum()
        mean_m_s = self.settings.flow_rate_ul_min / 60 * 1e3 / (width * height)
        return shape * mean_m_s / mean
