"""The gallery: which cells are on offer, and a page of them to sort."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from nicegui import events, ui

from zoo.app.phenotyping.sorting import Sorting
from zoo.app.widgets import FilePicker, action, box, choice, hint, icon_action, message
from zoo.app.worker import Latest, complaining
from zoo.errors import Failure
from zoo.report.figures import COLOURS
from zoo.report.wording import format_count

COLUMNS, ROWS = 8, 5
PAGE = COLUMNS * ROWS
MOST_RANKED = 2000
ALL, UNSORTED, UNSURE, PREDICTED, SORTED = "*", "unsorted", "unsure", "predicted:", "sorted:"
KEYS = "Arrows move, and with Shift choose several · 1 to 9 sort, 0 unsorts · Enter opens · N: next page"


def colour_class(classes: list[str], name: str) -> str:
    return COLOURS[[*classes, name].index(name) % len(COLOURS)]


def offer_cells(sorting: Sorting, kind: str, rows: np.ndarray) -> np.ndarray:
    """Those of ``rows`` that are of a kind. The model looks at the first ``MOST_RANKED`` unsorted ones."""
    labels = sorting.list_sorted()
    if kind == ALL:
        return rows
    if kind.startswith(SORTED):
        return rows[np.isin(rows, [row for row, name in labels.items() if SORTED + name == kind])]
    rows = rows[~np.isin(rows, list(labels))]
    if kind == UNSORTED:
        return rows
    lesson = sorting.learner.learn(labels)
    guesses = sorting.learner.predict(lesson, rows[:MOST_RANKED].tolist()) if lesson else {}
    if kind == UNSURE:
        return np.array(sorted(guesses, key=lambda row: guesses[row][1]), int)
    return np.array([row for row, (name, _) in guesses.items() if PREDICTED + name == kind], int)


class Tiles(ui.element, component="gallery.js"):
    pass


class Gallery:
    """A page stays as it is while its cells are sorted. The next one follows the latest model."""

    def __init__(self, sorting: Sorting, on_open: Callable[[int], Any], on_page: Callable[[], Any]) -> None:
        self._sorting, self._on_page = sorting, on_page
        self._view = view = sorting.experiment.memory("phenotypes")
        view.update({"kind": UNSORTED, "unit": ALL, "group": ALL, "hidden": [], "gain": 1.0} | view)
        self._order, self._page, self._settled = np.zeros(0, int), 0, 0
        self._is_ordered = False
        self.rows: list[int] = []
        self._show_filters()
        with box("stack fill later busy") as place:
            self._problem, self._tiles = box(), Tiles().classes("fill")
            self._latest = Latest(self._paint, self._show, place)
            ui.timer(0, self._latest.refresh, once=True)
        self._tiles.props.update(tiles=[], marks={}, guesses={}, outlined=True, columns=COLUMNS, rows=ROWS)
        self._tiles.on("sorted", self._sort).on("opened", lambda event: on_open(event.args))
        self._tiles.on("turned", lambda event: self._turn(event.args))
        self._show_tools()
        hint(KEYS)

    def sort_chosen(self, number: int) -> None:
        """Into a class, from 1."""
        self._tiles.run_method("sort", number)

    def focus(self) -> None:
        self._tiles.run_method("focus")

    def offer(self, kind: str) -> Any:
        if self._kinds.value == kind:
            return self._choose("kind", kind)
        return self._kinds.set_value(kind)

    def show_labels(self, labels: dict[int, str]) -> None:
        classes = self._sorting.experiment.document.classes
        marks = {row: labels[row] for row in self.rows if row in labels}
        self._tiles.props["marks"] = {
            str(row): {"text": name, "colour": colour_class(classes, name)} for row, name in marks.items()
        }
        if (kinds := self._list_kinds()) != self._kinds.options:
            self._kinds.set_options(
                kinds, value=self._view["kind"] if self._view["kind"] in kinds else UNSORTED
            )

    def show_guesses(self, guesses: dict[int, tuple[str, float]]) -> None:
        classes = self._sorting.experiment.document.classes
        self._tiles.props["guesses"] = {
            str(row): {"text": f"{min(chance, 0.99):.0%} {name}", "colour": colour_class(classes, name)}
            for row, (name, chance) in guesses.items()
        }

    def _list_kinds(self) -> dict[str, str]:
        classes = self._sorting.experiment.document.classes
        return (
            {UNSORTED: "Unsorted cells", ALL: "All cells", UNSURE: "Least sure"}
            | {PREDICTED + name: f"Predicted: {name}" for name in classes}
            | {SORTED + name: f"Sorted: {name}" for name in classes}
        )

    def _show_filters(self) -> None:
        def pick(key: str, names: dict[str, str], value: str) -> Any:
            pickers[key].show(names, value)
            return self._choose(key, value)

        view, cells, pickers = self._view, self._sorting.cells, dict[str, FilePicker]()
        view["kind"] = view["kind"] if view["kind"] in self._list_kinds() else UNSORTED
        with box("line"):
            self._kinds = choice("Show", self._list_kinds(), view["kind"], partial(self._choose, "kind"))
            self._kinds.classes("grow")
            for key, label, subsets in (("group", "Group", cells.groups), ("unit", cells.unit, cells.units)):
                view[key] = view[key] if view[key] in subsets else ALL
                if len(subsets) > 1:
                    names = {ALL: "All"} | {name: name for name in subsets}
                    pickers[key] = FilePicker(names, view[key], partial(pick, key, names)).classes("grow")
                    pickers[key].select.set_label(label.capitalize())

    def _show_tools(self) -> None:
        def show_channel(at: int, event: events.ValueChangeEventArguments) -> Any:
            view["hidden"] = sorted({*view["hidden"], at} - ({at} if event.value else set()))
            return self._latest.refresh()

        def brighten(event: events.GenericEventArguments) -> Any:
            view["gain"] = 2.0 ** float(event.args)
            return self._latest.refresh()

        view, painter = self._view, self._sorting.painter
        with box("line wraps looks"):
            for at, name in enumerate(painter.names if len(painter.names) > 1 else ()):
                shown = ui.checkbox(name, value=at not in view["hidden"], on_change=partial(show_channel, at))
                shown.props("dense").classes("channel").style(f"--tint: {painter.colours[at]}")
            outlined = ui.checkbox("Outlines", value=True).props("dense")
            outlined.on_value_change(lambda event: self._tiles.props.update(outlined=event.value))
            ui.icon("brightness_6").classes("hint")
            slider = ui.slider(min=-2, max=4, step=0.25, value=float(np.log2(view["gain"])))
            slider.props("dense aria-label=Brightness").on(
                "update:model-value", brighten, [None], throttle=0.2
            )
            box("grow")
            self._count = hint("")
            self._back = icon_action("chevron_left", "Previous page", partial(self._turn, -1))
            self._on = action("Next page", partial(self._turn, 1)).props("dense padding='2px 12px'")

    async def _choose(self, key: str, value: str) -> None:
        self._view[key], self._page, self._settled, self._is_ordered = value, 0, 0, False
        await self._latest.refresh()
        self.focus()

    async def _turn(self, by: int) -> None:
        if 0 <= (page := self._page + by) * PAGE < len(self._order):
            if by > 0 and self._view["kind"].startswith((UNSURE, PREDICTED)):
                self._settled, self._is_ordered = page * PAGE, False
            self._page = page
            await self._latest.refresh()
        self.focus()

    def _paint(self) -> list[dict[str, Any]]:
        view, cells = dict(self._view), self._sorting.cells
        if not self._is_ordered:
            self._is_ordered, seen = True, self._order[: self._settled]
            rows = offer_cells(self._sorting, view["kind"], cells.find_rows(view["unit"], view["group"]))
            self._order = np.concatenate([seen, rows[~np.isin(rows, seen)]])
        page = self._order[self._page * PAGE :][:PAGE]
        facts = cells.index[page]
        titles = [cells.name_units(facts), *([cells.name_groups(facts)] if cells.group_columns else [])]
        return [
            self._sorting.painter.paint(row, view["hidden"], view["gain"]) | {"title": " · ".join(title)}
            for row, *title in zip(page.tolist(), *titles, strict=True)
        ]

    def _show(self, outcome: list[dict[str, Any]] | Failure) -> None:
        tiles = [] if isinstance(outcome, Failure) else outcome
        first, is_ranked = self._page * PAGE, self._view["kind"].startswith((UNSURE, PREDICTED))
        with self._problem.clear():
            if isinstance(outcome, Failure):
                message(outcome)
            elif not tiles:
                hint("There are no such cells." + " The model needs two classes of two cells." * is_ranked)
        self._tiles.props["tiles"], self.rows = tiles, [tile["row"] for tile in tiles]
        total = format_count(len(self._order), "cell")
        if (
            is_ranked
            and len(self._sorting.cells.find_rows(self._view["unit"], self._view["group"])) > MOST_RANKED
        ):
            total = f"{len(self._order):,} in a sample"
        self._count.text = f"{first + 1:,} to {first + len(tiles):,} of {total}" if tiles else ""
        self._back.set_enabled(first > 0)
        self._on.set_enabled(first + PAGE < len(self._order))
        self._on_page()

    def _sort(self, event: events.GenericEventArguments) -> None:
        names = [None, *self._sorting.experiment.document.classes]
        if (number := event.args["number"]) >= len(names):
            ui.notify(f"There is no class {number}. Add one at the left.")
            return
        with complaining():
            self._sorting.sort(event.args["rows"], names[number])
