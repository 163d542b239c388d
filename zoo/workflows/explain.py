"""``cytozoo explain``."""

import os
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import polars as pl

from zoo.datamodules.analysis import Analysis
from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.predictor import Predictor
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.samples import Samples, concatenate
from zoo.report.attributions import deletion
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.checkpoint_inputs import input_files, load_for, read_inputs
from zoo.workflows.evaluate import DataSettings, read_labelled_samples
from zoo.workflows.explaining.deletion import deletion_curves
from zoo.workflows.explaining.methods import ADDITIVITY_TOLERANCE, METHODS, attribute, default_method
from zoo.workflows.explaining.pictures import plot_attributions
from zoo.workflows.explaining.target import choose_target
from zoo.workflows.running.given_data import Model
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb

ORDINARY_SAMPLES = 1000
UNLIKELY = 0.1
DISTRUST = "Distrust this explanation:"
Method = Literal["shap", "integrated_gradients", "gradient_shap", "occlusion", "grad_cam"]


@dataclass(frozen=True)
class ExplainSettings(DataSettings):
    method: Method | None = setting(None, "shap, integrated_gradients, gradient_shap, occlusion or grad_cam")
    target: str | None = setting(None, "the class to explain; by default each sample's predicted one")
    samples: int | None = setting(None, "how many to draw; by default 200, 32 cell images or 4 fields", ge=1)


@verb
def explain(checkpoint: Model, overrides: Overrides | None = None, output: PathLike | None = None) -> Result:
    """Attribute a checkpoint's predictions to its inputs, and check the attributions by deletion curves.

    Args:
        checkpoint: A shipped checkpoint's name, a checkpoint's folder, or a loaded model.
        overrides: The command's settings, with the data as "data.path": a path, a frame, or (x, y).
        output: The output folder; by default a new one in ``outputs/``.

    Returns:
        The tables "attributions", "deletion" and "explained", and the checks in ``metrics``.

    Examples:
        >>> result = zoo.explain("trained/checkpoint", {"data.path": "cells.csv", "samples": 5})
    """
    settings = configure(ExplainSettings, overrides)
    seed = settings.seed or 0
    with Run("explain", output, asdict(settings), overwrite=settings.overwrite) as run:
        predictor = load_for(run, checkpoint, settings)
        samples = _read_samples(run, predictor, settings)
        order = np.random.default_rng(seed).permutation(samples.order_by_content())
        explained = samples.take(order[: settings.samples or _default_count(predictor)])
        target = choose_target(predictor, explained, samples.take(order[:ORDINARY_SAMPLES]), settings.target)
        method = settings.method or default_method(target)
        found = attribute(target, method, seed)

        outcomes = target.outcome(target.inputs)
        curves = deletion_curves(target, found.values, seed)
        metrics = {
            "method": method,
            "samples": len(explained),
            "additivity_error": found.additivity_error(outcomes),
            "deletion_area": float(np.trapezoid(curves["by_attribution"], curves["deleted_share"])),
            "random_deletion_area": float(np.trapezoid(curves["at_random"], curves["deleted_share"])),
        }
        checks = _describe_checks(metrics)
        run.notes += [text for text, passed in checks.items() if not passed]
        if settings.target is not None and outcomes.max() < UNLIKELY:
            run.notes.append(
                f"The model takes none of these samples for {settings.target}, "
                "so there is little to explain. Give it samples of that class, or leave target out."
            )

        table = predictor.encoder.tabulate_attributions(found.values)
        pictures = plot_attributions(target, found.values, table, explained.info["sample"].to_list())
        table = table.sort("importance", descending=True, maintain_order=True)
        run.table("attributions", table)
        run.table("deletion", curves)
        has_classes = predictor.spec.kind == "classification"
        classes = pl.Series(predictor.classes).gather(target.classes) if has_classes else None
        names = pl.col("^(file|sample)$")
        run.table("explained", explained.info.select(names, target=classes, outcome=outcomes))
        np.save(run.path("attributions.npy"), found.values.astype(np.float32))
        title, _ = METHODS[method]
        basis = f"{title}, with n = {len(explained)}. {target.description}"
        sections = [
            Section("Attributions", [basis, *pictures]),
            Section("Checks", [*checks, deletion(curves)]),
        ]
        return run.finish(f"Explanation of {predictor.spec.name}", table.head(10), sections, metrics)


def _read_samples(run: Run, predictor: Predictor, settings: ExplainSettings) -> Samples:
    """Labels are read only where they are needed: to choose classes, or to find objects."""
    needs_labels = predictor.spec.is_segmenter or predictor.spec.datamodule.get("classes")
    if needs_labels or list(settings.data) != ["path"] or not predictor.encoder.suffixes:
        return read_labelled_samples(run, predictor, settings)
    path, modality = os.fspath(settings.data["path"]), predictor.encoder.modality
    if modality and Analysis.at(path, modality):  # its datamodule leaves out the rows that are not kept
        return read_labelled_samples(run, predictor, settings)
    files = input_files(predictor, [path])
    samples = concatenate([own for _, own in read_inputs(run, predictor, files)])
    if not samples.usable.any():
        raise UserError(f"{settings.data['path']} has no usable sample: {samples.info['reason'][0]}.")
    return samples.take(samples.usable)


def _default_count(predictor: Predictor) -> int:
    if len(predictor.spec.input_shape) < 3 and not isinstance(predictor.encoder, ImageEncoder):
        return 200
    return 4 if predictor.spec.is_segmenter else 32


def _describe_checks(metrics: dict) -> dict[str, bool]:
    """Each check in words, and whether it passed."""
    own, random = metrics["deletion_area"], metrics["random_deletion_area"]
    verdict = "Deleting by attribution beats" if own < random else f"{DISTRUST} deleting by it does not beat"
    areas = f"area {own:.3g} against {random:.3g}; lower is better"
    checks = {f"{verdict} a random order ({areas}).": own < random}
    if (error := metrics["additivity_error"]) is not None:
        adds_up = error <= ADDITIVITY_TOLERANCE
        verdict = "The attributions add up" if adds_up else f"{DISTRUST} it does not add up"
        checks[f"{verdict} to the outcome's lead over the baseline (off by {error:.1%})."] = adds_up
    return checks
