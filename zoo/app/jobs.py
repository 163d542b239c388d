"""Long work is the command line itself, in a process that outlives any page and can be cancelled."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

from zoo.errors import Failure

State = Literal["running", "cancelled", "done", "failed"]
GRACE_SECONDS = 3
MOST_REPORTS = 200
FEWEST_TIMED_S, START_UP_FADES_S = 1, 30


def command_words(verb: str, inputs: Sequence[str], settings: Mapping[str, str], output: Path) -> list[str]:
    return [verb, *inputs, *(f"{key}={value}" for key, value in settings.items()), "-o", str(output)]


class Progress(NamedTuple):
    what: str
    done: int
    total: int
    unit: str
    left_s: float | None


def estimate_time_left(reports: Sequence[Mapping[str, Any]], waited_s: float) -> float | None:
    """From a bar's reports, the last of which came ``waited_s`` ago. None while it is too early to say.

    The first step also loads the libraries and the model, so a young bar is timed from that step's end.
    """
    last = reports[-1]
    begun = {"n": last["initial"], "elapsed": 0}
    if last["elapsed"] < START_UP_FADES_S:
        steps = list(takewhile(lambda report: report["n"] > report["initial"], reversed(reports)))
        begun = dict(steps[-1] if steps else last)
    new, timed_s = last["n"] - begun["n"], last["elapsed"] - begun["elapsed"]
    if last["n"] <= last["initial"] or timed_s + waited_s < FEWEST_TIMED_S:
        return None
    each_s = max(timed_s / max(new, 1), (timed_s + waited_s) / (new + 1))  # a slow step raises it as it lasts
    return (last["total"] - last["n"]) * each_s - waited_s


class Job:
    def __init__(self, words: list[str], on_done: Callable[[], None] = lambda: None) -> None:
        """``on_done`` is called if it succeeds, before its state says so."""
        self.words, self.output, self.started = words, Path(words[-1]), time.monotonic()
        self._scratch = tempfile.TemporaryDirectory()
        self._record = Path(self._scratch.name, "progress.jsonl")
        self._stderr = Path(self._scratch.name, "stderr.txt")
        self._is_cancelled = False
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "zoo.cli.watched", self._record, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            )
        self._waiter = threading.Thread(target=self._see_out, args=[on_done], daemon=True)
        self._waiter.start()

    @property
    def state(self) -> State:
        if self._waiter.is_alive():
            return "running"
        if self._has_succeeded():
            return "done"
        return "cancelled" if self._is_cancelled else "failed"

    @property
    def progress(self) -> Progress | None:
        if not (reports := self._read_reports()) or not (bar := reports[-1]).get("total"):
            return None
        left_s = estimate_time_left(reports, time.time() - self._record.stat().st_mtime)
        return Progress(bar["prefix"], bar["n"], bar["total"], bar["unit"].strip(), left_s)

    @property
    def failure(self) -> Failure:
        if "error" in (report := self._last_report()):
            return Failure.from_json(report["error"], report)
        last_words = self._stderr.read_text("utf-8", errors="replace").strip().splitlines()  # of a crash
        return Failure(last_words[-1] if last_words else "It ended early, perhaps for lack of memory.")

    def cancel(self) -> None:
        self._is_cancelled = True
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        self._process.kill()
        self.wait()

    def wait(self) -> None:
        self._waiter.join()

    def _see_out(self, on_done: Callable[[], None]) -> None:
        self._process.wait()
        if self._has_succeeded():
            on_done()

    def _has_succeeded(self) -> bool:
        return self._last_report().get("status") in (0, 1)

    def _last_report(self) -> dict[str, Any]:
        return (self._read_reports(1) or [{}])[-1]

    def _read_reports(self, most: int = MOST_REPORTS) -> list[dict[str, Any]]:
        """The latest, without a line that is still being written."""
        with suppress(OSError):
            return list(map(json.loads, self._record.read_bytes().rsplit(b"\n", most + 1)[-most - 1 : -1]))
        return []
