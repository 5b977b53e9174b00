"""Turn the accuracy that another trainer logged into a run that the criterion can judge."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean, median_low

import pandas as pd

from sweeper.collect.columns import Columns
from sweeper.collect.logs import Log
from sweeper.collect.runs import Run
from sweeper.errors import InputError
from sweeper.evaluation.results import Result
from sweeper.evaluation.stats.collapse import THRESHOLD, dropped
from sweeper.training import metrics

_EVALUATION = re.compile(r"(?<![a-z])(eval|val(id(ation)?)?(?![a-z])|test)")
_TRAINING = re.compile(r"train|reward|^critic/")
_REWARD = re.compile(r"reward|score|return")
_MOST_EVALUATIONS_IN_A_ROW = 20
_NOISE_POINTS, _NOISE_RECOVERIES = 8, 2
_ROUNDING = 1 + 1e-6
_UNITS = {1.0: "a fraction", 100.0: "percent"}


def import_runs(logs: Sequence[Log], columns: Columns) -> list[Run]:
    """Import the logs of one source. They are taken to share a unit."""
    out_of = columns.out_of or _unit(logs)
    return [_run(log, out_of, columns.window) for log in logs]


def _unit(logs: Sequence[Log]) -> float:
    """The value of a perfect score, if the logs show it."""
    if all(log.percent_signs for log in logs):
        return 100
    peaks = {log.name: max(_finite(log.accuracy).values(), default=0) for log in logs}
    highest = max(peaks.values(), default=0)
    if _REWARD.search(logs[0].column.casefold()):
        raise InputError(
            f"'{logs[0].column}' peaks at {highest:g} and is named like a reward or a score, "
            "which can have any scale. Give the value of a correct answer with --out-of, such as "
            "--out-of 1, --out-of 2 or --out-of 100."
        )
    if highest <= _ROUNDING:
        return 1
    doubtful = [n for n, peak in peaks.items() if 0 < peak <= _ROUNDING or highest <= THRESHOLD]
    if doubtful:
        name = max(doubtful, key=peaks.__getitem__)
        others = f", and at {highest:g} in another run" if peaks[name] < highest else ""
        raise InputError(
            f"'{logs[0].column}' peaks at {peaks[name]:g} in {name}{others}, so its unit is "
            "unclear. Give a perfect score: --out-of 100 for percent, --out-of 1 for fractions."
        )
    return 100


def _run(log: Log, out_of: float, window: int | None) -> Run:
    for step, value in _finite(log.accuracy).items():
        if not 0 <= value <= out_of * _ROUNDING:
            raise InputError(
                f"'{log.column}' is {value:g} at step {step} of {log.name}, outside 0 to "
                f"{out_of:g}. Name the accuracy's column, or give a perfect score with --out-of."
            )
    accuracy = {step: _percent(value, out_of) for step, value in log.accuracy.items()}
    tokens = _finite(log.tokens)
    unit = _UNITS.get(out_of, f"out of {out_of:g}")
    notes = [f"'{log.column}' is read as {unit}.", *log.notes]
    doubt = _why_not_an_evaluation(log.column, accuracy)
    training = doubt is not None
    history = {metrics.ACCURACY: pd.Series(accuracy, dtype=float) / 100} if training else {}
    if tokens and (training or len(tokens) > len(_finite(accuracy))):
        history[metrics.TOKENS] = pd.Series(tokens, dtype=float)
    if window:
        accuracy, tokens = _averaged(accuracy, tokens, window)
        notes.append(
            f"Each point is a mean over {window:,} steps; an incomplete last one is left out."
        )
    elif training:
        accuracy = {}
        notes.append(
            f"'{log.column}' gets no verdict, because {doubt}. "
            "Average it with --window STEPS, or judge it as it is with --window 1."
        )
    else:
        accuracy = _without_padding(accuracy)
        notes += _gaps(list(accuracy), log.last_step)
        if metrics.TOKENS in history:
            notes.append("Tokens are those of the single training step at each evaluation.")
    scored = _finite(accuracy)
    if noise := _noise(scored):
        notes.append(f"The curve {noise}, so a drop may be noise.")
    return Run(
        id=log.name.encode(errors="replace").decode(),  # A file's name need not be UTF-8.
        state="imported",
        primary=log.column,
        evaluations=[Result(log.column, step, scored[step], tokens.get(step)) for step in scored],
        schedule=list(accuracy),
        metrics=pd.DataFrame(history).rename_axis("step"),
        notes=notes,
    )


def _percent(value: float, out_of: float) -> float:
    return min(round(value * (100 / out_of), 10), 100.0) if math.isfinite(value) else math.nan


def _finite(series: Mapping[int, float]) -> dict[int, float]:
    return {step: value for step, value in series.items() if math.isfinite(value)}


def _spacing(steps: Sequence[int]) -> int:
    return median_low([after - before for before, after in pairwise(steps)] or [0])


def _why_not_an_evaluation(column: str, accuracy: Mapping[int, float]) -> str | None:
    """The sign that this may be training accuracy, in which chance alone gives five-point drops."""
    name, scored = column.casefold(), _finite(accuracy)
    too_noisy = "like training accuracy, which is too noisy for the five-point criterion"
    if _EVALUATION.search(name):
        return None
    if _TRAINING.search(name):
        return f"it is named {too_noisy}"
    if len(scored) > _MOST_EVALUATIONS_IN_A_ROW and _spacing(list(scored)) == 1:
        return f"it has a value at every step, {too_noisy}"
    if noise := _noise(scored):
        return f"it looks like noise, as training accuracy does: it {noise}"
    return None


def _noise(accuracy: Mapping[int, float]) -> str | None:
    """A description of the curve's noise, if it keeps dropping and recovering."""
    values = list(accuracy.values())
    best_from = list(accumulate(reversed(values), max))[::-1]
    recoveries = sum(
        dropped(before, after) and not dropped(before, best)
        for before, after, best in zip(values, values[1:], best_from[1:], strict=False)
    )
    if len(values) < _NOISE_POINTS or recoveries < _NOISE_RECOVERIES:
        return None
    return f"drops by over five points and recovers {recoveries:,} times"


