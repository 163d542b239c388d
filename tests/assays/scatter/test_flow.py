"""FCS files: compensation, names, nested gates, what is written, and classifiers."""

import flowio
import numpy as np
import openpyxl
import polars as pl
import pytest

import zoo
from tests.cytometer import COLOURS, KEYWORD, SPILLOVER, write_study, write_tube
from tests.io.test_fcs import handmade
from zoo import UserError
from zoo.io.tables.spillover import read_spillover
from zoo.workflows.batches.batch import attempt
from zoo.workflows.batches.preview import Previews

ROWS = [",".join(f"{share:g}" for share in row) for row in SPILLOVER]
PERCENTS = [";".join(f"{100 * share:g}".replace(".", ",") for share in row) for row in SPILLOVER]
JOINED = [f"{name} :: CD{at}" for at, name in enumerate(COLOURS)]
MATRICES = {
    "flowjo.csv": "\n".join(["," + ",".join(JOINED), *map(",".join, zip(JOINED, ROWS, strict=True))]),
    "flowkit.csv": "\n".join(["# " + ",".join(COLOURS), *ROWS]),
    "shuffled.csv": "\n".join(
        ["Dye," + ",".join(COLOURS), *(f"{COLOURS[at]},{ROWS[at]}" for at in (2, 0, 1))]
    ),
    "german.csv": "\r\n".join(["\ufeffMatrix 3", "", ";".join(COLOURS), *PERCENTS, ""]),
    "flowjo9.txt": "\n".join(["Matrix", "<\t>", ",".join(COLOURS), *ROWS]).replace(",", "\t"),
    "keyword.txt": KEYWORD,
    "flowjo.mtx": "<gating:gatingML><transforms:spilloverMatrix spectral='0'>"
    + "".join(
        f'<transforms:spillover data-type:parameter="{dye}" >'
        + "".join(
            f'<transforms:coefficient data-type:parameter="{name}" transforms:value="{share}" />'
            for name, share in zip(COLOURS, row, strict=True)
        )
        for dye, row in zip(COLOURS, SPILLOVER, strict=True)
    ),
}


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """In this process, and without the report's plots, which one test draws."""
    monkeypatch.setattr(
        "zoo.workflows.batches.resume.on_cores",
        lambda work, jobs, _: ((name, attempt(work, job)) for name, job in jobs.items()),
    )
    monkeypatch.setattr("zoo.assays.scatter.report.sections", lambda *_: [])
    monkeypatch.setattr("zoo.report.populations.add_population_section", lambda *_: [])
    return lambda given="in", output="out", **settings: zoo.analyze(
        "scatter", tmp_path / given, tmp_path / output, **settings
    )


def colours(result):
    return result.tables["events"].select(pl.selectors.ends_with(*COLOURS)).to_numpy()


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"SPILLOVER": None, "SPILL": KEYWORD},
        {"SPILLOVER": None, "COMP": KEYWORD},
        {"SPILLOVER": None, "COMP": "3," + ",".join(ROWS)},
        {"SPILLOVER": "3,3,4,5," + ",".join(ROWS)},
    ],
)
def test_a_files_own_matrix_gives_the_dyes_back(analyze, tmp_path, keywords):
    dyes = write_tube(tmp_path / "in/a.fcs", **keywords)
    result = analyze()
    assert colours(result) == pytest.approx(dyes, abs=0.02)
    assert result.tables["events"].columns == [
        "file",
        "event",
        "FSC-A",
        "SSC-A",
        *COLOURS,
        "Time",
        "kept",
        "reason",
    ]


