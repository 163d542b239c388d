"""Labels as people write them: classes in one spelling, or numbers for ``task=regression``."""

import polars as pl

from zoo.errors import UserError, listed
from zoo.io.tables.numbers import is_ambiguous, is_filled, own_mark, parse_numbers
from zoo.io.tables.reading import one_spelling
from zoo.stats.design.codes import nests_in, to_codes

FEWEST_VALUES_TO_HOLD_OUT = 8
UNIT = r"\s*_?[A-Za-z%°µμ/]+$"


def match_spelling(classes: list[str], labels: pl.Series) -> pl.Series:
    labels = normalise_labels(labels)
    present = labels.drop_nulls().unique()
    # Twice, so that theirs is the commonest spelling.
    names = pl.concat([normalise_labels(pl.Series(classes * 2, dtype=pl.String)), present])
    return labels.replace(present, one_spelling(names).tail(len(present)))


def normalise_labels(labels: pl.Series) -> pl.Series:
    """pandas saves the label 1 as 1.0, and a spreadsheet saves True as TRUE."""
    text = labels.cast(pl.String).str.replace(r"^(-?\d+)\.0$", "$1")
    return one_spelling(text.str.replace("(?i)^true$", "True").str.replace("(?i)^false$", "False"))


def parse_labels(labels: pl.Series, path: str | None) -> pl.Series:
    """As floats. Names of folders may end in a unit, such as 2.5uM, if that is the same for all."""
    if labels.dtype.is_numeric():
        return labels.cast(pl.Float64)
    texts = labels.drop_nulls().unique().sort()
    texts = texts.filter(is_filled(texts))
    amounts, mark = (bare := texts.str.replace(UNIT, "")), own_mark(bare)
    values = parse_numbers(amounts, mark or ".")
    is_wrong = ~values.is_finite().fill_null(False) | (is_ambiguous(amounts) & (mark is None))
    if is_wrong.any():
        raise UserError(
            f"task=regression needs numbers as labels, but {path or 'the simulator'} has "
            f"{listed(texts.filter(is_wrong), most=3)}.",
            setting="data.label",
            remedy="Name a column of numbers with data.label=COLUMN, or name each folder by a number.",
        )
    units = (
        texts.filter(values != 0).str.extract(f"({UNIT})").str.strip_chars(" _").fill_null("none").unique()
    )
    if len(units) > 1:
        raise UserError(f"The labels of {path} have several units: {listed(units.sort())}. Give all in one.")
    return labels.replace_strict(texts, values, default=None, return_dtype=pl.Float64)


def group_by_label(info: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Samples that share a label, such as a donor's age, may share the donor, whom a model could learn."""
    labels = info["label"]
    if not FEWEST_VALUES_TO_HOLD_OUT <= labels.n_unique() <= len(labels) / 2:
        return info
    if "well" in info and "group" in info:  # wells were given their dose one by one
        return info
    if "group" in info and not (
        info["group"].n_unique() > labels.n_unique() and nests_in(to_codes(info["group"]), to_codes(labels))
    ):
        return info
    notes.append("Samples that share a label may share a source, so in the end each label is one group.")
    return info.with_columns(group=labels.cast(pl.String))
