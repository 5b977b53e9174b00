"""The report as one JSON object. Accuracies are in percent."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sweeper.analysis import Analysis, StudyAnalysis, analyse
from sweeper.analysis.columns import estimate
from sweeper.analysis.comparisons import CONCLUSION, SEEDS
from sweeper.analysis.curves import MEASURES
from sweeper.analysis.frames import records
from sweeper.analysis.labels import grouped
from sweeper.analysis.layout import LayoutSource
from sweeper.analysis.privacy import without_paths
from sweeper.collect.runs import Run
from sweeper.store.condition import FINE_TUNING, fine_tuning

_VERDICT = ("study", "condition", "against", "benchmark", *CONCLUSION, *SEEDS)


def report_json(
    runs: Sequence[Run], skipped: Sequence[str] = (), layout: LayoutSource = None
) -> dict[str, Any]:
    """The runs in the order given, why any others were left out, caveats and comparisons."""
    return analysis_json(analyse(runs, skipped, layout=layout), runs)


def analysis_json(analysis: Analysis, order: Sequence[Run]) -> dict[str, Any]:
    entries = {id(run): entry for study in analysis.studies for run, entry in _entries(study)}
    compared = records(analysis.comparisons)
    return {
        "runs": [entries[key] for key in dict.fromkeys(map(id, order)) if key in entries],
        "skipped": analysis.skipped,
        "caveats": [{**vars(row), "runs": list(row.runs)} for row in records(analysis.caveats)],
        "comparisons": list(map(_comparison, compared)),
        "comparison_verdicts": [
            {name: getattr(row, name) for name in _VERDICT} for row in compared
        ],
    }


def _comparison(row: Any) -> dict[str, Any]:
    names = {"condition": row.condition, "against": row.against, "benchmark": row.benchmark}
    return names | {
        name: dict(zip(("value", "low", "high"), estimate(row, f"{name}_change"), strict=True))
        for name in ("accuracy", "tokens")
    }


def _entries(study: StudyAnalysis) -> Iterator[tuple[Run, dict[str, Any]]]:
    names = {benchmark.label: benchmark.name for benchmark in study.all_benchmarks}
    flags = grouped(records(study.flags), lambda row: row.run)
    evaluations = grouped(records(study.curves.dropna(subset="accuracy")), lambda row: row.run)
    for run, row in zip(study.trained, records(study.verdicts), strict=True):
        entry = {
            "id": row.id,
            "is_baseline": False,
            "reward": row.reward,
            "beta": run.beta,
            "recipe": run.recipe,
            FINE_TUNING: run.spec and fine_tuning(run.spec)[FINE_TUNING],
            "seed": row.seed,
            "state": row.state,
            "verdict": row.verdict,
            "onset": row.onset,
            "study": study.title,
            "label": row.run,
            "reason": row.reason,
            "drop": _estimate(row, "drop"),
            "warning": row.warning_step,
            "flags": [_flag(flag, names) for flag in flags.get(row.run, [])],
            "shown": [asdict(checkpoint) for checkpoint in run.reported],
            "notes": list(row.notes),
            "evaluations": [
                _evaluation(found, names[found.benchmark]) for found in evaluations.get(row.run, [])
            ],
        }
        yield run, entry
    yield from ((run, _baseline_entry(study, run)) for run in study.runs if run.is_baseline)


def _baseline_entry(study: StudyAnalysis, run: Run) -> dict[str, Any]:
    """It has the keys of a trained run's entry, with null for what only training gives."""
    return {
        "id": run.id,
        "is_baseline": True,
        **dict.fromkeys(
            ["reward", "beta", "recipe", FINE_TUNING, "seed", "verdict", "onset", "drop", "warning"]
        ),
        "state": run.state,
        "study": study.title,
        "label": study.label(run),
        "reason": run.judgement.reason,
        "flags": [],
        "shown": [asdict(checkpoint) for checkpoint in run.reported],
        "notes": list(map(without_paths, run.notes)),
        "evaluations": [_evaluation(result, result.benchmark) for result in run.evaluations],
    }


def _flag(row: Any, names: dict[str, str]) -> dict[str, Any]:
    return {
        "benchmark": names[row.benchmark],
        "step": row.step,
        "below": row.below,
        "reference_step": row.reference_step,
        "loss": _estimate(row, "loss"),
    }


def _evaluation(row: Any, benchmark: str) -> dict[str, Any]:
    scores = {name: getattr(row, name) for name in MEASURES}
    return {"step": row.step, "benchmark": benchmark, **scores}


def _estimate(row: Any, name: str) -> dict[str, float | None] | None:
    value, low, high = estimate(row, name)
    return None if value is None else {"value": value, "low": low, "high": high}
