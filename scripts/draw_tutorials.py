"""Run the tutorials at their full size, and put the figures that they save in docs/figures.

python scripts/draw_tutorials.py [tutorial_sweep ...]
"""

import shlex
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.docs.pages import PAGES, ROOT, blocks
from zoo.cli.main import main


def follow_page(page: str) -> None:
    for block in blocks(page):
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.code, "utf-8")
        elif block.language == "python":
            exec(block.code, {})
        elif block.language == "bash":
            for line in block.code.splitlines():
                if main(shlex.split(line, comments=True)[1:]):
                    sys.exit(f"{page} failed at: {line}")


def keep_figures() -> None:
    for path in Path().glob("*.png"):
        Image.open(path).convert("RGB").save(ROOT / "docs/figures" / path.name, optimize=True)


if __name__ == "__main__":
    for page in sys.argv[1:] or [page for page in PAGES if page.startswith("tutorial_")]:
        with TemporaryDirectory() as folder, chdir(folder):
            follow_page(page)
            keep_figures()
