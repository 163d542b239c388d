"""A network's own uncertainty, from the passes that it makes anyway."""

import numpy as np

from zoo.processing.instances.decoding import probability
from zoo.processing.instances.diameter import Network
from zoo.processing.instances.flow_targets import FOREGROUND
from zoo.processing.instances.orientation import Orientation
from zoo.processing.quality.flags import DOUBT

_FLIP = Orientation(flip_y=True, flip_x=True, swap=True)  # its own inverse
_FAINTEST = 0.1  # or a large background would outweigh a few objects


class WatchedNetwork:
    """Runs a network, and remembers the pass in which most was found."""

    def __init__(self, network: Network) -> None:
        self._network, self._most_px = network, 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._kept: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = self._network(inputs)
        self._last = inputs, outputs[0, FOREGROUND]
        return outputs

    def note_found(self, area_px: int) -> None:
        """The last pass has given objects of this area."""
        if area_px > self._most_px:
            self._most_px, self._kept = area_px, self._last

    def measure_uncertainty(self, most_ambiguity: float) -> dict[str, float]:
        """Both are relative to the foreground's area.

        Ambiguity is the sum of p (1 - p) over the pixels, and instability the area that changes sides when
        the image is flipped. That takes another pass, so it is measured only where there is doubt.
        """
        if self._kept is None:
            return {}
        inputs, logits = self._kept
        chances, area = probability(logits), max(np.count_nonzero(logits > 0), 1)
        ambiguity = float((chances * (1 - chances)).sum(where=chances > _FAINTEST) / area)
        if ambiguity < DOUBT * most_ambiguity:
            return {"ambiguity": ambiguity}
        flipped = _FLIP.apply(self._network(np.ascontiguousarray(_FLIP.apply(inputs)))[0, FOREGROUND])
        return {"ambiguity": ambiguity, "instability": float(((flipped > 0) != (logits > 0)).sum() / area)}