@pytest.mark.parametrize("name", [*MATRICES, "book.xlsx", "other.fcs"])
def test_a_matrix_is_read_as_programs_and_people_save_it(tmp_path, name):
    if name == "other.fcs":
        write_tube(tmp_path / name)
    elif name == "book.xlsx":
        book = openpyxl.Workbook()
        for row in [["My panel"], [None, *COLOURS], *(["dye", *row] for row in SPILLOVER.tolist())]:
            book.active.append(row)
        book.save(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(MATRICES[name].encode())
    found = read_spillover(tmp_path / name)
    assert list(found.detectors) == COLOURS
    assert found.matrix == pytest.approx(SPILLOVER)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FITC-A,PE-A\n1.01,-0.25\n-0.02,1.01", "diagonal"),
        ("FITC-A,PE-A\n1,25\n0,1", "looks like percent"),
        ("FITC-A,PE-A\n1,2.5\n0.8,1", "looks like percent"),
        ("FITC-A,PE-A\n1,2%\n0%,1", "looks like percent"),
        ("FITC-A,PE-A\n1,1\n1,1", "no inverse"),
        ("FITC-A,PE-A\n1,0.9999\n1,1", "no inverse"),
        ("FITC-A,PE-A\n1,-0.25\n0,1", "inverted"),
        ("FITC-A,PE-A,APC-A\n1,0,0\n0,1,\n0,0,1", "a gap"),
        ("FITC-A,PE-A,APC-A\n1,0,0\n0,1,0", "no square"),
        ("1,0.2\n0.1,1", "no square"),
        ("FITC-A,BV421-A\n1,0.2\n0.1,1", "no single parameter for BV421-A"),
    ],
)
def test_a_wrong_matrix_is_refused(analyze, tmp_path, text, cause):
    write_tube(tmp_path / "in/a.fcs")
    (tmp_path / "matrix.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        analyze(compensation=tmp_path / "matrix.csv")


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_transposed_matrix_is_pointed_out(analyze, tmp_path, is_transposed):
    write_tube(tmp_path / "in/a.fcs")
    matrix = SPILLOVER.T if is_transposed else SPILLOVER
    pl.DataFrame(matrix.round(1), COLOURS, orient="row").write_csv(tmp_path / "matrix.csv")
    notes = analyze(compensation=tmp_path / "matrix.csv").notes
    assert any("like the transpose" in note for note in notes) == is_transposed


def test_the_users_matrix_replaces_the_files_and_nothing_is_compensated_twice(analyze, tmp_path):
    dyes = write_tube(tmp_path / "in/a.fcs", SPILLOVER="2,FITC-A,PE-A,1,0,5,0,1")  # with a decimal comma
    with pytest.raises(UserError, match=r"a\.fcs: its spillover matrix.*compensation=none"):
        analyze()
    assert colours(analyze(compensation="none")) == pytest.approx(dyes @ SPILLOVER, abs=0.02)
    (matrix := tmp_path / "in/matrix.csv").write_text(MATRICES["flowjo.csv"])
    assert colours(analyze(compensation=matrix)) == pytest.approx(dyes, abs=0.02)
    for setting in ("auto", matrix):
        assert colours(analyze("out/fcs", "again", compensation=setting)) == pytest.approx(dyes, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "how"),
    [
        ({"names": [f"FJComp-{name}" for name in COLOURS]}, "done before"),
        ({"SPILLOVER": None, "COMP": "3,0.0,-0.1,0.0,-40.0,0.0,-0.6,0.0,-36.4,0.0"}, "by instrument"),
    ],
)
def test_what_another_program_has_compensated_is_left_alone(analyze, tmp_path, changes, how):
    stored = write_tube(tmp_path / "in/a.fcs", **changes) @ SPILLOVER
    result = analyze(gates={"bright": "FITC-A in 5000.."})
    assert colours(result) == pytest.approx(stored, abs=0.02)
    assert result.tables["recordings"].select("compensation", "cells").row(0) == (
        how,
        (stored[:, 0] > 5000).sum(),
    )


