"""Each image in its well, and each well with its treatment."""

import polars as pl

from zoo.assays.base import Batch, Findings
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.errors import UserError, listed
from zoo.plates.controls import describe_controls, mark_positive_controls, mark_treated
from zoo.plates.layout import add_layout, read_sheet_design, unify_dose_units
from zoo.plates.plate_maps import read_spellings
from zoo.plates.treatments import DESIGN, WELL, well_key

IMAGE = ["file", "series", "time"]
LAYOUT = [*DESIGN, "treated", "positive_control"]
_NEED_WELLS = ("plate_map", "controls", "positive_controls", "readout")


def lay_out_plates(batch: Batch[NucleiSettings]) -> Findings:
    """Gives the counts and the nuclei their well, and if a setting asks for it, what is in that."""
    counts = name_wells(batch.tables["counts"], batch.settings.plate_map)
    nuclei, notes = batch.tables["nuclei"], list[str]()
    asked = [name for name in _NEED_WELLS if getattr(batch.settings, name) is not None]
    if not counts["well"].count():
        if asked:
            raise UserError(
                f"{asked[0]}= needs wells, and nothing says which {counts['file'][0]} shows.",
                setting=(asked[0], "pattern", "samples"),
                remedy="Give pattern= with {well}, or samples= with a column well.",
            )
        return Findings({})
    if len(lost := counts.filter(pl.col("well").is_null())["file"].unique(maintain_order=True)):
        notes.append(f"No well is known for {listed(lost, 3)}, so wells.csv lacks them.")
    if asked:
        counts = _add_layout(counts, batch, notes)
    shared = [*WELL, *(name for name in (*LAYOUT, "role") if asked and name in counts)]
    first = nuclei.columns[: nuclei.columns.index("id")]
    nuclei = nuclei.with_columns(
        nuclei.select(IMAGE).join(counts, IMAGE, "left", maintain_order="left")[shared]
    )
    nuclei = nuclei.select(*dict.fromkeys([*first, *shared, *nuclei.columns]))
    return Findings({"counts": counts, "nuclei": nuclei}, notes=notes)


def name_wells(counts: pl.DataFrame, plate_map: str | None) -> pl.DataFrame:
    """With a plate and a well, even if empty. Each well gets one spelling, the plate map's if it has one."""
    counts = counts.with_columns(pl.lit(None, pl.String).alias(name) for name in WELL if name not in counts)
    names = pl.concat([*([read_spellings(plate_map)] if plate_map else []), counts["well"]]).to_frame()
    return counts.with_columns(
        names.select(pl.first("well").over(well_key(pl.col("well")))).tail(len(counts))
    )


def _add_layout(counts: pl.DataFrame, batch: Batch[NucleiSettings], notes: list[str]) -> pl.DataFrame:
    settings = batch.settings
    counts = counts.drop(LAYOUT, strict=False)  # the sheet's, which are read again with their units
    rows = counts.drop_nulls("well").with_columns(hours="time", value="count")
    sheet = read_sheet_design(batch.samples, settings.samples)
    rows = unify_dose_units(add_layout(rows, sheet, settings.plate_map, None, notes))
    # Only a readout compares wells, and so has to be sure of its controls.
    rows = mark_treated(rows, settings.controls, False, notes, needs_controls=bool(settings.readout))
    if (
        settings.controls is None
        and rows.select(pl.col("treatment", "dose").is_null(), ~pl.col("treated").fill_null(True))
        .to_numpy()
        .all()
    ):
        rows = rows.with_columns(treated=pl.lit(None, pl.Boolean))  # nothing is known of any well
    rows = mark_positive_controls(rows, settings.positive_controls)
    notes += describe_controls(rows)
    if settings.plate_map:
        mapped = read_spellings(settings.plate_map).unique(maintain_order=True)
        if len(lacking := mapped.filter(~mapped.is_in(rows["well"].implode()))):
            notes.append(f"No image was counted for these wells of the plate map: {listed(lacking)}.")
    known = [own.name for own in rows if own.count() and own.name not in (*counts.columns, "hours", "value")]
    rows = rows.select(*IMAGE, *(name for name in known if not name.startswith("_")))
    return counts.join(rows, IMAGE, "left", maintain_order="left")
