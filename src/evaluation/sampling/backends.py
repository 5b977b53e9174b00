"""Starting the engine of the chosen back end."""

import copy
from collections.abc import Collection
from importlib.util import find_spec

import psutil
import torch
from peft import LoraConfig
from transformers import PreTrainedModel

from sweeper.evaluation.models.weights import dtype_name, highest_rank
from sweeper.evaluation.sampling.engine import ReloadingEngine
from sweeper.evaluation.sampling.packed.engine import PackedEngine
from sweeper.evaluation.sampling.plain_engine import PlainEngine
from sweeper.evaluation.sampling.settings import EngineSettings, choose_backend

_MOST_CPU_CACHE_BYTES = 2 * 2**30


def start_engine(
    base: PreTrainedModel,
    stop: Collection[int],
    settings: EngineSettings,
    *,
    flat: bool,
    lora: LoraConfig | None,
    adapters: int,
    context: int,
    reloads: bool = False,
) -> ReloadingEngine:
    """`adapters` bounds how many of shape `lora` are in use at once, `context` a row's length.

    An engine that `reloads` has weights of its own, so that `base` is not overwritten.
    """
    backend = choose_backend(
        settings,
        on_gpu=base.device.type == "cuda",
        dtype=dtype_name(base),
        vllm_installed=find_spec("vllm") is not None,
        lora_rank=highest_rank(lora) if lora else None,
        lora_targets=(lora and lora.target_modules) or (),
    )
    if backend == "vllm":
        from sweeper.evaluation.sampling.vllm_engine import VllmEngine

        return VllmEngine(base, stop, settings, lora=lora, adapters=adapters, context=context)
    if reloads:
        base = copy.deepcopy(base)
    cache_bytes = _cache_bytes(base.device, settings.share)
    if flat:
        return PackedEngine(base, stop, cache_bytes, drafts=settings.drafts is not False)
    return PlainEngine(base, stop, cache_bytes)


def _cache_bytes(device: torch.device, memory_share: float) -> float:
    if device.type == "cuda":
        return memory_share * torch.cuda.get_device_properties(device).total_memory
    return min(memory_share * psutil.virtual_memory().total, _MOST_CPU_CACHE_BYTES)
