"""Measures how many wrong results the quality flags catch, and how many right ones they doubt.

    python scripts/measure_quality_flags.py nuclei|spheroids [--subset tuning] [--checkpoint FOLDER]

It reads the public data in $CYTOZOO_DATA. A result is wrong if its count or its area is off by over a fifth.
Choose limits on --subset tuning alone: the other images are of sources that no shipped network learns from.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from quality_cases import Case, list_cases

import zoo
from zoo.pretrained.segmenter import Segmenter

TOLERANCE = 0.2
CHECKPOINTS = {"nuclei": "unet.nuclei", "spheroids": "unet.spheroid"}


def assess_case(model: Segmenter, case: Case, assay: str) -> dict[str, Any]:
    (labels,), quality = model.assess(case.image[None])
    count, true_count = labels.max(), len(np.unique(case.truth)) - 1
    area, true_area = np.count_nonzero(labels), np.count_nonzero(case.truth)
    if assay == "spheroids":  # only the largest is measured
        count, true_count, area = min(count, 1), min(true_count, 1), np.count_nonzero(labels == 1)
    is_miscounted = abs(count - true_count) > TOLERANCE * true_count
    return {
        "kind": case.kind,
        "change": case.change,
        "source": case.source,
        # The assay gives no size where it finds no spheroid, and "nothing" is right for a foreign image.
        "is_result": bool(count or (assay == "nuclei" and true_count)),
        "is_miscounted": bool(is_miscounted),
        "area_error": abs(area / true_area - 1) if true_area else np.inf,
        "flag": quality.flag,
        **quality.symptoms,
    }


def tally(results: pl.DataFrame, *keys: str) -> pl.DataFrame:
    wrong, flagged = pl.col("is_wrong"), pl.col("flag").is_not_null()
    return results.group_by(keys, maintain_order=True).agg(
        wrong=wrong.sum(),
        caught=(wrong & flagged).sum(),
        caught_percent=(100 * flagged.filter(wrong).mean()).round(),
        right=(~wrong).sum(),
        doubted=(~wrong & flagged).sum(),
        doubted_percent=(100 * flagged.filter(~wrong).mean()).round(1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assay", choices=CHECKPOINTS)
    parser.add_argument("--subset", choices=("test", "tuning"), default="test")
    parser.add_argument("--checkpoint", help="by default the assay's own")
    parser.add_argument("--output", type=Path, help="a CSV file for each image's symptoms")
    options = parser.parse_args()
    model = zoo.load(options.checkpoint or CHECKPOINTS[options.assay])
    assert isinstance(model, Segmenter)
    cases = list_cases(Path(os.environ["CYTOZOO_DATA"]), options.assay, options.subset)
    rows = pl.DataFrame([assess_case(model, case, options.assay) for case in cases], infer_schema_length=None)
    is_wrong = pl.col("is_miscounted") | (pl.col("area_error") > TOLERANCE)
    results = rows.filter("is_result").with_columns(is_wrong=is_wrong, images=pl.lit("all"))
    if options.output:
        results.write_csv(options.output)
    print(f"Of {len(rows)} images, {len(rows) - len(results)} gave no result that could mislead.")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, tbl_hide_column_data_types=True):
        for keys in (["images"], ["kind"], ["kind", "change", "source"]):
            print(tally(results.sort(keys), *keys))
        if options.subset == "tuning":
            print("Limits:", model.limits, "\nThe 98th percentile among the right results:")
            print(results.filter(~pl.col("is_wrong")).select(*model.limits).fill_null(0).quantile(0.98))


if __name__ == "__main__":
    main()
