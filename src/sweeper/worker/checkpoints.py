"""Where a run resumes, when it saves, and which of its checkpoints it keeps."""

import time
from collections.abc import Callable
from pathlib import Path

from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.folder import OPTIMISER, RESUMABLE
from sweeper.store.recovery import plan_recovery
from sweeper.training.learner import Learner
from sweeper.training.ranks import Ranks
from sweeper.worker.heartbeat import Heartbeat


class Checkpoints:
    """Every rank calls these methods, and rank zero alone touches the files."""

    def __init__(self, ranks: Ranks, attempt: Attempt, heartbeat: Heartbeat) -> None:
        self._in_thread = heartbeat.in_thread
        self._on_rank_zero, self._attempt = ranks.on_rank_zero, attempt
        self._folder, self._spec = attempt.folder, attempt.folder.spec
        # Other sweeps that share this run may evaluate it at other steps.
        views = [view for view in self._folder.views() if not files.damage(getattr, view, "spec")]
        self._evaluated = {step for view in views for step in view.spec.schedule}
        self._evaluated.add(self._spec.fork)
        self._saved_step, self._saved_at = 0, time.monotonic()

    def recover(self) -> int:
        """Move what is damaged aside, and give the step from which the run goes on."""
        self._saved_step = self._on_rank_zero(self._recover)
        return self._saved_step

    def newest(self) -> Path | None:
        step = self._saved_step
        return files.look_again(self._folder.checkpoint(step)) if step else None

    def save_if_due(self, learner: Learner) -> None:
        """Save at a step that will be evaluated, or when `run.checkpoint_minutes` have passed."""
        late = time.monotonic() - self._saved_at >= 60 * self._spec.execution.checkpoint_minutes
        if self._on_rank_zero(bool, late or learner.step in self._evaluated):
            self.save(learner)

    def save(self, learner: Learner) -> None:
        if learner.step > self._saved_step:
            self._on_rank_zero(self._write, learner.step, learner.gather_checkpoint())
            self._saved_step, self._saved_at = learner.step, time.monotonic()

    def finish(self) -> None:
        """Free what only a resume needs."""
        self._on_rank_zero(self._prune, 0)

    def _recover(self) -> int:
        recovery = plan_recovery(self._folder)
        for note in recovery.notes:
            self._folder.note(note)
        if recovery.rewinds:
            self._attempt.rewind(recovery.step)
        for path in recovery.discarded:
            self._attempt.move_aside(path)
        return recovery.step

    def _write(self, step: int, fill: Callable[[Path], None]) -> None:
        self._in_thread(lambda: self._attempt.save_checkpoint(step, fill))
        self._prune(RESUMABLE)

    def _prune(self, resumable: int) -> None:
        """Keep the newest checkpoints. Of the others, keep the evaluated steps."""
        for step in self._folder.checkpoints()[::-1][resumable:]:
            optimiser = self._folder.checkpoint(step) / OPTIMISER
            if not optimiser.exists():
                continue
            if not (step in self._evaluated or self._folder.evaluations_at(step)):
                self._attempt.discard_checkpoint(step)
            elif not self._spec.execution.keep_optimiser:
                optimiser.unlink()
