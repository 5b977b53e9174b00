"""What a branch takes over from its parent. After its launch, it needs nothing of that folder.

Checkpoints and results are hard links, so they take no further disk. No stored file is ever changed
in place, and so neither run can alter the other's.
"""

import shutil
from functools import partial
from pathlib import Path

from sweeper.errors import InputError
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.checkpoint_files import checkpoint_damage
from sweeper.store.evaluation_files import COMPLETIONS, RESULT, find_damage
from sweeper.store.folder import OPTIMISER, RunFolder
from sweeper.store.spec import RunSpec
from sweeper.store.status import curve_points
from sweeper.store.training_rows import (
    ENVIRONMENT,
    INHERITED,
    METRICS,
    METRICS_COPY,
    surviving_rows,
)


def has_yet_to_inherit(spec: RunSpec, folder: RunFolder) -> bool:
    """The fork's checkpoint is taken over last, so a launch that was cut short is noticed."""
    if not spec.fork:
        return False
    own_results = [step for step in folder.evaluated() if step > spec.fork]
    return not own_results and max(folder.checkpoints(), default=0) < spec.fork


def resumable_steps(folder: RunFolder) -> list[int]:
    return [step for step in folder.checkpoints() if (folder.checkpoint(step) / OPTIMISER).exists()]


def check_fork(source: RunFolder, step: int) -> None:
    """Refuse a step from which training cannot go on."""
    saved, resumable = source.checkpoints(), resumable_steps(source)
    choices = f"You can branch from: {', '.join(map(str, [0, *resumable]))}."
    if step not in saved:
        raise InputError(f"{source.id} has no checkpoint at step {step}. {choices}")
    if step not in resumable:
        raise InputError(
            f"{source.id} has no optimiser at step {step}. Earlier releases did not keep it, and "
            f"run.keep_optimiser=false and `sweeper clean --optimisers` drop it. {choices} For "
            f"step {step}, train the run again with another root=, and branch from it there."
        )
    if error := checkpoint_damage(source, step, to_train=True, quick=True):
        raise error.advising("Restore it, or branch from another step.")


def check_curve(source: RunFolder, spec: RunSpec) -> None:
    """Refuse a branch whose curve up to the fork can neither be taken over nor computed."""
    for step in spec.schedule[1:]:
        if step >= spec.fork or has_result(source, spec, step):
            continue
        if error := checkpoint_damage(source, step, quick=True):
            raise error.advising(
                f"The branch must evaluate it, since {source.id} has no result there with these "
                "evaluation settings. Restore it, or keep the parent's settings."
            )


def has_result(source: RunFolder, spec: RunSpec, step: int) -> bool:
    """Whether the parent has a whole result of the branch's primary benchmark at this step."""
    folder = _primary(source, spec, step)
    return (folder / RESULT).exists() and not find_damage(folder, quick=True)


def inherit(attempt: Attempt, source: RunFolder, views: list[RunSpec]) -> None:
    """Give a new branch its parent's record and checkpoints up to the fork."""
    folder, fork = attempt.folder, views[0].fork
    rows = [row for row in surviving_rows(source.rows()) if row["step"] <= fork]
    lines = (files.encode({**row, "attempt": INHERITED}) for row in rows)
    attempt.write(folder.inherited / METRICS, b"".join(lines))
    for number, environment in enumerate(source.environments(), 1):
        content = files.encode(environment | {"inherited": True})
        attempt.write(folder.inherited / f"{number}-{ENVIRONMENT}", content)
    for spec in views:
        for step in spec.schedule:
            if step <= fork and has_result(source, spec, step):
                then, now = _primary(source, spec, step), _primary(folder, spec, step)
                _take_over(attempt, then, [COMPLETIONS, RESULT], now)
    # The earlier weights let the branch be evaluated with other settings.
    evaluated = {step for spec in views for step in spec.schedule if step < fork}
    for step in [*sorted(evaluated.intersection(source.checkpoints())), fork]:
        left_out = {METRICS_COPY} if step == fork else {METRICS_COPY, OPTIMISER}
        names = sorted(set(files.names(source.checkpoint(step))) - left_out)
        if step == fork and OPTIMISER not in names:
            check_fork(source, fork)  # The parent has lost it since the plan was made.
        _take_over(attempt, source.checkpoint(step), names, folder.checkpoint(step))
    attempt.report(step=fork, curve=curve_points(folder.curve()))


def _primary(folder: RunFolder, spec: RunSpec, step: int) -> Path:
    return folder.evaluation(spec.primary.name, step, spec.keys[spec.primary.name])


def _take_over(attempt: Attempt, source: Path, names: list[str], target: Path) -> None:
    if not target.exists():
        attempt.publish(target, partial(_link, source, names))


def _link(source: Path, names: list[str], target: Path) -> None:
    for name in names:
        try:
            (target / name).hardlink_to(source / name)
        except OSError:  # another file system, another user's file, or no hard links
            shutil.copy2(source / name, target / name)
            files.flush(target / name)
