"""One file's events."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from zoo.assays.base import Findings
from zoo.assays.scatter.channels import choose_channels, choose_sample_rate
from zoo.assays.scatter.decoding import Decoder
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.events import SCHEMA, drop_if_flow_is_wrong, flag_doublets
from zoo.assays.scatter.readers.reading import open_trace
from zoo.assays.scatter.settings import ScatterSettings


def decode_file(path: Path, settings: ScatterSettings) -> Findings:
    device = Device(settings)
    with open_trace(path) as trace:
        chosen = choose_channels(path, trace, settings)
        rate_hz, rate_notes = choose_sample_rate(path, trace, device)
        found = decode(trace.read(chosen), rate_hz, device)
    names = [trace.names[at] or str(at + 1) for at in chosen]
    recording = found.tables["recordings"].with_columns(
        forward_channel=pl.lit(names[0]), large_angle_channel=pl.lit(next(iter(names[1:]), None), pl.String)
    )
    notes = [*trace.notes, *rate_notes, *found.notes]
    return Findings(found.tables | {"recordings": recording}, found.previews, notes)


def decode(pieces: Iterable[Sequence[np.ndarray]], rate_hz: float, device: Device) -> Findings:
    """Each piece holds samples of forward scatter, and may hold as many of large-angle scatter."""
    decoder = Decoder(device, rate_hz)
    chunks = decoder.chunks(pieces)
    events = pl.concat([SCHEMA.to_frame(), *map(decoder.events, chunks)]).fill_nan(None).sort("time_s")
    second = pl.col("large_angle_scatter")  # its amplifier may invert on its own
    events = drop_if_flow_is_wrong(flag_doublets(events, device)).with_columns(
        pl.when(second.median() < 0).then(-second).otherwise(second).alias("large_angle_scatter"),
        pl.col("reason").replace("", None),
    )
    recording = {
        "samples": chunks.samples,
        "sample_rate_hz": float(rate_hz),
        "duration_s": chunks.samples / rate_hz,
        "polarity": "positive" if decoder.sign > 0 else "negative",
        "noise": float(np.median(decoder.noises or [np.nan]) * np.sqrt(decoder.pool)),
    }
    notes = [f"Samples that have no value: {chunks.missing:,}. Events that touch them are not kept."]
    tables = {"events": events, "recordings": pl.DataFrame(recording)}
    return Findings(tables, decoder.preview, notes if chunks.missing else [])
