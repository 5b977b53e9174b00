"""What `sweeper doctor` checks. Each failure names its fix."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sweeper.api.estimates import estimate
from sweeper.cost.room import room_notes
from sweeper.errors import InputError
from sweeper.launch.machine_checks import Level, check_devices, check_libraries, check_nodes
from sweeper.launch.preflight import NO_WANDB_KEY, preflight, wandb_key
from sweeper.launch.queue import freeze_code
from sweeper.launch.single_job import Call, SingleJob, StillWaiting
from sweeper.launch.slurm import run_script
from sweeper.launch.slurm_script import SETUP_FAILED, run_resources
from sweeper.plan.branch_grid import grid_of
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.planner import Plan, make_plan
from sweeper.plan.schema import Config, validated
from sweeper.settings import digest
from sweeper.store import slurm


@dataclass(frozen=True)
class Check:
    topic: str
    level: Level
    text: str


def diagnose(app: HydraApp, overrides: Sequence[str], node_seconds: float) -> Iterator[Check]:
    """Check a sweep's settings here, and under SLURM also in a short job on a node."""
    with validated():
        config = Config.model_validate(grid_of(app, overrides, True, None).cells()[0].config)
    if config.dry_run:
        raise InputError("doctor has no dry run. Leave out dry_run.")
    yield _attempt("versions", check_libraries)
    if config.launcher == "local":
        yield _attempt("devices", lambda: check_devices(config.run))
    yield _attempt("W&B", lambda: _wandb(config))
    try:
        plan = make_plan(app, overrides, multirun=True)
        plan.inputs.store()
    except (InputError, OSError) as error:
        yield Check("inputs", "FAIL", str(error))
        return
    spec = plan.runs[0]
    data, *scored = (f"{s.name} ({s.size:,})" for s in (spec.data, *spec.evaluation.benchmarks))
    sets = f"trains on {data}; is scored on {', '.join(scored)}"
    yield Check("inputs", "ok", f"{spec.model.name} at {spec.model.revision}; {sets}")
    yield from (Check("inputs", "note", note) for note in plan.notes)
    if any(each.trains_all_weights for each in plan.runs):
        yield _attempt(
            "room", lambda: ("note", " ".join(room_notes(plan)) or "No full fine-tuning is due.")
        )
    yield _attempt("disk", lambda: _disk(plan))
    yield (launch := _attempt("launch", lambda: _launch(plan)))
    if config.launcher == "slurm" and launch.level == "ok" and node_seconds:
        yield from _on_a_node(plan, node_seconds)


def _attempt(topic: str, check: Callable[[], tuple[Level, str]]) -> Check:
    try:
        return Check(topic, *check())
    except InputError as error:
        return Check(topic, "FAIL", str(error))


def _on_a_node(plan: Plan, seconds: float) -> Iterator[Check]:
    config, spec = plan.config, plan.runs[0]
    job = SingleJob(plan.root.shared / "doctor" / digest(spec.model, spec.execution))
    resources = {**run_resources(config), "time": min(10, config.slurm.minutes), "signal": None}
    call = Call.of(check_nodes, str(plan.root.path), spec.model_dump_json())
    output, found = list[str](), list[tuple[Level, str]]()
    try:
        job.start("doctor", config.slurm, resources, freeze_code(plan.root), call)
        found = job.wait(output.append, seconds)
    except StillWaiting as waiting:
        reason = f": {waiting}" if str(waiting) else ""
        advice = "Repeat this command later to see what it found."
        found = [("note", f"Job {job.id} has not run yet{reason}. {advice}")]
    except InputError as error:
        found = [("FAIL", str(error))]
    yield from (Check("node", "FAIL", line) for line in output if line.startswith(SETUP_FAILED))
    yield from (Check("node", level, text) for level, text in found)


def _wandb(config: Config) -> tuple[Level, str]:
    if config.wandb.mode != "online":
        return "ok", f"{config.wandb.mode}, so nothing is uploaded"
    if not wandb_key():
        return "FAIL", NO_WANDB_KEY
    return "ok", f"online to project {config.wandb.project}; a key is set, but was not tried"


def _launch(plan: Plan) -> tuple[Level, str]:
    preflight(plan.config)
    if plan.config.launcher == "local":
        return "ok", "on this machine"
    try:
        slurm.test_submission(run_script(plan, plan.root.path).options)
    except slurm.Refused as error:
        return "FAIL", f"{error}. Correct the slurm.* settings."
    return "ok", "sbatch accepts the job"


def _disk(plan: Plan) -> tuple[Level, str]:
    needed = estimate(plan).disk_bytes
    free = shutil.disk_usage(plan.root.path).free
    figures = f"about {needed / 1e6:,.0f} MB needed, {free / 1e6:,.0f} MB free in {plan.root.path}"
    return ("ok", figures) if needed < free else ("FAIL", f"{figures}. Choose another root=.")
