"""An audit hook for every Python process of a command. It records each use of the network, and blocks it."""

import os
import sys
from pathlib import Path

LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")


def watching(folder):
    """The line for sitecustomize.py."""
    return f"import {__name__}; {__name__}.watch({str(folder)!r})"


def watch(folder):
    def hook(event, arguments):
        is_address = event in SENDS and isinstance(arguments[1], tuple)
        # On Windows, the two ends of a pair within one process meet on the loopback.
        if event in LOOKUPS or (is_address and not sys._getframe(1).f_code.co_name.endswith("socketpair")):
            with log.open("a", encoding="utf-8") as file:
                print(event, arguments, file=file)
            raise OSError("The test blocks the network.")

    (log := Path(folder, f"{os.getpid()}.network")).touch()
    sys.addaudithook(hook)


def watched_processes(folder):
    return {log.stem for log in Path(folder).glob("*.network")}


def attempts(folder):
    return [line for log in Path(folder).glob("*.network") for line in log.read_text("utf-8").splitlines()]
