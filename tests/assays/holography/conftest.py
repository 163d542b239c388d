import tempfile
from pathlib import Path

import pytest
import tifffile

from tests.holograms import OPTICS
from zoo.assays.holography.pipeline import ASSAY
from zoo.io.files import find_files
from zoo.settings import configure


@pytest.fixture
def measure(tmp_path):
    """Saves pixels as a TIFF, and gives its table of views and the folder of its side files."""

    def run(pixels, **settings):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        tifffile.imwrite(folder / "in.tif", pixels, photometric="minisblack")
        (file,) = find_files([folder], ASSAY.suffixes)
        found = ASSAY.analyze(file, configure(ASSAY.settings, OPTICS | settings), folder)
        return found.tables["views"], folder

    return run


@pytest.fixture
def weigh(measure):
    """The sorted masses of the views that are kept."""
    return lambda pixels, **settings: sorted(measure(pixels, **settings)[0].filter("kept")["dry_mass_pg"])
