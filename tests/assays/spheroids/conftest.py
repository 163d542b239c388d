import pytest

import zoo
from zoo.assays.spheroids import report


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """A table's results, without the figures, which take most of the time."""
    monkeypatch.setattr(report, "sections", lambda *given: [])

    def run(table, **settings):
        table.write_csv(tmp_path / "sizes.csv")
        return zoo.analyze("spheroids", tmp_path / "sizes.csv", tmp_path / "out", **settings).tables

    return run
