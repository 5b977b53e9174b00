"""Planning a sweep, launching what is due, and waiting for it."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeper.cost.room import plan_with_room
from sweeper.errors import InputError
from sweeper.launch.local import run_here
from sweeper.launch.preflight import cautions
from sweeper.launch.queue import reserve, survey
from sweeper.launch.signals import caught
from sweeper.launch.slurm import Submission, withdraw_outdated
from sweeper.launch.slurm_report import submit_report
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.placement import choose_views
from sweeper.plan.planner import Plan
from sweeper.store import slurm
from sweeper.store.claims import claim
from sweeper.store.folder import RunFolder
from sweeper.store.progress import Progress, look
from sweeper.store.regrade import regrade_folders

if TYPE_CHECKING:
    import pandas as pd

    from sweeper.report.build import Report

SLURM_POLL_SECONDS = 10
"""How often a display reads the files of SLURM runs. squeue is asked less often."""
_LOCAL_POLL_SECONDS = 0.1


def plan(
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    config_dir: str | Path | None = None,
) -> Plan:
    """Check a sweep and freeze its runs, without starting any.

    `settings` has one value for each key, and `grid` the values to sweep over. The keys are those
    of the command line: `plan({"train.steps": 64}, grid={"reward": ["beta", "acoer"]})`.
    """
    values = {key: [value] for key, value in (settings or {}).items()}
    for key, swept in (grid or {}).items():
        if key in values or isinstance(swept, str) or not isinstance(swept, Iterable):
            raise InputError(f"Give '{key}' either one value in `settings` or a list in `grid`.")
        values[key] = list(swept)
    return plan_with(HydraApp.with_folder(config_dir), [], True, values)


def plan_with(
    app: HydraApp,
    overrides: Sequence[str],
    multirun: bool,
    values: Mapping[str, Sequence[Any]] | None = None,
) -> Plan:
    """Plan from a command line, from values, or from both."""
    planned = plan_with_room(app, overrides, multirun, values)
    planned.notes += cautions(planned.config)
    return planned


def preview(plan: Plan) -> "pd.DataFrame":
    """List each run with what `launch` would do about it now, and the overrides that give it."""
    import pandas as pd

    rows = [(e.spec.id, e.folder.view, e.action, e.spec.overrides) for e in survey(plan)]
    return pd.DataFrame(rows, columns=["id", "view", "action", "overrides"])


@dataclass
class Launch:
    """A sweep that has been started, on this machine or on SLURM."""

    plan: Plan
    actions: Counter[str]
    """How many runs are new, resume, are finished already, and so on."""
    started: list[RunFolder]
    notes: list[str]
    refusals: list[str]
    """For each run that cannot go on, the cause and the way out. The others are not held up."""
    jobs: list[str] = field(default_factory=list)
    """The SLURM job arrays that were submitted."""
    report_job: str | None = None
    """The job that will write the report. None if no run is live on SLURM."""
    _work: Future[None] | None = field(default=None, repr=False)
    _signals: list[signal.Signals] = field(default_factory=list, repr=False)

    def wait(self, on_poll: Callable[[], None] = lambda: None) -> list[Progress]:
        """Wait until the runs have ended, and give the state of each.

        Ctrl-C makes local runs save and stop, and then raises KeyboardInterrupt. SLURM jobs go on.
        """
        if self._work:
            with caught(self._signals):
                while not self._work.done():
                    time.sleep(_LOCAL_POLL_SECONDS)
                    on_poll()
            self._work.result()
            if self._signals:
                raise KeyboardInterrupt
        while self.report_job and _any_live(self.plan.folders):
            on_poll()
            slurm.pause()
        return look(self.plan.folders)

    def prepare_report(self) -> None:
        """Load all that `report` needs. Call it while waiting, and the report comes sooner."""
        from sweeper.api import reports  # noqa: F401
        from sweeper.report.warm_up import warm_up

        warm_up()

    def report(self) -> "Report":
        """Write the sweep's tables, figures and page."""
        from sweeper.api.reports import report

        return report(self.plan.root.path, name=self.plan.name)


def launch(plan: Plan) -> Launch:
    """Start the runs that are due, and return at once. Finished and live runs are left alone."""
    if plan.config.dry_run:
        raise InputError("A dry run cannot be launched. Plan again without dry_run.")
    used = {folder.id for folder in (*plan.folders, *plan.sources.values())}
    with claim(plan.root, "a launch", used, [plan.name]):
        if any(folder.view and not folder.path.exists() for folder in plan.folders):
            plan.folders = choose_views(plan.root, plan.runs)  # The run may have been removed.
        return _launch(plan)


def _launch(plan: Plan) -> Launch:
    slurm.queue().forget()
    notes = upgrade(plan)
    if plan.config.launcher == "slurm":
        notes += withdraw_outdated(plan)
    entries = survey(plan)
    refusals = [note for entry in entries if entry.action == "refused" for note in entry.notes]
    if len(refusals) == len(entries):
        raise InputError("\n".join(refusals))
    attempts, code = reserve(plan, entries)
    notes += plan.root.repairs
    notes += [note for entry in entries if entry.action != "refused" for note in entry.notes]
    due = {attempt.folder.id for attempt in attempts}
    started = [folder for folder in plan.folders if folder.id in due]
    launched = Launch(plan, Counter(entry.action for entry in entries), started, notes, refusals)
    if plan.config.launcher == "slurm":
        submission = Submission(plan, attempts, code)
        submission.submit()
        launched.jobs = submission.arrays
        launched.report_job, jobs = submit_report(plan, code)
        stuck = {f"Job {job.array}: {job.why_pending}." for job in jobs if job.never_starts}
        launched.notes += [*submission.notes, *sorted(stuck)]
    elif attempts:
        thread = ThreadPoolExecutor(1)
        launched._work = thread.submit(run_here, attempts, code, launched._signals)
        thread.shutdown(wait=False)
    return launched


def upgrade(plan: Plan) -> list[str]:
    """Regrade what an earlier release stored of this sweep, so that its tables use one grader."""
    members = [plan.root.folder(name) for name in plan.root.known_members(plan.name)]
    return regrade_folders(plan.root, [*plan.folders, *members], plan.runs).notes


def _any_live(folders: Sequence[RunFolder]) -> bool:
    try:
        return any(run.live for run in look(folders))
    except slurm.NoAnswer:  # A busy SLURM controller is no reason to stop waiting.
        return True
