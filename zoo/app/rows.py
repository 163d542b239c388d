"""The picture behind a row of the results."""

import polars as pl

from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.viewer import ViewerDialog
from zoo.app.widgets import hint, icon_action


def show_rows(session: Session, go: Go, table: pl.DataFrame, order: pl.Series, place: int) -> None:
    """A dialog on the row at ``place``, from which the others in ``order`` are a key away."""
    viewer, at = ViewerDialog(session, go), order.index_of(place) or 0

    def step(by: int) -> None:
        nonlocal at
        at = (at + by) % len(order)
        count.text = f"{at + 1:,} of {len(order):,}"
        viewer.open(table.row(order[at], named=True))

    with viewer.header:
        count = hint("")
        icon_action("chevron_left", "Previous row", lambda: step(-1))
        icon_action("chevron_right", "Next row", lambda: step(1))
    viewer.dialog.on("keydown.left", lambda: step(-1)).on("keydown.right", lambda: step(1))
    step(0)
