"""The manual builds, and leads nowhere that it should not."""

import re
import subprocess
import sys

import pytest

from tests.docs.pages import PAGES, ROOT, prose, sections

pytestmark = pytest.mark.slow


def test_the_site_builds_and_loads_nothing_from_the_network(tmp_path):
    """--strict also checks every link and anchor."""
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True
    )
    loads = re.compile(r"""(<link[^>]+href=|\ssrc=|url\(|@import )["']?(https?:)?//""")
    built = [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]
    assert tmp_path / "nuclei.html" in built
    assert not [path.name for path in built if loads.search(path.read_text("utf-8"))]


def test_links_from_outside_the_manual_lead_somewhere():
    for path in ROOT.glob("*.md"):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)", prose(path.stem)):
            assert (ROOT / target).exists(), f"{path.name} links to {target}"
            if anchor:
                headings = sections(prose((ROOT / target).stem), "#+")
                assert anchor in [
                    re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
                ]


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/(\w+)\.md", prose("README")))
    assert linked == {page for page, path in PAGES.items() if path.parent.name == "docs"}
