"""Dividing this machine among workers, and runs among workers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sweeper.errors import InputError, counted
from sweeper.evaluation.models.files import TINY, hub_folder, own_folder
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.launch import hardware
from sweeper.launch.full_memory import FullMemory, kinds_of_full_runs
from sweeper.launch.gpu_memory import runs_that_fit
from sweeper.plan.schema import Config
from sweeper.plan.shape import find_shape
from sweeper.settings import digest
from sweeper.store.spec import Execution, RunSpec

CPU_PACK = 8
"""A packed run adds only its adapter and optimiser: sampling has one memory budget for all."""


@dataclass(frozen=True)
class Slot:
    """The resources of one worker."""

    number: int
    gpus: tuple[str, ...]
    threads: int
    """For each of its ranks."""


def usable_gpus(execution: Execution) -> list[str]:
    """Empty if the runs are to use the CPU."""
    gpus, ranks = [] if execution.device == "cpu" else hardware.gpus(), execution.ranks_per_node
    if (gpus or execution.device == "gpu") and len(gpus) < ranks:
        raise InputError(
            f"A run needs {counted(ranks, 'GPU')}, and this machine offers {len(gpus)}. "
            "Use cluster=slurm or profile=tiny, or change run.device or run.ranks."
        )
    return gpus


def divide_machine(specs: Sequence[RunSpec]) -> list[Slot]:
    execution, cores = specs[0].execution, hardware.cores()
    gpus, ranks = usable_gpus(execution), execution.ranks_per_node
    if gpus:
        count = len(gpus) // ranks
    else:
        models = {model.name: model for spec in specs for model in (spec.model, spec.own_model)}
        needs = [*map(_cpu_worker_bytes, models.values()), *_full_rank_bytes(specs)]
        fit = hardware.free_memory() // max(needs)
        count = max(1, min(cores, fit) // ranks)
    if execution.workers != "auto":
        count = min(count, execution.workers) if gpus else execution.workers
    count = min(count, len(specs)) if execution.nodes == 1 else 1
    threads = hardware.requested_threads() or max(1, cores // (count * ranks))
    if all(spec.model.name == TINY for spec in specs):
        threads = 1  # more are no faster here, and would change the rounding
    return [Slot(n, tuple(gpus[n * ranks : (n + 1) * ranks]), threads) for n in range(count)]


def _cpu_worker_bytes(model: ModelSettings) -> int:
    """Allow for the weights, their reordered copy, and the cache and activations beside them."""
    if model.name == TINY:
        return 2**30
    try:
        folder = own_folder(model.name) or hub_folder(model.name, model.revision, False)
    except InputError:  # The worker will say what is wrong.
        return 2**30
    return 5 * 2**30 + 2 * sum(path.stat().st_size for path in folder.glob("*.safetensors"))


def _full_rank_bytes(specs: Sequence[RunSpec]) -> Iterator[int]:
    """Give the memory of one rank on a CPU, for each kind of run that trains all the weights."""
    for spec in kinds_of_full_runs(specs):
        if shape := find_shape(spec.model):
            ranks = spec.execution.ranks_per_node
            yield int(FullMemory.of(spec, shape).on_cpu(ranks).likely / ranks)


def pack_key(spec: RunSpec) -> str:
    """Runs with the same key can share a process. A baseline has one of its own."""
    if spec.baseline:
        return spec.id
    return digest(spec.model, spec.train.lora, spec.execution, spec.evaluation.grader_timeout)


def pack_size(spec: RunSpec, gpu_memory: float | None, on_cpu: int = CPU_PACK) -> int:
    """Give the most runs that share a worker, on a GPU with this many bytes or else on a CPU."""
    if spec.execution.ranks > 1 or spec.trains_all_weights:
        return 1
    if spec.execution.pack != "auto":
        return spec.execution.pack
    return runs_that_fit(spec, gpu_memory) if gpu_memory else on_cpu


def slurm_packs(specs: Sequence[RunSpec], config: Config) -> list[list[RunSpec]]:
    """Divide runs evenly among as few GPU jobs as their memory suits. A CPU job takes one run."""
    groups = defaultdict(list)
    for spec in specs:
        groups[pack_key(spec)].append(spec)
    packs = []
    memory = planned_gpu_memory(config)
    for group in groups.values():
        alike = {(spec.train.completions, spec.train.max_tokens): spec for spec in group}
        size = min(pack_size(spec, memory, on_cpu=1) for spec in alike.values())
        jobs = math.ceil(len(group) / size)
        ends = [len(group) * number // jobs for number in range(jobs + 1)]
        packs += [group[start:end] for start, end in pairwise(ends)]
    return packs


def planned_gpu_memory(config: Config) -> float | None:
    """Give the bytes of each GPU that the runs will get, or None if they use the CPU."""
    stated = config.slurm.gpu_memory_gb * 1e9
    if config.launcher == "slurm":
        return stated if asks_for_gpus(config) else None
    if config.run.device != "cpu" and hardware.gpus():
        return hardware.gpu_memory() or stated
    return stated if config.run.device == "gpu" else None  # A dry run needs no GPU.


def asks_for_gpus(config: Config) -> bool:
    return config.run.device == "gpu" or (config.run.device == "auto" and config.slurm.gpus != 0)
