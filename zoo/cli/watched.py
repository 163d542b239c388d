"""``python -m zoo.cli.watched FILE WORD...``: the command line, logging progress and outcome to FILE."""

import json
import sys
from pathlib import Path
from typing import Any

from zoo import progress
from zoo.cli.main import main


def report(state: dict[str, Any]) -> None:
    with log_file.open("a", encoding="utf-8") as log:
        print(json.dumps(state), file=log)


if __name__ == "__main__":
    log_file, progress.watcher = Path(sys.argv.pop(1)), report
    outcome: dict[str, Any] = {}
    status = main(on_failure=lambda failure: outcome.update(failure.details(), error=failure.reason))
    report({"status": status, **outcome})
