"""The memory of a run that trains all the weights, in bytes. docs/cost.md gives the model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from sweeper.plan.shape import Shape
from sweeper.store.spec import RunSpec
from sweeper.training.settings import TrainSettings

USABLE_SHARE = 0.9
"""The rest of a GPU is for CUDA's own memory, vLLM's graphs and fragmentation."""
SAMPLER_WORKING_BYTES = 3e9
PROMPT_TOKENS = 512
_PROCESS_BYTES, _CPU_CACHE_BYTES = 2**30, 2**31
_STEP_COPIES = {"adamw_torch": 1, "rmsprop": 1, "adagrad": 2}
"""On a GPU, these optimisers update all weights at once, through temporary copies of that size."""


class Need(NamedTuple):
    least: float
    """What is held however short the completions are."""
    likely: float
    """With completions that reach the token limit."""


@dataclass(frozen=True)
class FullMemory:
    shape: Shape
    dtype: str
    train: TrainSettings
    ranks: int
    evaluation_tokens: int

    @staticmethod
    def of(spec: RunSpec, shape: Shape) -> "FullMemory":
        limit = spec.evaluation.sampling.max_tokens
        return FullMemory(shape, spec.model.dtype, spec.train, spec.execution.ranks, limit)

    def with_ranks(self, ranks: int) -> "FullMemory":
        return replace(self, ranks=ranks)

    def on_gpu(self) -> Need:
        """A worker that runs out of a GPU's memory lowers its micro-batch, as far as 1."""
        least = self._model + self.beside_sampler()
        working = SAMPLER_WORKING_BYTES + self._longest_cache + self.activations(micro_batch=1)
        return Need(least, (least + working) / USABLE_SHARE)

    def beside_sampler(self, activations: float = 0) -> float:
        """Give the most that a GPU holds besides the sampler. At first that is the base model."""
        return max(self.state() + activations, self._model)

    def beside_gpus(self, ranks_here: int) -> Need:
        """Give the first node's memory. Each rank holds the base model, and may load another."""
        least = ranks_here * self._model + self._gathered
        saving = self.train.trl.moments * self._gathered or self.shape.trained_bytes(None)
        passing = max(ranks_here * self._model, saving)
        return Need(least, least + passing + ranks_here * _PROCESS_BYTES)

    def on_cpu(self, ranks_here: int) -> Need:
        host = self.beside_gpus(ranks_here)
        held = self._model + self.state()
        cache = min(_CPU_CACHE_BYTES, self._longest_cache * self.train.completions / self.ranks)
        working = self.activations() + cache + self._model  # The sampler reorders its weights.
        return Need(ranks_here * held, host.likely + ranks_here * (held + working))

    def state(self) -> float:
        """Give what training holds on one rank's device, but for the activations."""
        shape, train = self.shape, self.train
        # Master weights, gradients, the optimiser's moments and the KL reference are in float32.
        copies = 2 + train.trl.moments + bool(train.kl) + _STEP_COPIES.get(train.trl.optim, 0)
        sharded = copies * shape.trained_bytes(None) / self.ranks
        if self.ranks > 1:  # These are whole during a pass, with their gradients.
            return sharded + 2 * self._number * (shape.outside_blocks + 2 * shape.in_a_block)
        autocast_keeps_copies = self.dtype != "float32" and not train.activation_checkpointing
        return sharded + (self._model if autocast_keeps_copies else 0)

    def activations(self, micro_batch: int | None = None) -> float:
        shape, train = self.shape, self.train
        own_share = train.completions // train.mini_batches // self.ranks
        rows = max(1, min(micro_batch or train.micro_batch, own_share))
        in_a_layer = self._number * (14 * shape.width + 4 * shape.inner_width)
        a_token = shape.layers * in_a_layer
        if train.activation_checkpointing:
            a_token = shape.layers * shape.width * 4 + in_a_layer
        prompts = math.ceil(rows / train.group_size)  # A group's prompt is computed once.
        return (rows * train.max_tokens + prompts * PROMPT_TOKENS) * a_token

    def least_sampler(self) -> float:
        return self._model + SAMPLER_WORKING_BYTES + self._longest_cache

    @property
    def _number(self) -> int:
        return number_bytes(self.dtype)

    @property
    def _model(self) -> int:
        return self._number * self.shape.weights

    @property
    def _longest_cache(self) -> int:
        """The keys and values of one completion."""
        tokens = max(self.train.max_tokens, self.evaluation_tokens) + PROMPT_TOKENS
        return tokens * self.shape.cached_numbers * self._number

    @property
    def _gathered(self) -> int:
        """The master weights, which the first of several ranks gathers to save them."""
        return self.shape.trained_bytes(None) if self.ranks > 1 else 0


def kinds_of_full_runs(specs: Iterable[RunSpec]) -> list[RunSpec]:
    """Give one of each kind of run that trains all the weights. Seeds and rewards are alike."""
    kinds = {
        (spec.model.name, repr(spec.train), spec.evaluation.sampling.max_tokens): spec
        for spec in specs
        if spec.trains_all_weights
    }
    return list(kinds.values())


def number_bytes(dtype: str) -> int:
    return 4 if dtype == "float32" else 2
