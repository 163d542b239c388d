"""Telling a full disk from other faults. Each library reports one in its own way."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.errors import UserError

SIGNS = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "not enough space on the disk",  # Windows
    "database or disk is full",  # SQLite
    "disk I/O error",
    " requested and ",  # NumPy's tofile, and so tifffile
)
NO_ROOM_BYTES = 1 << 16


def is_disk_full(error: BaseException | None) -> bool:
    if error is None:
        return False
    return any(sign in str(error) for sign in SIGNS) or is_disk_full(error.__cause__)


@contextmanager
def report_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_unexplained = not isinstance(error, UserError) and folder.is_dir()
        if is_disk_full(error) or (is_unexplained and shutil.disk_usage(folder).free < NO_ROOM_BYTES):
            raise no_space(folder) from error
        raise


def no_space(folder: Path) -> UserError:
    return UserError(
        f"There is no space left for {folder}: its disk, or that of temporary files, is full or takes no "
        "file so large.",
        setting="output",
        remedy="Free some space and run the same command again, or choose another -o.",
    )
