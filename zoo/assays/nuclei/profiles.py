"""profiles.csv: the kept nuclei under the names that pycytominer looks for."""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

_CELLPROFILER_NAMES = {
    "plate": "Plate",
    "well": "Well",
    "field": "Site",
    "time": "Time",
    "id": "ObjectNumber",
}
_POSITIONS = ("id", "^[xyz]_(px|um|plane)$", "planes", "counts_as", "^illumination_c.*$", "^probability_.*$")
_RING = "ring_"


def list_measures(nuclei: pl.DataFrame) -> list[str]:
    """The columns that say what a nucleus is like, and not where it is, as far as they have values."""
    measures = nuclei[:, nuclei.columns.index("id") :].select(cs.numeric().exclude(*_POSITIONS))
    return [column.name for column in measures if column.count()]


def tabulate_profiles(nuclei: pl.DataFrame, populations: Sequence[str]) -> pl.DataFrame:
    """Off a plate, each file stands for a well."""
    plate, well = (pl.col(name) if name in nuclei else None for name in ("plate", "well"))
    nuclei = nuclei.filter("kept")
    facts = [*nuclei.columns[: nuclei.columns.index("id") + 1], *populations]
    metadata = nuclei.select(facts).with_columns(
        plate=pl.coalesce(plate, pl.lit("plate")), well=pl.coalesce(well, "file")
    )
    features = {
        name: f"Cytoplasm_{name}" if name.startswith(_RING) else f"Nuclei_{name}"
        for name in list_measures(nuclei)
    }
    metadata = metadata.rename(lambda name: f"Metadata_{_CELLPROFILER_NAMES.get(name, name)}")
    return metadata.hstack(nuclei.select(list(features)).rename(features))
