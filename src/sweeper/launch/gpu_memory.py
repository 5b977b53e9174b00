"""Dividing a GPU's memory between training and sampling, and finding how many runs it suits.

These are estimates from the model's shape. If one proves too hopeful, the worker starts again
with more economy: first with half the micro-batch, and then with a smaller cache and fewer runs.
"""

from collections.abc import Sequence

from sweeper.launch.full_memory import (
    PROMPT_TOKENS,
    SAMPLER_WORKING_BYTES,
    USABLE_SHARE,
    FullMemory,
    number_bytes,
)
from sweeper.plan.shape import Shape, find_shape
from sweeper.store.spec import RunSpec
from sweeper.training.settings import TrainSettings

MOST_PACKED = 12
"""Beyond this, reading the cache takes nearly all of a pass, and runs do not share that."""
_LEAST_SHARE, _MOST_SHARE = 0.3, 0.7
_TYPICAL_FILL = 0.2
"""The share of its token limit that a completion holds in the cache, averaged over a step."""
_SMALLER_CACHES = 3


def sampling_share(
    specs: Sequence[RunSpec], memory: float | None, pack: int, economy: int, trains: bool = True
) -> float:
    """Give the share of `memory` for sampling: the user's, or else what training leaves."""
    spec = specs[0]
    share, shape = spec.execution.engine.memory_share, memory and find_shape(spec.model)
    cut = 0.8 ** _cache_cuts(spec.train, economy)
    if share is None and memory and shape:
        if trains and spec.trains_all_weights:
            return min(_share_beside_all_weights(each, shape, memory, cut) for each in specs)
        training = max(_training_bytes(each, shape, pack, trains) for each in specs)
        share = min(_MOST_SHARE, max(_LEAST_SHARE, USABLE_SHARE - training / memory))
    return (share or spec.execution.engine.share) * cut


def _share_beside_all_weights(spec: RunSpec, shape: Shape, memory: float, cut: float) -> float:
    """The usual least share gives way to training, but never so far that vLLM could not start."""
    full = FullMemory.of(spec, shape)
    left, most_left = (
        USABLE_SHARE - full.beside_sampler(full.activations(rows)) / memory for rows in (None, 1)
    )
    share = cut * max(left, min(_LEAST_SHARE, most_left))
    return min(_MOST_SHARE, max(share, full.least_sampler() / memory))


def runs_that_fit(spec: RunSpec, memory: float) -> int:
    """Count the runs whose training steps usually fit into the cache together."""
    shape = find_shape(spec.model)
    if shape is None:
        return 1
    number = number_bytes(spec.model.dtype)
    sampling = sampling_share([spec], memory, MOST_PACKED, 0) * memory
    cache = sampling - shape.parameters * number - SAMPLER_WORKING_BYTES
    tokens = spec.train.completions * (_TYPICAL_FILL * spec.train.max_tokens + PROMPT_TOKENS)
    return max(1, min(MOST_PACKED, int(cache / (tokens * shape.cached_numbers * number))))


def with_less_memory(train: TrainSettings, economy: int) -> TrainSettings:
    """Halve the micro-batch for each step of economy. That changes the results only by rounding."""
    halvings = min(economy, _halvings(train))
    return train.model_copy(update={"micro_batch": _micro_batch(train) >> halvings})


def smaller_pack(train: TrainSettings, pack: int, economy: int) -> int | None:
    """Give the pack at this step of economy, or None if there is nothing left to lower."""
    cuts = _cache_cuts(train, economy)
    if cuts > _SMALLER_CACHES:
        return None
    return max(1, pack // 2) if cuts else pack


def _cache_cuts(train: TrainSettings, economy: int) -> int:
    """Count the steps of economy that came after the micro-batch could shrink no further."""
    return max(0, economy - _halvings(train))


def _halvings(train: TrainSettings) -> int:
    return 0 if train.depends_on_micro_batch else _micro_batch(train).bit_length() - 1


def _micro_batch(train: TrainSettings) -> int:
    return min(train.micro_batch, train.completions // train.mini_batches)


def _training_bytes(spec: RunSpec, shape: Shape, pack: int, trains: bool) -> float:
    """One run updates at a time, so its activations count once, and each run's adapter counts."""
    train, number = spec.train, number_bytes(spec.model.dtype)
    if spec.baseline or not trains:
        return shape.parameters * number
    # PEFT keeps float32 copies of each projection's input, and of their dropout.
    in_a_layer = 4 * (14 * shape.width + 5 * shape.inner_width)
    a_token = shape.layers * in_a_layer
    if train.activation_checkpointing:
        a_token = shape.layers * shape.width * number + in_a_layer
    tokens = _micro_batch(train) * (train.max_tokens + PROMPT_TOKENS)
    # An adapter has its gradient, Adam's two moments, and a copy that is being evaluated.
    return shape.parameters * number + tokens * a_token + 5 * pack * shape.trained_bytes(train.lora)
