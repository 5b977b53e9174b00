"""The search: propose, launch, prune, and rerun the winner on fresh seeds."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import optuna
from optuna.trial import FrozenTrial, TrialState

from sweeper.cost.room import plan_with_room, room_notes
from sweeper.errors import InputError, counted
from sweeper.launch.memory_check import NoRoom
from sweeper.launch.queue import DUE, reserve, survey
from sweeper.launch.signals import caught
from sweeper.launch.slurm import Submission, withdraw_outdated
from sweeper.launch.supervisor import Supervisor
from sweeper.plan.grid import key_of
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.planner import Plan
from sweeper.search.places import JOURNAL, trials_sweep
from sweeper.search.space import read_search
from sweeper.search.study import OptunaStudy, owned_journal
from sweeper.search.trial import RunningTrial
from sweeper.settings import digest
from sweeper.store import files, slurm
from sweeper.store.attempt import Attempt
from sweeper.store.claims import claim
from sweeper.store.progress import Progress, look
from sweeper.store.regrade import regrade_folders
from sweeper.store.root import RunRoot
from sweeper.store.search_result import (
    SearchResult,
    TrialRecord,
    read_search_result,
    search_result_path,
)

_LOCAL_POLL_SECONDS = 0.5
_INPUTS_CHANGED = (
    "The model, the data or the settings have changed since the search began, so its trials could "
    "not be compared. Restore them and repeat the command, or start a search under another name=."
)
Value = TypeVar("Value")


@dataclass(frozen=True)
class Searched:
    root: RunRoot
    name: str
    """The sweep that holds the winner and the defaults on fresh seeds."""
    result: SearchResult | None = None
    """None if no trial finished."""
    runs: list[Progress] = field(default_factory=list)
    dry_run: bool = False
    job: str | None = None
    """The SLURM job that drives the search, if it has not ended yet."""


class Search:
    def __init__(
        self,
        app: HydraApp,
        overrides: Sequence[str],
        on_message: Callable[[str], None],
        lock_seconds: float = 0,
    ) -> None:
        self._say, self._lock_seconds, self.overrides = on_message, lock_seconds, list(overrides)
        self.app, self._running = app, dict[int, RunningTrial]()
        if "parent" in map(key_of, overrides):
            raise InputError(
                "A search cannot start from a parent, since it needs held-out problems and fresh "
                "seeds. Compare branches in a sweep: sweeper -m parent=RUN@STEP KEY=A,B."
            )
        self._settings, self._space, fixed = read_search(app, overrides)
        self._fixed = [setting for setting in fixed if not setting.startswith("name=")]
        self.name = "search"
        # Each end of each range is planned once, so that a bad one is refused before any trial.
        first = {dimension.key: dimension.extremes[0] for dimension in self._space}
        self._first, self._first_parameters = self._trial_plan(first), first
        self.checked_plans = [self._first]
        for dimension in self._space:
            for value in dimension.extremes[1:]:
                self.checked_plans.append(self._trial_plan(first | {dimension.key: value}))
                if _keys(self.checked_plans[-1]) != _keys(self._first):
                    raise InputError(
                        f"'{dimension.key}' changes how trials are evaluated, so they could not be "
                        "compared. Leave it out, or fix what it decides, such as eval.max_tokens."
                    )
        judged_by = self._settings.model_dump(include={"objective", "tolerance", "sampler_seed"})
        runs = [(spec.id, spec.evaluation_hash) for spec in self._first.runs]
        self.identity = digest(repr(self._space), judged_by, runs)
        self.checked_plans.append(self._plan(fixed, self._settings.fresh_seeds))
        self.name = self.checked_plans[-1].config.name or f"search-{self.identity[:6]}"
        self.root, self.config = self._first.root, self._first.config
        self._reviewed = 0.0

    @property
    def detaches(self) -> bool:
        return self.config.launcher == "slurm" and self._settings.detach

    @property
    def run_count(self) -> int:
        """How many runs the report covers."""
        return 2 * len(self._settings.fresh_seeds)

    def announce(self) -> None:
        settings = self._settings
        self._say(
            f"Search '{self.name}' in {self.root.path}: {counted(settings.trials, 'trial')} of "
            f"{counted(len(settings.seeds), 'seed')} over {', '.join(d.key for d in self._space)}."
        )
        journals = self.root.sweep(self.name).parent.glob(f"*/{JOURNAL}")
        if (others := sorted(path.parent.name for path in journals)) and self.name not in others:
            self._say(
                f"This is a new search. Its settings, reward code or data differ from those of "
                f"{', '.join(others)}, or it has another name."
            )
        for note in next(filter(None, map(room_notes, self.checked_plans)), []):
            self._say(note)
        if self.config.dry_run:
            self._say("\n".join(f"  {d.key}: {d.extent}" for d in self._space))

    def check_identity(self, identity: str) -> None:
        if identity != self.identity:
            raise InputError(_INPUTS_CHANGED)

    def claimed(self) -> AbstractContextManager[None]:
        """Keep the search's runs and the root's shared files from being removed."""
        return claim(self.root, "a search", sweeps=[self.name, trials_sweep(self.name)])

    def run(self) -> Searched:
        """Drive the search to its end, in this process."""
        with self.claimed(), owned_journal(self.root, self.name, self._lock_seconds) as journal:
            study = OptunaStudy(journal, self._settings, self.identity, self.config.train.steps)
            while trials := study.open_trials():
                for trial in trials:
                    if trial.number not in self._running:
                        self._begin(study, trial)
                self._patiently(self._advance_trials)
            self._patiently(lambda: self._conclude(study))
            return self._patiently(self.outcome)

    def has_ended(self) -> bool:
        """Whether a search with these very settings came to its end, with nothing left to run."""
        if not self._end_mark.exists():
            return False
        runs = self.outcome().runs
        return bool(runs) and all(run.status.state in ("finished", "stopped") for run in runs)

    def outcome(self) -> Searched:
        if not (result := read_search_result(self.root, self.name)):
            return Searched(self.root, self.name)
        ids = {*result.winner_runs, *result.default_runs}
        folders = [folder for folder in self.root.folders(self.name) if folder.id in ids]
        return Searched(self.root, self.name, result, look(folders))

    @property
    def _end_mark(self) -> Path:
        final_runs = [folder.id for folder in self.checked_plans[-1].folders]
        evaluation = self.checked_plans[-1].runs[0].evaluation_hash
        version = digest(self.identity, self._settings.trials, final_runs, evaluation)
        return self.root.sweep(self.name) / f".ended-{version}"

    def _patiently(self, work: Callable[[], Value]) -> Value:
        """A search lasts days, so it waits out a controller that does not answer."""
        while True:
            try:
                return work()
            except slurm.NoAnswer as error:
                self._say(f"{str(error).splitlines()[0]}. The search waits for SLURM.")
                time.sleep(max(1, slurm.poll_seconds()))

    def _begin(self, study: OptunaStudy, trial: optuna.Trial) -> None:
        study.prepare(trial)
        parameters = {dimension.key: dimension.suggest(trial) for dimension in self._space}
        try:
            plan = self._trial_plan(parameters)
        except NoRoom:  # Every later trial would fail too, and be used up.
            raise
        except InputError as error:  # Values that are each allowed need not go together.
            self._check_inputs(self._trial_plan(self._first_parameters))
            self._say(f"Trial {trial.number} fail: {error}")
            study.optuna.tell(trial, state=TrialState.FAIL)
            return
        self._check_inputs(plan)
        if self.config.launcher == "slurm":
            self._patiently(lambda: withdraw_outdated(plan))
        self._running[trial.number] = RunningTrial(trial, parameters, plan, self._settings)

    def _check_inputs(self, plan: Plan) -> None:
        data, first_data = plan.runs[0].data.fingerprint, self._first.runs[0].data.fingerprint
        if (_keys(plan), data) != (_keys(self._first), first_data):
            raise InputError(_INPUTS_CHANGED)

    def _advance_trials(self) -> None:
        # Launch before judging: another search may have left its results in these runs.
        running = list(self._running.values())
        launched = self._advance([one.plan for one in running], self._review)
        for one, was_due in zip(running, launched, strict=True):
            one.launches += was_due
        self._review(at_once=True)

    def _review(self, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self._reviewed < _LOCAL_POLL_SECONDS:
            return
        self._reviewed = time.monotonic()
        folders = [folder for trial in self._running.values() for folder in trial.folders]
        runs = {run.folder.name: run for run in look(folders)}
        for number, trial in list(self._running.items()):
            own = [runs[folder.name] for folder in trial.folders]
            if any(run.status.state == "cancelled" for run in own):
                raise KeyboardInterrupt
            trial.review(own)
            if trial.ending:
                self._say(trial.ending)
                del self._running[number]

    def _advance(self, plans: Sequence[Plan], tick: Callable[[], None]) -> list[bool]:
        """Launch what is due and let some time pass. Says of each plan whether it had runs due."""
        launched, here = [], list[tuple[Attempt, Path]]()
        for plan in plans:
            for note in regrade_folders(self.root, plan.folders, plan.runs).notes:
                self._say(note)
            with claim(self.root, "a search", [spec.id for spec in plan.runs]):
                entries, members = survey(plan), self.root.known_members(plan.name)
                # A refusal counts as a launch, so that its trial fails and the search goes on.
                launched.append(any(entry.action in (*DUE, "refused") for entry in entries))
                if not launched[-1] and all(folder.name in members for folder in plan.folders):
                    continue
                attempts, code = reserve(plan, entries)
            for note in (note for entry in entries for note in entry.notes):
                self._say(note)
            if self.config.launcher == "slurm":
                self._submit(Submission(plan, attempts, code, report=False))
            else:
                here += [(attempt, code) for attempt in attempts]
        if here:
            with caught() as signals:
                Supervisor([attempt for attempt, _ in here], here[0][1]).run(signals, tick)
            if signals:
                raise KeyboardInterrupt
        elif plans:  # Jobs, or another command, carry out the runs.
            slurm.pause()
        return launched

    def _submit(self, submission: Submission) -> None:
        """Wait for room in the queue, if the cluster limits submitted jobs."""
        while True:
            try:
                submission.submit()
                return
            except slurm.QueueFull as error:
                if slurm.jobs_of_user() <= int("SLURM_JOB_ID" in os.environ):
                    raise InputError(
                        f"{str(error).splitlines()[0]}\nThe limit leaves no room for a trial. "
                        "Add search.detach=false, so that the search needs no job of its own."
                    ) from None
                time.sleep(max(1, slurm.poll_seconds()))

    def _conclude(self, study: OptunaStudy) -> None:
        settings = self._settings
        records = [self._record(trial) for trial in study.optuna.trials]
        scores = [(t.score, t) for t in records if t.score and t.state == "complete"]
        if not scores:
            return
        kept = [pair for pair in scores if pair[0].keeps_accuracy(settings.tolerance)]
        winner = min(kept, key=lambda pair: pair[0].tokens)[1] if kept else None
        named = [*self._fixed, f"name={self.name}"]
        best = [*named, *_overrides(winner.parameters)] if winner else []
        plans = [self._plan(own, settings.fresh_seeds) for own in (named, best) if own]
        seeds = _seeds(settings.fresh_seeds)
        outcome = SearchResult(
            tolerance=settings.tolerance,
            seeds=settings.seeds,
            holdout=settings.holdout,
            trials=records,
            importance=study.importance(),
            winner=winner.number if winner else None,
            command=shlex.join(["sweeper", "-m", *self.app.flags, *best, seeds]) if winner else "",
            winner_runs=[spec.id for plan in plans[1:] for spec in plan.runs],
            default_runs=[spec.id for spec in plans[0].runs],
        )
        for mark in self._end_mark.parent.glob(".ended-*"):
            mark.unlink()
        files.write(search_result_path(self.root, self.name), outcome.model_dump_json().encode())
        self._say(f"Running {'the winner and the' if winner else 'the'} defaults with {seeds}.")
        if self.config.launcher == "slurm":
            for plan in plans:
                withdraw_outdated(plan)
        self._advance(plans, lambda: None)
        folders = [folder for plan in plans for folder in plan.folders]
        while any(run.live for run in self._patiently(lambda: look(folders))):
            slurm.pause()
        self._end_mark.touch()

    def _record(self, trial: FrozenTrial) -> TrialRecord:
        runs = look([self.root.folder(run_id) for run_id in trial.user_attrs.get("runs", ())])
        unrun = sum(run.steps - run.status.step for run in runs)
        return TrialRecord(
            number=trial.number,
            state=trial.state.name.lower(),
            parameters=trial.user_attrs.get("parameters", trial.params),
            score=trial.user_attrs.get("score"),
            steps_saved=unrun if trial.state == TrialState.PRUNED else 0,
            steps_planned=sum(run.steps for run in runs),
        )

    def _trial_plan(self, parameters: dict[str, Any]) -> Plan:
        own = [f"holdout={self._settings.holdout}", f"name={trials_sweep(self.name)}"]
        return self._plan([*self._fixed, *_overrides(parameters), *own], self._settings.seeds)

    def _plan(self, overrides: Sequence[str], seeds: Sequence[int]) -> Plan:
        plan = plan_with_room(self.app, [*overrides, _seeds(seeds)], True)
        if any(spec.baseline for spec in plan.runs):
            raise InputError(
                "A baseline is not trained, so there is nothing to search. Add it to the search's "
                "report afterwards, with `sweeper baseline=... name=SEARCH`."
            )
        return plan


def _keys(plan: Plan) -> dict[str, str]:
    return plan.runs[0].keys


def _overrides(parameters: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in parameters.items()]


def _seeds(seeds: Sequence[int]) -> str:
    return f"seed={','.join(map(str, seeds))}"