def test_rules_follow_markers_across_panels(analyze, tmp_path):
    first = write_tube(tmp_path / "in/a.fcs", ("CD3 FITC", "CD4 PE", "CD8 APC"))
    second = write_tube(tmp_path / "in/b.fcs", ("CD3", "CD19", "cd4"), seed=1)
    rules = {
        "CD4": "CD4 in 1000..",
        "t": "cd3 in 1000..",
        "b": "CD19 in 1000..",
        "pe": '"Comp-PE-A" in 1000..',
    }
    result = analyze(populations=rules)
    counts = dict(result.tables["populations"].group_by("population").agg("count").rows())
    a, b = ((dyes > 1000).sum(axis=0) for dyes in (first, second))
    assert counts == {"CD4": [a[1], b[2]], "t": [a[0], b[0]], "b": [None, b[1]], "pe": [a[1], b[1]]}
    assert "PE-A is CD4 PE or CD19" in " ".join(result.notes)
    gated = analyze(gates={"b": "CD19 in 1000.."})
    assert gated.tables["gates"]["count"].to_list() == [None, b[1]]
    assert gated.tables["recordings"]["cells"].to_list() == [None, b[1]]
    assert any("a.fcs: there is no CD19" in note for note in gated.notes)


def test_a_marker_in_two_detectors_must_be_told_apart(analyze, tmp_path):
    write_tube(tmp_path / "in/a.fcs", ("CD3", "CD8 B PE", "CD8 APC"))
    with pytest.raises(UserError, match="'CD8' fits PE-A, APC-A"):
        analyze(gates={"g": "CD8 in 1.."})
    assert analyze(gates={"g": "CD8 APC in 1000.."}).tables["events"].filter("kept")["APC-A"].min() > 1000


def test_gates_and_populations_nest_and_are_written_as_fcs(analyze, tmp_path):
    dyes = write_tube(tmp_path / "in/a.fcs")
    write_tube(tmp_path / "in/control.fcs", ("", "", ""), seed=1)
    gates = {"t": "large and CD3 in 2000..", "large": "FSC-A in 55000.."}
    result = analyze(
        gates=gates, populations={"both": "helper and CD8 in 900..", "helper": "t and CD4 in 900.."}
    )
    events = result.tables["events"].head(400)
    inside = np.cumprod([events["FSC-A"] > 55000, dyes[:, 0] > 2000, *(dyes[:, 1:] > 900).T], axis=0) > 0
    table = pl.concat([result.tables["gates"].rename({"gate": "population"}), result.tables["populations"]])
    assert table["count"].min() > 0
    table = table.filter(file=events["file"][0])
    assert table["parent"].to_list() == [None, "large", "t", "helper"]
    assert table["count"].to_list() == inside.sum(axis=1).tolist()
    assert table["percent"].to_numpy() == pytest.approx(
        100 * inside.sum(axis=1) / [400, *inside.sum(axis=1)[:-1]]
    )
    assert table["median_PE-A"].to_numpy() == pytest.approx(
        [np.median(dyes[own, 1]) for own in inside], abs=0.02
    )
    for folder, own in (("fcs", inside[1]), ("populations/both", inside[3])):
        written = flowio.FlowData(result.folder / folder / "a.fcs")
        assert written.as_array() == pytest.approx(events[:, 2:8].to_numpy()[own])
        assert written.pns_labels[2:5] == ["CD3", "CD4", "CD8"]
    assert not (analyze().folder / "populations").exists()


@pytest.mark.parametrize(
    ("gates", "words"),
    [
        ({"t": "CD3 in 1..", "a": "t and CD4 in 1..", "b": "t and CD8 in 1.."}, "populations instead"),
        ({"a": "b and CD4 in 1..", "b": "a and CD8 in 1.."}, "part of itself"),
        ({"a": "logicle(262144,3,4.5) CD4 in 1.."}, "W <= M/2"),
        ({"a": "CD99 in 1.."}, "no column of numbers 'CD99'"),
        ({"a": "CD44 in 1.."}, "Did you mean CD4"),
    ],
)
def test_a_wrong_strategy_is_explained(analyze, tmp_path, gates, words):
    write_tube(tmp_path / "in/a.fcs")
    with pytest.raises(UserError, match=words):
        analyze(gates=gates)


