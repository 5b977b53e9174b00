"""Runs from the W&B client's own folders."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sweeper.collect.columns import Columns
from sweeper.collect.folders import Collected
from sweeper.collect.mirrored import History, read_histories
from sweeper.tracking import names
from sweeper.tracking.segments import Segment, read_segment


def read_offline(paths: Sequence[Path], columns: Columns, sweep: str | None) -> Collected:
    by_run, unread = defaultdict(list), []
    for path in paths:
        try:
            segment = read_segment(path)
        except (OSError, ValueError) as error:
            unread.append(f"{path} cannot be read and is left out: {error}")
            continue
        if segment.run_id:
            by_run[segment.run_id].append(segment)
    histories = (
        _joined(sorted(segments, key=lambda segment: segment.started))
        for segments in by_run.values()
        if not sweep or any(s.group == sweep or names.sweep_tag(sweep) in s.tags for s in segments)
    )
    collected = read_histories(histories, columns)
    collected.skipped += unread
    return collected


def _joined(segments: Sequence[Segment]) -> History:
    last = segments[-1]
    state = {None: "killed or running", 0: "finished"}.get(last.exit_code, "failed")
    rows = [row for segment in segments for row in segment.rows]
    return History(last.run_id, last.name or last.run_id, state, rows)
