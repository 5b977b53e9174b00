"""The data of the page's charts, under the names that templates/curves.js reads.

Values are given as the tables print them, so that the page never rounds a number in another way.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.frames import records
from sweeper.analysis.labels import BASE, grouped
from sweeper.collect.runs import Run
from sweeper.errors import counted
from sweeper.report import wording
from sweeper.report.explorer.catalogue import Catalogue
from sweeper.report.figures.style import Look, looks
from sweeper.report.finding import run_outcome
from sweeper.report.formats.text import csv_text
from sweeper.report.series import base_scores, primary_curves, training_lines
from sweeper.report.tables.table import Column, ReportTable, RowGroup, TableCell
from sweeper.training import metrics

_WRITE: dict[str, Callable[[float], str]] = {
    "accuracy": "{:.1f}".format,
    "tokens": wording.token_count,
    "length": wording.token_count,
}
_METRICS = {"accuracy": "accuracy", "tokens": "tokens", "length": metrics.TOKENS}
# SVG paths: a circle, a square, a triangle, a diamond and a triangle on its tip.
_SHAPES = (
    "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0Z",
    "M-.9,-.9H.9V.9H-.9Z",
    "M0,-1.3L1.2,.9H-1.2Z",
    "M0,-1.3L1.2,0L0,1.3L-1.2,0Z",
    "M0,1.3L1.2,-.9H-1.2Z",
)
_MARKERS = [{"path": path, "hollow": hollow} for hollow in (False, True) for path in _SHAPES]
_PIXELS_OF_A_DASH = 2.2


def chart_data(study: StudyAnalysis, catalogue: Catalogue) -> dict[str, Any] | None:
    """A condition has the figures' colour and dashes, and a seed has its own marker."""
    lines = _lines(study)
    drawn = {name for own in lines.values() for name in own}
    if not drawn:
        return None
    base, look = base_scores(study), looks(study)
    seeds = sorted({run.seed for run in study.runs if run.seed is not None})
    numbers = {condition.label: number for number, condition in enumerate(study.conditions)}
    accuracy = f"Accuracy on {study.primary.title}" if study.spec else study.primary.title
    charts = [
        ("accuracy", f"{accuracy} (%)", "%", "evaluation"),
        ("tokens", "Mean generated tokens", " tokens", "evaluation"),
        ("length", "Training length, smoothed", " tokens in training", "training"),
    ]
    return {
        "study": study.title,
        "charts": [
            {"name": name, "title": title, "unit": unit, "kind": kind}
            for name, title, unit, kind in charts
            if name in drawn
        ],
        "base": _levels(base),
        "baseName": study.context.layout.names.get(BASE, BASE)
        if study.spec
        else "the score at step 0",
        "conditions": [{"label": label, **_stroke(look[label])} for label in numbers],
        "seeds": [{"label": str(s), **mark} for s, mark in zip(seeds, cycle(_MARKERS))],
        "runs": [
            {
                "key": catalogue.entry(run).key if run.folder else None,
                "label": study.label(run),
                "condition": numbers[study.condition(run).label],
                "seed": None if run.seed is None else seeds.index(run.seed),
                "outcome": run_outcome(study, run),
                "onset": run.onset,
                "unfinished": run.state not in ("finished", "imported"),
                **_baseline(run),
                "lines": lines.get(study.label(run), {}),
            }
            for run in study.runs
        ],
        "means": list(_means(study)) if len(seeds) > 1 else [],
    }


def curves_csv(study: StudyAnalysis) -> bytes:
    """The evaluations that the charts draw, one to a row."""
    names = "run", "id", "seed", "step", "accuracy", "tokens"
    rows = [
        [TableCell("", tuple(getattr(row, name) for name in names))]
        for own in primary_curves(study).values()
        for row in own
    ]
    columns, caveats = [Column("", names)], study.caveats["message"].tolist()
    table = ReportTable("curves", "", "", columns, [RowGroup("", rows)], caveats=caveats)
    return csv_text(table).encode()


def _lines(study: StudyAnalysis) -> dict[str, dict[str, list[list[Any]]]]:
    """The steps and values of each trained run's lines. A missing evaluation has None."""
    curves, lengths = primary_curves(study), training_lines(study, metrics.TOKENS)
    ids, lines = {run.id for run in study.runs}, {}
    for run in study.trained:
        label = study.label(run)
        rows = curves.get(label, [])
        steps = [row.step for row in rows]
        found: dict[str, tuple[Sequence[int], Sequence[Any]]] = {
            "accuracy": (steps, [row.accuracy for row in rows]),
            "tokens": (steps, [row.tokens for row in rows]),
            "length": lengths.get(label, ([], [])),
        }
        # A branch would cover its parent's line, so it starts where it leaves that.
        start = run.fork if run.spec and run.spec.parent and run.spec.parent.run.id in ids else 0
        lines[label] = {
            name: line for name, (xs, ys) in found.items() if (line := _line(name, xs, ys, start))
        }
    return lines


def _means(study: StudyAnalysis) -> Iterator[dict[str, Any]]:
    """Each condition's mean over its finished runs, in the form of a run."""
    frame = study.mean_curves
    points = records(frame[frame["metric"].isin(_METRICS.values())])
    found = grouped(points, lambda row: (row.condition, row.metric))
    for number, condition in enumerate(study.conditions):
        lines = {}
        for name, metric in _METRICS.items():
            rows = found.get((condition.label, metric), [])
            if line := _line(name, [row.step for row in rows], [row.value for row in rows], 0):
                lines[name] = line
        if lines:
            runs = f"{len(condition.finished):,} of {counted(len(condition.runs), 'run')}"
            names = {"label": condition.label, "outcome": f"as the mean of {runs}"}
            yield {**names, "condition": number, "isMean": True, "lines": lines}


def _line(name: str, steps: Sequence[int], values: Sequence[Any], start: int) -> list[list[Any]]:
    first, write = sum(step < start for step in steps), _WRITE[name]
    texts = [None if value is None else write(value) for value in values[first:]]
    return [list(steps[first:]), texts] if any(texts) else []


def _levels(result: Any) -> dict[str, str]:
    values = {name: getattr(result, name, None) for name in ("accuracy", "tokens")}
    return {name: _WRITE[name](value) for name, value in values.items() if value is not None}


def _baseline(run: Run) -> dict[str, Any]:
    """A baseline has one result, which is drawn as a level line."""
    if not (run.is_baseline and run.reported):
        return {}
    return {"levels": _levels(run.curve[-1]), "step": run.curve[-1].step}


def _stroke(look: Look) -> dict[str, Any]:
    dashes = () if look.dashes == "-" else look.dashes[1]
    return {"colour": look.colour, "dashes": [round(_PIXELS_OF_A_DASH * d, 1) for d in dashes]}
