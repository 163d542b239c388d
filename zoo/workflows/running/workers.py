"""Worker processes. They are spawned on every system, and never import the caller's script."""

import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, Generic, TypeVar

from zoo.garbage_collection import tune_collector

T = TypeVar("T")
POLL_SECONDS = 0.2
"""An endless wait would not hear Ctrl-C once Polars is imported, nor on Windows."""


class WorkerPool(Generic[T]):
    """``function(*job)`` for each job, begun in order by whichever process is free.

    Each worker has an executor of its own, so that a crash fails one job, and a thread that feeds it.
    ``after`` is how many of the first jobs each must wait for.
    """

    def __init__(
        self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], after: Sequence[int] | None = None
    ) -> None:
        self.futures: list[Future[T]] = [Future() for _ in jobs]
        self._function = function
        # loky replaces a worker whose memory has grown, and loses no job by it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        self._waiting = deque(zip(jobs, self.futures, after or [0] * len(jobs), strict=True))
        self._lock, self._is_closed = threading.Lock(), False
        self._last_jobs: dict[Any, Future[Any]] = {}
        """Of each executor."""

    def add_worker(self, environment: Mapping[str, str] | None = None, delay_s: float = 0) -> None:
        """With ``delay_s``, it starts if jobs are left by then, and takes none until its imports are done."""
        threading.Thread(target=self._feed_worker, args=[environment, delay_s], daemon=True).start()

    def add_thread(self) -> None:
        """A worker within this process."""

        def work() -> None:
            with suppress(BaseException):  # the job's future has the error
                self.take_jobs(self._function)

        threading.Thread(target=work, daemon=True).start()

    def take_jobs(self, call: Callable[..., T]) -> None:
        """``call(*job)`` in this thread, until no job is left or one raises."""
        while True:
            try:
                job, future, needed = self._waiting.popleft()
            except IndexError:
                return
            try:
                await_results(self.futures[:needed])
                result = call(*job)
            except BaseException as error:
                future.set_exception(error)
                raise
            future.set_result(result)

    def drop_waiting_jobs(self) -> None:
        self._waiting.clear()

    def close(self) -> None:
        self.drop_waiting_jobs()
        with self._lock:
            self._is_closed = True
            for executor, last in self._last_jobs.items():
                while not (last.running() or last.done()):  # loky trips over a job that it has yet to send
                    time.sleep(0.001)
                executor.shutdown(kill_workers=True)

    def _feed_worker(self, environment: Mapping[str, str] | None, delay_s: float) -> None:
        executor: Any = None

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            from joblib.externals.loky import ProcessPoolExecutor

            nonlocal executor
            with self._lock:
                if self._is_closed:
                    raise CancelledError
                executor = executor or ProcessPoolExecutor(
                    1, env=environment, initializer=_serve, initargs=(os.getpid(),)
                )
                with _block_ctrl_c():  # the first job starts the process
                    self._last_jobs[executor] = future = executor.submit(function, *arguments)
            return future.result()

        time.sleep(delay_s)
        with suppress(BaseException):  # it came too late, or could not start: the others do its share
            if delay_s and self._waiting:
                call(_import, self._function.__module__)
            while self._waiting:
                with suppress(BaseException):  # the job's future has the error
                    self.take_jobs(partial(call, self._function))
                executor = None


def await_results(futures: Sequence[Future[T]]) -> list[T]:
    """In order, up to the first that raises."""
    results = []
    for future in futures:
        while not wait([future], POLL_SECONDS).done:
            pass
        results.append(future.result())
    return results


def _import(module: str) -> None:
    import_module(module)


@contextmanager
def _block_ctrl_c() -> Iterator[None]:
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
