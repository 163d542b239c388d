"""One module for each tab of the page, named after it, with ``show(session, go)``."""

from collections.abc import Callable

Go = Callable[[str], None]
"""Opens a tab, or draws the open one anew."""

TABS = {
    "Files": False,
    "Preview": True,
    "Plate": True,
    "Run": True,
    "Results": True,
    "Gates": True,
    "Phenotypes": True,
    "Compare": True,
    "Models": False,
}
"""In their order, each with whether it needs files."""
