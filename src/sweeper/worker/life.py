"""The life of one attempt at a run, from top to bottom."""

import gc
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial

import torch

from sweeper.evaluation.data.problems import Problem
from sweeper.evaluation.sampling.engine import Request, Tokens
from sweeper.launch.gpu_memory import with_less_memory
from sweeper.store.attempt import Attempt, Superseded
from sweeper.training import reward_code
from sweeper.training.learner import Learner
from sweeper.training.order import possible_replacements, training_order
from sweeper.training.rewards import Reward
from sweeper.training.scorer import Scorer
from sweeper.worker.alerts import collapse_alert, collapsed_since
from sweeper.worker.checkpoints import Checkpoints
from sweeper.worker.context import WorkerContext
from sweeper.worker.evaluations import Evaluations
from sweeper.worker.failures import AFTER_OUT_OF_MEMORY, describe, lost_a_rank
from sweeper.worker.grading import GradesAhead
from sweeper.worker.heartbeat import Heartbeat, Stop
from sweeper.worker.record import Record


class RunLife:
    def __init__(self, context: WorkerContext, attempt: Attempt) -> None:
        self._context, self._spec = context, attempt.folder.spec
        self._heartbeat = Heartbeat(context, attempt)
        self._record = Record(context, attempt, self._heartbeat)
        self._checkpoints = Checkpoints(context.ranks, attempt, self._heartbeat)
        self._evaluations = Evaluations(context, attempt, self._heartbeat, self._record)
        self._grades = GradesAhead(context, self._heartbeat)
        self._evaluating: Future[None] | None = None

    def carry_out(self) -> None:
        """Do the run's work and record how it ended. Other runs in this process go on."""
        alone = self._context.ranks.count == 1  # Several ranks would wait for one that left.
        try:
            self._work()
        except Stop as stop:
            self._record.end(stop.state, stop.cause)
        except Superseded:
            self._record.end("interrupted")
            if not alone:
                raise
        except torch.OutOfMemoryError:
            # The other runs save and stop too, and the supervisor starts all with less memory.
            Heartbeat.stop_all = Heartbeat.stop_all or AFTER_OUT_OF_MEMORY
            state, cause = AFTER_OUT_OF_MEMORY
            self._record.end(state, cause, f"{cause}\n{traceback.format_exc()}")
            if not alone:
                raise
        except Exception as error:
            if not alone and lost_a_rank(error):
                # The supervisor finds out whether that rank has failed or its node is gone.
                self._record.end("queued", "it lost contact with one of its ranks")
            else:
                self._record.end("failed", describe(error), traceback.format_exc())
            if not alone:
                raise
        else:
            self._record.end("finished")

    def _work(self) -> None:
        spec, evaluations = self._spec, self._evaluations
        self._context.check_graders(spec)
        step = self._checkpoints.recover()
        self._record.begin(step)
        self._heartbeat.check_together()
        if spec.baseline:
            evaluations.score_baseline()
            return

        evaluations.start_base(spec.primary.name)
        try:
            if step:
                self._start_evaluating(step)
            if step < spec.train.steps:
                self._train()
            self._finish_evaluating()
        finally:
            if self._evaluating:
                self._heartbeat.wait_for(self._evaluating, give_up=True)

        for name in list(spec.keys)[1:]:
            evaluations.start_base(name)
        evaluations.ensure_all(spec.final_evaluations(evaluations.curve))
        self._checkpoints.finish()

    def _train(self) -> None:
        spec, heartbeat, checkpoints = self._spec, self._heartbeat, self._checkpoints
        reward, own_code = self._load_reward()
        scorer = Scorer(
            reward,
            think_tags=spec.model.tags,
            grader=self._grades,
            format_weight=spec.reward.format_weight,
            first_step=spec.reward_start,
        )
        with closing(self._new_learner(scorer)) as learner:
            with own_code:
                learner.start(checkpoints.newest())
            self._record.start_step_clock()
            try:
                while learner.request:
                    self._look_at_evaluations()
                    completions = learner.draw(self._sample)
                    with own_code:
                        row = learner.update(completions, heartbeat.updating(completions))
                    self._record.step(row)
                    self._record.rollouts(learner.step, scorer.latest)
                    checkpoints.save_if_due(learner)
                    if learner.step in spec.schedule:
                        self._start_evaluating(learner.step)
                        self._record.start_step_clock()
                    heartbeat.check_together()
            except Stop:
                checkpoints.save(learner)
                raise

    def _sample(self, request: Request, problems: Sequence[Problem]) -> list[Tokens]:
        self._heartbeat.doing("sampling")
        self._heartbeat.check_together()  # A step with dynamic sampling may outlast a warning.
        completions = self._heartbeat.generate(request)
        self._grades.prepare(completions, problems)
        return completions

    def _start_evaluating(self, step: int) -> None:
        """A run trains on meanwhile, if it has an adapter and one rank, and cannot stop early."""
        self._finish_evaluating()
        spec, ranks = self._spec, self._context.ranks
        if spec.trains_all_weights or ranks.count > 1 or spec.execution.stop_collapsed_after:
            self._evaluate(step, self._heartbeat)
        else:
            self._evaluating = self._heartbeat.start_beside(partial(self._evaluate, step))

    def _look_at_evaluations(self) -> None:
        """Raise what an evaluation has raised, as soon as it is known."""
        if not self._evaluating:
            self._evaluations.check_base_once_known()
        elif self._evaluating.done():
            self._finish_evaluating()

    def _finish_evaluating(self) -> None:
        if evaluating := self._evaluating:
            self._heartbeat.wait_for(evaluating)
            self._evaluating = None
            evaluating.result()

    def _evaluate(self, step: int, heartbeat: Heartbeat) -> None:
        """Score the primary benchmark up to `step`, and raise an alert or stop if it has fallen."""
        spec, curve = self._spec, self._evaluations.reporting_to(heartbeat).extend_curve(step)
        heartbeat.show_curve(curve)
        if alert := collapse_alert(spec, curve):
            self._record.alert(*alert)
        if (onset := collapsed_since(spec, curve)) is not None and step < spec.train.steps:
            raise Stop("stopped", f"stopped early: collapsed since step {onset}")

    def _load_reward(self) -> tuple[Reward, reward_code.IsolatedCode]:
        frozen = self._spec.reward
        copy = self._context.root.code(frozen.version)
        own_code = reward_code.frozen(frozen.target, frozen.version, copy)
        with own_code:
            return reward_code.build(frozen.target, frozen.options), own_code

    def _new_learner(self, scorer: Scorer) -> Learner:
        spec, context = self._spec, self._context
        if spec.trains_all_weights:
            gc.collect()  # The trainer of this worker's last run still holds its weights.
        count = spec.train.steps * spec.train.prompts
        data = context.problems(spec.data)
        order, base_lengths = training_order(data, count, spec.seed), None
        if scorer.reward.needs_base_lengths:
            possible = [*order, *possible_replacements(data, spec.train, spec.seed)]
            base_lengths = self._evaluations.base_lengths(possible)
        return Learner(
            context.base,
            context.chat,
            order,
            with_less_memory(spec.train, context.economy),
            spec.seed,
            scorer,
            context.ranks,
            context.padding_free,
            base_lengths,
            data,
        )
