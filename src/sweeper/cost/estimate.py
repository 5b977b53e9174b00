"""The estimate for a plan: tokens, device-hours, wall time and disk, with their basis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

from sweeper.cost.disk import disk_for_branches, lasting_disk, temporary_disk
from sweeper.cost.layout import Layout, Worker, find_layout
from sweeper.cost.lengths import Lengths, stated_lengths
from sweeper.cost.measured import calibrated, stored_runs
from sweeper.cost.speed import Speed, stated_device
from sweeper.cost.work import ASSUMED_SIZE, RunWork, WorkList
from sweeper.errors import counted
from sweeper.evaluation.sampling.settings import choose_backend
from sweeper.launch.full_memory import number_bytes
from sweeper.launch.gpu_memory import MOST_PACKED, sampling_share
from sweeper.launch.queue import DUE, Entry
from sweeper.plan.planner import Plan
from sweeper.plan.shape import PAPER_MODEL, PRESET_SHAPES, find_shape
from sweeper.store.condition import FULL_FINE_TUNING
from sweeper.store.folder import RunFolder
from sweeper.store.spec import RunSpec
from sweeper.store.status import LIVE

_HOUR = 3600
_COMMAND_SECONDS, _REPORT_SECONDS_PER_RUN = 1.4, 0.1
"""Planning, and writing the report."""
Speeds = Mapping[tuple[str, str, bool], Speed]
"""By the model's name and dtype, and whether all its weights are trained."""


@dataclass(frozen=True)
class Time:
    gpu_hours: float = 0
    core_hours: float = 0
    """For runs on a CPU."""
    wall_seconds: float = 0
    """Without any wait in SLURM's queue."""
    workers: int = 0
    """How many workers, or SLURM jobs, run at once."""
    pack: int = 0
    """The most runs that share one of them."""


@dataclass(frozen=True)
class Estimate(Time):
    """What the work that is still due will take. Finished and live runs add nothing."""

    runs: int = 0
    training_tokens: int = 0
    evaluation_tokens: int = 0
    disk_bytes: int = 0
    optimiser_bytes: int = 0
    """The part of the disk that `run.keep_optimiser` takes."""
    temporary_bytes: int = 0
    """The part that is free again once the runs have ended."""
    unpacked: Time | None = None
    """The same work with `run.pack=1`. None if no runs are packed."""
    measured: bool = False
    """Whether every speed comes from this root's runs."""
    basis: list[str] = field(default_factory=list)
    """Sentences that say where the figures come from."""

    @property
    def tokens(self) -> int:
        return self.training_tokens + self.evaluation_tokens


def estimate_cost(plan: Plan, entries: Sequence[Entry]) -> Estimate:
    live = len({entry.spec.id for entry in entries if entry.action in LIVE})
    left_out = [f"Left out: {counted(live, 'run')} already queued or running."] if live else []
    due = [entry for entry in entries if entry.action in DUE]
    if not due:
        return Estimate(basis=left_out)
    stored = stored_runs(plan.root)
    runs, length_basis = _due_work(plan, due, stored)
    layout = find_layout(plan.config, runs)
    speeds, basis, measured = {}, list[str](), True
    for model, spec in {_model(run.spec): run.spec for run in runs}.items():
        speeds[model], sentences, was_measured = _speed(spec, layout, stored)
        basis, measured = basis + sentences, measured and was_measured
    time = _time(runs, layout, speeds, packed=True)
    shapes = {name: speed.shape for (name, *_), speed in speeds.items()}
    temporary = temporary_disk(runs, shapes, time.workers * time.pack)
    if layout.on_slurm:
        left_out.append("The wall time leaves out the wait in SLURM's queue.")
    if any(run.spec.evaluation.probe and run.spec.evaluation.probe.judge.name for run in runs):
        left_out.append("Left out: the time of the probe's judge.")
    return Estimate(
        **vars(time),
        runs=len(runs),
        training_tokens=round(sum(b.tokens for run in runs for b in run.training + run.resampling)),
        evaluation_tokens=round(sum(batch.tokens for run in runs for batch in run.evaluation)),
        disk_bytes=lasting_disk(runs, shapes) + temporary,
        temporary_bytes=temporary,
        optimiser_bytes=disk_for_branches(runs, shapes),
        unpacked=_time(runs, layout, speeds, packed=False) if time.pack > 1 else None,
        measured=measured,
        basis=list(dict.fromkeys([*basis, *length_basis, *left_out])),
    )


def _model(spec: RunSpec) -> tuple[str, str, bool]:
    return spec.own_model.name, spec.own_model.dtype, spec.trains_all_weights


