import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import zoo
from tests.faults.helpers import contents, running, use_toy, visits, wait_until, write
from tests.workflows import toy_assay
from zoo.errors import UserError


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    use_toy(tmp_path, monkeypatch)


def analyze(inputs="in", **settings):
    return zoo.analyze("toy", inputs, "out", **{"workers": 1} | settings)


@pytest.mark.slow
def test_bad_files_fail_alone_even_when_they_kill_their_worker():
    write({"in/a.txt": "1 2", "in/b.txt": "crash", "in/c.txt": "refuse", "in/d.txt": "x", "in/e.txt": ""})
    result = analyze(workers=2)
    b, c, d = (str(Path("in", f"{name}.txt")) for name in "bcd")
    assert list(result.failed) == [b, c, d]
    assert "worker died" in result.failed[b]
    assert result.failed[c] == f"{c} is refused."
    assert result.tables["totals"]["total"].to_list() == [3, 0]
    assert contents("out/labels") == {"a.txt": "3.0", "e.txt": "0.0"}
    assert result.notes == [f"{Path('in/e.txt')}: It is empty."]
    inputs = json.loads(Path("out/run.json").read_text())["inputs"]
    assert len(inputs) == 5
    assert inputs[2] == {"file": c, "outcome": f"{c} is refused.", "settings": ["scale"], "remedy": ""}
    assert visits("in/a.txt")[0][1] == "1"
    assert {path.suffix for path in Path("out/.cytozoo").rglob("*.*")} == {".json", ".npz", ".arrows"}


@pytest.mark.parametrize("names", ["a", "ab"])
def test_one_or_two_small_inputs_need_no_worker(names):
    write({f"in/{name}.txt": "1" for name in names})
    analyze(workers=None)
    assert visits("in/a.txt")[0][0] == str(os.getpid())


def test_no_usable_input_is_an_error_that_leaves_nothing():
    write({"in/a.txt": "refuse"})
    with pytest.raises(UserError, match=r"a\.txt is refused"):
        analyze()
    assert not Path("out").exists()


