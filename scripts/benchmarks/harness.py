"""What the benchmarks share: timing a command or a call, and choosing benchmarks by name."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import psutil

F = TypeVar("F", bound=Callable[..., Any])
CYTOZOO = Path(sys.executable).with_name("cytozoo")
LOOK_S = 0.02
LOOKS_PER_CENSUS = 10


@dataclass(frozen=True, order=True)
class Cost:
    """Of a command with its start-up, and of every process that it starts."""

    wall_s: float
    processor_s: float
    peak_mb: float


def measure(*command: object, until: Callable[[str], bool] | None = None) -> Cost:
    """A server is stopped when ``until``, which gets the first line that it prints, returns true."""
    began, has_ended = time.perf_counter(), threading.Event()
    processor_s, memory = dict[psutil.Process, float](), [0]

    def watch() -> None:
        while not has_ended.wait(LOOK_S):
            if len(memory) % LOOKS_PER_CENSUS == 1:  # which reads every process of the machine
                with contextlib.suppress(psutil.Error):
                    processor_s.update(
                        {child: 0.0 for child in root.children(True) if child not in processor_s}
                    )
            memory.append(0)
            for member in processor_s:
                with contextlib.suppress(psutil.Error):
                    processor_s[member] = sum(member.cpu_times()[:2])
                    memory[-1] += member.memory_info().rss

    with tempfile.TemporaryFile("w+") as errors:
        words, printed = list(map(str, command)), subprocess.PIPE if until else subprocess.DEVNULL
        with subprocess.Popen(words, stdout=printed, stderr=errors, text=True) as process:
            processor_s[root := psutil.Process(process.pid)] = 0.0
            (watcher := threading.Thread(target=watch)).start()
            try:
                failed = not until(process.stdout.readline()) if until else process.wait()
                wall_s = time.perf_counter() - began
            finally:
                has_ended.set()
                watcher.join()
                process.terminate()
        if failed:
            errors.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{errors.read()[-2000:]}")
    return Cost(wall_s, sum(processor_s.values()), max(memory) / 1e6)


def median_seconds(
    *calls: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each call's time once it is warm. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, own in zip(calls, times, strict=True):
            start = clock()
            call()
            own.append(clock() - start)
    return [statistics.median(own[1:]) for own in times]


def chosen(*benchmarks: F, names: Iterable[str]) -> Iterator[tuple[F, Path]]:
    """The benchmarks that are named, or else all. Each is announced, and gets an empty folder."""
    by_name, names = {benchmark.__name__: benchmark for benchmark in benchmarks}, list(names)
    if not set(names) <= set(by_name):
        sys.exit(sys.modules["__main__"].__doc__)
    pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, tbl_formatting="MARKDOWN")
    pl.Config(float_precision=2, tbl_width_chars=140, tbl_cols=20, tbl_rows=20, fmt_str_lengths=60)
    for name in names or by_name:
        print(f"\n{name}: {by_name[name].__doc__ or ''}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            yield by_name[name], Path(folder)
