"""Wells and what was put in them, as people write it: "b02", "Cis 2,5 uM", or a column "Dose (nM)"."""

import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from zoo.errors import UserError
from zoo.io.tables import Table, one_spelling

DESIGN = {
    "treatment": pl.String,
    "dose": pl.Float64,
    "dose_unit": pl.String,
    "cell_line": pl.String,
    "condition": pl.String,
    "cells_seeded": pl.String,
}
MOLAR = {"pM": 1e-12, "nM": 1e-9, "uM": 1e-6, "mM": 1e-3, "M": 1.0}
WELL = r"([A-Za-z]{1,2})[ -]?0*(\d{1,2})"

_NAMES = {
    "treatment": ("treatment", "drug", "compound", "sampleid", "agent"),
    "dose_unit": ("dose_unit", "dose_units", "concunits", "concentration_unit", "concentration_units"),
    "cell_line": ("cell_line", "cellline", "cell-line", "line", "cell_type", "celltype", "clone"),
    "condition": ("condition", "growth_condition", "growthcondition"),
    "cells_seeded": ("cells_seeded", "seeding_density", "seedingdensity"),
}
_NUMBER = r"\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"
_UNIT = r"[pnuµμm] ?M|M|[pnuµμm]?g[/_][uµμm]?l|%|Gy"
_AMOUNT = re.compile(rf"(?<![a-z\d.])({_NUMBER})[\s_]*({_UNIT})(?![a-z])", re.I)
_DOSE = r"(?:drug[\s_])?(?:dose|concentration|conc\.?)"
# "Dose (nM)" and "dose_uM", or the drug's own name, as in "taxol (nM)", where only the case tells uM from um.
_DOSE_COLUMNS = (
    re.compile(rf"(){_DOSE}(?:[\s_]*[(\[]([^)\]]+)[)\]]|[\s_]*({_UNIT}))?", re.I),
    re.compile(r"(?!(?i:.*(?:meter|radius|size|length|width|axis)))(.+?)[\s_(\[]+([pnuµμm]M)[)\]]?()"),
)
_CONTROL = re.compile(
    r"(?<![a-z])(controls?|ctrl|ctl|untreated|vehicle|veh|dmso|pbs|mock|none|no[ _]drug|medi(a|um))(?![a-z])",
    re.I,
)
_NOT_UNTREATED = re.compile(r"\bpos|no reagent|\+", re.I)


class Treatment(NamedTuple):
    treatment: str | None = None
    dose: float | None = None
    dose_unit: str | None = None


def parse_treatment(text: str | None) -> Treatment:
    """A name, an amount with its unit, both, or a bare dose."""
    if text is None or text == "-":
        return Treatment()
    if re.fullmatch(_NUMBER, text, re.I):
        return Treatment(None, _number(text))
    if amount := _AMOUNT.search(text):
        name = re.sub(r"\s+", " ", f"{text[: amount.start()]} {text[amount.end() :]}").strip(" _-,:;@()[]")
        return Treatment(name or None, _number(amount[1]), dose_unit(amount[2]))
    return Treatment(text)


def is_control(name: str | None) -> bool:
    return bool(name and _CONTROL.search(name) and not _NOT_UNTREATED.search(name))


def dose_unit(text: str | None) -> str | None:
    if text is None:
        return None
    unit = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
    unit = unit.replace("μ", "u").replace(" ", "").replace("_", "/")
    return next((name for name in MOLAR if name.lower() == unit), unit if "/" in unit else text)


def well_key(well: pl.Expr) -> pl.Expr:
    """What two spellings of one well share."""
    return well.str.replace(f"^{WELL}$", "${1}${2}").str.to_uppercase()


