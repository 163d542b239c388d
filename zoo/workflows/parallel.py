"""Sharing folds and trials among processes, without ever waiting for one to start."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

import torch
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from zoo.progress import progress
from zoo.workflows.batch import serve

T = TypeVar("T")
HEAD_START_S = 1.0


def workers_and_threads(config: dict[str, Any], jobs: int) -> tuple[int, int]:
    """A worker for each core, unless the trainer needs the machine to itself; and torch's threads in each."""
    trainer = config["trainer"]
    is_alone = (
        torch.cuda.is_available() or torch.backends.mps.is_available() or trainer.get("devices", 1) != 1
    )
    workers = max(1, min(jobs, config["workers"] or (1 if is_alone else cpu_count())))
    return workers, config["threads"] or max(1, cpu_count() // workers)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def share_out(work: Callable[..., T], jobs: Sequence[tuple[Any, ...]], workers: int, what: str) -> list[T]:
    """``work(*job)`` for each job, in order.

    A new process takes seconds to import Lightning. So this one starts on the jobs at once, and the
    others join in when they are ready, if any job is left by then.
    """
    results: list[Future[T]] = [Future() for _ in jobs]
    waiting = deque(zip(jobs, results, strict=True))
    all_taken = threading.Event()
    pool = ProcessPoolExecutor(max(1, workers - 1), initializer=serve, initargs=(os.getpid(),))

    def take_jobs(call: Callable[..., T]) -> None:
        with suppress(IndexError):
            while True:
                job, result = waiting.popleft()
                try:
                    result.set_result(call(*job))
                except Exception as error:
                    result.set_exception(error)
                    waiting.clear()
                bar.update()

    def help_out() -> None:
        if not all_taken.wait(HEAD_START_S):
            with suppress(Exception):  # the pool is closed under a helper that came too late
                pool.submit(_prepare, work.__module__).result()
                take_jobs(lambda *job: pool.submit(work, *job).result())

    with progress(None, what, len(jobs)) as bar:
        try:
            for _ in range(workers - 1):
                threading.Thread(target=help_out, daemon=True).start()
            take_jobs(work)
            all_taken.set()
            return [_awaited(result) for result in results]
        finally:
            waiting.clear()
            all_taken.set()
            pool.shutdown(kill_workers=True)


def _awaited(result: Future[T]) -> T:
    while not wait([result], timeout=0.2).done:  # without a timeout, Ctrl-C would go unheard
        pass
    return result.result()


def _prepare(module: str) -> None:
    import_module(module)
