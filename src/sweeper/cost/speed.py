"""The stated model of how long sampling and updating take. Measurements scale it.

A decoding pass reads the weights once for all the runs of a worker, and each live key-value cache
once. docs/cost.md says where the constants come from.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import NormalDist

from sweeper.plan.shape import Shape
from sweeper.store.spec import RunSpec
from sweeper.training.settings import TrainSettings

PROBLEM_SPREAD, GROUP_SPREAD = 0.6, 0.3
"""Standard deviations of log length: between problems, and among one problem's completions."""
_MEAN_SQUARE = math.exp(PROBLEM_SPREAD**2 + GROUP_SPREAD**2)
_RUN_START_SECONDS = 0.15
_CPU_TOKEN_SECONDS = 2e-6
"""Python's work on each token, whatever the device."""
_EVALUATION_SECONDS = 0.03
"""Loading the adapter and storing the result."""
_DISK_BANDWIDTH = 5e8
"""Bytes a second at which a whole model is written or read, with its checksum."""
_OPTIMISER_TRAFFIC = 10
"""How often an update of all the weights reads or writes each one's four bytes."""


@dataclass(frozen=True)
class Device:
    name: str
    bandwidth: float
    """In bytes a second."""
    flops: float
    shared_pass: float
    """The overhead of a decoding pass that a worker's runs share, in seconds for each layer."""
    own_pass: float
    """The overhead that each run adds to a pass, in seconds for each layer."""
    update: float
    """The overhead of a training step, in seconds for each layer."""
    worker_start: float
    cache_bytes: float
    """The room for keys and values at `run.engine.memory_share=0.45`."""


H100_VLLM = Device("an H100 with vLLM", 3e12, 4e14, 9.6e-5, 0, 5e-3, 120, 31e9)
H100 = Device("an H100 without vLLM", 3e12, 4e14, 7e-4, 0, 5e-3, 30, 36e9)
_CORE = Device("a CPU", 20e9, 45e9, 1e-4, 2.5e-5, 5e-3, 3.8, 2**31)


def stated_device(on_gpu: bool, vllm: bool, threads: int) -> Device:
    if on_gpu:
        return H100_VLLM if vllm else H100
    gain = threads**0.7  # Cores share their memory, so each adds less than the one before.
    return replace(_CORE, bandwidth=gain * _CORE.bandwidth, flops=gain * _CORE.flops)


@dataclass(frozen=True)
class Batch:
    """Equal requests to the sampler: training steps, or the parts of an evaluation."""

    requests: float
    completions: float
    """In each request."""
    length: float
    """The mean tokens of a completion."""
    limit: int
    read: int = 0
    """The stored tokens that follow each prompt, which the model reads before it writes."""

    @property
    def tokens(self) -> float:
        return self.requests * self.completions * self.length


@dataclass(frozen=True)
class Speed:
    """Gives the seconds of a worker that one run uses, when `pack` runs share that worker."""

    device: Device
    shape: Shape
    number_bytes: int
    prompt_tokens: int
    ranks: int
    memory_share: float
    factors: dict[str, float] = field(default_factory=dict)
    """For each phase, the measured time as a multiple of this model's."""

    def starting(self, runs: int) -> float:
        return (
            self.factors.get("starting", 1) * self.device.worker_start + runs * _RUN_START_SECONDS
        )

    def sampling(self, batch: Batch, train: TrainSettings, pack: float) -> float:
        return self.factors.get("sampling", 1) * self._decoding(batch, train.group_size, pack)

    def evaluating(self, batch: Batch, pack: float) -> float:
        seconds = self._decoding(batch, 1, pack) + batch.requests * _EVALUATION_SECONDS
        return self.factors.get("evaluating", 1) * seconds

    def updating(self, batch: Batch, train: TrainSettings, needs_log_probs: bool) -> float:
        """Forward, backward and any recomputation, and the passes that are made only once."""
        shape, once = self.shape, bool(train.kl) + (train.updates > 1) + needs_log_probs
        both_ways = 2.5 if train.lora else 3  # LoRA needs no gradients of the frozen weights.
        passes = train.passes * (both_ways + train.activation_checkpointing) + once
        tokens = batch.completions * batch.length + train.prompts * self.prompt_tokens
        attended = batch.completions * self._attended(batch)
        attention = 4 * shape.layers * shape.heads * shape.head_size * attended
        flops = passes * (2 * shape.parameters * tokens + attention) / self.ranks
        seconds = train.updates * shape.layers * self.device.update + flops / self.device.flops
        if not train.lora:
            moved = train.updates * _OPTIMISER_TRAFFIC * shape.trained_bytes(None) / self.ranks
            seconds += moved / self.device.bandwidth
        return self.factors.get("updating", 1) * batch.requests * seconds

    def saving(self, spec: RunSpec, steps: float, seconds: float) -> float:
        """Give the time for the checkpoints of steps that take `seconds`. An adapter's is nil."""
        if not spec.trains_all_weights:
            return 0
        by_the_clock = seconds / max(1, 60 * spec.execution.checkpoint_minutes)
        saves = min(steps, math.ceil(steps / spec.evaluation.every) + by_the_clock)
        size = self.shape.checkpoint_bytes(spec.train)
        return self.factors.get("updating", 1) * saves * size / _DISK_BANDWIDTH

    def loading(self, spec: RunSpec, checkpoints: int) -> float:
        """Give the time to read whole models for their evaluation."""
        size = self.shape.trained_bytes(None) if spec.trains_all_weights else 0
        return checkpoints * size / _DISK_BANDWIDTH

    def _decoding(self, batch: Batch, group: int, pack: float) -> float:
        device, shape, parameters = self.device, self.shape, self.shape.parameters
        rows, token_bytes = (
            max(1, batch.completions / self.ranks),
            shape.cached_numbers * self.number_bytes,
        )
        tokens, prompts = rows * batch.length, max(1, rows / group)
        extreme = _longest(prompts, PROBLEM_SPREAD) * _longest(rows / prompts, GROUP_SPREAD)
        longest = min(batch.limit, batch.length * extreme)
        prompt = self.prompt_tokens + batch.read
        held = prompt + batch.length
        fit = max(1, device.cache_bytes * self.memory_share / 0.45 / (token_bytes * held))
        # Runs share passes only as far as their completions fit into the cache together.
        passes = max(longest / pack, tokens / fit)
        weights = parameters * self.number_bytes / device.bandwidth
        seconds = passes * (shape.layers * device.shared_pass + weights)
        seconds += max(longest, passes) * shape.layers * device.own_pass
        seconds += rows * self._attended(batch) * token_bytes / device.bandwidth
        seconds += 2 * parameters * (tokens + prompts * prompt) / device.flops
        return batch.requests * (seconds + tokens * _CPU_TOKEN_SECONDS)

    def _attended(self, batch: Batch) -> float:
        """Count the earlier tokens that one completion's tokens attend to, in all."""
        length, prompt = batch.length, self.prompt_tokens + batch.read
        return length * (prompt + min(_MEAN_SQUARE * length, batch.limit) / 2)


@cache
def _longest(count: float, spread: float) -> float:
    """Give the longest of log-normal lengths as a multiple of their mean, by Blom's formula."""
    deviations = NormalDist().inv_cdf((count - 0.375) / (count + 0.25))
    return max(1, math.exp(spread * deviations - spread**2 / 2))
