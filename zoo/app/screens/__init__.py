"""One module for each tab of the page."""

from collections.abc import Callable

Go = Callable[[str], None]
"""Opens a tab, or draws the open one anew."""
