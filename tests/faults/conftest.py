import pytest

from tests.faults.helpers import use_toy


@pytest.fixture
def toy(tmp_path, monkeypatch):
    use_toy(tmp_path, monkeypatch)
