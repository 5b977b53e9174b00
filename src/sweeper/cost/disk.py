"""The disk that due work will take. The sizes of records are those of the tiny profile's."""

from collections.abc import Mapping, Sequence

from sweeper.cost.work import RunWork
from sweeper.plan.shape import Shape
from sweeper.store.folder import RESUMABLE
from sweeper.store.rollouts import LEAST_BYTES

_TOKEN_BYTES = 1.5
"""Compressed text."""
_COMPLETION_BYTES = 15
_STEP_BYTES, _WANDB_STEP_BYTES = 900, 3300
_CODE_AND_REPORT_BYTES = 3e6


def lasting_disk(runs: Sequence[RunWork], shapes: Mapping[str, Shape]) -> int:
    """Give what stays once the runs have ended. `shapes` are by model name."""
    total = _CODE_AND_REPORT_BYTES + disk_for_branches(runs, shapes)
    for run in runs:
        spec = run.spec
        weights = shapes[spec.own_model.name].trained_bytes(spec.train.lora)
        step = _STEP_BYTES + (0 if spec.wandb.mode == "disabled" else _WANDB_STEP_BYTES)
        total += len(run.checkpoints) * weights + step * sum(b.requests for b in run.training)
        total += _TOKEN_BYTES * (run.copied_tokens + sum(b.tokens for b in run.evaluation))
        total += _COMPLETION_BYTES * sum(b.requests * b.completions for b in run.evaluation)
        if run.training:
            total += _rollout_bytes(run)
    return round(total)


def temporary_disk(runs: Sequence[RunWork], shapes: Mapping[str, Shape], at_once: int) -> int:
    """Give the most that `at_once` runs keep only so that they can resume."""
    sizes = []
    for spec in (run.spec for run in runs if run.training):
        shape = shapes[spec.model.name]
        # The last checkpoint is written before the two before it go.
        last = 0 if spec.execution.keep_optimiser else shape.optimiser_bytes(spec.train)
        sizes.append(RESUMABLE * shape.checkpoint_bytes(spec.train) + last)
    return sum(sorted(sizes, reverse=True)[:at_once])


def _rollout_bytes(run: RunWork) -> float:
    """Give the size of as many steps as the budget holds."""
    budget, steps = run.spec.execution.rollouts_mb * 1e6, sum(b.requests for b in run.training)
    whole = sum(
        _TOKEN_BYTES * b.tokens + _COMPLETION_BYTES * b.requests * b.completions
        for b in run.training
    )
    return whole * min(1, budget / max(whole, steps * LEAST_BYTES))


def disk_for_branches(runs: Sequence[RunWork], shapes: Mapping[str, Shape]) -> int:
    """Give the size of the optimisers that are kept so that a branch can start at their steps."""
    return sum(
        len(run.checkpoints) * shapes[run.spec.own_model.name].optimiser_bytes(run.spec.train)
        for run in runs
        if run.spec.execution.keep_optimiser
    )
