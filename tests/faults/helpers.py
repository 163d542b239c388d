"""Files for the toy assay, and real processes to watch."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.workflows import toy_assay

COMMAND = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits deafness to it
from zoo.cli.main import main
sys.exit(main())
"""


def use_toy(folder, monkeypatch):
    """In this process, and in commands that start in ``folder``."""
    for package, place in toy_assay.install(folder / "plugin").items():
        monkeypatch.setattr(package, "__path__", [*package.__path__, place])
    monkeypatch.chdir(folder)
    write({"cytozoo_assays/own.py": f"from {toy_assay.__name__} import *"})


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def results(folder):
    """What a user sees in a folder, but for the files that hold the time."""
    files = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    others = (".cytozoo", "kept", "run.json", "report.html")
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(others)}


def visits(name):
    """The process and thread limit of each analysis of a file."""
    log = Path(name).with_suffix(".visits")
    return [line.split() for line in log.read_text("utf-8").splitlines()] if log.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def cytozoo(*words, first=""):
    """The command in a process group of its own, as in a terminal. ``first`` is Python to run before it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return running("-c", first + COMMAND, *words, start_new_session=True, **pipes)


@contextmanager
def file_size_limit(size):
    """As a full disk, for any file that grows beyond so many bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
