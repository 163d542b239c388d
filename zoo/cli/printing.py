"""What the command line prints."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.workflows.running.run import Result

MOST_ROWS, MOST_COLUMNS = 20, 16
EXIT_SOME_FAILED = 1


def print_result(result: "Result") -> int:
    """Print a command's outcome, and give its exit status."""
    from zoo.report.page import cell_text
    from zoo.report.wording import P_VALUES, format_p

    summary = result.summary[:MOST_ROWS, :MOST_COLUMNS]
    cells = [
        map(format_p if own.name in P_VALUES and own.dtype.is_float() else cell_text, own) for own in summary
    ]
    print(table_text(summary.columns, list(map(list, zip(*cells, strict=True)))))
    _print_rest(result.summary.height - MOST_ROWS, "rows")
    _print_rest(result.summary.width - MOST_COLUMNS, "columns")
    print("", *(f"note: {note}" for note in result.notes[:MOST_ROWS]), sep="\n")
    _print_rest(len(result.notes) - MOST_ROWS, "notes in run.json")
    print(f"Report: {result.folder / 'report.html'}")
    for name, reason in list(result.failed.items())[:MOST_ROWS]:
        print(f"failed: {reason if name in reason else f'{name}: {reason}'}", file=sys.stderr)
    _print_rest(len(result.failed) - MOST_ROWS, "failed inputs in run.json")
    return EXIT_SOME_FAILED if result.failed else 0


def _print_rest(count: int, what: str) -> None:
    if count > 0:
        print(f"... and {count} more {what}")


def table_text(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])


def settings_text(settings_class: type[Any]) -> str:
    from zoo.settings import describe, format_value

    rows = [
        (f"  {name}={'' if default == {} else format_value(default)}", text)
        for name, default, text in describe(settings_class)
    ]
    return "\n" + table_text(["settings:", ""], rows)
