"""Whatever a format's library raises on a damaged file is reported as that file's fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from zoo.errors import UserError
from zoo.io import limits


@contextmanager
def report_damage(path: Path, kind: str = "") -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"{path} may not be read. Close it in other programs, or ask for access.") from error
    except MemoryError as error:
        raise UserError(
            f"{path} needs more memory than is free. Split it, or if it is small, copy it again."
        ) from error
    except BaseException as error:
        # A library in Rust raises a class of its own, which is no Exception and cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        reason = reason.partition("\n")[0].rstrip(".")[:200] or "it is damaged"
        raise UserError(
            f"{path} cannot be read as {kind or path.suffix[1:].upper() or 'data'} ({reason}). "
            "Check that it was copied whole, or export it again."
        ) from error


def check_zip(path: Path, archive: ZipFile) -> None:
    limits.UNPACKED_BYTES.check(path, sum(member.file_size for member in archive.infolist()))
    if damaged := archive.testzip():
        raise ValueError(f"{damaged} in it is damaged")
