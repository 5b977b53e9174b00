"""How a launch spreads runs over workers, and how long those take side by side."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sweeper.cost.work import RunWork
from sweeper.errors import InputError
from sweeper.evaluation.models.files import TINY
from sweeper.launch import hardware
from sweeper.launch.slots import (
    divide_machine,
    pack_key,
    pack_size,
    planned_gpu_memory,
    slurm_packs,
)
from sweeper.plan.schema import Config

T = TypeVar("T")
Worker = list[list[RunWork]]
"""The packs that one worker carries out, one after another."""


@dataclass(frozen=True)
class Layout:
    config: Config
    gpu_memory: float | None
    """In bytes. None if the runs use the CPU."""
    at_once: int
    """How many workers or jobs can run at the same time."""
    threads: int
    """For each rank."""
    crowding: float = 1
    """How much slower workers are because they have more threads than there are cores."""

    @property
    def on_gpu(self) -> bool:
        return self.gpu_memory is not None

    @property
    def on_slurm(self) -> bool:
        return self.config.launcher == "slurm"

    def workers(self, runs: Sequence[RunWork], packed: bool) -> Iterator[Worker]:
        if self.on_slurm:
            by_spec = {id(run.spec): run for run in runs}
            specs = [run.spec for run in runs]
            packs = slurm_packs(specs, self.config) if packed else [[spec] for spec in specs]
            yield from ([[by_spec[id(spec)] for spec in pack]] for pack in packs)
            return
        groups = defaultdict(list)
        for run in runs:
            groups[pack_key(run.spec)].append(run)
        for group in groups.values():
            spec = group[0].spec
            size = pack_size(spec, self.gpu_memory) if packed else 1
            if spec.execution.ranks > 1:
                yield from ([pack] for pack in _chunks(group, size))
            else:
                count = min(self.at_once, len(group))
                yield from (_chunks(group[number::count], size) for number in range(count))

    def wall_seconds(self, workers: Sequence[float]) -> float:
        """Each worker starts as soon as there is room for it."""
        ends = [0.0] * min(self.at_once, len(workers))
        for seconds in workers:
            heapq.heapreplace(ends, ends[0] + seconds)
        return max(ends) * self.crowding


def find_layout(config: Config, runs: Sequence[RunWork]) -> Layout:
    execution, specs = config.run, [run.spec for run in runs]
    memory = planned_gpu_memory(config)
    if config.launcher == "slurm":
        cores = max(1, config.slurm.cpus // execution.ranks_per_node)
        threads = 1 if all(spec.model.name == TINY for spec in specs) else cores
        return Layout(config, memory, config.slurm.throttle or len(runs), threads)
    try:
        slots = divide_machine(specs)
    except InputError:  # A dry run may be made on a machine without the GPUs.
        return Layout(config, memory, 1, 1)
    on_gpu, threads = bool(slots[0].gpus), slots[0].threads
    wanted = 0 if on_gpu else len(slots) * execution.ranks_per_node * threads
    return Layout(config, memory, len(slots), threads, max(1, wanted / hardware.cores()))


def _chunks(items: list[T], size: int) -> list[list[T]]:
    return [items[part * size : (part + 1) * size] for part in range(math.ceil(len(items) / size))]
