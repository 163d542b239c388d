"""The apparent Young's modulus and isoelasticity lines, from dclab's lookup tables (Mokbel et al. 2017).

dclab is under the GPL, so it is an optional extra, and this is the only module that calls it.
"""

import warnings
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.base import Findings
from zoo.assays.calibration import describe_overrides
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.errors import UserError, listed, nearest
from zoo.io.video.events import StoredEvents

MODULUS, WHY = "youngs_modulus_kpa", "why_no_modulus"
OUTSIDE = "outside the lookup table"
NO_DCLAB = "dclab is not installed: pip install dclab"
SETUP = {
    "chip_region": pl.String,
    "channel_width_um": pl.Float64,
    "flow_rate_ul_s": pl.Float64,
    "medium": pl.String,
    "temperature_c": pl.Float64,
    "viscosity_mpa_s": pl.Float64,
}
GEOMETRY = ("channel_width_um", "flow_rate_ul_s", "stored_pixel_size_um")
FEW_OUTSIDE = 0.1
LIQUID_C = (1, 60)
"""A stored temperature beyond these is a sensor's fault."""


def describe_setup(stored: StoredEvents, settings: DeformabilitySettings) -> pl.DataFrame:
    """A row of the conditions of the flow, as the file states them."""
    stated = asdict(stored.setup)
    if "temp" in stored.features:
        stated["temperature_c"] = stored.features["temp"].filter(_is_liquid(stored.features["temp"])).median()
        stated["temperature_c"] = stated["temperature_c"] or stored.setup.temperature_c
    row = {name: stated.get(name) for name in SETUP}
    return pl.DataFrame([row], SETUP).with_columns(
        stored_pixel_size_um=pl.lit(stored.pixel_size_um or settings.pixel_size_um, pl.Float64).fill_nan(None)
    )


def check_medium(settings: DeformabilitySettings) -> None:
    if settings.medium and find_spec("dclab") and settings.medium.lower() not in (media := _list_media()):
        raise UserError(
            f"dclab knows no medium '{settings.medium}'. {nearest(settings.medium, media.values())}",
            setting="medium",
            remedy="For another medium, give viscosity_mpa_s in its place.",
        )


def add_moduli(
    cells: pl.DataFrame, recordings: pl.DataFrame, settings: dict[str, DeformabilitySettings]
) -> Findings:
    """``cells`` with each event's modulus or the reason for none, and ``recordings`` with their viscosity.

    Args:
        cells: With the stored features.
        recordings: With the columns of ``describe_setup``.
        settings: Each file's own.
    """
    recordings, files_by_note = _override_setup(recordings, settings)
    events = cells.select(
        "file", **{name: _as_numbers(cells, name) for name in ("area_um", "deform", "temp")}
    )
    rows = events.with_row_index().partition_by("file", as_dict=True)
    viscosities, reasons = np.full(len(cells), np.nan), {}
    for recording in recordings.iter_rows(named=True):
        if (own := rows.get((file := recording["file"],))) is None:
            continue
        reasons[file] = _find_obstacle(recording, own)
        if reasons[file] is None:
            viscosities[own["index"].to_numpy()], is_known = _find_viscosity(recording, own, settings[file])
            if not is_known:
                note = "The viscosity model was not measured at this temperature, and is extrapolated."
                files_by_note.setdefault(note, []).append(file)
        elif recording["stored_pixel_size_um"] or own["deform"].count():
            files_by_note.setdefault(f"There is no Young's modulus: {reasons[file]}.", []).append(file)
    events = events.with_columns(viscosity=pl.Series(viscosities).fill_nan(None))
    lookup_table = next(iter(settings.values())).lookup_table
    moduli = _look_up(events.join(recordings, "file", "left", maintain_order="left"), lookup_table)
    why = pl.coalesce(
        pl.col("file").replace_strict(reasons, return_dtype=pl.String),
        pl.when(events["deform"].is_null() | events["area_um"].is_null()).then(pl.lit("no stored shape")),
        pl.when(moduli.is_null()).then(pl.lit(OUTSIDE)),
    )
    cells = cells.select(pl.exclude("kept", "reason"), moduli, why.alias(WHY), "kept", "reason")
    usual = events.group_by("file").agg(viscosity_mpa_s=pl.median("viscosity"))
    notes = [f"{listed(files, most=3)}: {note}" for note, files in files_by_note.items()]
    return Findings({"cells": cells, "recordings": recordings.update(usual, "file")}, notes=notes)


def find_median_modulus() -> pl.Expr:
    """Of the kept events. Empty where most are outside the table: the rest are no fair sample."""
    moduli, reasons = (pl.col(name).filter("kept") for name in (MODULUS, WHY))
    return pl.when((reasons == OUTSIDE).sum() <= moduli.count()).then(moduli.median())


def describe_outsiders(cells: pl.DataFrame) -> list[str]:
    """A note on the files whose moduli stand for only a part of their kept events."""
    if WHY not in cells:
        return []
    is_outside = pl.col(WHY).eq_missing(OUTSIDE)
    shares = cells.filter("kept").group_by("file", maintain_order=True).agg(is_outside.mean())
    files = [f"{file} ({share:.0%})" for file, share in shares.rows() if share > FEW_OUTSIDE]
    note = f"Many kept events lie {OUTSIDE}, and have no Young's modulus: {listed(files, most=3)}."
    return [f"{note} The median is of the rest, and is left empty where they are under half."] * bool(files)


