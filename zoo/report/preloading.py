"""Importing Matplotlib while the work that a report waits for is still going on."""

from importlib import import_module
from threading import Thread


def preload_matplotlib() -> None:
    """It is a third of a short command, whose Polars, ONNX Runtime and numba leave the interpreter free."""
    Thread(target=import_module, args=["matplotlib.figure"]).start()