@pytest.mark.slow
def test_only_what_changed_is_redone():
    write({"in/a.txt": "1", "offset": "10"})

    def outcome(**settings):
        return analyze(offset="offset", **settings).summary.row(0)[1], len(visits("in/a.txt"))

    assert outcome() == (11, 1)
    assert outcome(heading="sum", workers=3) == (11, 1)
    assert outcome(scale="2") == (12, 2)
    write({"offset": "20"})
    assert outcome(scale=2) == (22, 3)
    before = Path("in/a.txt").stat()
    write({"in/a.txt": "2"})
    os.utime("in/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcome(scale=2) == (24, 4)
    Path("out/labels/a.txt").unlink()
    assert outcome(scale=2) == (24, 5)
    assert outcome(scale=2, overwrite=True) == (24, 6)
    assert contents("out/labels") == {"a.txt": "24.0"}


def test_a_changed_checkpoint_redoes_inputs(monkeypatch):
    write({"in/a.txt": "1"})
    for digest in ("old", "old", "new"):
        monkeypatch.setitem(vars(toy_assay.ASSAY), "checkpoints", lambda _, digest=digest: {"net": digest})
        analyze()
    assert len(visits("in/a.txt")) == 2
    assert json.loads(Path("out/run.json").read_text())["checkpoints"] == {"net": "new"}


def test_a_checkpoint_that_only_the_summary_uses_redoes_nothing(monkeypatch):
    write({"in/a.txt": "1"})
    monkeypatch.setitem(vars(toy_assay.ASSAY), "checkpoints", lambda settings: {settings.heading: "digest"})
    analyze()
    analyze(heading="mine")
    assert len(visits("in/a.txt")) == 1


def test_outdated_side_files_go_and_the_users_stay():
    write({"in/a.txt": "1", "in/sub/b.txt": "2"})
    analyze()
    write({"out/labels/mine.txt": "mine", "out/labels/a.txt": "corrected"})
    analyze(side_folder="phase")
    assert [path.name for path in Path("out/labels").iterdir()] == ["mine.txt"]
    assert contents("out/kept") == {"labels/a.txt": "corrected"}


def test_a_command_on_some_inputs_loses_nothing_of_the_others():
    write({"in/a.txt": "1", "in/b.txt": "2"})
    analyze()
    both = Path("out/values.csv").read_text("utf-8")
    result = analyze("in/a.txt", scale=5)
    assert result.tables["values"]["value"].to_list() == [5]
    assert "b.txt" in result.notes[0]
    assert contents("out/labels") == {"a.txt": "5.0", "b.txt": "2.0"}
    assert next(Path("out/kept").glob("*/values.csv")).read_text("utf-8") == both
    assert analyze().notes == []
    assert Path("out/values.csv").read_text("utf-8") == both
    assert len(visits("in/b.txt")) == 1
    analyze("in/a.txt", overwrite=True)
    assert contents("out/labels") == {"a.txt": "1.0"}


def test_the_results_of_an_input_that_is_away_wait_in_kept():
    write({"in/a.txt": "1", "in/b.txt": "2"})
    analyze()
    Path("in/b.txt").rename("archived")
    assert analyze().summary["total"].to_list() == [1]
    assert (contents("out/labels"), contents("out/kept/labels")) == ({"a.txt": "1.0"}, {"b.txt": "2.0"})
    Path("archived").rename("in/b.txt")
    assert analyze().summary["total"].to_list() == [1, 2]
    assert contents("out/labels") == {"a.txt": "1.0", "b.txt": "2.0"}
    assert len(visits("in/b.txt")) == 1


@pytest.mark.slow
def test_a_namesake_from_another_folder_does_not_destroy_labels():
    write({"monday/a.txt": "1", "tuesday/a.txt": "2"})
    analyze("monday")
    analyze("tuesday")
    assert (contents("out/labels"), contents("out/kept/labels")) == ({"a.txt": "2.0"}, {"a.txt": "1.0"})
    analyze("monday")
    assert (contents("out/labels"), len(visits("monday/a.txt"))) == ({"a.txt": "1.0"}, 1)
    assert list(contents("out/kept/labels").values()) == ["2.0"]


def test_a_table_that_the_user_wrote_in_is_kept():
    write({"in/a.txt": "1"})
    analyze()
    analyze(scale=2)
    assert not Path("out/kept").exists()
    write({"out/totals.csv": "my remarks"})
    assert "are kept" in analyze().notes[0]
    assert next(Path("out/kept").glob("*/totals.csv")).read_text("utf-8") == "my remarks"


@pytest.mark.parametrize("part", ["inputs/*/record.json", "inputs/*/*.arrows", "inputs/*/*.npz", "*.json"])
@pytest.mark.slow
def test_damaged_findings_are_made_again(part):
    write({"in/a.txt": "1 2"})
    first = analyze()
    damaged = next(Path("out/.cytozoo").glob(part))
    damaged.write_bytes(bytes(damaged.stat().st_size))
    os.utime(damaged, (0, 0))
    again = analyze()
    assert all(again.tables[name].equals(table) for name, table in first.tables.items())
    assert contents("out/labels") == {"a.txt": "3.0"}


def test_corrections_in_place_are_never_lost():
    write({"in/a.txt": "1"})
    analyze()
    for scale in (2, 3):
        write({"out/labels/a.txt": f"correction {scale}"})
        assert "Edited since" in analyze(scale=scale - 1).notes[0]
        assert "are kept" in analyze(scale=scale).notes[0]
    assert contents("out/kept/labels") == {"a.txt": "correction 2", "a_2.txt": "correction 3"}
    assert contents("out/labels") == {"a.txt": "3.0"}


def test_a_strangers_file_is_not_replaced():
    write({"in/a.txt": "1", "out/labels/a.txt": "ground truth"})
    for _ in range(2):
        with pytest.raises(UserError, match="overwrite=true"):
            analyze()
    assert contents("out/labels") == {"a.txt": "ground truth"}
    analyze(overwrite=True)
    assert contents("out/kept") == {"labels/a.txt": "ground truth"}


def test_results_are_never_read_as_inputs():
    write({"in/a.txt": "1"})
    for _ in range(2):
        assert zoo.analyze("toy", "in", "in/out").summary.height == 1
    with pytest.raises(UserError, match="is an input"):
        zoo.analyze("toy", "in", "in")
    with pytest.raises(UserError, match="is a result"):
        zoo.analyze("toy", "in/out/labels", "in/out")


def test_namesakes_do_not_collide_and_folders_label_them():
    write({"control/a.txt": "1", "drug/a.txt": "2"})
    result = analyze(["control", "drug"])
    assert result.tables["values"].select("label", "value").rows() == [("control", 1), ("drug", 2)]
    assert sorted(contents("out/labels").values()) == ["1.0", "2.0"]


def test_a_sample_sheet_reaches_every_table_and_relabelling_redoes_nothing():
    sheet = "File;Label;Day;Scale;offset;value\na;01;1.2.24;0,5;;x\nb.txt;=drug;2.2.24;;ten;y\n"
    write({"in/a.txt": "2", "in/b.txt": "2", "plan/sheet.csv": sheet, "plan/ten": "10"})
    tables = analyze(samples="plan/sheet.csv", scale=3).tables
    assert tables["values"].select("value", "sample_value").rows() == [(1, "x"), (16, "y")]
    for table in tables.values():
        expected = [("01", "1.2.24", "0.5"), ("=drug", "2.2.24", None)]
        assert table.select("label", "day", "scale").rows() == expected
    write({"plan/sheet.csv": sheet.replace("01", "control")})
    assert analyze(samples="plan/sheet.csv", scale=3).tables["totals"]["label"][0] == "control"
    assert len(visits("in/a.txt")) == 1
    write({"plan/sheet.csv": sheet.replace("0,5", "-1")})
    with pytest.raises(UserError, match=r"sheet\.csv, the row of .*a\.txt: scale=-1"):
        analyze(samples="plan/sheet.csv")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_tables(tmp_path):
    write({f"in/{number}.txt": f"{number} 0.5" for number in range(8)})
    write({"in/3.txt": "stall 3", "in/9.txt": "refuse", "offset": "10", "elsewhere/.keep": ""})
    contact = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    loopback += ["--scheduler-file", str(contact)]
    worker = ["-m", "dask", "worker", *loopback, "--nthreads", "1", "--no-nanny"]
    with ThreadPoolExecutor() as thread, ExitStack() as stack:
        stack.enter_context(running("-m", "dask", "scheduler", *loopback, "--port", "0"))
        for _ in range(2):
            stack.enter_context(running(*worker, cwd="elsewhere"))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        remote = thread.submit(analyze, scheduler=address, offset="offset")
        wait_until(lambda: visits("in/3.txt") or remote.done())
        psutil.Process(int(visits("in/3.txt")[0][0])).kill()
        write({"in/3.go": ""})
        on_cluster = remote.result(timeout=120)
    assert len({pid for pid, _ in visits("in/3.txt")}) == 2
    local = zoo.analyze("toy", "in", "local", workers=1, offset="offset")
    assert on_cluster.failed == local.failed != {}
    for name, table in local.tables.items():
        assert_frame_equal(on_cluster.tables[name], table)
    assert contents("out/labels") == contents("local/labels")


def test_simulated_files_are_analysed_to_their_truth():
    simulated = zoo.simulate("toy", "sim", seed="3")
    assert analyze("sim").summary["total"][0] == pl.read_csv("sim/truth.csv")["total"][0]
    with pytest.raises(UserError, match="overwrite=true"):
        zoo.simulate("toy", "sim")
    assert not zoo.simulate("toy", "sim", seed=4, overwrite=True).summary.equals(simulated.summary)


def test_misspelt_names_get_a_suggestion():
    with pytest.raises(UserError, match="Did you mean toy"):
        zoo.analyze("toys", "in")
    with pytest.raises(UserError, match="Did you mean scale"):
        analyze(scales=2)


def test_a_malformed_scheduler_address_is_explained():
    write({"in/a.txt": "1"})
    with pytest.raises(UserError, match="Give the address"):
        analyze(scheduler="htp://127.0.0.1")
