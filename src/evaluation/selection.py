"""Which checkpoints of a run the main-results table shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.collapse import Judgement
from evaluation.results import Result


@dataclass(frozen=True)
class Shown:
    step: int
    selected: bool
    """Chosen as the best on the benchmark that it is scored on, which flatters it."""


def shown_checkpoints(reward: str, curve: Sequence[Result], judgement: Judgement) -> list[Shown]:
    """From the primary benchmark's results in step order. An undecided run shows its latest."""
    trained = [result for result in curve if result.step > 0]
    if not trained:
        return []
    final = Shown(trained[-1].step, selected=False)
    if judgement.verdict == "collapsed" and judgement.onset is not None:
        before_onset = [result for result in trained if result.step < judgement.onset]
        return [final, _best(before_onset)] if before_onset else [final]
    if judgement.verdict == "stable" and reward == "grpo_acc":
        return [_best(trained)]
    return [final]


def _best(results: Sequence[Result]) -> Shown:
    best = max(results, key=lambda result: (round(result.accuracy, 6), -(result.tokens or 0)))
    return Shown(best.step, selected=True)
