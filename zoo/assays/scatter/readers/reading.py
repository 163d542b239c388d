"""Opening a trace of any format."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from zoo.assays.scatter.readers.binary import open_hdf5, open_npy, open_npz, open_tdms, open_wav
from zoo.assays.scatter.readers.clock import split_off_clocks
from zoo.assays.scatter.readers.text import open_text
from zoo.assays.scatter.readers.trace import Trace
from zoo.errors import UserError
from zoo.io.damage import report_damage
from zoo.io.tables.reading import is_workbook, read_table

_OPENERS = {
    **dict.fromkeys((".wav", ".w64", ".rf64", ".flac"), open_wav),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), open_hdf5),
    ".npy": open_npy,
    ".npz": open_npz,
    ".tdms": open_tdms,
}
TRACE_SUFFIXES = (*_OPENERS, ".csv", ".tsv")
FEWEST_SAMPLES = 1000


@contextmanager
def open_trace(path: Path) -> Iterator[Trace]:
    """A file with any other suffix is taken for a table."""
    with ExitStack() as opened:
        with report_damage(path):
            trace = split_off_clocks(path, _OPENERS.get(path.suffix.lower(), _open_table)(path, opened))
        yield trace


def is_trace(path: Path) -> bool:
    """A table may instead be a sample sheet, a matrix or another program's results."""
    if path.suffix.lower() in _OPENERS:
        return True
    with suppress(UserError), open_trace(path) as trace:
        return len(next(trace.read([0]))[0]) >= FEWEST_SAMPLES
    return False


def _open_table(path: Path, opened: ExitStack) -> Trace:
    if not is_workbook(path):
        return open_text(path, opened)
    table = read_table(path)
    names = list(filter(table.is_numeric, table.columns))
    columns = [table.numbers(name).to_numpy() for name in names]
    return Trace(names, lambda chosen: iter([[columns[index] for index in chosen]]))
