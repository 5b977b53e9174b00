"""What a study found, in plain sentences. The page and the terminal both lead with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.comparisons import average_label
from sweeper.analysis.conditions import Condition
from sweeper.analysis.frames import records
from sweeper.analysis.labels import grouped, listed
from sweeper.analysis.outcomes import OUTCOMES, WENT_WRONG, outcome_of
from sweeper.collect.runs import Run
from sweeper.errors import counted
from sweeper.evaluation.stats.comparison import (
    BETTER,
    LESS_ACCURATE,
    MORE_ACCURATE,
    NOT_DECIDED,
    TRADE_OFF,
    WORSE,
)
from sweeper.evaluation.stats.flags import onset_drop
from sweeper.report import wording
from sweeper.report.tables.comparisons import comparison_text, reference_name
from sweeper.report.tables.summary import mean_cells

_VERBS = {
    "collapsed": "collapsed",
    "stopped": "{was} stopped for collapsing",
    "collapsing": "{has} begun to collapse",
    "flagged": "lost accuracy without collapsing",
    "past_peak": "fell from {its} peak",
    "failed": "failed",
    "unfinished": "{has} not finished",
    "undecided": "{is} undecided",
    "held": "held",
    "baseline": "needed no training",
}
_SINGULAR = {"is": "is", "was": "was", "has": "has", "its": "its"}
_PLURAL = {"is": "are", "was": "were", "has": "have", "its": "their"}
_COMPARED = {
    WORSE: "{named} {is} worse",
    BETTER: "{named} {is} better",
    TRADE_OFF: "{named} {is} a trade-off",
    NOT_DECIDED: "it is not decided whether {named} {is} better or worse",
    None: "{named} {has} no verdict ({reasons})",
}
_MOST_NAMED, _LONGEST_DETAILS = 4, 48


@dataclass(frozen=True)
class Statement:
    outcome: str
    """One of `analysis.outcomes.OUTCOMES`."""
    text: str


@dataclass(frozen=True)
class ConditionFinding:
    condition: str
    outcome: str
    """The worst among its runs."""
    verdicts: str
    """Such as `Collapsed in 1 of 2 runs. Onset at step 30.`"""
    scores: str
    """On the primary benchmark. It is empty before the first evaluation."""
    comparison: str
    """Such as `Against ACOER: worse.` It is empty if there is no verdict."""


@dataclass(frozen=True)
class Finding:
    statements: list[Statement]
    """A sentence for each outcome, with the conditions that had it. The worst comes first."""
    comparisons: list[str]
    """The verdicts against the reference: a sentence for each benchmark that has them."""
    conditions: list[ConditionFinding]
    """The worst first."""

    @property
    def headline(self) -> str:
        return " ".join(statement.text for statement in self.statements)


def finding_of(study: StudyAnalysis) -> Finding:
    by_label = {condition.label: condition for condition in study.conditions}
    summaries = sorted(records(study.condition_summaries), key=lambda s: OUTCOMES.index(s.outcome))
    statements = []
    for outcome, same in grouped(summaries, lambda summary: summary.outcome).items():
        conditions = [by_label[summary.condition] for summary in same]
        runs = [run for condition in conditions for run in condition.runs]
        events = _events(study, runs, plural=len(conditions) > 1)
        statements.append(Statement(outcome, f"{_named(study, conditions)} {events}."))
    primary = records(study.summary[study.summary["benchmark"] == study.primary.label])
    means = {row.condition: row for row in primary}
    compared = grouped(records(study.comparisons), lambda row: row.benchmark)
    verdicts = {
        row.condition: f"Against {reference_name(study, row)}: {comparison_text(row)}."
        for row in compared.get(study.leading.label, [])
        if row.verdict
    }
    details = [
        ConditionFinding(
            summary.condition,
            summary.outcome,
            " ".join(_verdicts(study, by_label[summary.condition], summary)),
            _scores(by_label[summary.condition], summary, means[summary.condition]),
            verdicts.get(summary.condition, ""),
        )
        for summary in summaries
    ]
    return Finding(statements, list(_comparisons(study, compared, by_label)), details)


def run_outcome(study: StudyAnalysis, run: Run) -> str:
    """Such as `collapsed, onset at step 30, but the drop may be noise`."""
    verb = _VERBS[outcome_of(study, run)].format_map(_SINGULAR)
    onset = "" if run.onset is None else f", onset at step {run.onset:,}"
    return verb + onset + _doubts([run])


def _events(study: StudyAnalysis, runs: Sequence[Run], plural: bool = False) -> str:
    """Such as `collapsed in 2 of 4 runs, and failed in 1 more`. The worst comes first."""
    counts = Counter(outcome_of(study, run) for run in runs)
    first, *others = sorted(counts, key=OUTCOMES.index)
    forms = _PLURAL if plural else _SINGULAR
    text = _VERBS[first].format_map(forms)
    if others or (first in WENT_WRONG and len(runs) > 1):
        text += f" in {counts[first]:,} of {len(runs):,} runs"
    more = [
        f"{_VERBS[outcome].format_map(forms)} in {counts[outcome]:,} more"
        for outcome in others
        if outcome != "held"
    ]
    return (f"{text}, and {listed(more)}" if more else text) + _doubts(runs)


def _doubts(runs: Sequence[Run]) -> str:
    """What must be said wherever the onsets of these runs are."""
    drops = [(run, onset_drop(run.curve, run.onset)) for run in runs if run.onset is not None]
    doubts = []
    # An imported curve's drop has no interval, so nothing shows that it is real.
    if noisy := sum(drop.within_noise or not run.spec for run, drop in drops):
        doubts.append(f"{_some(noisy, len(drops), 'drop')} may be noise")
    if inherited := sum(0 < (run.onset or 0) <= run.fork for run in runs):
        doubts.append(f"{_some(inherited, len(drops), 'onset')} came before the branch")
    return f", but {listed(doubts)}" if doubts else ""


def _some(count: int, total: int, noun: str) -> str:
    if count < total:
        return f"{count:,} of the {total:,} {noun}s"
    return f"the {noun}" if total == 1 else f"the {noun}s"


def _named(study: StudyAnalysis, conditions: Sequence[Condition]) -> str:
    """Such as `ACOER, Fixed (3 of 4 conditions) and Target (ratio = 0.5)`."""
    totals = Counter(condition.method for condition in study.conditions)
    names = []
    for method, same in grouped(conditions, lambda condition: condition.method).items():
        if not same[0].label.startswith(f"{method}, ") and len(same) == 1:
            names.append(same[0].label)
            continue
        parts = [condition.label.removeprefix(method).lstrip(", ") for condition in same]
        details = "; ".join(parts)
        if len(same) > 2 or not all(parts) or len(details) > _LONGEST_DETAILS:
            details = _part(len(same), totals[method])
        names.append(f"{method} ({details})")
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return _part(len(conditions), len(study.conditions))


def _part(count: int, total: int) -> str:
    every = counted(total, "condition")
    return f"{count:,} of {every}" if count < total else every


def _verdicts(study: StudyAnalysis, condition: Condition, summary: Any) -> Iterator[str]:
    events = _events(study, condition.runs)
    if summary.outcome == "held" and summary.runs > 1:
        events += f" in {summary.runs:,} of {summary.runs:,} runs"
    yield f"{events[0].upper()}{events[1:]}."
    first, last = summary.first_onset, summary.last_onset
    if first != last:
        yield f"Onsets from step {first:,} to {last:,}."
    elif first is not None:
        yield f"Onset at step {first:,}."
    elif losses := [(run, flag) for run in condition.runs for flag in study.loss_flags(run)]:
        run, flag = max(losses, key=lambda pair: (pair[1].below == "base", pair[1].loss.value))
        level = "its peak" if flag.below == "peak" else "Base" if run.spec else "its start"
        where = f" on {study.benchmark(run, flag.benchmark).title}" if run.spec else ""
        subject = "One run is" if summary.runs > 1 else "It is"
        yield f"{subject} {flag.loss.value:.1f} points below {level}{where}."


def _scores(condition: Condition, summary: Any, means: Any) -> str:
    if not condition.runs[0].spec:
        return _course(condition.runs[0])
    if means.accuracy is None:
        return _latest(condition.runs)
    accuracy, tokens = mean_cells(summary, means)
    text = "Ends at"
    if summary.selected or condition.is_baseline:
        text = "Its best checkpoint has" if summary.selected else "Scores"
    text += f" {accuracy.text}%{accuracy.suffix} with {tokens.text} tokens{tokens.suffix}"
    if means.accuracy_n < summary.runs:
        text += f", in the {means.accuracy_n:,} of {summary.runs:,} that finished"
    return f"{text}."


def _latest(runs: Sequence[Run]) -> str:
    latest = [run.curve[-1].accuracy for run in runs if run.curve and run.curve[-1].step]
    ends = dict.fromkeys(f"{value:.1f}%" for value in sorted(latest)[:: max(1, len(latest) - 1)])
    return f"Last evaluated at {' to '.join(ends)}." if ends else ""


def _course(run: Run) -> str:
    """An imported curve may have no step 0 to be compared with, so both its ends are given."""
    if len(run.curve) < 2:
        return _latest([run])
    first, last = run.curve[0], run.curve[-1]
    text = f"Goes from {first.accuracy:.1f}% to {last.accuracy:.1f}%"
    peak = max(run.curve, key=lambda result: result.accuracy)
    if peak.accuracy > max(first.accuracy, last.accuracy):
        text += f", with a peak of {peak.accuracy:.1f}% at step {peak.step:,}"
    if last.tokens is not None:
        text += f", and ends with {wording.token_count(last.tokens)} tokens"
    return f"{text}."


def _comparisons(
    study: StudyAnalysis, compared: dict[str, list[Any]], by_label: dict[str, Condition]
) -> Iterator[str]:
    """The leading benchmark and the average share a sentence if their verdicts are the same."""
    leading, average = compared.get(study.leading.label, []), compared.get(average_label(study), [])
    places = {}
    if leading and study.spec:
        places[f"on {study.leading.title}"] = _compared(study, leading, by_label)
    if any(row.verdict for row in average):
        places["on average"] = _compared(study, average, by_label)
    for text, same in grouped(places, places.__getitem__).items():
        yield f"Against {reference_name(study, (leading or average)[0])} {listed(same)}, {text}."


def _compared(study: StudyAnalysis, rows: list[Any], by_label: dict[str, Condition]) -> str:
    def filled(clause: str, same: list[Any]) -> str:
        named = _named(study, [by_label[row.condition] for row in same])
        reasons = ", or ".join(dict.fromkeys(row.reason or "" for row in same))
        forms = _PLURAL if len(same) > 1 else _SINGULAR
        return clause.format(named=named, reasons=reasons, **forms)

    by_verdict, clauses = grouped(rows, lambda row: row.verdict), []
    for verdict, clause in _COMPARED.items():
        if same := by_verdict.get(verdict):
            clauses.append(filled(clause, same))
        if verdict == NOT_DECIDED:
            # A loss of accuracy can be certain while the verdict on both measures is not.
            shown = [
                filled("{named} {is} " + finding, some)
                for finding in (LESS_ACCURATE, MORE_ACCURATE)
                if (some := [row for row in same or () if finding in row.findings])
            ]
            if shown:
                clauses[-1] += f", although {listed(shown)}"
    return "; ".join(clauses)
