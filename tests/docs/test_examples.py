"""Every page's commands and examples run as they stand, and the manual names every column that they write."""

import json
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import polars as pl
import pytest
import tifffile

from tests.docs.inputs import provide, shrunk
from tests.docs.pages import PAGES, blocks, fits, names, prose, rows, sections
from zoo.assays.base import assay_names
from zoo.workflows.batches.batch import attempt

pytestmark = pytest.mark.slow

RUN = ("bash", "python")
SAMPLE_COLUMNS = {"file", "label", "replicate", "run", "plate", "well", "field"}
WITH_OWN_TABLES = ("compare", "embed", "explain", "sweep")
NOT_RUN = {"README", "CONTRIBUTING", "install", "app", "batch", "scale", "segmentation"}
"""The pages that may have commands in a block of another kind: installs, servers, clusters, long training."""


def in_this_process(work, jobs, workers):
    return ((name, attempt(work, job)) for name, job in jobs.items())


@pytest.fixture
def run_page(cli, monkeypatch):
    """Gives the columns of each table that each command wrote."""

    def run(page):
        with monkeypatch.context() as patch:  # starting a worker would take longer than its work
            patch.setattr("zoo.workflows.batches.resume.on_cores", in_this_process)
            return follow(page)

    def follow(page):
        written = defaultdict(set)
        for block in blocks(page):
            if block.file:
                Path(block.file).parent.mkdir(parents=True, exist_ok=True)
                Path(block.file).write_text(block.code, "utf-8")
            elif block.language == "python":
                provide(re.findall(r'"(.+?)"', block.code))
                exec(block.code, {})
            elif block.language == "bash":
                for line in block.code.splitlines():
                    program, *words = shlex.split(line, comments=True)
                    assert program == "cytozoo"
                    provide(words)
                    cli(*shrunk(words))
                    for table, columns in _tables():
                        written[table] |= set(columns)
        return written

    yield run
    for name in [name for name in sys.modules if name.startswith("cytozoo_assays")]:
        del sys.modules[name]


def _tables():
    for path in Path().rglob("run.json"):
        record = json.loads(path.read_bytes())
        for name in record["files"]:
            if name.endswith(".csv"):
                yield (record["command"], name), pl.read_csv(path.with_name(name), n_rows=0).columns


def _description(command, table):
    """What the manual says of a table, if it is one of cytozoo's."""
    verb, _, assay = command.partition(" ")
    if verb == "simulate":
        return next(row[1] for row in rows(prose(assay), "file") if row[0] == f"`{table}`")
    if verb in WITH_OWN_TABLES and f"`{table}`" in prose(verb):
        return prose(verb)
    if verb == "analyze" and table == "excluded.csv":
        return sections(prose("batch"))["Exclusions"]
    if verb == "analyze" and table in ("populations.csv", "thresholds.csv"):
        return sections(prose("batch"))["Populations"]
    shared = sections(sections(prose("outputs"))["Tables"], "###")
    if verb != "analyze":
        return shared[f"`{table}`"] + sections(prose("segmentation"))["Scores"]
    results = sections(prose(assay))["Results"]
    assert f"`{table}`" in results
    parts = sections(results, "###")
    if assay == "deformability":
        parts[""] += sections(prose("rtdc"))["Results"]
    if assay == "nuclei":
        on_plates = sections(sections(prose("plates"))["Results"], "###")
        parts |= on_plates | {"": parts[""] + on_plates[""] + "`percent_NAME`"}
    own = parts.get(f"`{table}`", shared["`shares.csv`"])
    return own + "".join(text for heading, text in parts.items() if ".csv" not in heading)


def _check_described(written):
    missing = {}
    for (command, table), columns in written.items():
        documented = names(_description(command, table))
        from_sheet = pl.read_csv("samples.csv").columns if Path("samples.csv").exists() else []
        if command == "predict":  # which keeps the key columns of its inputs
            columns = columns - {name for path in Path().glob("*.csv") for name in pl.read_csv(path).columns}
        for column in columns - SAMPLE_COLUMNS - {*from_sheet, *(f"sample_{name}" for name in from_sheet)}:
            if not any(fits(name, column) for name in documented):
                missing.setdefault(f"{command}: {table}", []).append(column)
    assert not missing, json.dumps(missing)


@pytest.mark.parametrize("assay", assay_names())
def test_assay_page_runs_and_lists_just_its_columns(assay, run_page):
    written = run_page(assay)
    _check_described(written)
    own = {table: columns for (command, table), columns in written.items() if command == f"analyze {assay}"}
    for heading, text in sections(sections(prose(assay))["Results"], "###").items():
        columns = own[heading.strip("`")] if ".csv" in heading else set().union(*own.values())
        for name in (name for row in rows(text, "column") for name in names(row[0])):
            assert any(fits(name, column) for column in columns), f"{heading} has no column {name}"


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page not in (*assay_names(), "new_assay") and any(block.language in RUN for block in blocks(page))
    ],
)
def test_page_runs(page, run_page):
    written = run_page(page)
    if page.endswith("sweep"):  # a column for each setting that was searched
        written = {table: {name for name in columns if "." not in name} for table, columns in written.items()}
    own = set(re.findall(r"populations\.(\w+)=", PAGES[page].read_text("utf-8")))  # named by the user
    written = {table: columns - own for table, columns in written.items()}
    if page == "flow":  # it describes its own tables, whose parameters the files name
        for table in ("events", "gates", "populations", "recordings", "parameters"):
            documented = names(sections(prose(page))["Results"])
            columns = written.pop(("analyze scatter", f"{table}.csv")) - SAMPLE_COLUMNS
            other = {name for name in columns if not any(fits(own, name) for own in documented)}
            assert all(re.search("-A$|^Time$|^prediction$|^probability_|^out_of", name) for name in other)
    _check_described(written)
    for figure in re.findall(r"\(figures/(.+?)\)", prose(page)):
        assert Path(figure).exists(), f"{page} shows {figure}, but does not draw it"


def test_a_new_assay_is_one_file(run_page, cli):
    run_page("new_assay")
    true = [100 * (tifffile.imread(path) > 450).mean() for path in sorted(Path("images").iterdir())]
    assert pl.read_csv("out/fields.csv")["covered_percent"].to_list() == pytest.approx(true)
    assert Path("out/labels/field_1.tif").exists()
    nuclei = pl.read_csv("diameters/nuclei.csv")
    assert nuclei["kept"].to_list() == (nuclei["diameter_px"] >= 12).to_list()
    assert "a brighter pixel" in cli("analyze", "confluence", "--help").out
    assert "has no SIMULATOR" in cli("simulate", "confluence", status=2).err
    assert "confluence" in cli("analyze", "confluense", "images", status=2).err

    source = Path("cytozoo_assays/confluence.py")
    source.write_text(source.read_text("utf-8").replace("100 * covered", "covered"), "utf-8")
    del sys.modules["cytozoo_assays.confluence"]
    cli("analyze", "confluence", "images", "-o", "out", "level=450", "workers=2")
    assert (100 * pl.read_csv("out/fields.csv")["covered_percent"]).to_list() == pytest.approx(true)


def test_few_commands_are_left_unrun():
    for page in PAGES:
        for block in blocks(page):
            assert block.language, f"{page} has a block of no kind"
            if block.language not in RUN and re.search("^cytozoo ", block.code, re.MULTILINE):
                assert page in NOT_RUN, f"{page} does not run {block.code}"
