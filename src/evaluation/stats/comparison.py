"""Whether one method is better than another, and how many seeds would tell."""

import math
from dataclasses import dataclass

import numpy as np

from sweeper.evaluation.stats.method_difference import Array, Difference

BETTER, WORSE, TRADE_OFF, NOT_DECIDED = "better", "worse", "trade-off", "not decided"
ACCURACY_TOLERANCE, TOKEN_TOLERANCE = 2, 10
"""The points of accuracy, and the percent of tokens, that a better method must not have lost."""
_TOLERANCES = np.array([ACCURACY_TOLERANCE / 100, math.log1p(TOKEN_TOLERANCE / 100)])
_SEED_COUNTS = np.array([*range(3, 20), *range(20, 50, 5), *range(50, 101, 10), 200, 500, 1000])
MORE_ACCURATE, LESS_ACCURATE = "more accurate", "less accurate"
_FINDINGS = (
    (MORE_ACCURATE, LESS_ACCURATE, "about as accurate"),
    ("shorter", "longer", "about as long"),
)


@dataclass(frozen=True)
class Conclusion:
    verdict: str
    findings: list[str]
    """What is shown of accuracy and of tokens, such as `shorter`, even if nothing is decided."""
    seeds_needed: int | None = None
    """If nothing is decided: the seeds in all that likely would. None if more would not help."""


def adjusted_alpha(verdicts: int) -> float:
    """Bonferroni's error rate for each interval, of which a verdict rests on two."""
    return 0.05 / (2 * verdicts)


def conclude(accuracy: Difference, tokens: Difference, verdicts: int = 1) -> Conclusion:
    """`verdicts` counts all that are given together. The chance that any is wrong is 5% at most."""
    alpha, gains = adjusted_alpha(verdicts), np.array([accuracy.value, -tokens.value])
    margins = np.array([accuracy.margin(alpha), tokens.margin(alpha)])
    verdict, findings = str(_verdict(gains, margins)), _findings(gains, margins)
    if verdict != NOT_DECIDED or not accuracy.seed_noise:
        return Conclusion(verdict, findings)
    likely = [found.likely_margin(alpha, _SEED_COUNTS) for found in (accuracy, tokens)]
    enough = _SEED_COUNTS[_verdict(gains, np.transpose(likely)) != NOT_DECIDED]
    return Conclusion(verdict, findings, int(enough[0]) if len(enough) else None)


def _verdict(gains: Array, margins: Array) -> Array:
    """The last axis has accuracy and tokens. A gain is positive if it is good."""
    low, high = (gains - margins) / _TOLERANCES, (gains + margins) / _TOLERANCES
    trades = (low > 0).any(axis=-1) & (high < 0).any(axis=-1)
    return np.select([trades, _wins(low), _wins(-high)], [TRADE_OFF, BETTER, WORSE], NOT_DECIDED)


def _wins(least_gains: Array) -> Array:
    """Whether at worst one measure gains more than the other loses, and that loss is tolerable."""
    return np.asarray((least_gains.sum(axis=-1) > 0) & (least_gains > -1).all(axis=-1))


def _findings(gains: Array, margins: Array) -> list[str]:
    findings = []
    for gain, margin, tolerance, words in zip(gains, margins, _TOLERANCES, _FINDINGS, strict=True):
        if abs(gain) > margin:
            findings.append(words[0] if gain > 0 else words[1])
        elif abs(gain) + margin < tolerance:
            findings.append(words[2])
    return findings
