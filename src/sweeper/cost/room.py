"""Whether a plan's full fine-tuning has room in memory and on disk."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sweeper.launch.full_memory import kinds_of_full_runs
from sweeper.launch.memory_check import MemoryCheck, Shortage, heed
from sweeper.launch.preflight import preflight
from sweeper.launch.queue import DUE, Entry, survey
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.planner import Plan, make_plan
from sweeper.plan.schema import Config
from sweeper.plan.shape import find_shape
from sweeper.store.disk import nearest_existing, size_text


def plan_with_room(
    app: HydraApp,
    overrides: Sequence[str],
    multirun: bool,
    values: Mapping[str, Sequence[Any]] | None = None,
) -> Plan:
    """Make a plan for training. What cannot fit is refused before its model is downloaded."""

    def before_fetching(config: Config) -> None:
        preflight(config)
        if config.dry_run or config.train.lora or config.baseline.is_chosen:
            return
        if (shape := find_shape(config.model, fetch=True)) and not shape.stored_weights:
            room_notes(make_plan(app, overrides, multirun, values=values, fetch=False))

    plan = make_plan(app, overrides, multirun, before_fetching, values)
    plan.notes += room_notes(plan)
    return plan


def room_notes(plan: Plan) -> list[str]:
    """State what the due runs take. Raise `NoRoom` if they cannot fit, unless in a dry run."""
    if not any(spec.trains_all_weights for spec in plan.runs):
        return []
    check, entries = MemoryCheck(plan.config), survey(plan)
    notes = [
        note
        for spec in kinds_of_full_runs(entry.spec for entry in entries if entry.action in DUE)
        for note in check.notes(spec.model, spec.train, spec.evaluation.sampling.max_tokens)
    ]
    return list(dict.fromkeys([*notes, *_disk_notes(plan, entries)]))


def _disk_notes(plan: Plan, entries: list[Entry]) -> Iterator[str]:
    from sweeper.cost.estimate import estimate_cost

    training = (entry.spec for entry in entries if entry.action in ("new", "resume"))
    spec = next((spec for spec in training if spec.trains_all_weights), None)
    if not spec or not (shape := find_shape(spec.model)):
        return
    cost, root = estimate_cost(plan, entries), plan.root.path
    kept = cost.disk_bytes - cost.temporary_bytes
    free = shutil.disk_usage(nearest_existing(root)).free
    yield (
        f"Each checkpoint has {size_text(shape.trained_bytes(None))} of weights and "
        f"{size_text(shape.optimiser_bytes(spec.train))} of optimiser. The work that is due keeps "
        f"{size_text(kept)}, and takes up to {size_text(cost.temporary_bytes)} more meanwhile."
    )
    if cost.disk_bytes > free:
        ways = ["Choose another root=, or train an adapter, without train.lora=null."]
        if (saved := len(spec.schedule) - 1) > 1:
            last_only = f"eval.every={spec.train.steps} keeps 1"
            ways.insert(0, f"A run keeps {saved:,} checkpoints, and {last_only}.")
        if cost.optimiser_bytes:
            ways.insert(0, f"run.keep_optimiser=false saves {size_text(cost.optimiser_bytes)}.")
        fits = "does not fit" if kept > free else "may not fit"
        text = (
            f"The sweep {fits} on the disk: it needs {size_text(kept)} to "
            f"{size_text(cost.disk_bytes)}, and {root} has {size_text(free)} free."
        )
        yield heed(Shortage(" ".join([text, *ways]), kept > free), plan.config)
