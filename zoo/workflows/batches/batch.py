"""One function over many jobs: on this machine's cores or on a Dask cluster. A job fails alone."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import TypeVar

from zoo.errors import Failure, UserError
from zoo.workflows.running.full_disk import is_disk_full
from zoo.workflows.running.workers import POLL_SECONDS, Worker

J = TypeVar("J")
R = TypeVar("R")
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "POLARS_MAX_THREADS",
        "TIFFFILE_NUM_THREADS",
    ),
    "1",
)
CONNECT_SECONDS = 10
log = logging.getLogger(__name__)


CRASH = Failure("Its worker died. The file may be damaged, or need more memory: try fewer workers.")
FULL_DISK = Failure("There is no space left on the disk. Free some, and try again.")
"""No fault of the job's."""


def attempt(function: Callable[[J], R], job: J) -> R | Failure:
    """Do one job in this process."""
    try:
        return function(job)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in Polars is no Exception
        log.debug("A job failed.", exc_info=True)
        if is_disk_full(error):
            return FULL_DISK
        if isinstance(error, UserError):
            return Failure.from_error(error)
        return Failure(f"{type(error).__name__}: {error}")


def on_cores(
    function: Callable[[J], R], jobs: Mapping[str, J], workers: int | None = None
) -> Generator[tuple[str, R | Failure]]:
    """Each job's name and outcome as it ends, from fresh processes of one thread each."""
    from joblib import cpu_count

    def hand_out(worker: Worker | None = None) -> None:
        if worker is None:
            started.append(worker := Worker(ONE_THREAD))
        name = waiting.popleft()
        running[worker.submit(attempt, function, jobs[name])] = name, worker

    started: list[Worker] = []
    waiting = deque(jobs)
    running: dict[Future[R | Failure], tuple[str, Worker]] = {}
    try:
        for _ in range(min(workers or cpu_count(), len(jobs))):
            hand_out()
        while running:
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                name, worker = running.pop(future)
                has_crashed = future.exception() is not None
                if waiting:
                    hand_out(None if has_crashed else worker)
                yield name, CRASH if has_crashed else future.result()
    finally:
        for worker in started:
            worker.stop()


def on_cluster(
    function: Callable[[J], R], jobs: Mapping[str, J], scheduler: str
) -> Generator[tuple[str, R | Failure]]:
    """Each job's name and outcome as it ends. Dask gives a lost worker's jobs to the others."""
    from distributed import Client, KilledWorker, as_completed
    from distributed.comm import get_address_host_port

    def outcomes(*names: str) -> Generator[tuple[str, R | Failure]]:
        futures = {client.submit(attempt, function, jobs[name], pure=False): name for name in names}
        for future in as_completed(futures, loop=client.loop):
            with suppress(KilledWorker):
                yield futures.pop(future), future.result()

    try:
        get_address_host_port(scheduler)  # a Client with a malformed address hangs as it is discarded
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("Waiting for a worker to join %s.", scheduler)
        unfinished = dict.fromkeys(jobs)
        for name, outcome in outcomes(*jobs):
            del unfinished[name]
            yield name, outcome
        # Dask also blames the jobs that shared a worker with the one that killed it.
        for name in unfinished:
            alone = dict(outcomes(name)) if len(unfinished) > 1 else {}
            yield name, alone.get(name, CRASH)
