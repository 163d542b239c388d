"""The shortcut audit: does a score survive a split by group?"""

from typing import Any

# Shares of the random split's lead over the trivial baseline that are lost in a split by group.
PARTLY, MOSTLY = 0.2, 0.5


def shortcut_audit(
    grouped: dict[str, Any], random: dict[str, Any], score: str, higher_is_better: bool
) -> dict[str, Any]:
    sign = 1 if higher_is_better else -1
    drop = sign * (random[score] - grouped[score])
    lead = sign * (random[score] - (random["baseline"].get(score) or 0))
    low, high = random["intervals"][score]
    if drop <= max(PARTLY * lead, (high - low) / 4):
        finding, meaning = "none", "The two agree: there is no sign that the model recognises the run."
    elif drop <= MOSTLY * lead:
        finding = "partial"
        meaning = "Part of the random split's score comes from recognising the run. Quote the score by group."
    else:
        finding = "shortcut"
        meaning = (
            "The model is recognising the run instead of the biology. Do not quote the random split's score."
        )
    scores = f"{random[score]:.3g} split at random and {grouped[score]:.3g} split by group"
    return {
        "score": score,
        "random": random[score],
        "random_interval": random["intervals"][score],
        "grouped": grouped[score],
        "grouped_interval": grouped["intervals"][score],
        "finding": finding,
        "verdict": f"Shortcut audit: {score.replace('_', ' ')} is {scores}. {meaning}",
    }
