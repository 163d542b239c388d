"""A hierarchy of classes, as a config spells it: [a, [b, c]], or with names, [a, {NB: [b, c]}]."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

FEATURE_SETS = ("conventional", "fractal", "hybrid")


@dataclass(frozen=True)
class Branch:
    name: str
    children: tuple["Branch", ...] = ()

    @classmethod
    def of(cls, nested: Any, name: str | None = None) -> "Branch":
        children = tuple(_branches(nested))
        if len(children) == 1:
            return children[0]
        return cls(name or " + ".join(child.name for child in children), children)

    @property
    def classes(self) -> list[str]:
        return [name for child in self.children for name in child.classes] or [self.name]

    @property
    def nodes(self) -> list["Branch"]:
        """The branches that decide something, from the root down."""
        return [self, *(node for child in self.children for node in child.nodes)] if self.children else []

    @property
    def question(self) -> str:
        return " or ".join(child.name for child in self.children)

    def routes(self, classes: Sequence[str]) -> np.ndarray:
        """(children, classes): 1 where a class lies below a child."""
        return np.array([np.isin(classes, child.classes) for child in self.children], np.float64)


def _branches(nested: Any) -> Iterator[Branch]:
    if isinstance(nested, Mapping):
        for name, below in nested.items():
            yield Branch.of(below, str(name)) if below else Branch(str(name))
    elif isinstance(nested, list | tuple):
        for item in nested:
            yield from [Branch.of(item)] if isinstance(item, list | tuple) else _branches(item)
    else:
        yield Branch(str(nested))


def tree_of(architecture: Mapping[str, Any]) -> Branch | None:
    """None for a flat network, and for any other model."""
    nested = architecture.get("tree")
    return Branch.of(nested) if isinstance(nested, list | dict) else None


def feature_masks(features: int, fractal_inputs: Sequence[int]) -> dict[str, np.ndarray]:
    """The inputs of each feature set. With features of one kind only, there is one set."""
    fractal = np.isin(np.arange(features), fractal_inputs)
    masks = dict(zip(FEATURE_SETS, (~fractal, fractal, np.ones(features, bool)), strict=True))
    if fractal.any() and not fractal.all():
        return masks
    name = "fractal" if fractal.any() else "conventional"
    return {name: masks[name]}
