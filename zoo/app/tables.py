"""A table on the page. It is searched, sorted and paged here, so a million rows cost the browser fifty."""

from collections.abc import Callable
from typing import Any

import polars as pl
from nicegui import ui

from zoo.app.widgets import describe_value, grid_column, short_names
from zoo.app.wording import column_label

ROWS_PER_PAGE = 50
COLUMNS_IN_VIEW = 10
FIRST_COLUMNS = ("file", "well", "kept", "reason")
LAST_COLUMNS = ("treated", "positive_control", "role")
_TEXT_CELL = '<q-td :props="props" :title="props.value"><bdi>{{ props.value }}</bdi></q-td>'
_OPEN_CELL = """<q-td :props="props"><q-btn flat dense round size="xs" color="primary" icon="ICON"
    aria-label="VERB" /></q-td>"""
_HEADING = """<q-th :props="props" :title="props.col.name" :tabindex="props.col.sortable ? 0 : -1"
    role="columnheader" @keydown.enter.prevent="$event.target.click()">{{ props.col.label }}</q-th>"""
ICONS = {"Show": "visibility", "Download": "download"}


class DataTable:
    """``order`` keeps its page and sorting. ``on_row`` gets the clicked row's place in ``table``."""

    def __init__(
        self,
        table: pl.DataFrame,
        order: dict[str, Any] | None = None,
        on_row: Callable[[int], Any] | None = None,
        verb: str = "Show",
    ) -> None:
        self._table, self._order = table, {} if order is None else order
        filled = [column.name for column in table if column.count() or table.is_empty()]
        last = [*LAST_COLUMNS, *_list_constant(table)] if len(filled) > COLUMNS_IN_VIEW else []
        self._names = sorted(filled, key=lambda name: 0 if name in FIRST_COLUMNS else 1 + (name in last))
        self._files = short_names(table["file"].drop_nulls().unique()) if "file" in table else {}
        self._found = pl.int_range(len(table), eager=True)
        self._sorted_by: tuple[str, bool] | None = None
        self.rows = self._found
        """The places of those that are found, in the order shown."""
        columns = [grid_column("_open", "", field="row", classes="opener")] * bool(on_row)
        for place, name in enumerate(self._names):
            is_number = table.schema[name].is_numeric()
            look = {"align": "right"} if is_number else {"classes": "path" if name == "file" else "words"}
            columns.append(grid_column(name, column_label(name), field=f"c{place}", sortable=True, **look))
        self.grid = ui.table(rows=[], columns=columns, row_key="row", pagination=ROWS_PER_PAGE)
        self.grid.props(f"dense flat bordered :rows-per-page-options=[{ROWS_PER_PAGE}]")
        self.grid.add_slot("header-cell", _HEADING)
        self.grid.add_slot("body-cell", _TEXT_CELL)
        self.grid.on("request", lambda event: self._show(event.args["pagination"]), ["pagination"])
        if on_row:
            self.grid.add_slot(
                "body-cell-_open", _OPEN_CELL.replace("ICON", ICONS[verb]).replace("VERB", verb)
            )
            once = "(event, row) => event.detail > 1 || emit(row.row)"
            self.grid.on("row-click", lambda event: on_row(event.args), js_handler=once)
        self._show(
            {"sortBy": None, "descending": False, "page": 1, "rowsPerPage": ROWS_PER_PAGE} | self._order
        )

    def search(self, text: str | None) -> None:
        """Only the rows with ``text`` in one of their words."""
        words = [name for name, kind in self._table.schema.items() if kind == pl.String]
        holds = [
            pl.col(name).str.contains_any([text or ""], ascii_case_insensitive=True)
            for name in words
            if name != "file"
        ]
        if self._files:  # not the folders that all share
            named = [file for file, name in self._files.items() if (text or "").casefold() in name.casefold()]
            holds.append(pl.col("file").is_in(named))
        found = self._table.with_columns(_found=pl.any_horizontal(not text, *holds))["_found"].arg_true()
        self.rows = self._found = found
        self._sorted_by = None
        self._show({"page": 1})

    def _show(self, pagination: dict[str, Any]) -> None:
        order, table = self._order, self._table
        order.update(pagination, rowsNumber=len(self._found))
        wanted = (order["sortBy"], order["descending"]) if order["sortBy"] in table.columns else None
        if wanted != self._sorted_by:
            self.rows, self._sorted_by = self._found, wanted
            if wanted:
                self.rows = self._found[
                    table[wanted[0]][self._found].arg_sort(descending=wanted[1], nulls_last=True)
                ]
        order["page"] = min(order["page"], max(1, -(-len(self.rows) // ROWS_PER_PAGE)))
        places = self.rows.slice((order["page"] - 1) * ROWS_PER_PAGE, ROWS_PER_PAGE)
        self.grid.rows = [
            {"row": place} | {f"c{at}": self._text(name, row[name]) for at, name in enumerate(self._names)}
            for place, row in zip(places, table[places].iter_rows(named=True), strict=True)
        ]
        self.grid.pagination = dict(order)

    def _text(self, column: str, value: Any) -> str:
        return self._files.get(value, "") if column == "file" else describe_value(column, value)


def _list_constant(table: pl.DataFrame) -> list[str]:
    """Columns such as the only plate's name would push the measurements out of view. A sample tells."""
    sample = table.gather_every(1 + len(table) // 1000)
    return [column.name for column in sample if column.n_unique() == 1]
