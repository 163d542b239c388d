"""A damaged file of any format is refused by name, or gives what is whole of it and says so."""

import shutil

import numpy as np
import pytest

from tests.io.formats import FORMATS, TABLE, frames, rows, stacks
from zoo.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Metadata segment not found")]

TRIALS = 10
WITH_CHECKSUMS = (".png", ".npz", ".xlsx", ".zip")


def outcome(read, path, content):
    path.write_bytes(content)
    try:
        return read(path)
    except UserError as error:
        message = str(error)
    assert path.name in message
    assert ". " in message, "a second sentence gives the remedy"
    return None


def check_cuts(read, path):
    content, (whole, notes) = path.read_bytes(), read(path)
    assert whole
    assert not notes
    for size in (0, len(content) - 9, *np.random.default_rng(0).integers(len(content), size=TRIALS)):
        if result := outcome(read, path, content[:size]):
            part, notes = result
            assert part == whole or (notes and part == whole[: len(part)]), f"cut at {size}"


def check_changes(read, path):
    content, whole, rng = np.fromfile(path, np.uint8), read(path), np.random.default_rng(0)
    for reach in np.resize([len(content), min(len(content), 400)], TRIALS):  # anywhere, and in the header
        changed = content.copy()
        changed[rng.integers(reach, size=3)] = rng.integers(256, size=3)
        result = outcome(read, path, changed.tobytes())
        assert result in (None, whole) or not path.name.endswith(WITH_CHECKSUMS)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "table.csv"])
def test_a_file_cut_short_never_passes_for_the_whole(name, tmp_path):
    write, read = FORMATS[name]
    write(tmp_path / name)
    check_cuts(read, tmp_path / name)


@pytest.mark.parametrize("name", FORMATS)
def test_changed_bytes_raise_nothing_but_a_message(name, tmp_path):
    write, read = FORMATS[name]
    write(tmp_path / name)
    check_changes(read, tmp_path / name)


def test_a_table_cut_inside_a_row_is_refused(tmp_path):
    content = TABLE.write_csv()
    (path := tmp_path / "a.csv").write_text(content[: content.rindex(",") - 1])
    with pytest.raises(UserError, match="ends in the middle of line 41"):
        rows(path)


@pytest.mark.parametrize("check", [check_cuts, check_changes])
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("nuclei/formats/example-zstack.nd2", stacks),
        ("nuclei/formats/xz-example.lif", stacks),
        ("nuclei/formats/xyz__multiple_images.czi", stacks),
        ("deformability/rtdc_gpl/cytoshot_blood.rtdc", frames),
        ("scatter/fcs/variable_int_example.fcs", rows),
    ],
)
def test_instruments_own_files(real_data, tmp_path, name, read, check):
    shutil.copyfile(real_data / name, path := tmp_path / name.rpartition("/")[2])
    check(read, path)
