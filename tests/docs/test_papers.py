"""scripts/papers.py keeps what it has measured, and the page is what it writes."""

import re
import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

from tests.docs.pages import PAGES, ROOT


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("papers")


def test_a_measurement_is_taken_once_unless_it_is_named(papers, tmp_path, monkeypatch):
    results = iter([1, 2])
    measurements = SimpleNamespace(forest=lambda folder: {"score": next(results)})
    monkeypatch.setitem(sys.modules, "papers_measurements", measurements)
    scores = [papers.measured("forest", tmp_path, again)["score"] for again in (False, False, True, False)]
    assert scores == [1, 1, 2, 2]


def test_every_claim_has_its_measurement(papers):
    measurements = import_module("papers_measurements")
    assert [name for name in papers.measurement_names() if not hasattr(measurements, name)] == []


def test_the_page_has_every_claim_and_the_shipped_scores(papers):
    page, recorded = PAGES["papers"].read_text("utf-8"), {papers.RECORDED: papers.recorded_scores()}
    for claim in papers.claims():
        assert f"| {claim['claim']} |" in page
        if set(re.findall(r"\{(\w+)", claim.get("ours", ""))) == {papers.RECORDED}:
            assert claim["ours"].format_map(recorded) in page, "Run scripts/papers.py again."
