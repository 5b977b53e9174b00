"""The comparisons table: one row for each condition, against the reference."""

from collections.abc import Iterator
from typing import Any

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.columns import estimate
from sweeper.analysis.comparisons import average_label, verdict_count
from sweeper.analysis.frames import records
from sweeper.analysis.labels import BASE, grouped, listed
from sweeper.analysis.reference import is_named, usual_references
from sweeper.errors import counted
from sweeper.evaluation.stats.comparison import ACCURACY_TOLERANCE, NOT_DECIDED, TOKEN_TOLERANCE
from sweeper.report import wording
from sweeper.report.tables.cells import METHOD
from sweeper.report.tables.table import MISSING, Column, ReportTable, RowGroup, TableCell

_MOST_NAMED = 10
_ACCURACY = "The method's accuracy minus the reference's, in points, with its 95% interval."
_TOKENS = "How much longer its completions are than the reference's, with the 95% interval."
_VERDICT = (
    "Better or worse on accuracy and tokens together, or a trade-off between them. Not decided "
    "means that these seeds and problems cannot tell, not that the two are alike."
)


def comparisons(study: StudyAnalysis) -> ReportTable | None:
    rows = records(study.comparisons)
    if not rows:
        return None
    average, present = average_label(study), {row.benchmark for row in rows}
    titles = {b.label: b.title for b in study.benchmarks} | {average: "Average"}
    titles = {label: title for label, title in titles.items() if label in present}
    judged = [label for label in (study.leading.label, average) if label in present]
    columns = [
        METHOD,
        Column("", ("against", "seeds", "against_seeds", "paired", "left_out")),
        Column("Seeds", (), meaning="How many finished runs of the method are compared."),
    ]
    for label, title in titles.items():
        columns += _columns(label, title, label in judged)
    lines = []
    for own in grouped(rows, lambda row: row.condition).values():
        line, by_benchmark = _leading_cells(own[0]), {row.benchmark: row for row in own}
        for label in titles:
            row = by_benchmark.get(label)
            cells = _cells(row) if row else [MISSING] * 3
            line += cells if label in judged else cells[:2]
        lines.append(line)
    against, verdicts = reference_name(study, rows[0]), verdict_count(study)
    caption = wording.caption(
        study,
        f"Each method minus {against}, at the last step: accuracy in points and mean tokens in",
        "percent, with 95% intervals over seeds and problems. Better means ahead in one, and shown",
        f"to lose less in the other, at most {ACCURACY_TOLERANCE} points or {TOKEN_TOLERANCE}%.",
        "Worse is the reverse; a trade-off is ahead in one and behind in the other. Verdicts use",
        f"wider intervals, which allow for {counted(verdicts, 'comparison')} of both (Bonferroni).",
    )
    groups, notes = [RowGroup("", lines)], list(_notes(study, rows, against))
    return ReportTable("comparisons", f"Against {against}", caption, columns, groups, notes)


def _columns(label: str, title: str, judged: bool) -> list[Column]:
    def fields(name: str) -> tuple[str, ...]:
        return tuple(f"{label}_{name}{end}" for end in ("", "_low", "_high"))

    columns = [
        Column("Δ Acc ↑", fields("acc_change"), title, meaning=_ACCURACY),
        Column("Δ Tokens ↓", fields("change"), title, meaning=_TOKENS),
    ]
    if judged:
        names = (f"{label}_{name}" for name in ("verdict", "reason", "findings", "seeds_needed"))
        columns.append(Column("Verdict", tuple(names), title, prose=True, meaning=_VERDICT))
    return columns


def _leading_cells(row: Any) -> list[TableCell]:
    seeds = [" ".join(map(str, each)) for each in (row.seeds, row.against_seeds)]
    count = str(len(row.seeds) or MISSING.text)
    if _seeds_differ(row):
        count += f" vs {len(row.against_seeds)}"
    values = row.against, *seeds, row.paired, "; ".join(row.left_out)
    return [TableCell.of(row.condition), TableCell("", values), TableCell(count)]


def _seeds_differ(row: Any) -> bool:
    return bool(row.seeds and row.against_seeds and not row.paired)


def _cells(row: Any) -> list[TableCell]:
    accuracy, tokens = estimate(row, "accuracy_change"), estimate(row, "tokens_change")
    values = row.verdict, row.reason, ", ".join(row.findings or ()), row.seeds_needed
    cells = [
        TableCell(wording.points(accuracy[0]), accuracy, spread=wording.interval(*accuracy[1:])),
        TableCell(wording.percent(tokens[0]), tokens, spread=wording.interval(*tokens[1:], 0)),
        TableCell(comparison_text(row), values),
    ]
    return [cell if cell.text else MISSING for cell in cells]


def reference_name(study: StudyAnalysis, row: Any) -> str:
    names = study.context.layout.names
    return str(names.get(BASE, BASE) if row.against == BASE else row.against)


def comparison_text(row: Any) -> str:
    if row.verdict != NOT_DECIDED:
        return str(row.verdict or f"none: {row.reason}")
    known = f" ({', '.join(row.findings)})" if row.findings else ""
    needs = f"needs {row.seeds_needed:,} seeds" if row.seeds_needed else "more seeds would not help"
    return f"{NOT_DECIDED}{known}: {needs}"


def _checkpoint_note(study: StudyAnalysis, methods: str) -> str:
    """Such a method is scored on the other benchmarks at its best checkpoint alone."""
    primary, parts = study.primary.title, []
    if study.primary in study.benchmarks:
        parts.append(f"on {primary} at the last step, and not at the best as in the summary")
    if study.benchmarks != [study.primary]:
        parts.append(f"on other benchmarks at the checkpoint that was best on {primary}")
    mixed = ", so an average takes both" if len(parts) > 1 else ""
    return f"Stable runs of {methods} are compared {'; '.join(parts)}{mixed}."


def _notes(study: StudyAnalysis, rows: list[Any], against: str) -> Iterator[str]:
    if any(row.verdict == NOT_DECIDED for row in rows):
        yield "The seeds needed are for these problems, if the differences stay as measured."
    if any(map(_seeds_differ, rows)):
        yield "Two counts of seeds mean that the seeds differ, so the runs are not paired."
    if left_out := list(dict.fromkeys(run for row in rows for run in row.left_out)):
        more = len(left_out) - _MOST_NAMED
        names = left_out[:_MOST_NAMED] + ([f"{more:,} more"] if more > 0 else [])
        yield f"Not compared: {'; '.join(names)}."
    if best := list(dict.fromkeys(c.method for c in study.conditions if c.is_selected)):
        yield _checkpoint_note(study, listed(best))
    if not is_named(study):
        if study.context.layout.against is not None:
            yield f"This study has no condition named {study.context.layout.against}."
        elif len(usual := usual_references(study)) > 1 and against != usual[0].method:
            yield f"The reference is the first of {len(usual):,} conditions of {usual[0].method}."
            if len({condition.runs[0].trains_all_weights for condition in usual}) > 1:
                yield "Those with LoRA, as in the paper, count as first."
