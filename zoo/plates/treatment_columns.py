"""The columns of a table that say what is in a well, such as "drug", "Dose (nM)" or "taxol (nM)"."""

import re
from contextlib import suppress

import polars as pl

from zoo.errors import UserError
from zoo.io.tables.numbers import without_blanks
from zoo.io.tables.reading import Table, one_spelling
from zoo.plates.control_names import is_control, mentions_control
from zoo.plates.treatments import (
    AMOUNT,
    DESIGN,
    DOSE_UNIT,
    Treatment,
    combine_treatments,
    dose_unit,
    parse_treatment,
    with_design_columns,
)

_TREATMENT = {name: DESIGN[name] for name in Treatment._fields}
_NAMES = {
    "treatment": ("treatment", "drug", "compound", "sampleid", "agent"),
    "dose_unit": ("dose_unit", "dose_units", "concunits", "concentration_unit", "concentration_units"),
    "cell_line": ("cell_line", "cellline", "cell-line", "line", "cell_type", "celltype", "clone"),
    "condition": ("condition", "growth_condition", "growthcondition"),
    "cells_seeded": ("cells_seeded", "seeding_density", "seedingdensity"),
}
# The drugs of a combination are numbered or lettered: drug2 goes with dose2, or with "Drug 2 dose (nM)".
_DRUG, _INDEX = r"(?:treatment|drug|compound|agent)", r"[\s_]?(\d|[a-d])"
_DRUG_COLUMN = re.compile(_DRUG + _INDEX, re.I)
_DOSE_COLUMN = re.compile(
    rf"(?:{_DRUG}(?:{_INDEX})?[\s_])?(?:dose|concentration|conc\.?)(?:{_INDEX})?"
    rf"(?:[\s_]*[(\[]([^)\]]+)[)\]]|[\s_]*({DOSE_UNIT}))?",
    re.I,
)
_ZERO = r"^0([.,]0*)?$"
# In "taxol (nM)", only the case tells uM from um.
_NAMED_DOSE_COLUMN = re.compile(
    r"(?!(?i:.*(?:meter|radius|size|length|width|axis)))(.+?)[\s_(\[]+([pnuµμm]M)[)\]]?"
)


def read_design(table: Table) -> tuple[pl.DataFrame, list[str]]:
    """The columns of ``DESIGN`` for each row of ``table``, and its own columns that they came from."""
    sources = {name: column for name, names in _NAMES.items() if (column := table.find(*names))}
    condition = None if "treatment" in sources else sources.get("condition")
    if condition and _names_treatments(without_blanks(table.text(condition))):
        sources["treatment"] = sources.pop("condition")
    drugs, used = _read_drugs(table, sources.get("treatment"), sources.get("dose_unit"))
    others = {name: _read_attribute(table, name, sources[name]) for name in sources if name not in _TREATMENT}
    design = with_design_columns(_combine_drugs(drugs).with_columns(**others))
    spelt = (one_spelling(design[name]) for name in ("treatment", "cell_line", "condition"))
    return design.with_columns(spelt), list(dict.fromkeys([*sources.values(), *used]))


def parse_column_names(names: pl.Series) -> pl.DataFrame:
    """For ``names`` such as an export's columns: they are treatments if one has an amount or is a control."""
    found = _parse_cells(names)
    are_treatments = found["dose_unit"].count() or any(map(mentions_control, names.unique()))
    return found if are_treatments else found.clear(len(names))


def _read_attribute(table: Table, name: str, column: str) -> pl.Series:
    if name == "cells_seeded" and table.is_numeric(column):
        with suppress(UserError):  # it is only carried along
            return table.counts(column).cast(pl.String).str.strip_suffix(".0")
    return without_blanks(table.text(column))


def _names_treatments(cells: pl.Series) -> bool:
    found = _parse_cells(cells)
    return bool(found["dose"].count()) or any(map(mentions_control, found["treatment"].unique()))


def _read_drugs(table: Table, names: str | None, units: str | None) -> tuple[list[pl.DataFrame], list[str]]:
    """A treatment, dose and unit for each drug that has columns; and those columns."""
    drugs = {match[1].lower(): match.string for match in _match_columns(_DRUG_COLUMN, table)}
    doses = {(one[1] or one[2] or "").lower(): one for one in reversed(_match_columns(_DOSE_COLUMN, table))}
    parts, used = [], [*drugs.values(), *(match.string for match in doses.values())]
    if names and "" not in doses and doses and min(doses) not in drugs:
        drugs[min(doses)], names = names, None
    for index in sorted({"", *drugs, *doses}):
        parts.append(_read_names(table, drugs.get(index) if index else names))
        if match := doses.get(index):
            own = table.find(f"dose_unit{index}", f"unit{index}", f"units{index}") if index else None
            unit_column = own or units or _plain_unit_column(table, match.string)
            parts[-1] = _add_doses(parts[-1], table, match.string, match[3] or match[4], unit_column)
            used += [unit_column] if unit_column else []
    for place, match in enumerate(_named_dose_columns(table, used)):
        is_first = place == 0 and not doses  # then it is the dose of the column of treatments
        known = parts.pop(0) if is_first else _read_names(table, None)
        drug = _add_doses(known, table, match.string, match[2], units if is_first else None)
        has_name = pl.col("dose").is_not_null() | is_first
        name = pl.coalesce("treatment", pl.when(has_name).then(pl.lit(match[1])))
        parts.append(drug.with_columns(treatment=name))
        used.append(match.string)
    return parts, used


