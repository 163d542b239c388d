"""The list of gates and populations, beside their plot."""

from collections.abc import Callable, Mapping
from functools import partial

from nicegui import ui

from zoo.app.document import GATES, POPULATIONS
from zoo.app.gate_view import Plotted
from zoo.app.widgets import box, heading, hint, icon_action
from zoo.workflows.batches.populations import SETTING


def show_rules(
    settings: Mapping[str, str],
    plotted: Plotted | None,
    on_show: Callable[[str], object],
    on_remove: Callable[[str], object],
) -> None:
    """Those of the plotted table come first, with their counts. The callbacks get a rule's setting."""
    chains, shares = (plotted.chains, plotted.shares) if plotted else ({}, {})
    for prefix in (GATES, POPULATIONS):
        heading(prefix[:-1].capitalize())
        keys = [
            key for key in dict.fromkeys([*chains, *settings]) if key.startswith(prefix) and key in settings
        ]
        hint("None yet." * (not keys))
        for key in keys:
            name = key.removeprefix(prefix)
            depth = sum(own.setting == SETTING for own in chains.get(key, ())[:-1])
            with box("card stack tight gate").style(f"margin-left: {12 * min(depth, 4)}px"):
                with box("line"):
                    ui.label(name).classes("strong grow")
                    icon_action("visibility", f"Show {name}", partial(on_show, key))
                    icon_action("delete", f"Remove {name}", partial(on_remove, key))
                if share := shares.get(key):
                    ui.label(str(share))
                    if prefix == GATES:
                        ui.label(f"{share.among.sum() - share.inside.sum():,} dropped").classes("key gated")
                hint(settings[key]).classes("rule").props["title"] = settings[key]
