"""Joins the sections of neighbouring planes into nuclei.

Sections that overlap are offered to each other, the brightest and best aligned first, so that each
nucleus grows from its middle and meets its neighbours last. An offer is taken when the evidence says
that the two bodies are one. Lengths along z are in units of the stack's own typical nucleus, so the
distance between planes need not be known.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.assays.nuclei.sections import overlaps

_LEAST_CONTAINED = 0.25
_BRIDGING_DEPTH_PLANES = 3
"""In nuclei this deep, a plane in which the segmenter missed one is bridged."""


class Evidence(NamedTuple):
    """What is known of two bodies that touch along z, at the pair of sections where they touch."""

    contained: float
    """The share of the smaller section that the other covers."""
    iou: float
    sideways: float
    """The distance between the bodies' centres within a plane, in radii."""
    apart: float
    """The same along z, in depths."""
    shorter: float
    """The square of the shorter body's length, in depths. A mere tip is no nucleus of its own."""
    dip: float
    """The log of how much dimmer it is where they touch than in the dimmer body's middle."""
    gap: float
    """Planes skipped."""


# A logistic regression's, as scripts/fit_nuclei_joining.py prints them.
WEIGHTS = Evidence(contained=3.0, iou=3.0, sideways=-1.0, apart=-2.0, shorter=-1.7, dip=-5.0, gap=-4.0)
INTERCEPT = 0.0


@dataclass(slots=True)
class Body:
    """Sections that have been joined so far. Light is area times brightness."""

    sections: list[int]
    planes: set[int]
    light: float
    centre: tuple[float, ...]
    """z, y and x, weighted by light."""
    most_light: float
    most_area: float
    most_brightness: float

    def absorb(self, other: "Body") -> None:
        share = other.light / (self.light + other.light)
        self.centre = tuple(a + share * (b - a) for a, b in zip(self.centre, other.centre, strict=True))
        self.sections += other.sections
        self.planes |= other.planes
        self.light += other.light
        self.most_light = max(self.most_light, other.most_light)
        self.most_area = max(self.most_area, other.most_area)
        self.most_brightness = max(self.most_brightness, other.most_brightness)


Judge = Callable[[Evidence, Body, Body], bool]


@dataclass(frozen=True)
class Joined:
    nucleus: pl.Series
    """For each section, a number that those of one nucleus share."""
    reason: pl.Series
    """Why its nucleus is dropped, or null."""
    depth_planes: float | None


def is_one_nucleus(evidence: Evidence, first: Body, second: Body) -> bool:
    return INTERCEPT + sum(weight * value for weight, value in zip(WEIGHTS, evidence, strict=True)) > 0


def join_sections(
    labels: np.ndarray,
    sections: pl.DataFrame,
    depth_planes: float | None = None,
    judge: Judge = is_one_nucleus,
) -> Joined:
    """`sections` are those of `labels`, with their `brightness` above the background."""
    reasons: list[str | None] = [None] * len(sections)
    if len(labels) == 1 or sections.is_empty():
        return Joined(sections["section"], pl.Series(reasons, dtype=pl.String), None)
    least = max(float(np.abs(sections["brightness"].to_numpy()).max()), 1e-30) / 1000
    sections = sections.with_columns(pl.col("brightness").clip(least))
    links = _links(labels, sections, step=1)
    depth = depth_planes or _typical_depth(_grow(sections, links, 1, _is_plainly_one))
    if depth >= _BRIDGING_DEPTH_PLANES:
        links = pl.concat([links, _links(labels, sections, step=2)])

    nucleus = np.empty(len(sections), np.int64)
    for number, body in enumerate(_grow(sections, links, depth, judge)):
        nucleus[body.sections] = number
    return Joined(pl.Series(nucleus), pl.Series(reasons, dtype=pl.String), depth)


def _links(labels: np.ndarray, sections: pl.DataFrame, step: int) -> pl.DataFrame:
    """The overlaps worth a look, in the order in which they are offered."""
    area, area_next, shared = pl.col("area"), pl.col("area_next"), pl.col("shared")
    distance_squared = (pl.col("y") - pl.col("y_next")) ** 2 + (pl.col("x") - pl.col("x_next")) ** 2
    alignment = (-4 * math.pi * distance_squared / pl.max_horizontal(area, area_next)).exp()
    light = pl.min_horizontal(area * pl.col("brightness"), area_next * pl.col("brightness_next"))
    return (
        overlaps(labels, sections, step)
        .sort(light * alignment, descending=True, maintain_order=True)
        .select(
            "section",
            "section_next",
            contained=shared / pl.min_horizontal(area, area_next),
            iou=shared / (area + area_next - shared),
            brightness=pl.min_horizontal("brightness", "brightness_next"),
            gap=step - 1,
        )
        .filter(pl.col("contained") > _LEAST_CONTAINED)
    )


def _grow(sections: pl.DataFrame, links: pl.DataFrame, depth: float, judge: Judge) -> list[Body]:
    columns = sections.select("section", "plane", "y", "x", "area", "brightness")
    body_of = [
        Body([section], {plane}, area * brightness, (plane, y, x), area * brightness, area, brightness)
        for section, plane, y, x, area, brightness in columns.iter_rows()
    ]
    for section, section_next, contained, iou, brightness, gap in links.iter_rows():
        first, second = body_of[section], body_of[section_next]
        if first is second:
            continue
        evidence = Evidence(
            contained=contained,
            iou=iou,
            sideways=math.dist(first.centre[1:], second.centre[1:])
            / math.sqrt(max(first.most_area, second.most_area) / math.pi),
            apart=abs(first.centre[0] - second.centre[0]) / depth,
            shorter=(min(len(first.planes), len(second.planes)) / depth) ** 2,
            dip=math.log(min(first.most_brightness, second.most_brightness) / brightness),
            gap=gap,
        )
        if judge(evidence, first, second):
            first.absorb(second)
            for member in second.sections:
                body_of[member] = first
    return [body for section, body in enumerate(body_of) if body.sections[0] == section]


def _is_plainly_one(evidence: Evidence, first: Body, second: Body) -> bool:
    """A first guess that needs no depth, from which the depth is measured."""
    return evidence.sideways < 0.5 and evidence.dip < 0.15 and first.planes.isdisjoint(second.planes)


def _typical_depth(bodies: list[Body]) -> float:
    """How many of its brightest section would give a nucleus's light. Faint tips hardly move this."""
    depths = np.array([body.light / body.most_light for body in bodies])
    areas = [body.most_area for body in bodies]
    return float(
        np.quantile(depths, np.linspace(0.25, 0.75, 11), weights=areas, method="inverted_cdf").mean()
    )
