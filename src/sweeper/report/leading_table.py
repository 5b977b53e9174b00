"""A study's leading table, cut down to one screen of a terminal. It says what it left out."""

from collections import Counter
from dataclasses import replace

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.frames import records
from sweeper.analysis.labels import listed
from sweeper.analysis.outcomes import OUTCOMES, WENT_WRONG
from sweeper.analysis.summary import COUNTS
from sweeper.report import wording
from sweeper.report.formats.terminal import natural_width, wrapped_width
from sweeper.report.section import Section
from sweeper.report.tables.cells import SELECTED, timeout_notes
from sweeper.report.tables.table import ReportTable, RowGroup, TableCell
from sweeper.report.tables.verdicts import run_notes

_MOST_WRONG = 24
"""More conditions than this that went wrong are only counted."""
_FEWEST_OTHERS = 3
_OTHER_COUNTS = {
    "stopped_after_onset": "stopped",
    "undecided": "undecided",
    "stable_flagged": "flagged",
}


def leading_table(section: Section, width: int, rows: int) -> ReportTable:
    """It is a search's front, the verdicts of imported curves, or else the summary."""
    study, tables = section.study, {table.name: table for table in section.tables}
    if study.search:
        return tables["search_front"].visible()
    if not study.spec:
        return _fewer_rows(tables["collapse"].visible(), study, rows)
    summary = replace(tables["summary"].visible(), notes=[])
    table = _narrowed(_fewer_rows(_short_verdicts(summary), study, rows), width)
    # The screen does not mark the best rows, so it needs no note on which of them compete.
    notes = [note for note in tables["summary"].notes if not note.endswith("compete on tokens.")]
    if not any(row[0].text.endswith(SELECTED) for row in table.rows):
        notes = [note for note in notes if not note.startswith(SELECTED)]
    notes += timeout_notes(study.main_results["timeouts"].sum())
    caption = wording.caption(study, "Means ± SD over seeds, at the final step.", *table.notes)
    unmarked = [
        [c if c.mark == "alert" else replace(c, mark="") for c in row] for row in table.rows
    ]
    return replace(_with_rows(table, unmarked), caption=caption, notes=notes + run_notes(study))


def _short_verdicts(table: ReportTable) -> ReportTable:
    """Write `collapsed 1 of 5, 2 stable but flagged` as `1 of 5, 2 flagged` under `Collapsed`."""

    def shortened(cell: TableCell) -> TableCell:
        counts = dict(zip(COUNTS, cell.values, strict=True))
        if not counts["runs"] or cell.text == "no training":
            return cell
        others = [f"{counts[key]} {name}" for key, name in _OTHER_COUNTS.items() if counts[key]]
        return replace(
            cell, text=", ".join([f"{counts['collapsed']} of {counts['runs']}", *others])
        )

    columns, rows = list(table.columns), [list(row) for row in table.rows]
    for i, column in enumerate(columns):
        if column.fields == COUNTS:
            columns[i] = replace(column, title="Collapsed")
            for row in rows:
                row[i] = shortened(row[i])
    return _with_rows(replace(table, columns=columns), rows)


def _fewer_rows(table: ReportTable, study: StudyAnalysis, most: int) -> ReportTable:
    """Keep Base and what went wrong, and fill up to `most` rows, or with at least a few others."""
    summaries = {summary.condition: summary for summary in records(study.condition_summaries)}
    rows = table.rows
    names = enumerate(row[0].values[0] for row in rows)
    known = {i: summaries[name] for i, name in names if name in summaries}
    outcome_of = {i: summary.outcome for i, summary in known.items()}
    wrong = [i for i in known if outcome_of[i] in WENT_WRONG]
    kept = sorted(wrong, key=lambda i: OUTCOMES.index(outcome_of[i]))[:_MOST_WRONG]
    others = [i for i in known if i not in wrong]
    references = [i for i in others if known[i].reference]
    best = [i for i in others if any(cell.mark == "best" for cell in rows[i])]
    others = list(dict.fromkeys([*references[:1], *best, *others]))
    kept += others[: max(most - len(kept), _FEWEST_OTHERS)]
    left_out = {i: outcome for i, outcome in outcome_of.items() if i not in kept}
    if len(left_out) <= 1:  # A note would take as much room as the row.
        return table
    counts = [
        f"{count} {outcome.replace('_', ' ')}"
        for outcome, count in Counter(left_out.values()).items()
    ]
    table = _with_rows(table, [row for i, row in enumerate(rows) if i not in left_out])
    return replace(table, notes=[f"Rows not shown: {listed(counts)}.", *table.notes])


def _narrowed(table: ReportTable, width: int) -> ReportTable:
    """Keep the benchmarks that fit. If not even the first does, its changes go."""
    benchmarks = [(title, positions) for title, positions in table.groups() if title]
    hidden: list[str] = []
    while benchmarks[1:] and natural_width(table) > width:
        title, positions = benchmarks.pop()
        hidden.insert(0, title)
        table = table.with_columns([i for i in range(len(table.columns)) if i not in positions])
    if hidden:
        table = replace(table, notes=[f"Not shown: {listed(hidden)}.", *table.notes])
    bare = _with_rows(table, [[replace(cell, change="") for cell in row] for row in table.rows])
    # A label that must wrap even then is no reason to lose them.
    wraps_anyway = wrapped_width(table, width) <= width < natural_width(bare)
    return table if natural_width(table) <= width or wraps_anyway else bare


def _with_rows(table: ReportTable, rows: list[list[TableCell]]) -> ReportTable:
    return replace(table, row_groups=[RowGroup("", rows)])
