"""Opening a trace of any format."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io.fcs import FCS_SUFFIXES
from zoo.io.traces.binary import open_hdf5, open_npy, open_npz, open_tdms, open_wav
from zoo.io.traces.clock import without_clocks
from zoo.io.traces.text import open_text
from zoo.io.traces.trace import Trace

_OPENERS = {
    **dict.fromkeys((".wav", ".w64", ".rf64", ".flac"), open_wav),
    **dict.fromkeys((".csv", ".tsv"), open_text),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), open_hdf5),
    ".npy": open_npy,
    ".npz": open_npz,
    ".tdms": open_tdms,
}
TRACE_SUFFIXES = tuple(_OPENERS)


@contextmanager
def open_trace(path: Path) -> Iterator[Trace]:
    """A file with any other suffix is taken for text."""
    if path.suffix.lower() in FCS_SUFFIXES:
        raise UserError(f"{path} holds events, not a trace. Give it to predict, or to train as data.path.")

    def read(chosen: Sequence[int]) -> Iterator[Sequence[np.ndarray]]:
        with _blaming(path):
            yield from trace.read(chosen)

    with ExitStack() as opened:
        with _blaming(path):
            trace = without_clocks(path, _OPENERS.get(path.suffix.lower(), open_text)(path, opened))
        yield replace(trace, read=read)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(f"{path} cannot be read ({reason}). Copy or export it again.") from error
