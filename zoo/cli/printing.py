"""What the command line prints."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.workflows.run import Result

MOST_ROWS = 20
EXIT_SOME_FAILED = 1


def print_result(result: "Result") -> int:
    """Print a command's outcome, and give its exit status."""
    from zoo.report.page import cell_text

    summary = result.summary
    print(table_text(summary.columns, [list(map(cell_text, row)) for row in summary.head(MOST_ROWS).rows()]))
    if summary.height > MOST_ROWS:
        print(f"... and {summary.height - MOST_ROWS} more rows")
    print(
        "", *(f"note: {note}" for note in result.notes), f"Report: {result.folder / 'report.html'}", sep="\n"
    )
    for name, reason in list(result.failed.items())[:MOST_ROWS]:
        print(f"failed: {reason if name in reason else f'{name}: {reason}'}", file=sys.stderr)
    return EXIT_SOME_FAILED if result.failed else 0


def table_text(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])


def settings_text(settings_class: type[Any]) -> str:
    from zoo.settings import describe

    def spelt(value: Any) -> str:
        if value == {}:
            return ""
        return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    rows = [(f"  {name}={spelt(default)}", text) for name, default, text in describe(settings_class)]
    return "\n" + table_text(["settings:", ""], rows)
