"""Which of a run's checkpoints `export` and `evaluate` take."""

from sweeper.collect.folders import read_folders
from sweeper.errors import InputError
from sweeper.store.checkpoint_files import checkpoint_damage
from sweeper.store.folder import RunFolder


def choose_checkpoint(folder: RunFolder, step: int | None, quick: bool = False) -> tuple[int, str]:
    """Give the step asked for, or else the best one that the tables report, and the reason.

    For `quick`, see `verify`.
    """
    if folder.spec.baseline:
        raise InputError(
            f"{folder.id} is a baseline, and has no checkpoint. Name its model or adapter instead."
        )
    collected = read_folders([folder])
    if not collected.runs:
        raise InputError(collected.skipped[0])
    (run,), saved, why = collected.runs, folder.checkpoints(), "as asked"
    if step is None:
        if not run.reported:
            raise InputError(f"{run.id} is {run.state} and has no evaluated checkpoint yet.")
        step = run.reported[-1].step
        if run.reported[-1].selected:
            collapse = "" if run.onset is None else f" before the collapse at step {run.onset}"
            why = f"the best checkpoint{collapse}"
        elif run.verdict == "collapsed":
            why = f"the last checkpoint, as none comes before the collapse at step {run.onset}"
        else:
            why = "the last checkpoint" if run.state == "finished" else "the latest evaluated"
    if step not in saved:
        steps = ", ".join(map(str, saved)) or "none"
        raise InputError(f"{run.id} has no checkpoint at step {step}. It has: {steps}.")
    if error := checkpoint_damage(folder, step, quick=quick):
        raise error.advising("Restore it, or choose another checkpoint with --step.")
    result, base = run.result(run.primary, step), run.result(run.primary, 0)
    if result and base:
        why += (
            f"; {result.accuracy:.1f}% on {folder.spec.primary.title}, "
            f"where the base model has {base.accuracy:.1f}%"
        )
    return step, why
