"""``python -m zoo.cli.watched FILE WORD...``: the command line, with its progress and status kept in FILE."""

import signal
import sys
from functools import partial
from pathlib import Path

from zoo import progress
from zoo.cli.main import main
from zoo.io.files import write_json

if __name__ == "__main__":
    progress.watcher = report = partial(write_json, Path(sys.argv[1]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to end as tidily as on Ctrl-C
    report({"status": main(sys.argv[2:])})
