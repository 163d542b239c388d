"""``python -m zoo.cli.watched FILE WORD...``: the command line, logging its progress and status to FILE."""

import json
import signal
import sys
from pathlib import Path
from typing import Any

from zoo import progress
from zoo.cli.main import main


def report(state: dict[str, Any]) -> None:
    with Path(sys.argv[1]).open("a") as log:
        print(json.dumps(state), file=log)


if __name__ == "__main__":
    progress.watcher = report
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to end as tidily as on Ctrl-C
    report({"status": main(sys.argv[2:])})