def _without_padding(accuracy: dict[int, float]) -> dict[int, float]:
    """Some loggers write NaN on the rows between evaluations. Other NaNs are failed evaluations."""
    positions = [at for at, value in enumerate(accuracy.values()) if math.isfinite(value)]
    return _finite(accuracy) if len(positions) > 2 and _spacing(positions) > 2 else accuracy


def _averaged(
    accuracy: Mapping[int, float], tokens: Mapping[int, float], window: int
) -> tuple[dict[int, float], dict[int, float]]:
    """Means over consecutive windows, each at its last step."""
    steps = list(accuracy)
    windows = defaultdict(list)
    for step in steps:
        windows[(step - steps[0]) // window].append(step)
    if steps and steps[-1] + max(_spacing(steps), 1) < steps[0] + (max(windows) + 1) * window:
        windows.popitem()

    def means(series: Mapping[int, float]) -> dict[int, float]:
        found = {part[-1]: [series[s] for s in part if s in series] for part in windows.values()}
        return {step: fmean(values or [math.nan]) for step, values in found.items()}

    return means(_finite(accuracy)), _finite(means(tokens))


def _gaps(steps: Sequence[int], last_step: int) -> list[str]:
    usual = _spacing(steps)
    gaps = [pair for pair in pairwise([*steps, last_step]) if pair[1] - pair[0] > 1.5 * usual > 0]
    if not gaps:
        return []
    more = f" and in {len(gaps) - 1:,} more gaps" if len(gaps) > 1 else ""
    return [
        f"Evaluations come every {usual:,} steps, but there is none between steps "
        f"{gaps[0][0]:,} and {gaps[0][1]:,}{more}."
    ]
