"""A simulated blood sample of 12 parameters, and the gating strategy that cytozoo and FlowKit apply to it."""

from pathlib import Path

import numpy as np

DETECTORS = ["FITC-A", "PE-A", "PerCP-A", "PE-Cy7-A", "APC-A", "APC-Cy7-A", "BV421-A", "BV510-A"]
MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD14", "CD16", "CD45RA", "CCR7"]
STRATEGY = {
    "cells": (
        None,
        {"FSC-A": None, "SSC-A": None},
        [(3e4, 0), (15e4, 0), (16e4, 6e4), (9e4, 8e4), (3e4, 5e4)],
    ),
    "singlets": (
        "cells",
        {"FSC-A": None, "FSC-H": None},
        [(2e4, 1e4), (18e4, 13e4), (18e4, 18e4), (2e4, 3e4)],
    ),
    "t_cells": (
        "singlets",
        {"FITC-A": "logicle", "PE-Cy7-A": "logicle"},
        [(1e3, -900), (2e5, -900), (2e5, 3e3), (1e3, 600)],
    ),
    "helper": ("t_cells", {"PE-A": "logicle", "PerCP-A": "logicle"}, [(1500, 2e5), (-2e3, 1500)]),
    "cytotoxic": ("t_cells", {"PE-A": "logicle", "PerCP-A": "logicle"}, [(-2e3, 1500), (1500, 2e5)]),
}
"""Each one's parent, its axes with their scales, and a polygon's corners or a rectangle's two ranges."""
GATES = ("cells", "singlets")


def list_settings() -> dict[str, str]:
    settings = {}
    for name, (parent, scales, numbers) in STRATEGY.items():
        axes = [f"{scale or ''} {detector}".strip() for detector, scale in scales.items()]
        if len(numbers) == 2:
            rule = " and ".join(
                f"{axis} in {low:g}..{high:g}" for axis, (low, high) in zip(axes, numbers, strict=True)
            )
        else:
            rule = f"{', '.join(axes)} in " + " ".join(f"({x:g},{y:g})" for x, y in numbers)
        settings[f"{'gates' if name in GATES else 'populations'}.{name}"] = (
            f"{parent} and {rule}" if parent else rule
        )
    return settings


def write_sample(path: Path, events: int, seed: int = 0) -> None:
    """Helper and cytotoxic T cells, B cells and monocytes, with doublets, noise and spillover."""
    import flowio

    random = np.random.default_rng(seed)
    kinds = random.choice(4, events, p=[0.4, 0.25, 0.15, 0.2])
    stained = np.array(
        [
            [1, 1, 0, 0, 0, 0, 1, 1],
            [1, 0, 1, 0, 0, 0, 1, 0],
            [0, 0, 0, 1, 0, 0, 1, 1],
            [0, 0, 0, 0, 1, 1, 0, 0],
        ]
    )
    dyes = stained[kinds] * random.lognormal(9, 0.6, (events, 8))
    spillover = np.eye(8) + 0.2 * np.eye(8, k=1) + 0.03 * np.eye(8, k=-1)
    height = random.normal(np.where(kinds == 3, 11e4, 6e4), 9e3)
    area = height * random.normal(1.1, 0.04, events) * np.where(random.random(events) < 0.05, 1.8, 1)
    side = random.lognormal(np.where(kinds == 3, 11, 10), 0.3)
    colours = dyes @ spillover + random.normal(0, 120, (events, 8))
    values = np.column_stack([area, height, side, colours, np.sort(random.uniform(0, events / 50, events))])
    keywords = {"SPILLOVER": ",".join(["8", *DETECTORS, *map(str, spillover.ravel())]), "TIMESTEP": "0.01"}
    names, markers = ["FSC-A", "FSC-H", "SSC-A", *DETECTORS, "Time"], ["", "", "", *MARKERS, ""]
    with path.open("wb") as file:
        flowio.create_fcs(file, values.ravel().tolist(), names, markers, keywords)


def gate_with_flowkit(path: Path) -> tuple:
    """The compensated sample, and which events are in each gate."""
    import flowkit

    sample, strategy = flowkit.Sample(path), flowkit.GatingStrategy()
    sample.apply_compensation(sample.metadata["spillover"])
    strategy.add_comp_matrix("own", sample.compensation)
    strategy.add_transform("logicle", logicle := flowkit.transforms.LogicleTransform(262144, 0.5, 4.5, 0))
    paths = {None: ("root",)}
    for name, (parent, scales, numbers) in STRATEGY.items():
        places = (
            logicle.apply(np.array(numbers, float)) if any(scales.values()) else np.array(numbers)
        ).tolist()
        limits = places if len(numbers) == 2 else [(), ()]
        axes = [
            flowkit.Dimension(detector, "own" if scale else "uncompensated", scale, *own)
            for (detector, scale), own in zip(scales.items(), limits, strict=True)
        ]
        gates = flowkit.gates
        strategy.add_gate(
            gates.RectangleGate(name, axes) if len(numbers) == 2 else gates.PolygonGate(name, axes, places),
            paths[parent],
        )
        paths[name] = (*paths[parent], name)
    results = strategy.gate_sample(sample, cache_events=True)
    return sample, {name: results.get_gate_membership(name) for name in STRATEGY}
