"""One thread does all the computing, which keeps the page alive and Matplotlib and Numba safe."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar

from nicegui import ui

from zoo.app.wording import to_ui_message
from zoo.errors import Failure, UserError
from zoo.workflows.batches.batch import attempt

T = TypeVar("T")
_thread = ThreadPoolExecutor(1)
_pending: set[object] = set()
IDLE_SECONDS = 0.05


async def compute(work: Callable[[], T], thread: ThreadPoolExecutor = _thread) -> T | Failure:
    _pending.add(future := thread.submit(attempt, lambda _: work(), None))
    future.add_done_callback(_pending.discard)
    return await asyncio.wrap_future(future)


async def wait_until_idle() -> None:
    """The pause lets a screen go from one piece of its work to the next."""
    was_idle = False
    while not (was_idle and not _pending):
        was_idle = not _pending
        await asyncio.sleep(IDLE_SECONDS)


async def compute_or_complain(work: Callable[[], T]) -> T | None:
    if isinstance(outcome := await compute(work), Failure):
        complain(outcome)
        return None
    return outcome


async def succeeds(work: Callable[[], object]) -> bool:
    """Tells the user if it does not."""
    return await compute_or_complain(lambda: [work()]) is not None


def complain(problem: Failure | str) -> None:
    dismiss = {"label": "Dismiss", "color": "white"}
    ui.notify(to_ui_message(problem), type="negative", multi_line=True, timeout=12_000, actions=[dismiss])


@contextmanager
def complaining() -> Iterator[None]:
    """For work that is done on the spot, such as an edit that may not be saved."""
    try:
        yield
    except UserError as error:
        complain(Failure.from_error(error))


class Latest(Generic[T]):
    """Recomputes something when asked. Of the requests that come meanwhile, only the last is worked on."""

    def __init__(
        self,
        work: Callable[[], T],
        show: Callable[[T | Failure], None],
        owner: ui.element,
        thread: ThreadPoolExecutor = _thread,
    ) -> None:
        self._work, self._show, self._owner, self._thread = work, show, owner, thread
        self._is_busy = self._is_stale = False

    async def refresh(self) -> None:
        self._is_stale = True
        if self._is_busy:
            return
        self._is_busy = True
        self._owner.classes("busy")
        try:
            while self._is_stale and not self._owner.is_deleted:
                self._is_stale = False
                outcome = await compute(self._work, self._thread)
                if not self._owner.is_deleted:
                    with self._owner:
                        self._show(outcome)
        finally:
            self._is_busy = False
            if not self._owner.is_deleted:
                self._owner.classes(remove="busy")
