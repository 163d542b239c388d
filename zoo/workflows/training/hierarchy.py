"""Resolving a hierarchical classifier before it is trained: its class tree, and each node's feature set."""

from collections import Counter
from typing import Any

import numpy as np

from zoo.datamodules.base import ZooDataModule
from zoo.datamodules.splitting import Splitter
from zoo.errors import UserError, listed, nearest
from zoo.models.tree import FEATURE_SETS, Branch, feature_masks, tree_of
from zoo.pretrained.predictor import Predictor
from zoo.stats.hierarchy import at_node, derive_tree
from zoo.stats.splits import Split, hold_out
from zoo.workflows.training.config import Config
from zoo.workflows.training.networks import fit_network

VALIDATION_SHARE = 0.25
TREES = ("auto", "derived", "flat")


def resolve_class_tree(
    config: Config, data: ZooDataModule, splitter: Splitter, parent: Predictor | None, notes: list[str]
) -> Config:
    """``config`` with nothing left open. It looks at ``data``'s training and validation samples alone."""
    model, split = config["model"], data.split
    if data.numeric_labels and "tree" in model:
        model = model | {"tree": "flat", "feature_set": "auto"}
    elif "tree" not in model or (parent and parent.classes == data.class_names):
        return config
    if parent and tree_of(model):  # of other classes
        model = model | {"tree": "derived", "feature_set": "auto"}
    fractal = data.required_encoder().channel_families.get("fractal", [])
    if (tree := _tree(model["tree"], data, has_fractal=bool(fractal))) is None:
        if model["feature_set"] != "auto":
            raise UserError("model.feature_set is for the nodes of a tree. Add model.tree=derived.")
        return config | {"model": {key: model[key] for key in model if key not in ("tree", "feature_set")}}
    nodes, sets = Branch.of(tree).nodes, list(feature_masks(data.input_shape[0], fractal))

    def with_sets(chosen: list[str]) -> Config:
        return config | {"model": model | {"tree": tree, "feature_set": chosen, "fractal_inputs": fractal}}

    if model["feature_set"] != "auto":
        return with_sets(_given_sets(model["feature_set"], sets, len(nodes)))
    fixed = with_sets([sets[-1]] * len(nodes))
    if len(sets) == 1 or not (len(split.validation) or splitter.can_tune(split.train, split.by_group, notes)):
        return fixed
    losses = _validation_losses(fixed, data, splitter, parent)
    return with_sets([sets[best] for best in losses.argmin(axis=1)])


def _tree(given: Any, data: ZooDataModule, has_fractal: bool) -> Any:
    if given in (None, "flat") or (given == "auto" and not has_fractal):
        return None
    if given in TREES:
        return derive_tree(data.encoded[data.split.train], data.labels[data.split.train], data.class_names)
    if not isinstance(given, list | dict):
        raise UserError(f"model.tree={given}: give {', '.join(TREES)}, or nested classes such as [a,[b,c]].")
    uses = Counter(Branch.of(given).classes)
    for name in uses.keys() - set(data.class_names):
        raise UserError(f"model.tree: the data have no class '{name}'. {nearest(name, data.class_names)}")
    if wrong := [name for name in data.class_names if uses[name] != 1]:
        raise UserError(
            f"model.tree must hold each class once, but not so {listed(wrong)}. "
            "data.classes=[a,b] leaves classes out.",
            setting="model.tree",
        )
    return given


def _given_sets(given: Any, sets: list[str], nodes: int) -> list[str]:
    chosen = given if isinstance(given, list) else [given] * nodes
    if len(chosen) != nodes or any(name not in FEATURE_SETS for name in chosen):
        raise UserError(
            f"model.feature_set={given}: give auto, one of {', '.join(FEATURE_SETS)}, "
            f"or a list of these for the {nodes} nodes.",
            setting="model.feature_set",
        )
    if lacking := [name for name in chosen if name not in sets]:
        raise UserError(f"model.feature_set={lacking[0]}: the data have {sets[0]} features only.")
    return chosen


def _validation_losses(
    config: Config, data: ZooDataModule, splitter: Splitter, parent: Predictor | None
) -> np.ndarray:
    """(nodes, feature sets), from a trial run. The loss ranks sets more steadily than the accuracy does."""
    train, validation = data.split.train, data.split.validation
    is_held_out = np.zeros(len(train), bool)
    if not len(validation):
        groups = splitter.groups_of(train, data.split.by_group)
        is_held_out = hold_out(data.labels[train], groups, VALIDATION_SHARE, config["seed"])
    judged = np.union1d(validation, train[is_held_out])
    trial: Any = fit_network(config, data.for_split(Split(train[~is_held_out], validation)), parent)
    probabilities, labels = trial.run_alternatives(data.encoded[judged]), data.labels[judged]
    losses = []
    for node in Branch.of(config["model"]["tree"]).nodes:
        routes = node.routes(data.class_names)
        truth = routes[:, labels].T * data.weights(judged)[:, None]
        losses.append([-(truth * np.log(at_node(own, routes).clip(1e-3))).sum() for own in probabilities])
    return np.array(losses)
