"""Stating the memory that full fine-tuning needs, and refusing what cannot fit."""

from collections.abc import Iterator
from dataclasses import dataclass

from sweeper.errors import InputError, counted
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.launch import hardware
from sweeper.launch.full_memory import FullMemory, Need
from sweeper.launch.slots import planned_gpu_memory
from sweeper.plan.schema import Config
from sweeper.plan.shape import find_shape
from sweeper.store.disk import size_text
from sweeper.store.spec import MAX_RANKS
from sweeper.training.settings import TrainSettings

_WITH_LORA = "Or train an adapter, without train.lora=null."


class NoRoom(InputError):
    """The runs cannot fit into the memory, or onto the disk."""


@dataclass(frozen=True)
class Shortage:
    text: str
    is_certain: bool


def heed(shortage: Shortage, config: Config) -> str:
    """Refuse a launch that cannot work. Otherwise, and in a dry run, give a note."""
    if not shortage.is_certain:
        return shortage.text
    if config.dry_run:
        return f"A launch would be refused. {shortage.text}"
    raise NoRoom(shortage.text)


class MemoryCheck:
    """Checks runs against the machine, or the SLURM job, that a sweep's settings give them."""

    def __init__(self, config: Config) -> None:
        self._config, self._gpu = config, planned_gpu_memory(config)
        self._on_slurm = config.launcher == "slurm"
        # slurm.memory_gb=0 leaves the memory to the cluster.
        self._host = config.slurm.memory_gb * 2**30 if self._on_slurm else hardware.total_memory()

    def notes(
        self, model: ModelSettings, train: TrainSettings, evaluation_tokens: int
    ) -> list[str]:
        """Raise `NoRoom` if a launch cannot fit."""
        shape = find_shape(model, fetch=not self._config.dry_run)
        if shape is None:
            return [f"The size of {model.label} is unknown, so its memory is not checked."]
        memory = FullMemory(shape, model.dtype, train, self._config.run.ranks, evaluation_tokens)
        host = self._host_need(memory)
        figures = f"about {size_text(host.likely)} of the host's memory"
        if self._gpu:
            figures = (
                f"{size_text(memory.on_gpu().least)} of each GPU's {size_text(self._gpu)}, up to "
                f"{size_text(memory.activations())} for activations, the rest for the sampler's "
                f"cache, and {figures}"
            )
        stated = (
            f"Full fine-tuning of {model.label} ({shape.weights:,} weights) with "
            f"{counted(memory.ranks, 'rank')} takes {figures}."
        )
        shortages = [*self._on_gpu(model, memory), *self._on_host(model, host)]
        return [stated, *(heed(shortage, self._config) for shortage in shortages)]

    def _host_need(self, memory: FullMemory) -> Need:
        ranks_here = self._config.run.ranks_per_node
        return memory.beside_gpus(ranks_here) if self._gpu else memory.on_cpu(ranks_here)

    def _on_gpu(self, model: ModelSettings, memory: FullMemory) -> Iterator[Shortage]:
        if self._gpu and (need := memory.on_gpu()).likely > self._gpu:
            has = f"each has {size_text(self._gpu)}"
            has += " (slurm.gpu_memory_gb)" if self._on_slurm else ""
            ways = f"{self._more_ranks(memory, self._gpu)} {_WITH_LORA}"
            yield _shortage(model, need, self._gpu, "on each GPU", has, ways)

    def _on_host(self, model: ModelSettings, need: Need) -> Iterator[Shortage]:
        if self._host and need.likely > self._host:
            has, way = f"this machine has {size_text(self._host)}", "Use a larger machine."
            if self._on_slurm:
                has = f"slurm.memory_gb is {self._config.slurm.memory_gb}"
                way = f"Set slurm.memory_gb={need.likely // 2**30 + 1:.0f}."
            yield _shortage(model, need, self._host, "on the host", has, f"{way} {_WITH_LORA}")

    def _more_ranks(self, memory: FullMemory, gpu: float) -> str:
        train = memory.train
        if train.depends_on_micro_batch or train.trl.optim == "adafactor":
            return "This loss or optimiser allows only one rank, so use a larger GPU."
        counts = range(memory.ranks + 1, MAX_RANKS + 1)
        fitting = {n: need for n in counts if (need := memory.with_ranks(n).on_gpu()).likely <= gpu}
        if not fitting:
            return f"It does not fit with run.ranks={MAX_RANKS} either, so use larger GPUs."
        batch = train.completions // train.mini_batches
        ranks = next((n for n in fitting if batch % n == 0), min(fitting))
        way = f"The least that fits is run.ranks={ranks}, with {size_text(fitting[ranks].least)}"
        if batch % ranks:
            way += ", if you raise train.prompts until that divides a mini-batch"
        return f"{way}. On SLURM, run.nodes spreads the ranks over several nodes."


def _shortage(
    model: ModelSettings, need: Need, available: float, where: str, has: str, ways: str
) -> Shortage:
    is_certain = need.least > available
    needs = f"may not fit: it needs about {size_text(need.likely)}"
    if is_certain:
        needs = f"does not fit: it needs at least {size_text(need.least)}"
    return Shortage(
        f"Full fine-tuning of {model.label} {needs} {where}, and {has}. {ways}", is_certain
    )
