import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from zoo.cli.main import main
from zoo.garbage_collection import tune_collector

tune_collector()  # as the command does
os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("CYTOZOO_DATA")):
        pytest.skip("CYTOZOO_DATA is not set")
    return Path(folder).absolute()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The command line, in an empty folder. It must end with ``status``, and look up no other host."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ".wandb"))
    looked_up = []

    def only_loopback(host, *args, real=socket.getaddrinfo, **kwargs):
        if host not in (None, "localhost", "127.0.0.1", "::1", socket.gethostname()):
            looked_up.append(host)
            raise socket.gaierror(host)
        return real(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)

    def run(*words, status=0):
        outcome = Outcome(main([str(word) for word in words]), *capsys.readouterr())
        assert outcome.status == status, outcome.out + outcome.err
        assert not looked_up
        return outcome

    return run


@pytest.fixture
def metrics():
    return lambda folder: json.loads(Path(folder, "metrics.json").read_text("utf-8"))
