"""Worker processes. They are spawned on every system, and never import the caller's script."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from zoo.garbage_collection import tune_collector

POLL_SECONDS = 0.2
"""An endless wait would not hear Ctrl-C once Polars is imported, nor on Windows."""


class Worker:
    """One process to an executor, so that a crash can be laid at one job's door."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(1, env=environment, initializer=_serve, initargs=(os.getpid(),))
        self._submitting = threading.Lock()
        self._last: Future[Any] | None = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self._submitting, _holding_back_ctrl_c():  # the first job starts the process
            self._last = self._executor.submit(function, *arguments)
            return self._last

    def stop(self) -> None:
        with self._submitting:
            # loky trips over a job that it has yet to send.
            while self._last and not (self._last.running() or self._last.done()):
                time.sleep(0.001)
            self._executor.shutdown(kill_workers=True)


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A new process inherits this, and so prints no traceback if Ctrl-C comes while it starts."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # whose start would let signals through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    from joblib.externals.loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # a large input is no reason to restart
    tune_collector()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(1)
