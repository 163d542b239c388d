"""Flow Cytometry Standard files: a row for each event."""

import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.damage import reading
from zoo.io.files import atomic

FCS_SUFFIXES = (".fcs", ".lmd")
_HEADER_BYTES = 58
_LARGEST_HEADER_OFFSET = 99_999_999


def read_fcs(path: Path) -> pl.DataFrame:
    """Linear, uncompensated values under each channel's short name. Several data sets are its ``series``."""
    with reading(path, "FCS"):
        sets = _data_sets(path)
    # Coulter's files hold the same events twice, in two versions of the format.
    sets = [events for events in sets if events.columns == sets[0].columns or len(events) != len(sets[0])]
    if len(sets) == 1:
        return sets[0]
    numbered = [events.with_columns(series=number) for number, events in enumerate(sets, start=1)]
    return pl.concat(numbered, how="diagonal_relaxed")


def write_fcs(path: Path, events: pl.DataFrame) -> None:
    """FCS 3.1 of 32-bit floats. A column named Time is in seconds."""
    data = events.cast(pl.Float32).to_numpy(order="c").astype("<f4").tobytes()
    keywords: dict[str, Any] = dict.fromkeys(("BEGINANALYSIS", "ENDANALYSIS", "BEGINSTEXT", "ENDSTEXT"), 0)
    keywords |= {"BYTEORD": "1,2,3,4", "DATATYPE": "F", "MODE": "L", "NEXTDATA": 0, "TIMESTEP": 1}
    keywords |= {"PAR": events.width, "TOT": events.height, "CYT": "cytozoo"}
    for number, column in enumerate(events, start=1):
        reach = 1 + int(column.to_numpy().max(initial=0))
        keywords |= {f"P{number}{key}": value for key, value in {"N": column.name, "R": reach}.items()}
        keywords |= {f"P{number}B": 32, f"P{number}E": "0,0"}

    def text(first: int, last: int) -> bytes:
        places = {"BEGINDATA": f"{first:012}", "ENDDATA": f"{last:012}"}
        return ("|" + "".join(f"${key}|{value}|" for key, value in (keywords | places).items())).encode()

    first = _HEADER_BYTES + len(text(0, 0))
    last = first + len(data) - 1
    offsets = [_HEADER_BYTES, first - 1, *((first, last) if last <= _LARGEST_HEADER_OFFSET else (0, 0)), 0, 0]
    header = "FCS3.1    " + "".join(f"{offset:8}" for offset in offsets)
    with atomic(path) as temporary:
        temporary.write_bytes(header.encode() + text(first, last) + data + b"0" * 8)  # zeros: no checksum


def _data_sets(path: Path) -> list[pl.DataFrame]:
    from flowio import FlowData

    sets, offset = [], 0
    while True:
        with warnings.catch_warnings(action="ignore"):
            head = FlowData(path, ignore_offset_discrepancy=True, only_text=True, nextdata_offset=offset)
        sets.append(_events(path, head, offset))
        if (step := int(head.text.get("nextdata", 0))) <= 0:
            return sets
        offset += step


def _events(path: Path, head: Any, offset: int) -> pl.DataFrame:
    """The size comes from the event count, since many instruments put the data's end off by one."""
    text, kind = head.text, head.data_type.upper()
    limits.ROWS.check(path, head.event_count)
    numbers = range(1, head.channel_count + 1)
    bits = [text[f"p{number}b"].strip() for number in numbers]
    if kind not in "IFD" or text["mode"].upper() != "L" or not {*bits} <= {"8", "16", "24", "32", "64"}:
        raise UserError(f"{path} holds histograms, text or packed bits. Export it as list-mode FCS 3.")
    widths = [int(size) // 8 for size in bits]
    start = offset + (head.header["data_start"] or int(text["begindata"]))
    if start + head.event_count * sum(widths) > head.file_size:
        raise UserError(f"{path} ends before its {head.event_count:,} events do. Export or copy it again.")
    rows = np.fromfile(path, np.uint8, head.event_count * sum(widths), offset=start).reshape(-1, sum(widths))
    is_little, uses, columns = text["byteord"].strip().startswith("1"), Counter[str](), {}
    for number, raw in zip(numbers, np.split(rows, np.cumsum(widths)[:-1], axis=1), strict=True):
        channel = head.channels[number]
        uses[name := channel["pnn"].strip() or f"P{number}"] += 1
        values = _values(raw if is_little else raw[:, ::-1], kind, channel)
        if name.lower() == "time":
            with suppress(KeyError, ValueError):
                values = values * float(text["timestep"])
        columns[name if uses[name] == 1 else f"{name}_{uses[name]}"] = values
    return pl.DataFrame(columns)


def _values(raw: np.ndarray, kind: str, channel: dict[str, Any]) -> np.ndarray:
    """From each event's bytes, lowest first, with the amplifier's logarithm or gain undone."""
    gain = channel["png"] or 1.0
    if kind != "I":
        return np.ascontiguousarray(raw).view(f"<f{raw.shape[1]}")[:, 0] / gain
    counts = np.pad(raw, ((0, 0), (0, 8 - raw.shape[1]))).copy(order="C").view("<u8")[:, 0]
    counts &= np.uint64(2 ** min(64, (int(channel["pnr"]) - 1).bit_length()) - 1)  # higher bits are flags
    decades, lowest = channel["pne"]
    return (lowest or 1.0) * 10 ** (decades * counts / channel["pnr"]) if decades else counts / gain
