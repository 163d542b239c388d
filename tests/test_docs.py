"""The manual's commands and examples run as they stand, on tiny files with the names that it uses."""

import re
import shlex
from pathlib import Path

import pytest

from tests import tiny

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ("train", "crossval", "predict", "explain", "export", "sweep", "scale", "extending")
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page, cli):
    for datamodule in ("FeatureData", "TrackData", "ImageData"):
        tiny.WRITERS[datamodule]()
    commands = 0
    for language, file, code in BLOCK.findall((DOCS / f"{page}.md").read_text("utf-8")):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "bash":
            for line in code.splitlines():
                cli(*shlex.split(line.removeprefix("cytozoo ")))
                commands += 1
    assert commands


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
