"""Telling a full disk from other faults. The error's number tells, or else the free space."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.errors import UserError

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, *([112] if os.name == "nt" else [])}
"""A full disk, a spent quota, too large a file, and Windows' own number for the first."""
NO_ROOM_BYTES = 1 << 16


def is_disk_full(error: BaseException | None) -> bool:
    """By the error's number, or that of its cause."""
    if error is None:
        return False
    # Libraries in Rust give the number only in the message. NumPy's tofile reports a short write with none.
    numbers = {getattr(error, "errno", None), *map(int, re.findall(r"(?:os error|Errno) (\d+)", str(error)))}
    is_short_write = re.search(r"\d requested and \d+ written", str(error))
    in_sqlite = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    return bool(numbers & NO_ROOM or is_short_write or in_sqlite) or is_disk_full(error.__cause__)


@contextmanager
def report_full_disk(folder: Path, setting: str | tuple[()] = "output") -> Iterator[None]:
    """``setting`` is the one that chose the folder, if any."""
    try:
        yield
    except Exception as error:
        is_unexplained = not isinstance(error, UserError) and folder.is_dir()
        if is_disk_full(error) or (is_unexplained and shutil.disk_usage(folder).free < NO_ROOM_BYTES):
            raise no_space(folder, setting) from error
        raise


def no_space(folder: Path, setting: str | tuple[()] = "output") -> UserError:
    return UserError(
        f"There is no space left for {folder}: its disk, or that of temporary files, is full or takes no "
        "file so large.",
        setting=setting,
        remedy="Free some space and run the same command again"
        + (", or choose another -o." if setting else "."),
    )
