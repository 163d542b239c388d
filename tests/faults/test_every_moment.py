"""A run is cut off at each step that changes its folder. A copy made there is what a kill would leave."""

import os
import shutil
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

import zoo
from tests.faults.helpers import contents, results, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toy")]


@contextmanager
def before_each_step(act):
    def preceded(step):
        def wrapper(*args, **kwargs):
            act()
            return step(*args, **kwargs)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, preceded(getattr(os, name)))
        yield


def restore(copy):
    shutil.rmtree("out", ignore_errors=True)
    if Path(copy).exists():
        shutil.copytree(copy, "out")


def states_after_a_kill(command):
    numbers = count()
    ignored = shutil.ignore_patterns("lock")  # which Windows lets no one read
    with before_each_step(lambda: shutil.copytree("out", f"killed/{next(numbers)}", ignore=ignored)):
        command()
    for copy in Path("killed").iterdir():
        yield restore(copy)


def states_after_ctrl_c(command):
    for moment in count():
        restore("before")

        def press(moment=moment, steps=count()):  # noqa: B008
            if next(steps) == moment:
                raise KeyboardInterrupt

        try:
            with before_each_step(press):
                command()
            return
        except KeyboardInterrupt:
            yield


def first_simulation():
    return lambda: zoo.simulate("toy", "out")


def simulation_over_another():
    zoo.simulate("toy", "out", seed=1)
    return lambda: zoo.simulate("toy", "out", overwrite=True)


def analysis_with_a_new_setting_and_one_input_gone():
    write({"in/a.txt": "1", "in/b.txt": "2"})
    zoo.analyze("toy", "in", "out")
    write({"out/labels/a.txt": "corrected"})
    Path("in/b.txt").unlink()
    return lambda: zoo.analyze("toy", "in", "out", scale=3)


@pytest.mark.parametrize("states", [states_after_a_kill, states_after_ctrl_c])
@pytest.mark.parametrize(
    "prepare", [first_simulation, simulation_over_another, analysis_with_a_new_setting_and_one_input_gone]
)
def test_a_folder_holds_a_whole_result_or_no_record_and_the_same_command_mends_it(prepare, states):
    command = prepare()
    earlier = results("out")
    if earlier:
        shutil.copytree("out", "before")
    command()
    unbroken, kept = results("out"), contents("out/kept")
    restore("before")

    seen_without_record = 0
    for _ in states(command):
        if has_record := Path("out/run.json").exists():
            assert results("out") in (earlier, unbroken)
        seen_without_record += not has_record
        if not has_record or results("out") != unbroken:
            command()
        assert results("out") == unbroken
        assert contents("out/kept") == kept
    assert seen_without_record
