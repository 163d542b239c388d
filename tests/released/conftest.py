import pytest

from tests.released.stored import restore


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The current folder holds what the release left."""
    monkeypatch.chdir(tmp_path)
    return restore(tmp_path)
