"""Finding the damage in a run's folder, and deciding how the run goes on. Nothing is written here.

A launch uses this to tell the user. The worker, which owns the run, looks again and acts on it.
"""

from dataclasses import dataclass, field
from pathlib import Path

from sweeper.errors import InputError
from sweeper.store import files
from sweeper.store.baseline import BASELINE_STEP
from sweeper.store.checkpoint_files import checkpoint_damage
from sweeper.store.evaluation_files import (
    COMPLETIONS,
    RESULT,
    ReadResult,
    find_damage,
    has_whole_completions,
    read_result,
    unusable,
)
from sweeper.store.files import Damaged
from sweeper.store.folder import RunFolder


@dataclass
class Recovery:
    step: int
    """The step from which the run goes on."""
    rewinds: bool = False
    """Whether later steps were saved or evaluated, and must now be trained again."""
    discarded: list[Path] = field(default_factory=list)
    """What must be moved aside, in this order."""
    notes: list[str] = field(default_factory=list)


def plan_recovery(folder: RunFolder, quick: bool = False) -> Recovery:
    """Raise `InputError` if the run cannot go on. For `quick`, see `find_damage` and `verify`."""
    recovery = _resume_point(folder, quick)
    for _, step, evaluation in folder.evaluations():
        if step <= recovery.step:
            _plan_evaluation(folder, step, evaluation, recovery, quick)
    if not folder.spec.baseline:
        _check_due_evaluations(folder, recovery, quick)
    return recovery


def finished_notes(folder: RunFolder, read: ReadResult = read_result) -> list[str] | None:
    """Name the damage that an ended run must live with. None means that a worker has work to do."""
    if files.damage(getattr, folder, "spec"):
        return None
    recovery = Recovery(folder.spec.train.steps)
    for _, step, evaluation in folder.evaluations():
        _plan_evaluation(folder, step, evaluation, recovery, quick=True, read=read)
    return None if recovery.discarded else recovery.notes


def usable_checkpoint(folder: RunFolder, step: int, quick: bool = False) -> Path:
    """Give the checkpoint of a step that must be evaluated, once its weights are verified."""
    if error := checkpoint_damage(folder, step, quick=quick):
        raise error.advising(f"The run cannot be evaluated at step {step}. {_way_out(folder)}")
    return folder.checkpoint(step)


def _resume_point(folder: RunFolder, quick: bool) -> Recovery:
    if folder.spec.baseline:
        return Recovery(BASELINE_STEP)
    steps, saved, evaluated = folder.spec.train.steps, folder.checkpoints(), folder.evaluated()
    fork = folder.spec.fork
    reached = max([fork, *saved, *evaluated])

    def damage_at(step: int) -> Damaged | None:
        return checkpoint_damage(folder, step, to_train=step < steps, quick=quick)

    if not reached or not (error := damage_at(reached)):
        return Recovery(reached)
    step = next((s for s in reversed(saved) if fork <= s < reached and not damage_at(s)), 0)
    is_costly = fork > 0 or reached > folder.spec.evaluation.every
    if reached == steps and (folder.ever_finished() or (is_costly and not step)):
        return Recovery(steps)  # Training is over. Only an evaluation may still need the files.
    if not step and is_costly:
        # Starting again may cost days, and a backup may exist, so the user decides.
        raise error.advising(f"No earlier checkpoint can be resumed. {_way_out(folder)}")
    # On a GPU a redone step is not bit-equal, so nothing from after `step` may stay. Checkpoints
    # go last: if the move is cut short, the next attempt finds the same damage.
    later = [path for s in evaluated if s > step for path in folder.evaluations_at(s)]
    later += [folder.checkpoint(s) for s in saved if s > step]
    note = (
        f"{error.finding} The run goes back to step {step}. What it saved and evaluated after "
        f"that is moved to {folder.path / 'replaced'}."
    )
    return Recovery(step, rewinds=True, discarded=later, notes=[note])


def _plan_evaluation(
    folder: RunFolder,
    step: int,
    evaluation: Path,
    recovery: Recovery,
    quick: bool,
    read: ReadResult = read_result,
) -> None:
    found = find_damage(evaluation, quick, read)
    if [error.path.name for error in found] == [COMPLETIONS] and (evaluation / RESULT).exists():
        if step not in folder.spec.schedule:
            return  # It belongs to another view.
        needs_checkpoint = step and not folder.spec.baseline
        if needs_checkpoint and checkpoint_damage(folder, step, quick=quick):
            recovery.notes.append(
                f"{found[0].finding} The result stands. Its completions cannot be sampled again "
                f"unless you restore {folder.checkpoint(step)}."
            )
            return
    recovery.discarded += unusable(found)
    recovery.notes += [f"{error.finding} It is computed again." for error in found]


def _check_due_evaluations(folder: RunFolder, recovery: Recovery, quick: bool) -> None:
    """Refuse now what would fail later for lack of a checkpoint."""
    spec, saved = folder.spec, folder.checkpoints()

    def has(name: str, step: int) -> bool:
        result = folder.evaluation(name, step) / RESULT
        return result.exists() and result not in recovery.discarded

    due = [(spec.primary.name, step) for step in spec.schedule if step <= recovery.step]
    if recovery.step == spec.train.steps and all(has(*each) for each in due):
        due += spec.final_evaluations(folder.curve())
    for name, step in due:
        if not step or has(name, step) or has_whole_completions(folder.evaluation(name, step)):
            continue
        if step not in saved and step not in folder.evaluated():
            raise InputError(
                f"{spec.id} has passed step {step} and kept no checkpoint there, so it cannot be "
                f"evaluated every {spec.evaluation.every} steps. It has steps "
                f"{', '.join(map(str, saved))}. Choose eval.every to fit them, or another root."
            )
        usable_checkpoint(folder, step, quick)
    if recovery.step < spec.train.steps:
        for step in spec.schedule:
            if spec.fork < step < recovery.step and (
                error := checkpoint_damage(folder, step, quick=True)
            ):
                recovery.notes.append(
                    f"{error.finding} Training goes on, but that step cannot be exported or "
                    "evaluated again unless you restore it."
                )


def _way_out(folder: RunFolder) -> str:
    return f"Restore it, or move {folder.id} out of the run root to train it from the start."