def _match_columns(form: re.Pattern[str], table: Table) -> list[re.Match[str]]:
    return [match for column in sorted(table.columns) if (match := form.fullmatch(column))]


def _named_dose_columns(table: Table, used: list[str]) -> list[re.Match[str]]:
    """The longest series first. Beside others, one counts only if some wells go without: lactate does not."""
    found = _match_columns(_NAMED_DOSE_COLUMN, table)
    found = [one for one in found if not _DOSE_COLUMN.fullmatch(one.string)]
    found.sort(key=lambda match: -table.text(match.string).n_unique())
    dosed = [one for one in found if table.text(one.string).fill_null("0").str.contains(_ZERO).any()]
    return dosed if used else dosed or found[:1]


def _read_names(table: Table, column: str | None) -> pl.DataFrame:
    cells = without_blanks(table.text(column)) if column else pl.Series([None] * len(table), dtype=pl.String)
    return _parse_cells(cells)


def _add_doses(
    named: pl.DataFrame, table: Table, column: str, stated_unit: str | None, unit_column: str | None
) -> pl.DataFrame:
    doses, units = _read_doses(table, column), list[pl.Series | pl.Expr]()
    if unit_column:
        cells = without_blanks(table.text(unit_column))
        units.append(cells.replace({unit: dose_unit(unit) for unit in cells.drop_nulls().unique()}))
    # "vehicle" in the place of a drug's dose is a dose of 0.
    vehicles = [name for name in doses["treatment"].unique() if is_control(name)]
    is_vehicle = doses["treatment"].is_in(vehicles) & named["treatment"].is_not_null()
    units.append(pl.lit(dose_unit(stated_unit), pl.String))
    return named.with_columns(
        treatment=pl.coalesce("treatment", doses["treatment"]),
        dose=pl.when(is_vehicle).then(0.0).otherwise(pl.coalesce(doses["dose"], "dose")),
        dose_unit=pl.coalesce(doses["dose_unit"], *units, "dose_unit"),
    )


def _combine_drugs(drugs: list[pl.DataFrame]) -> pl.DataFrame:
    if len(drugs) == 1:
        return drugs[0]
    wells = zip(*(drug.iter_rows() for drug in drugs), strict=True)
    rows = [combine_treatments(Treatment(*one) for one in well if one[:2] != (None, None)) for well in wells]
    return pl.DataFrame(rows, _TREATMENT, orient="row")


def _plain_unit_column(table: Table, doses: str) -> str | None:
    """A column "unit" may be a measurement's. It is the doses' if it follows them, or is plainly molar."""
    if (column := table.find("unit", "units")) is None:
        return None
    follows = table.columns.index(column) == table.columns.index(doses) + 1
    form = f"(?i){DOSE_UNIT}" if follows else "[pnuµμm]?M|[pnuµμm]?g/[uµμm]?[lL]"
    units = without_blanks(table.text(column)).drop_nulls().unique()
    return column if any(re.fullmatch(form, unit) for unit in units) else None


def _parse_cells(texts: pl.Series) -> pl.DataFrame:
    distinct = texts.unique(maintain_order=True)
    known = pl.DataFrame(map(parse_treatment, distinct), _TREATMENT, orient="row")
    return known[texts.replace_strict(distinct, list(range(len(distinct))), return_dtype=pl.UInt32)]


def _read_doses(table: Table, column: str) -> pl.DataFrame:
    """Numbers, among which may stand amounts with their units, and the names of controls."""
    cells = without_blanks(table.text(column))
    if any(AMOUNT.search(text) or mentions_control(text) for text in cells.drop_nulls().unique()):
        found = _parse_cells(cells)
    else:
        found = _read_names(table, None).with_columns(dose=table.numbers(column))
    if (is_negative := found["dose"] < 0).any():
        line = table.lines[is_negative.arg_true()[0]]
        raise UserError(f"{table.path}, line {line}: a dose is negative. Correct it.")
    return found