def find_isoelastics(recordings: pl.DataFrame, lookup_table: str) -> list[tuple[np.ndarray, float | None]]:
    """Each line's (N, 2) stored areas and deformations, with its modulus if the recordings share a stress.

    There are none unless the recordings share their channel and pixels.
    """
    channels = recordings.select("channel_width_um", "stored_pixel_size_um", "pixel_size_um").unique()
    if not find_spec("dclab") or len(channels) != 1 or None in channels.row(0):
        return []
    if any(map(_is_reservoir, recordings["chip_region"])):
        return []
    import dclab

    width_um, stored_um, pixel_um = channels.row(0)
    lines = dclab.isoelastics.get_default().get(
        "area_um", "deform", width_um, None, lookup_table, 1.0, 1.0, add_px_err=True, px_um=pixel_um
    )
    stresses = (recordings["flow_rate_ul_s"] * recordings["viscosity_mpa_s"]).to_numpy()
    is_shared = np.ptp(stresses) < 0.05 * stresses.mean()
    as_stored = np.array([(stored_um / pixel_um) ** 2, 1])
    return [(line[:, :2] * as_stored, line[0, 2] * stresses.mean() if is_shared else None) for line in lines]


def _override_setup(
    recordings: pl.DataFrame, settings: dict[str, DeformabilitySettings]
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """``recordings`` where settings win over what each file states, and the files of each note on that."""
    rows, files_by_note = [], dict[str, list[str]]()
    for stated in recordings.iter_rows(named=True):
        own = settings[stated["file"]]
        if stated["events"]:  # a film has no set-up
            rows.append({"file": stated["file"]} | {name: getattr(own, name, None) for name in SETUP})
        for note in describe_overrides(
            own, channel_width_um=stated["channel_width_um"], flow_rate_ul_s=stated["flow_rate_ul_s"]
        ):
            files_by_note.setdefault(note, []).append(stated["file"])
    return recordings.update(pl.DataFrame(rows, {"file": pl.String} | SETUP), "file"), files_by_note


def _find_obstacle(recording: dict[str, Any], events: pl.DataFrame) -> str | None:
    """Why none of a recording's events has a modulus."""
    if not (events["deform"].count() and events["area_um"].count()):
        return "deform and area_um are not stored"
    if _is_reservoir(recording["chip_region"]):
        return "cells in the reservoir are under no stress"
    needed = ["channel_width_um", "flow_rate_ul_s", "pixel_size_um"]
    needed += [] if recording["viscosity_mpa_s"] else ["medium", "temperature_c"]
    if missing := [name for name in needed if recording[name] is None]:
        return f"give {' and '.join(missing)}"
    if not find_spec("dclab"):
        return NO_DCLAB
    if not recording["viscosity_mpa_s"] and recording["medium"].lower() not in _list_media():
        return f"the medium '{recording['medium']}' is unknown, so give medium or viscosity_mpa_s"
    return None


def _find_viscosity(
    recording: dict[str, Any], events: pl.DataFrame, settings: DeformabilitySettings
) -> tuple[np.ndarray | float, bool]:
    """In mPa s, at each event's temperature; and whether the model covers that."""
    if recording["viscosity_mpa_s"]:
        return recording["viscosity_mpa_s"], True
    from dclab.features.emodulus.viscosity import TemperatureOutOfRangeWarning, get_viscosity

    measured = pl.when(_is_liquid(events["temp"])).then("temp")
    temperatures = pl.coalesce(pl.lit(settings.temperature_c), measured, recording["temperature_c"])
    with warnings.catch_warnings(record=True, action="always") as caught:
        viscosity = get_viscosity(
            _list_media()[recording["medium"].lower()],
            recording["channel_width_um"],
            recording["flow_rate_ul_s"],
            events.with_columns(temp=temperatures)["temp"].to_numpy(),
            settings.viscosity_model,
        )
    return viscosity, not any(one.category is TemperatureOutOfRangeWarning for one in caught or ())


def _look_up(events: pl.DataFrame, lookup_table: str) -> pl.Series:
    """The modulus is proportional to the viscosity, so one interpolation serves all files of a geometry."""
    moduli = np.full(len(events), np.nan)
    usable = events.with_row_index("_row").drop_nulls(["viscosity", "area_um", "deform"])
    for (width_um, flow_rate, stored_um, pixel_um), own in usable.group_by(*GEOMETRY, "pixel_size_um"):
        from dclab.features.emodulus import get_emodulus

        with warnings.catch_warnings(action="ignore"):  # of events outside the table, which get their reason
            moduli[own["_row"].to_numpy()] = own["viscosity"].to_numpy() * get_emodulus(
                deform=own["deform"].to_numpy(),
                area_um=own["area_um"].to_numpy() * (pixel_um / stored_um) ** 2,
                medium=1.0,
                channel_width=width_um,
                flow_rate=flow_rate,
                px_um=pixel_um,
                temperature=None,
                lut_data=lookup_table,
                visc_model=None,
            )
    return pl.Series(MODULUS, moduli).fill_nan(None)


def _list_media() -> dict[str, str]:
    """dclab's spelling of each, by its lower case."""
    from dclab.features.emodulus.viscosity import KNOWN_MEDIA

    return {name.lower(): name for name in sorted(KNOWN_MEDIA, reverse=True)}


def _as_numbers(cells: pl.DataFrame, name: str) -> pl.Expr:
    column = (pl.col(name) if name in cells else pl.lit(None)).cast(pl.Float64)
    return pl.when(column.is_finite()).then(column)


def _is_liquid(temperatures: pl.Series) -> pl.Series:
    return temperatures.is_between(*LIQUID_C)


def _is_reservoir(region: str | None) -> bool:
    return "reservoir" in (region or "").lower()