def design_of(table: Table) -> tuple[pl.DataFrame, list[str]]:
    """The columns of ``DESIGN`` for each row, and the table's own columns that they came from."""
    sources = {name: column for name, names in _NAMES.items() if (column := table.find(*names))}
    columns = {name: without_blanks(table.text(column)) for name, column in sources.items()}
    if (seeded := sources.get("cells_seeded")) and table.is_numeric(seeded):
        with suppress(UserError):  # it is only carried along
            columns["cells_seeded"] = table.counts(seeded).cast(pl.String).str.strip_suffix(".0")
    names = columns.get("treatment", columns.get("condition"))
    found = _parsed(pl.Series([None] * len(table), dtype=pl.String) if names is None else names)
    if "treatment" not in columns and "condition" in columns:
        # A column of conditions that names a control or a dose is one of treatments.
        if found["dose"].count() or any(map(is_control, found["treatment"].unique())):
            del columns["condition"]
        else:
            found = found.clear(len(table))
    design = found.with_columns(**{name: columns[name] for name in list(DESIGN)[3:] if name in columns})
    matches = (form.fullmatch(column) for form in _DOSE_COLUMNS for column in table.columns)
    if match := next(filter(None, matches), None):
        sources["dose"] = match.string
        if "dose_unit" not in sources and (plain := _plain_unit_column(table, match.string)):
            sources["dose_unit"], columns["dose_unit"] = plain, without_blanks(table.text(plain))
        doses, stated = _doses(table, match.string), dose_unit(match[2] or match[3] or None)
        units = [_dose_units(columns["dose_unit"])] if "dose_unit" in columns else []
        design = design.with_columns(
            treatment=pl.coalesce("treatment", doses["treatment"], pl.lit(match[1] or None, pl.String)),
            dose=pl.coalesce(doses["dose"], "dose"),
            dose_unit=pl.coalesce(doses["dose_unit"], *units, pl.lit(stated, pl.String), "dose_unit"),
        )
    design = with_design_columns(design)
    spelt = (one_spelling(design[name]) for name in ("treatment", "cell_line", "condition"))
    return design.with_columns(spelt), list(sources.values())


def _dose_units(cells: pl.Series) -> pl.Series:
    return cells.replace({unit: dose_unit(unit) for unit in cells.drop_nulls().unique()})


def _plain_unit_column(table: Table, doses: str) -> str | None:
    """A column "unit" may be a measurement's. It is the doses' if it follows them, or is plainly molar."""
    if (column := table.find("unit", "units")) is None:
        return None
    follows = table.columns.index(column) == table.columns.index(doses) + 1
    form = f"(?i){_UNIT}" if follows else "[pnuµμm]?M|[pnuµμm]?g/[uµμm]?[lL]"
    units = without_blanks(table.text(column)).drop_nulls().unique()
    return column if any(re.fullmatch(form, unit) for unit in units) else None


def with_design_columns(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in DESIGN.items() if name not in table
    )


def treatments_named(names: pl.Series) -> pl.DataFrame:
    """For names such as those of an export's columns: only one with an amount, or a control's, counts."""
    found = _parsed(names)
    counts = pl.col("dose_unit").is_not_null() | pl.Series(
        [is_control(name) for name in names], dtype=pl.Boolean
    )
    return found.select(pl.when(counts).then(pl.all()))


def _parsed(texts: pl.Series) -> pl.DataFrame:
    distinct = texts.unique(maintain_order=True)
    known = pl.DataFrame(map(parse_treatment, distinct), dict(list(DESIGN.items())[:3]), orient="row")
    return known[texts.replace_strict(distinct, list(range(len(distinct))), return_dtype=pl.UInt32)]


def _doses(table: Table, column: str) -> pl.DataFrame:
    """Numbers, among which may stand amounts with their units, and the name of the control."""
    cells = without_blanks(table.text(column))
    if any(_AMOUNT.search(text) or is_control(text) for text in cells.drop_nulls().unique()):
        found = _parsed(cells)
    else:
        found = _parsed(cells.clear(len(table))).with_columns(dose=table.numbers(column))
    if (is_negative := found["dose"] < 0).any():
        line = table.lines[is_negative.arg_true()[0]]
        raise UserError(f"{table.path}, line {line}: a dose is negative. Correct it.")
    return found


def without_blanks(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(["na", "n/a", "nan", "-"]).fill_null(False), None)


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        if text.count(",") == 1 and "." not in text:
            raise UserError(f"The dose {text} could hold decimals or thousands. Write it without the comma.")
        return float(text.replace(",", ""))
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise UserError(f"The dose {text} is not a number. Write it as in 1000 or 2.5.") from None
