"""One function over many jobs: on this machine's cores or on a Dask cluster. A job fails alone."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from zoo.errors import UserError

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


@dataclass(frozen=True)
class Failure:
    reason: str


CRASH = Failure("Its worker died. The file may be damaged, or need more memory: try fewer workers.")


def attempt(function: Callable[[J], R], job: J) -> R | Failure:
    """Do one job in this process."""
    try:
        return function(job)
    except UserError as error:
        return Failure(str(error))
    except Exception as error:
        log.debug("A job failed.", exc_info=True)
        return Failure(f"{type(error).__name__}: {error}")


def on_cores(
    function: Callable[[J], R], jobs: Mapping[str, J], workers: int | None = None
) -> Generator[tuple[str, R | Failure]]:
    """Each job's name and outcome as it ends, from fresh processes of one thread each."""
    from joblib.externals import loky

    def new_worker() -> Any:
        # A pool apiece: a crash breaks its whole pool, and must be laid at one job's door.
        pool = loky.ProcessPoolExecutor(1, env=ONE_THREAD, initializer=serve, initargs=(os.getpid(),))
        pools.append(pool)
        return pool

    pools: list[Any] = []
    waiting = deque(jobs)
    running: dict[Future[R | Failure], tuple[str, Any]] = {}
    try:
        idle = [new_worker() for _ in range(min(workers or loky.cpu_count(), len(jobs)))]
        while waiting or running:
            while waiting and idle:
                name, worker = waiting.popleft(), idle.pop()
                running[worker.submit(attempt, function, jobs[name])] = name, worker
            # An endless wait would not hear Ctrl-C once Polars is imported, nor on Windows.
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                name, worker = running.pop(future)
                crashed = future.exception() is not None
                idle.append(new_worker() if crashed else worker)
                yield name, CRASH if crashed else future.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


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


def serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    import psutil

    def end_with_parent() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
