"""Small files that claim to be huge are refused by a process with little memory and time."""

import json
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from tests.io.formats import FORMATS, text, write_workbook
from zoo.io import limits
from zoo.io.files import MOST_NESTED_FOLDERS
from zoo.io.images import open_stacks

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
CAPPED = """
import json, resource, sys
from pathlib import Path
from tests.io import formats
from zoo.errors import UserError
from zoo.io.documents import check_yaml

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
if sys.platform == "linux":
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30,) * 2)
for path, reader in json.loads(sys.argv[1]):
    try:
        print(getattr(formats, reader, check_yaml)(Path(path)))
    except UserError as error:
        print(error)
"""


def stating(shape, **options):
    def write(path):
        tifffile.imwrite(path, np.zeros((8, 8), "u1"), metadata=None, **options)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag, size in zip(
                ("ImageLength", "RowsPerStrip", "ImageWidth"), (shape[0], *shape), strict=True
            ):
                file.pages.first.tags[tag].overwrite(size)

    return write


def deep_stack(path):
    tifffile.imwrite(path, shape=(60, 10_000, 10_000), dtype="u1", photometric="minisblack")


def endless_ome(path):
    tifffile.imwrite(path, np.zeros((2, 8, 8), "u1"), ome=True, metadata={"axes": "TYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="2"', 'SizeT="2000000000"').encode())


def vast_png(path):
    FORMATS["grey.png"][0](path)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


def many_positions(path):
    tifffile.imwrite(path, np.zeros((200_000, 2, 2), "u1"), truncate=True, metadata={"axes": "RYX"})


def hollow(name, shape):
    def write(path):
        with h5py.File(path, "w") as file:
            file.create_dataset(name, shape, "u1", chunks=(1,) * len(shape))

    return write


def swollen(kind):
    """A zip whose directory states 4 GB for a member."""

    def write(path):
        FORMATS[kind][0](path)
        content = bytearray(path.read_bytes())
        struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 4_000_000_000)
        path.write_bytes(content)

    return write


def far_corner(path):
    write_workbook(path, data=[["a"], *[[]] * 7000, {"XFD": 1}])


def many_events(path):
    FORMATS["events.fcs"][0](path)
    # The instrument's name gives way, so that no offset moves.
    content = re.sub(rb"\$CYT(.)cytozoo", rb"$\1c", path.read_bytes(), count=1)
    path.write_bytes(re.sub(rb"\$TOT(.)40", rb"$TOT\g<1>40000000000", content, count=1))


CASES = {
    "plane.tif": (stating((100_000, 100_000)), "stacks", limits.PIXELS),
    "mask.tif": (stating((100_000, 100_000)), "labels", limits.PIXELS),
    "frame.tif": (stating((100_000, 100_000)), "frames", limits.PIXELS),
    "plane.png": (vast_png, "stacks", limits.PIXELS),
    "mask.png": (vast_png, "labels", limits.PIXELS),
    "frame.png": (vast_png, "frames", limits.PIXELS),
    "frame.rtdc": (hollow("events/image", (2, 100_000, 100_000)), "frames", limits.PIXELS),
    "deep.tif": (deep_stack, "stacks", limits.VALUES),
    "long.ome.tif": (endless_ome, "stacks", limits.PLANES),
    "positions.tif": (many_positions, "stacks", limits.SERIES),
    "film.tif": (stating((8, 8), description="ImageJ=1.54\nimages=2000000000\n"), "frames", limits.FRAMES),
    "film.rtdc": (hollow("events/image", (10**10, 8, 8)), "frames", limits.FRAMES),
    "trace.h5": (hollow("trace", (10**13,)), "samples", limits.SAMPLES),
    "events.fcs": (many_events, "rows", limits.ROWS),
    "wide.csv": (text("a," * 60_000 + "\n1"), "rows", limits.COLUMNS),
    "corner.xlsx": (far_corner, "rows", limits.SHEET_CELLS),
    "swollen.xlsx": (swollen("table.xlsx"), "rows", limits.UNPACKED_BYTES),
    "swollen.zip": (swollen("rois.zip"), "rois", limits.UNPACKED_BYTES),
    "deep.json": (text("[" * 100_000), "regions", limits.NESTING),
    "deep.xml": (text("<a>" * 100_000), "wells", limits.NESTING),
    "deep.yaml": (text("[" * 100_000), "yaml", limits.NESTING),
}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither these caps nor files with holes")
def test_each_limit_refuses_from_the_header(tmp_path):
    for name, (write, _, _) in CASES.items():
        write(tmp_path / name)
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(limits.TEXT_BYTES.most + 1)
    cases = CASES | {"long.csv": (None, "rows", limits.TEXT_BYTES)}
    calls = json.dumps([(str(tmp_path / name), reader) for name, (_, reader, _) in cases.items()])
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, calls], cwd=ROOT, text=True)
    for (name, (_, _, limit)), message in zip(cases.items(), printed.splitlines(), strict=True):
        assert name in message
        assert f"{limit.what}, over the limit of {limit.most:,}. {limit.remedy}." in message


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no files with holes")
def test_a_slide_scan_of_ten_channels_is_within_the_limits(tmp_path):
    shape, path = (10, 20_000, 20_000), tmp_path / "slide.tif"
    tifffile.imwrite(path, shape=shape, dtype="u1", photometric="minisblack", metadata={"axes": "CYX"})
    with open_stacks(path) as (stack,):
        assert tuple(stack.sizes.values()) == shape


def test_the_manual_states_every_limit():
    page = (ROOT / "docs/files.md").read_text("utf-8").partition("## Limits")[2]
    stated = {line for line in page.splitlines() if line.startswith("| ") and line[2].isdigit()}
    ours = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert stated == {f"| {limit.most:,} | {limit.what} |" for limit in ours}
    assert f"searched {MOST_NESTED_FOLDERS} deep" in page
