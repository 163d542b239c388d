"""From embeddings to their map, their clusters, and the verdict on batches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from zoo.report.embeddings import cell_map, gallery
from zoo.report.page import Block, Section
from zoo.stats.batch_effects import NEIGHBOURS, PERMUTATIONS
from zoo.stats.clustering import DISTINCT_SILHOUETTE, Clustering
from zoo.stats.embedding import place_by_tsne
from zoo.workflows.embedding.design import BatchVerdict, Factors, weigh_batches
from zoo.workflows.embedding.spool import Spool
from zoo.workflows.running.run import Run

FEWEST_CELLS = 5
MOST_SAMPLED, MOST_MAPPED = 4000, 1000
GALLERY_CELLS = 12
PictureReader = Callable[[np.ndarray], list[np.ndarray]]
"""From positions among the cells to their raw pictures."""
METHOD = (
    "For a batch, variance_explained is what it adds within each class. neighbours_alike is the share of a "
    f"cell's {NEIGHBOURS} nearest neighbours that are in its group. Chance is the mean of {PERMUTATIONS} "
    "permutations, in which the other of the two stays in place. The verdict compares the variances "
    "above chance."
)


def explore(
    run: Run,
    spool: Spool,
    cells: pl.DataFrame,
    design: Factors,
    read_pictures: PictureReader | None,
    count: int | None,
    seed: int,
) -> tuple[pl.DataFrame, list[Section], dict[str, Any]]:
    """Write the tables of the spool's ``cells`` into ``run``; give the summary, report and metrics."""
    sample = np.random.default_rng(seed).permutation(len(spool))[:MOST_SAMPLED]
    clustering = Clustering(spool.take(sample), count, seed)
    clusters, distances = map(np.concatenate, zip(*map(clustering.assign, spool), strict=True))
    mapped, scores = sample[:MOST_MAPPED], clustering.scores[:MOST_MAPPED]
    places = np.full((len(cells), 2), np.nan)
    places[mapped] = place_by_tsne(scores, np.pad(scores, [(0, 0), (0, 1)])[:, :2])
    found = {"cluster": clusters, "distance": distances, "map_x": places[:, 0], "map_y": places[:, 1]}
    finding = weigh_batches(clustering.scores, cells[sample], design, seed)
    cells = cells.drop("reason", strict=False).with_columns(pl.DataFrame(found, nan_to_null=True))
    run.table("clusters", cells)
    run.notes.append(finding.verdict)
    if finding.effects.height:
        run.table("batch_effects", finding.effects)

    columns = [name for name in (finding.biology, finding.batch) if name]
    summary = _summarise_clusters(cells, columns)
    sections = [
        Section("Map", [cell_map(cells[mapped], name) for name in dict.fromkeys(["cluster", *columns])]),
        _report_finding(finding, len(sample)),
        Section("Clusters", [_describe_clusters(clustering.silhouette), summary]),
    ]
    if read_pictures:
        sections.append(Section("Galleries", _draw_galleries(cells, read_pictures)))
    metrics = {"clusters": len(summary), "silhouette": clustering.silhouette, "shows": finding.shows}
    return summary, sections, metrics | {"biology": finding.biology, "batch": finding.batch}


def _report_finding(finding: BatchVerdict, cells: int) -> Section:
    details: list[Block] = (
        [finding.effects, f"On {cells:,} cells. {METHOD}"] if finding.effects.height else []
    )
    return Section("Batches or biology", [finding.verdict, *details])


def _summarise_clusters(cells: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each cluster's size, and its commonest value of each of the ``columns``."""
    commonest: dict[str, pl.Expr] = {}
    for name in columns:
        value = pl.col(name).drop_nulls().mode().sort().first()
        commonest |= {f"commonest_{name}": value, f"share_of_{name}": pl.col(name).eq_missing(value).mean()}
    sizes = {"cells": pl.len(), "share": pl.len() / len(cells)}
    return cells.group_by("cluster").agg(**sizes, **commonest).sort("cluster")


def _describe_clusters(silhouette: float) -> str:
    basis = f"k-means on the principal components, with a mean silhouette of {silhouette:.2f}."
    if silhouette >= DISTINCT_SILHOUETTE:
        return basis
    return f"{basis} That is low: the clusters divide a continuum, and are no distinct types."


def _draw_galleries(cells: pl.DataFrame, read_pictures: PictureReader) -> list[Block]:
    """Evenly spaced by their distance from the centre, so that a cluster's spread shows too."""
    ranked = (
        cells.with_row_index("_place").sort("cluster", "distance").group_by("cluster", maintain_order=True)
    )
    shown = {}
    for (cluster,), members in ranked:
        ranks = np.unique(np.arange(GALLERY_CELLS) * len(members) // GALLERY_CELLS)
        shown[f"Cluster {cluster} (n = {len(members):,})"] = members["_place"].gather(ranks).to_numpy()
    pictures = iter(read_pictures(np.concatenate(list(shown.values()))))
    galleries = [gallery([next(pictures) for _ in places], caption) for caption, places in shown.items()]
    text = "Each goes from the cluster's most typical cell, on the left, towards its edge."
    return [f"{text} A cell's channels lie below one another, unless three give its colours.", *galleries]
