import os
from pathlib import Path

import pytest

import zoo
from tests.faults.helpers import contents, write
from zoo.io.files import MOST_NESTED_FOLDERS, find_files

pytestmark = pytest.mark.usefixtures("toy")
posix = pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")


def found():
    return [file.relative.as_posix() for file in find_files(["in"], [".txt"])]


@posix
def test_links_are_followed_but_no_file_is_found_twice_and_nothing_hangs():
    write({"in/b/1.txt": "", "in/c/2.txt": "", "elsewhere/3.txt": "", "beside.txt": "", "in/ReadMe.txt": ""})
    links = {"a": "b", "b/loop": "..", "b/to_c": "../c", "up": "..", "d": "../elsewhere", "self": "self"}
    for link, target in links.items():
        Path("in", link).symlink_to(target)
    os.mkfifo("in/pipe.txt")
    assert found() == ["b/1.txt", "c/2.txt", "d/3.txt"]


@posix
def test_a_broken_link_is_reported():
    write({"in/a.txt": "1"})
    Path("in/b.txt").symlink_to("gone")
    assert list(zoo.analyze("toy", "in", "out").failed) == ["in/b.txt"]


def test_data_are_found_beside_their_own_results_and_under_a_name_like_licence():
    write({"in/day1/a.txt": "1", "in/day1/b.txt": "2", "in/licensed NK/c.txt": "3", "in/LICENSE.txt": ""})
    zoo.analyze("toy", "in/day1/a.txt", "in/day1")
    zoo.analyze("toy", "in/day1/a.txt", "in/out")
    assert found() == ["day1/a.txt", "day1/b.txt", "licensed NK/c.txt"]
    assert [file.path.name for file in find_files(["in/day1"], [".txt"])] == ["a.txt", "b.txt"]


def test_nesting_has_a_limit():
    write({"in/" + "a/" * MOST_NESTED_FOLDERS + "1.txt": ""})
    assert len(found()) == 1
    write({"in/" + "a/" * MOST_NESTED_FOLDERS + "a/1.txt": ""})
    with pytest.raises(zoo.UserError, match="deep"):
        found()


def test_names_that_one_system_takes_for_the_same_get_outputs_of_their_own():
    write({"one/\u00e9.txt": "", "two/E\u0301.txt": ""})
    assert all("_" in file.stem for file in find_files(["one", "two"], [".txt"]))


def test_patterns_are_expanded_where_the_shell_does_not_and_a_name_may_begin_with_a_dash(cli):
    write({"in/a.txt": "1", "in/b.dat": "2", "-2+3.txt": "3"})
    cli("analyze", "toy", "-2+3.txt", str(Path("in/*.txt")), "-o", "out", "scale=2")
    assert contents("out/labels") == {"a.txt": "2.0", "-2+3.txt": "6.0"}
    assert "--fast" in cli("analyze", "toy", "in", "--fast", status=2).err
