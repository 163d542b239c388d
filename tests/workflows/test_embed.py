"""Vectors for unlabelled cells, their clusters, and the verdict on batches."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests import tiny
from tests.cells import draw_cells, write_cells
from zoo.workflows import embed
from zoo.workflows.embedding.design import Factors, name_doses, weigh_batches

VECTOR = "^embedding_.*$"


def plant_effects(biology, batch, batches, seed=0):
    rng = np.random.default_rng(seed)
    labels, runs = np.arange(240) % 2, np.arange(240) // 2 % 4
    runs = {"crossed": runs, "nested": 4 * labels + runs, "confounded": labels}[batches]
    shifts = biology * rng.normal(size=(2, 10))[labels] + batch * rng.normal(size=(8, 10))[runs]
    return shifts + rng.normal(size=(240, 10)), pl.DataFrame({"label": labels, "run": runs}).cast(pl.String)


@pytest.mark.parametrize(
    ("biology", "batch", "batches", "shows"),
    [
        (2, 0.3, "crossed", "biology"),
        (2, 0.3, "nested", "biology"),
        (0.5, 2, "crossed", "batches"),
        (0, 2, "nested", "batches"),
        (0, 0, "crossed", "neither"),
        (2, 0, "confounded", "confounded"),
    ],
)
def test_the_verdict_names_what_was_planted(biology, batch, batches, shows):
    scores, cells = plant_effects(biology, batch, batches)
    assert weigh_batches(scores, cells, Factors.of(cells, None, None), seed=0).shows == shows


def test_a_drugs_doses_are_biology():
    wells = np.arange(12).repeat(30)
    cells = name_doses(pl.DataFrame({"well": wells, "treatment": wells % 2, "dose": wells // 4}))
    scores = np.random.default_rng(0).normal(size=(len(wells), 3)) + 2 * (wells // 4)[:, None]
    assert weigh_batches(scores, cells, Factors.of(cells, None, None), seed=0).shows == "biology"


@pytest.mark.slow
def test_a_backbone_embeds_any_number_of_channels(cli):
    backbone = tiny.write_backbone("backbone")
    images, labels = draw_cells(4, 0, channels=5)
    write_cells("cells", images, labels, runs=2)
    tifffile.imwrite("cells/long/run0/grey.tif", images[0, 0])
    cli("embed", "cells", backbone, "-o", "out", "clusters=2", status=1)
    table = pl.read_parquet("out/embeddings.parquet").sort(pl.col("file").str.tail(7))
    assert table["label"].to_list() == labels.tolist()
    model = zoo.load(backbone)
    assert table.select(VECTOR).to_numpy() == pytest.approx(model.embed(1.2 * images + 50), abs=1e-3)
    assert 5 * model.embed(images[0, 0]).shape[1] == table.select(VECTOR).width
    report = Path("out/report.html").read_text("utf-8")
    assert report.count("data:image/jpeg") == 2
    assert "grey.tif" in report
    assert len(zoo.embed(model, images[:2]).tables["embeddings"]) == 2
    assert "embed" in cli("predict", backbone, "cells", status=2).err
    assert "resnet18" in cli("embed", "timm/resnet18.a1_in1", "cells", status=2).err


@pytest.mark.slow
def test_a_backbone_that_cannot_be_resized_gets_pictures_of_its_own_size(tmp_path):
    model = zoo.load(tiny.write_backbone(tmp_path / "mixer", "gmixer_12_224"))
    assert np.isfinite(model.embed(np.eye(40))).sum() == 384


@pytest.mark.slow
def test_a_tables_rows_keep_their_keys_and_order_across_parts(cli, monkeypatch):
    monkeypatch.setattr(embed, "CELLS_PER_PART", 16)
    table = tiny.feature_table()
    checkpoint = zoo.train("logistic", {"data.path": tiny.saved(table)}).checkpoint
    is_gap = pl.int_range(pl.len()).is_in([0, *range(14, 35)])
    table = table.with_columns(size=pl.when(~is_gap).then("size"))
    result = zoo.embed(checkpoint, tiny.saved(table, "new [1].csv"), output="out [1]")
    found = result.tables["embeddings"]
    assert found["label"].to_list() == table["label"].to_list()
    assert found["reason"].is_not_null().equals(found["embedding_1"].is_null())
    np.testing.assert_allclose(found.select(VECTOR).to_numpy(), zoo.load(checkpoint).embed(table), atol=1e-5)
    assert len(result.tables["clusters"]) == table["size"].count()
    assert result.metrics["shows"] == "biology"
    assert "batch=" in cli("embed", checkpoint, "cells.csv", "batch=nothing", status=2).err
    assert "classifier" in cli("embed", "unet.nuclei", "cells.csv", status=2).err


@pytest.mark.slow
@pytest.mark.usefixtures("cli")
def test_a_sample_sheet_names_the_batches():
    Path("cells").mkdir()
    rng, names = np.random.default_rng(0), [f"{number}.tif" for number in range(24)]
    for number, name in enumerate(names):
        image = draw_cells(1, number, channels=2, level=300 if number % 2 else -300)[0][rng.integers(3)]
        tifffile.imwrite(f"cells/{name}", image, imagej=True, metadata={"axes": "CYX"})
    sheet = {"File": names, "Strain": ["a"] * 12 + ["b"] * 12, "Day": ["monday", "friday"] * 12}
    pl.DataFrame(sheet).write_csv("cells/sheet.csv", separator=";")
    result = zoo.embed("morphology_cnn.jurkat", "cells", {"biology": "strain"})
    assert (result.metrics["shows"], result.metrics["batch"]) == ("batches", "day")
    assert result.tables["clusters"].group_by("cluster").agg(pl.n_unique("day"))["day"].max() == 1
