"""Sharing folds and trials among processes, without ever waiting for one to start."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from joblib import cpu_count

from zoo.errors import UserError
from zoo.pretrained.loading import resolve_device
from zoo.progress import progress
from zoo.workflows.running.workers import WorkerPool, await_results
from zoo.workflows.training.building import is_network

T = TypeVar("T")
HEAD_START_S = 1.0


def workers_and_threads(config: dict[str, Any], jobs: int) -> tuple[int, int]:
    """A worker for each core, unless the trainer needs the machine to itself; and torch's threads in each."""
    trainer = config["trainer"]
    is_alone = is_network(config) and (
        resolve_device("auto") != "cpu"
        or trainer.get("accelerator") in ("mps", "gpu")
        or trainer.get("devices", 1) != 1
    )
    workers = max(1, min(jobs, config["workers"] or (1 if is_alone else cpu_count())))
    return workers, config["threads"] or max(1, cpu_count() // workers)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:  # the model is scikit-learn's
        yield
        return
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

    def note_end(future: Future[T]) -> None:
        if future.exception():
            pool.drop_waiting_jobs()
        else:
            bar.update()

    with progress(None, what, len(jobs)) as bar, closing(WorkerPool(work, jobs, after)) as pool:
        for future in pool.futures:
            future.add_done_callback(note_end)
        for _ in range(workers - 1):
            pool.add_worker(delay_s=HEAD_START_S)
        try:
            pool.take_jobs(work)
            return await_results(pool.futures)
        except BrokenExecutor:
            raise UserError("A worker died, perhaps for lack of memory. Try fewer workers.") from None
