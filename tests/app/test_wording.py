import pickle
import time

import pytest

from zoo.app.jobs import Job, estimate_time_left
from zoo.app.wording import label_settings, to_ui_message
from zoo.errors import Failure, UserError


@pytest.mark.parametrize(
    ("setting", "remedy", "shown"),
    [
        ("pixel_size_um", "Give it, such as pixel_size_um=0.26.", "Give it, such as “Pixel size” = 0.26."),
        ("channel", "Set channel= to one of: DAPI.", "Set “Channel” to one of: DAPI."),
        (
            ("channel", "z_step_um"),
            "Check the channel and z_step_um.",
            "Check the channel and “Distance between planes”.",
        ),
        ("overwrite", "Choose another -o, or add overwrite=true.", "Move it out of the experiment's folder."),
        (
            (),
            "Train one with `cytozoo train data.path=A`. Then go on.",
            "Train one under Models. Then go on.",
        ),
        ((), "Name it with data.label=COLUMN.", "Name it with “Column of classes”."),
    ],
)
def test_an_error_names_its_settings_as_the_form_does(setting, remedy, shown):
    problem = "/lab/channel=2/z_step_um.tif has no column 'z_step_um'."
    error = pickle.loads(pickle.dumps(UserError(problem, setting=setting, remedy=remedy)))
    assert (str(error), error.message, error.setting) == (f"{problem} {remedy}", problem, setting)
    assert to_ui_message(Failure.from_error(error)) == f"{problem} {shown}"


def test_a_note_names_the_settings_of_its_run_as_the_form_does():
    assert (
        label_settings("z_step_um= gives it; x=1.", ["z_step_um"])
        == "“Distance between planes” gives it; x=1."
    )


def test_the_time_left_does_not_count_the_start_up():
    reports = [{"n": n, "total": 26, "initial": 0, "elapsed": (n > 0) * (3 + n / 2)} for n in range(27)]
    assert [estimate_time_left(reports[: n + 1], 0) for n in (0, 1, 3, 20)] == [None, None, 11.5, 3]
    assert estimate_time_left(reports[:4], 5) > 11.5
    assert estimate_time_left([reports[0], reports[2]], 5) > 0  # two steps came in one report, and then none
    slow = [reports[0], reports[1] | {"elapsed": 600}]
    assert estimate_time_left(slow, 0) == 25 * 600


def test_a_job_hands_over_its_error_as_data(tmp_path):
    (cells := tmp_path / "cells.csv").write_text("label,size\na,1\nb,2\n")
    job = Job(["compare", str(cells), "value=size", "alpha=2", "-o", str(tmp_path / "out")])
    while job.state == "running":
        time.sleep(0.05)
    remedy = "input should be less than 1."
    assert job.failure == Failure(f"alpha=2: {remedy}", ("alpha",), remedy)
