"""Sharing folds and trials among processes, without ever waiting for one to start."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

import torch
from joblib import cpu_count

from zoo.errors import UserError
from zoo.progress import progress
from zoo.workflows.running.workers import POLL_SECONDS, Worker

T = TypeVar("T")
HEAD_START_S = 1.0


def workers_and_threads(config: dict[str, Any], jobs: int) -> tuple[int, int]:
    """A worker for each core, unless the trainer needs the machine to itself; and torch's threads in each."""
    trainer = config["trainer"]
    has_gpu = torch.cuda.is_available() or trainer.get("accelerator") in ("mps", "gpu")
    is_alone = has_gpu or trainer.get("devices", 1) != 1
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


def parallel_map(
    work: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    workers: int,
    what: str,
    after: Sequence[int] | None = None,
) -> list[T]:
    """``work(*job)`` for each job, in order. ``after`` is how many of the first jobs each must wait for.

    A new process takes seconds to import Lightning. So this one starts on the jobs at once, and the
    others join in when they are ready, if any job is left by then.
    """
    results: list[Future[T]] = [Future() for _ in jobs]
    waiting = deque(zip(jobs, results, after or [0] * len(jobs), strict=True))
    all_taken, starting, helpers = threading.Event(), threading.Lock(), []

    def take_jobs(call: Callable[..., T]) -> None:
        while True:
            try:
                job, result, needed = waiting.popleft()
            except IndexError:
                return
            try:
                _awaited(results[:needed])
                result.set_result(call(*job))
            except BaseException as error:
                result.set_exception(error)
                waiting.clear()
                raise
            bar.update()

    def help_out() -> None:
        all_taken.wait(HEAD_START_S)
        with suppress(BaseException):  # its job's result has the error, or the helper came too late
            with starting:
                if all_taken.is_set():
                    return
                helpers.append(helper := Worker())
            helper.submit(_prepare, work.__module__).result()
            take_jobs(lambda *job: helper.submit(work, *job).result())

    with progress(None, what, len(jobs)) as bar:
        try:
            for _ in range(workers - 1):
                threading.Thread(target=help_out, daemon=True).start()
            take_jobs(work)
            all_taken.set()
            return _awaited(results)
        except BrokenExecutor:
            raise UserError("A worker died, perhaps for lack of memory. Try fewer workers.") from None
        finally:
            waiting.clear()
            all_taken.set()
            with starting:
                for helper in helpers:
                    helper.stop()


def _awaited(results: Sequence[Future[T]]) -> list[T]:
    def outcome(result: Future[T]) -> T:
        while not wait([result], POLL_SECONDS).done:
            pass
        return result.result()

    return list(map(outcome, results))


def _prepare(module: str) -> None:
    import_module(module)
