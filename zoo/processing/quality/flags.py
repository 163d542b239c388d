"""The quality flags, and the choice of one from an image's symptoms."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

SATURATED, NOISY, BLURRED = "saturated", "noisy", "out of focus"
NO_STAIN, UNSTABLE, UNFAMILIAR = "no nuclear stain", "unstable under flips", "unlike the training data"
FLAGS = {
    "saturation": SATURATED,
    "burnt_out": SATURATED,
    "noise": NOISY,
    "blur": BLURRED,
    "stray_light": NO_STAIN,
    "hollowness": NO_STAIN,
    "instability": UNSTABLE,
    "ambiguity": UNFAMILIAR,
}
"""By symptom. A fault of the image comes before the network's doubt, which it would explain."""
DOUBT = 0.6
"""From this share of its limit of ambiguity, a network is in some doubt."""
_HARMLESS_WITHOUT_DOUBT = ("burnt_out", "noise", "hollowness")  # as a clear cyst or large nucleoli give
STAIN_SYMPTOMS = ("stray_light", "hollowness")
"""They mean nothing in transmitted light."""
IMAGE_LIMITS = {"saturation": 0.72, "noise": 0.3, "blur": 0.145, "stray_light": 0.2}
"""Of the symptoms that need no network. scripts/measure_quality_flags.py measures what they catch."""


class Quality(NamedTuple):
    symptoms: dict[str, float]
    flag: str | None = None

    @classmethod
    def judge(cls, symptoms: dict[str, float], limits: Mapping[str, float]) -> "Quality":
        """The flag is that of the first symptom to pass its limit."""
        is_doubted = symptoms.get("ambiguity", math.inf) > DOUBT * limits.get("ambiguity", 0)
        heeded = (name for name in FLAGS if is_doubted or name not in _HARMLESS_WITHOUT_DOUBT)
        passed = (name for name in heeded if symptoms.get(name, 0) > limits.get(name, math.inf))
        return cls(symptoms, next((FLAGS[name] for name in passed), None))


UNJUDGED = Quality({})


def describe_flags(flags: Iterable[str | None]) -> list[str]:
    """A note for the user, if any image has a flag."""
    tally = ", ".join(f"{count:,} {flag}" for flag, count in Counter(filter(None, flags)).most_common())
    return [f"Images with a quality flag: {tally}. Check their outlines in the report."] if tally else []
