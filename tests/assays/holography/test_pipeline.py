"""From the simulator's files, through the commands, to cell types."""

import html
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.holograms import OPTICS, hologram, sphere
from zoo.processing.phase.names import FEATURES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("holography")
    made = zoo.simulate("holography", folder / "raw", runs=1, cells=4, views=6)
    settings = {"classifier": "qpm_net.neuroblastoma_sim", "min_confidence": 0.7, "workers": 1}
    return made.tables, zoo.analyze("holography", made.folder, folder / "out", **settings)


def test_every_simulated_cell_is_found_once_with_its_mass(analysis):
    truth, result = analysis
    views = (
        result.tables["views"]
        .filter("kept")
        .join(truth["truth_views"], ["label", "frame"], suffix="_true")
        .filter((pl.col(axis) - pl.col(f"{axis}_true")).abs() < 1 for axis in ("x_um", "y_um"))
    )
    assert len(views) == result.tables["views"]["kept"].sum()
    assert views.n_unique(["label", "cell_id", "cell_id_true"]) == 20 == result.tables["cells"]["kept"].sum()
    cells = views.group_by("label", "cell_id").agg(pl.median("dry_mass_pg", "dry_mass_pg_true"))
    assert cells["dry_mass_pg"].to_list() == pytest.approx(cells["dry_mass_pg_true"].to_list(), rel=0.03)
    assert np.isfinite(views.select(FEATURES).to_numpy()).all()


def test_the_shipped_classifier_names_cells_or_leaves_them_undecided(analysis):
    _, result = analysis
    cells = result.tables["cells"].filter("kept")
    assert (cells["prediction"] == "undecided").equals(cells["confidence"] < 0.7, check_names=False)
    decided = cells.filter(pl.col("prediction") != "undecided")
    assert 10 <= len(decided) < 20
    assert (decided["prediction"] == decided["label"]).mean() > 0.85
    assert result.tables["shares"]["predicted"].sum() == 20
    assert any("simulated cells" in note for note in result.notes)


def test_predict_votes_as_the_assay_does(analysis):
    _, result = analysis
    predicted = zoo.load("qpm_net.neuroblastoma_sim").predict(result.folder / "views.csv")
    assert predicted["prediction"].is_not_null().to_list() == result.tables["views"]["kept"].to_list()
    confidences = predicted.unique("cell", maintain_order=True)["cell_confidence"].drop_nulls().to_list()
    assert confidences == pytest.approx(result.tables["cells"]["confidence"].drop_nulls().to_list(), abs=1e-4)


def test_the_report_has_the_papers_figures(analysis):
    page = html.unescape((analysis[1].folder / "report.html").read_text("utf-8"))
    for caption in (
        "The bar is 5 µm",
        "hole support",
        "median over its views",
        "All 37 features of 20 cells",
    ):
        assert caption in page


def test_an_analysis_folder_is_evaluated_and_explained(analysis, cli, metrics):
    data = f"data.path={analysis[1].folder}"
    cli("evaluate", "qpm_net.neuroblastoma_sim", data, "prevalence=0.01", "-o", "scores")
    assert metrics("scores")["voting"]["samples"] == 20
    assert metrics("scores")["rare"]["targets"]["NB"]["yield"] > 0.9
    cli("explain", "qpm_net.neuroblastoma_sim", data, "samples=4", "method=integrated_gradients", "-o", "why")
    assert set(pl.read_csv("why/attributions.csv")["feature"]) == set(FEATURES)


def test_a_bad_file_fails_alone_and_an_empty_one_is_reported(cli):
    Path("in").mkdir()
    tifffile.imwrite("in/empty.tif", hologram(0 * sphere()))
    tifffile.imwrite("in/picture.tif", (40 * sphere()).astype(np.uint8))
    optics = [f"{name}={value}" for name, value in OPTICS.items()]
    words = ["holography", "in", "-o", "out", *optics, "classifier=qpm_net.neuroblastoma_sim", "workers=1"]
    assert "no fringes" in "".join(
        vars(cli("analyze", *words, status=1)).get(name) for name in ("out", "err")
    )
    assert pl.read_csv("out/cells.csv").is_empty()
    assert "does not measure" in cli("analyze", *words, "classifier=qpm_net.mcf7", status=2).err


def test_the_simulator_follows_its_seed(tmp_path):
    def pixels(name, seed):
        zoo.simulate("holography", tmp_path / name, classes=["SKNSH"], runs=1, cells=1, views=2, seed=seed)
        return (tmp_path / name / "SKNSH/run1/holograms.tif").read_bytes()

    assert pixels("a", 1) == pixels("b", 1) != pixels("c", 2)
