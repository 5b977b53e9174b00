"""Evaluating a run's saved checkpoints. What is stored is never computed again."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sweeper.evaluation.data.problems import Problem
from sweeper.evaluation.evaluator import Evaluator, Row, mean_by_problem
from sweeper.evaluation.models.think_check import check_think_tags
from sweeper.evaluation.models.weights import CheckpointLoader
from sweeper.evaluation.results import Result
from sweeper.evaluation.sampling.policy import Policy
from sweeper.settings import digest
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.base_results import base_lock, restore_base
from sweeper.store.baseline import BASELINE_STEP, about_baseline
from sweeper.store.evaluation_files import (
    COMPLETIONS,
    RESULT,
    find_damage,
    has_whole_completions,
    read_result,
)
from sweeper.store.files import Damaged
from sweeper.store.recovery import usable_checkpoint
from sweeper.store.spec import BUDGETS, PROBE
from sweeper.worker import measuring
from sweeper.worker.context import WorkerContext
from sweeper.worker.grading import GradesInThread
from sweeper.worker.heartbeat import Heartbeat, Stop
from sweeper.worker.kept_work import KEEP_SECONDS, KeptWork
from sweeper.worker.measuring import Measured, Stored
from sweeper.worker.record import Record

_LENGTH_SAMPLES = 2
_LOCK_POLL_SECONDS = 0.05
Measure = Callable[[Evaluator, list[Row] | None], Measured]


class Evaluations:
    def __init__(
        self, context: WorkerContext, attempt: Attempt, heartbeat: Heartbeat, record: Record
    ) -> None:
        self._context, self._attempt = context, attempt
        self._on_rank_zero = context.ranks.on_rank_zero
        self._heartbeat, self._record = heartbeat, record
        self._folder, self._spec = attempt.folder, attempt.folder.spec
        self._keys, self._loader = self._spec.keys, CheckpointLoader(context.base)
        self.curve: list[Result] = []
        """The primary benchmark's results so far, from the base model on."""

    def extend_curve(self, step: int) -> list[Result]:
        """Evaluate the primary benchmark at each scheduled step up to `step`."""
        name, steps = self._spec.primary.name, self._spec.schedule[len(self.curve) :]
        stored = self.ensure_all([(name, due) for due in steps if due <= step])
        self.curve += map(Result.from_stored, stored)
        if steps[:1] == [0] and not self._context.has_baseline:
            self._on_rank_zero(self._check_think_tags, 0)
        return self.curve

    def ensure_all(self, wanted: Sequence[tuple[str, int]]) -> list[Stored]:
        """The base model's results come last, since another job may still be computing them."""
        found = {due: self.ensure(*due) for due in sorted(wanted, key=lambda due: due[1] == 0)}
        return [found[due] for due in wanted]

    def reporting_to(self, heartbeat: Heartbeat) -> "Evaluations":
        """Give these evaluations, with the same curve, for work beside the training."""
        beside = copy(self)
        beside._heartbeat = heartbeat
        return beside

    def check_base_once_known(self) -> None:
        """Take over the base result as soon as it exists, so that wrong tags cost no training."""
        name = self._spec.primary.name
        shared = self._context.root.base_evaluation(name, self._keys[name])
        if not self.curve and self._on_rank_zero((shared / RESULT).exists):
            self._heartbeat.show_curve(self.extend_curve(0))

    def score_baseline(self) -> None:
        """Get all of the base model's results first, so that the worker changes its model once."""
        for name in self._keys:
            self.start_base(name)
        self.ensure_all([(name, 0) for name in self._keys])
        self.extend_curve(0)
        self._heartbeat.show_curve(self.extend_curve(BASELINE_STEP))
        own, base = self._spec.own_model, self._spec.model
        # If a prompt or an adapter makes the base model skip its think block, that is a result.
        is_checked = (own.revision, own.tags) == (base.revision, base.tags)
        if self._context.has_baseline and not is_checked:
            with about_baseline():
                self._on_rank_zero(self._check_think_tags, BASELINE_STEP)
        self.ensure_all([(name, BASELINE_STEP) for name in self._keys])

    def _check_think_tags(self, step: int) -> None:
        rows = self._folder.completions(self._spec.primary.name, step)
        check_think_tags(self._context.chat, rows)

    def start_base(self, name: str) -> None:
        """Evaluate the base model now, unless another run is at it."""
        if not self._read(self._folder.evaluation(name, 0)):
            self._base(name, self._keys[name], self._measure(name, 0), wait=False)

    def ensure(self, name: str, step: int) -> Stored:
        folder = self._folder.evaluation(name, step)
        if stored := self._read(folder):
            return stored
        if step == 0:
            shared = self._base(name, self._keys[name], self._measure(name, 0))
            for file in (COMPLETIONS, RESULT):  # a copy, so that the run folder stands alone
                self._on_rank_zero(self._copy, shared / file, folder / file)
        else:
            when = "" if self._spec.baseline else f" at step {step}"
            self._heartbeat.doing(f"evaluating {name}{when}")
            weights = self._context.adapter
            if self._spec.baseline:
                if not self._context.has_baseline:
                    raise Stop("queued", "it starts again with the baseline's own model and prompt")
            elif not self._on_rank_zero(has_whole_completions, folder):
                checkpoint = self._on_rank_zero(usable_checkpoint, self._folder, step)
                weights = self._loader.load(files.look_again(checkpoint))
            self._compute(folder, self._measure(name, step), weights, self._attempt.write)
        stored = self._read(folder)
        self._record.result(stored)
        return stored

    def base_lengths(self, order: Sequence[Problem]) -> dict[str, float]:
        """Measure the base model's mean reasoning length on each problem that the run trains on."""
        spec, name = self._spec, "training_prompts"
        problems = list({problem.text: problem for problem in order}.values())
        texts = [problem.text for problem in problems]
        key = digest(spec.model.identity(), texts, spec.train.sampling, _LENGTH_SAMPLES)

        def measure(evaluator: Evaluator, rows: list[Row] | None) -> Measured:
            as_in_training = replace(evaluator, sampling=spec.train.sampling, seed=0)
            rows = rows or as_in_training.ask(problems, _LENGTH_SAMPLES)
            return {"lengths": mean_by_problem(rows, "reasoning_tokens", len(problems))}, rows

        # Runs have trained with these lengths, so they stand even if their completions are lost.
        folder = self._context.root.base_evaluation(name, key)
        if self._on_rank_zero(files.damage, read_result, folder):
            self._base(name, key, measure)
        return dict(zip(texts, self._read(folder)["lengths"], strict=True))

    def _measure(self, name: str, step: int) -> Measure:
        earlier_rows = partial(self._rows, PROBE, 0) if step else None
        if name == BUDGETS:
            earlier_rows = partial(self._rows, self._spec.primary.name, step)
        pause = partial(self._heartbeat.wait, _LOCK_POLL_SECONDS)
        return partial(
            measuring.measure, self._context, self._spec, name, step, earlier_rows, pause
        )

    def _rows(self, name: str, step: int) -> list[Row]:
        self.ensure(name, step)
        return self._on_rank_zero(self._folder.completions, name, step)

    def _base(self, name: str, key: str, measure: Measure, wait: bool = True) -> Path:
        """Have one run of the root evaluate the base model, and give the result's folder."""
        folder = self._context.root.base_evaluation(name, key)
        lock = base_lock(folder)
        while not self._on_rank_zero(_is_whole, folder):
            if self._on_rank_zero(_acquire, lock):
                try:
                    self._on_rank_zero(self._restore_base, folder)
                    if not self._read(folder):
                        if self._context.has_baseline:
                            raise Stop("queued", "it starts again to evaluate the base model")
                        self._heartbeat.doing(f"evaluating the base model on {name}")
                        # Where locks do not reach across nodes, the first result still stands.
                        self._compute(folder, measure, None, files.write_once)
                finally:
                    self._on_rank_zero(lock.release)
                break
            if not wait:
                break
            self._heartbeat.doing(f"waiting for the base model on {name}")
            self._heartbeat.wait(_LOCK_POLL_SECONDS)
        return folder

    def _restore_base(self, folder: Path) -> None:
        for note in restore_base(self._context.root, folder):
            self._folder.note(note)

    def _compute(
        self, folder: Path, measure: Measure, weights: Any, publish: Callable[[Path, bytes], None]
    ) -> None:
        context, heartbeat, plan = self._context, self._heartbeat, self._spec.evaluation
        ranks = context.ranks.count  # Rank zero's meter sees only its own share.
        kept = KeptWork(
            folder,
            context.ranks,
            seconds=min(KEEP_SECONDS, 60 * self._spec.execution.checkpoint_minutes),
            sample=heartbeat.generate,
            write=self._attempt.write,
            on_damage=self._discard_part,
            counting=heartbeat.usage.counting,
            on_skip=lambda count: heartbeat.meter.skip(count // ranks),
        )

        def remember(name: str, compute: Callable[[], list[Row]]) -> list[Row]:
            heartbeat.check_together()
            return kept.remember(name, compute)

        evaluator = Evaluator(
            Policy(context.chat, kept.generate, weights),
            GradesInThread(context, heartbeat),
            plan.sampling,
            plan.seed,
            plan.batch_size,
            remember,
            lambda done, total: heartbeat.meter.announce(done // ranks, -(-total // ranks)),
        )
        measuring.publish(folder, context.ranks, partial(measure, evaluator), publish)
        kept.clear()

    def _discard_part(self, error: Damaged) -> None:
        self._folder.note(f"{error.finding} Its completions are sampled again.")
        is_own = error.path.is_relative_to(self._folder.path)
        files.move_aside(error.path, self._folder.path if is_own else self._context.root.shared)

    def _read(self, folder: Path) -> Stored:
        return self._on_rank_zero(lambda: read_result(folder) if (folder / RESULT).exists() else {})

    def _copy(self, source: Path, target: Path) -> None:
        self._attempt.write(target, source.read_bytes())


def _is_whole(folder: Path) -> bool:
    return (folder / RESULT).exists() and not find_damage(folder)


def _acquire(lock: FileLock) -> bool:
    try:
        lock.acquire()
    except Timeout:
        return False
    return True
