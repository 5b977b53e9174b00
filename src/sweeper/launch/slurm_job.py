"""What a run's SLURM job does: `python -m sweeper.launch.slurm_job SCRIPT`."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweeper.errors import InputError
from sweeper.launch.local import run_here
from sweeper.launch.requeue import JobEnd, saved_work, this_job
from sweeper.launch.signal_relay import relayed_signals
from sweeper.launch.signals import caught
from sweeper.launch.slurm_report import report_if_last
from sweeper.launch.slurm_work import ArrayWork, Pack, position_in_array
from sweeper.store import slurm
from sweeper.store.attempt import Attempt, Superseded
from sweeper.store.owners import Owner
from sweeper.store.root import RunRoot
from sweeper.store.status import LIVE

_SHARE_OF_WARNING_TO_SAVE = 0.8
_UNDONE = ("failed", "interrupted")
_SAVED = ("checkpoints", "evaluations")


class RunJob:
    def __init__(self, script: Path) -> None:
        self._script, self._work, self._job = script, ArrayWork.read(script), this_job()
        self._root = RunRoot(self._work.root)

    def carry_out(self) -> list[str]:
        """Work through the job's packs, and give a line for each run that failed."""
        root, grace = self._root, _SHARE_OF_WARNING_TO_SAVE * self._work.warning_seconds
        with caught() as signals, relayed_signals():
            end = JobEnd(self._script.parent, signals, self._work.max_requeues)
            while end.turn.number < len(packs := self._packs()):
                if signals:
                    end.leave()
                pack = packs[end.turn.number]
                attempts, before = self._take_over(pack), self._saved_work(pack)
                try:
                    run_here(attempts, pack.code, signals, grace)
                except InputError as error:
                    _fail(attempts, str(error))
                stopped = [a for a in self._own_attempts(pack) if a.status.state == "interrupted"]
                if signals and stopped:
                    if not (cause := end.reason_to_give_up(self._saved_work(pack) != before)):
                        end.leave()
                    _fail(stopped, cause)
                end.next_turn()
            for sweep, code in {pack.report: pack.code for pack in packs}.items():
                if sweep:
                    report_if_last(root, sweep, code)
        own = (attempt for pack in packs for attempt in self._own_attempts(pack))
        return [f"{a.folder.id}: {a.status.cause}" for a in own if a.status.state in _UNDONE]

    def _packs(self) -> list[Pack]:
        """Read them anew each time, since a later submission may have added some."""
        return ArrayWork.read(self._script).jobs[position_in_array(self._job)]

    def _own_attempts(self, pack: Pack) -> list[Attempt]:
        """Find the runs' newest attempts, except those of a later launch or of another job."""
        attempts = []
        for folder in map(self._root.folder, pack.runs):
            last = Attempt.find(folder, folder.latest_attempt())
            # If sbatch timed out and was tried again, two jobs can have the same work.
            job = last.status.owner.job if last.status.owner else None
            ours = job in (None, self._job) or str(job).startswith(
                slurm.unconfirmed_id(self._script)
            )
            # A status file that a node's crash has damaged names no launch.
            if last.number and ours and last.status.launch in (pack.launch, ""):
                attempts.append(last)
        return attempts

    def _take_over(self, pack: Pack) -> list[Attempt]:
        """Follow on from the submission, or from this job before its requeue."""
        owner, attempts = Owner.this_process(self._root.path, self._job, self._work.resources), []
        for last in self._own_attempts(pack):
            if last.status.state in (*LIVE, *_UNDONE) or last.leads_to_another_view:
                last.status = replace(last.status, launch=pack.launch)
                with suppress(Superseded):
                    attempts.append(last.successor(owner))
        return attempts

    def _saved_work(self, pack: Pack) -> str:
        own = (self._root.path / run / part for run in pack.runs for part in _SAVED)
        return saved_work([self._root.shared / "base", *own])


def _fail(attempts: list[Attempt], cause: str) -> None:
    for attempt in attempts:
        with suppress(Superseded):
            attempt.report(True, state="failed", cause=cause)
            attempt.folder.note(f"failed: {cause}")


if __name__ == "__main__":
    # With a message the status is 1, so that sacct says FAILED.
    sys.exit("\n".join(RunJob(Path(sys.argv[1])).carry_out()) or 0)