def _due_work(
    plan: Plan, due: Sequence[Entry], stored: Sequence[RunFolder]
) -> tuple[list[RunWork], list[str]]:
    work, known, basis = WorkList(plan), dict[tuple[str, ...], Lengths](), {}
    for entry in due:
        spec = entry.spec
        key = spec.model.name, spec.data.name, spec.reward.name, repr(spec.reward.options)
        if key not in known:
            same_model = [run for run in stored if run.spec.model.name == spec.model.name]
            known[key] = Lengths(spec, same_model)
            basis[spec.model.name] = _length_basis(spec, known[key])
        if spec.train.resample_rounds:
            basis.setdefault(f"{spec.model.name} resampling", _resampling_basis(known[key]))
        work.add(entry, known[key])
    sentences = list(basis.values())
    if any(entry.spec.baseline for entry in due):
        sentences.append("Baselines are assumed to write as many tokens as the base model.")
    if names := ", ".join(sorted(work.assumed_sizes)):
        sentences.append(f"Not fetched yet, and assumed to have {ASSUMED_SIZE} problems: {names}.")
    return list(work.runs.values()), sentences


def _length_basis(spec: RunSpec, lengths: Lengths) -> str:
    if lengths.runs:
        return f"Lengths of {spec.model.label}: measured, from the most similar runs in this root."
    stated, first = stated_lengths(spec), lengths.training(0, spec.train.max_tokens)
    return (
        f"Lengths of {spec.model.label}: assumed, {first:,.0f} tokens in training at first, and "
        f"{stated.final_share:.0%} of the base model's from step {stated.final_step:,}."
    )


def _resampling_basis(lengths: Lengths) -> str:
    source = "as measured in this root" if lengths.mixed_shares else "by assumption"
    return f"Dynamic sampling: {lengths.mixed:.0%} of groups are mixed, {source}."


def _speed(
    spec: RunSpec, layout: Layout, stored: Sequence[RunFolder]
) -> tuple[Speed, list[str], bool]:
    """Give the speed, the sentences on its basis, and whether it was measured."""
    model, execution, lora = spec.own_model, spec.execution, spec.train.lora
    backend = choose_backend(
        execution.engine,
        on_gpu=layout.on_gpu,
        dtype=model.dtype,
        vllm_installed=execution.engine.backend == "vllm" or find_spec("vllm") is not None,
        lora_rank=lora.rank if lora else None,
        lora_targets=lora.targets if lora else (),
    )
    shape, vllm = find_shape(model), backend == "vllm"
    stated = Speed(
        stated_device(layout.on_gpu, vllm, layout.threads),
        shape or PRESET_SHAPES[PAPER_MODEL],
        number_bytes(model.dtype),
        stated_lengths(spec).prompt,
        execution.ranks,
        sampling_share([spec], layout.gpu_memory, MOST_PACKED, 0),
    )
    same_model = [run for run in stored if _model(run.spec)[:2] == _model(spec)[:2]]
    same_kind = [run for run in same_model if _model(run.spec) == _model(spec)]
    speed, found = calibrated(stated, same_kind or same_model, layout.on_gpu, vllm)
    source = f"a stated model of {stated.device.name}, as this root has no measurement"
    if found:
        source = f"measured on {found.device}, from {counted(found.runs, 'run')} in this root"
    kind = f" in {FULL_FINE_TUNING}" if spec.trains_all_weights else ""
    sentences = [f"Speed of {model.label}{kind}: {source}."]
    if not shape:
        sentences.append(f"The size of {model.label} is unknown, so {PAPER_MODEL}'s is assumed.")
    return speed, sentences, found is not None


def _time(runs: Sequence[RunWork], layout: Layout, speeds: Speeds, packed: bool) -> Time:
    workers = list(layout.workers(runs, packed))
    seconds = [_worker_seconds(worker, speeds[_model(worker[0][0].spec)]) for worker in workers]
    hours = sum(seconds) * runs[0].spec.execution.ranks / _HOUR
    command = _COMMAND_SECONDS + _REPORT_SECONDS_PER_RUN * len(runs)
    return Time(
        gpu_hours=hours if layout.on_gpu else 0,
        core_hours=0 if layout.on_gpu else hours * layout.threads,
        wall_seconds=layout.wall_seconds(seconds) + command,
        workers=min(layout.at_once, len(workers)),
        pack=max(len(pack) for worker in workers for pack in worker),
    )


def _worker_seconds(worker: Worker, speed: Speed) -> float:
    runs = [run for pack in worker for run in pack]
    seconds = max(run.views for run in runs) * speed.starting(len(runs))
    for pack in worker:
        for run in pack:
            train, before = run.spec.train, seconds
            for batch in run.training:
                seconds += speed.sampling(batch, train, len(pack))
                seconds += speed.updating(batch, train, run.spec.reward.needs_log_probs)
            seconds += sum(speed.sampling(batch, train, len(pack)) for batch in run.resampling)
            steps = sum(batch.requests for batch in run.training)
            seconds += speed.saving(run.spec, steps, seconds - before)
            seconds += speed.loading(run.spec, len(run.checkpoints))
            seconds += sum(speed.evaluating(batch, len(pack)) for batch in run.evaluation)
    return seconds
