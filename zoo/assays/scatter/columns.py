"""The columns of a trace's events.csv, and the reasons for which an event is not kept."""

import polars as pl

CLIPPED, INCOMPLETE, OVERLAPPING, IRREGULAR = "clipped", "incomplete", "overlapping", "irregular"
UNCERTAIN, OUTSIDE, TOO_FAST = "uncertain", "outside the channel", "faster than the flow"
WRONG_FLOW, OPPOSITE = "flow rate in doubt", "opposite polarity"
MEASURES = ("forward_scatter", "large_angle_scatter", "x_um", "y_um", "velocity_m_s")
FEATURES = ("forward_scatter", "x_um", "y_um")
"""The paper's three."""
TOO_FAST_SHARE, FEWEST_TOO_FAST = 0.1, 3
"""So many cells faster than the flow show that the flow is not as stated."""
SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("time_s", "forward_scatter", "large_angle_scatter", "x_um", "y_um"), pl.Float64),
        **dict.fromkeys(("velocity_m_s", "duration_s", "edge_um", "x_error_um"), pl.Float64),
        "overlapped": pl.Boolean,
        "kept": pl.Boolean,
        "reason": pl.String,
    }
)