def test_data_sets_are_counted_apart_and_an_empty_file_has_its_row(analyze, tmp_path):
    sets = [
        handmade(data, 2, ["FSC"], "$P1B/8/$P1R/256/", after) for data, after in ((b"12", 502), (b"34", 0))
    ]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/plate.fcs").write_bytes(b"".join(sets))
    (tmp_path / "in/void.fcs").write_bytes(handmade(b"", 0, ["FSC"], "$P1B/8/$P1R/256/"))
    result = analyze(gates={"g": "FSC in 50.."})
    assert result.tables["gates"].select("series", "count").rows() == [(1, 1), (2, 2), (None, None)]
    assert flowio.FlowData(result.folder / "fcs/plate/2.fcs").as_array().tolist() == [[51], [52]]


def test_a_part_of_an_empty_population_is_empty(analyze, tmp_path):
    write_tube(tmp_path / "in/a.fcs")
    result = analyze(populations={"none": "CD3 in 1e9..", "part": "none and CD4 in 0.."})
    assert result.tables["populations"].select("count", "percent").rows() == [(0, 0), (0, None)]


def test_a_preview_applies_gates_on_markers(tmp_path):
    dyes = write_tube(path := tmp_path / "a.fcs")
    previews = Previews("scatter", [str(path)], {"gates.helper": "CD4 in 1000.."})
    view = previews.apply_gates(previews.view(str(path), 0))
    assert view.objects["kept"].to_list() == (dyes[:, 1] > 1000).tolist()


def test_traces_among_fcs_files_are_not_passed_over(analyze, tmp_path):
    write_tube(tmp_path / "in/a.fcs")
    np.savetxt(tmp_path / "in/trace.csv", np.sin(np.arange(2000)))
    with pytest.raises(UserError, match=r"trace\.csv is a trace"):
        analyze()


@pytest.mark.slow
def test_a_classifier_learns_from_compensated_events_and_keeps_to_its_panel(analyze, tmp_path):
    write_study(tmp_path / "in")
    model = zoo.load(zoo.train("logistic", {"data.path": tmp_path / "in"}, tmp_path / "raw").checkpoint)
    assert (model.encoder.features, model.encoder.asinh_cofactor) == (["FSC-A", "SSC-A", *COLOURS], 150)
    scored = zoo.crossval(
        "logistic",
        {"data.path": analyze().folder, "data.features": ["CD4"], "audit": False},
        tmp_path / "folds",
    )
    assert scored.tables["predictions"].n_unique(["group", "fold"]) == 6

    write_tube(new := tmp_path / "new/a.fcs", seed=9, bright=9000)
    write_tube(other := tmp_path / "new/other.fcs", ("CD3", "CD19", "CD8"))
    result = analyze("new", "classified", classifier=tmp_path / "raw/checkpoint")
    events = result.tables["events"]
    assert events["probability_activated"][:400].to_numpy() == pytest.approx(
        model.predict(new)["probability_activated"].to_numpy()
    )
    assert (events[:400].filter(pl.col("PE-A") > 2000)["prediction"] == "activated").all()
    assert events["prediction"][400:].count() == 0
    assert any("other.fcs, which has CD19 in PE-A" in note for note in result.notes)
    with pytest.raises(UserError, match="has CD19 in PE-A"):
        model.predict(other)
    raw = analyze("new", "classified", classifier=tmp_path / "raw/checkpoint", compensation="none")
    assert any("classes are in doubt" in note for note in raw.notes)


@pytest.mark.slow
def test_the_report_draws_each_gate_and_population(tmp_path):
    write_tube(tmp_path / "a.fcs")
    gates = {"<cells>": "arcsinh(500) CD3, logicle CD4 in (-200,-200) (9e4,-200) (0,9e4)"}
    populations = {"quadrant": "CD4 in 900.. and CD8 in ..900", "t": "log CD3 in 0..9000"}
    result = zoo.analyze(
        "scatter", tmp_path / "a.fcs", tmp_path / "out", gates=gates, populations=populations
    )
    page = (result.folder / "report.html").read_text("utf-8")
    assert all(words in page for words in ("Blue is &lt;cells&gt;", "The outline is quadrant", "that is t."))
