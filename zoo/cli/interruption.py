"""Ending at once and without a traceback on Ctrl-C or SIGTERM, wherever they strike."""

import os
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import NoReturn

MESSAGE = "Interrupted. With the same -o, train, sweep and analyze go on from here."
GRACE_SECONDS = 5


class Interruption:
    """The first signal raises KeyboardInterrupt, so that a run can tidy up. It loses nothing if it cannot."""

    status = 0
    """What a shell expects after the signal, once one has come."""

    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:  # as in a background job
                signal.signal(number, self._on_signal)
        # A worker's locks are cleared up after a kill, with a warning that says nothing to a user.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        is_second, self.status = bool(self.status), 128 + number
        # An exception in the import of a compiled library may be lost, or crash it.
        if is_second or any("importlib" in at.f_code.co_filename for at, _ in traceback.walk_stack(frame)):
            self._end_now()
        sys.unraisablehook = lambda swallowed: None
        deadline = threading.Timer(GRACE_SECONDS, self._end_now)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    def _end_now(self) -> NoReturn:
        os.write(2, f"{MESSAGE}\n".encode())
        os._exit(self.status)
