"""Loading models and adapters. All the policies of a process share one copy of the base weights."""

import copy
from itertools import chain
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model_state_dict
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, PreTrainedModel

from sweeper.errors import InputError
from sweeper.evaluation.models.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from sweeper.evaluation.models.whole import load_whole_model, save_tensors

_SMALL_BELOW_PARAMETERS = 4_000_000


def load_base(folder: Path, dtype: str, device: torch.device) -> PreTrainedModel:
    if device.type == "cuda":
        # cuDNN's attention plans anew for every sequence length, which here is every call.
        torch.backends.cuda.enable_cudnn_sdp(False)
    model = AutoModelForCausalLM.from_pretrained(str(folder), dtype=getattr(torch, dtype))
    return model.to(device).eval().requires_grad_(False)


def dtype_name(model: PreTrainedModel) -> str:
    return str(model.dtype).removeprefix("torch.")


def is_small(model: PreTrainedModel) -> bool:
    """Whether this is a float32 model on a CPU whose calls cost as much as its arithmetic."""
    on_cpu = model.device.type == "cpu" and model.dtype == torch.float32
    return on_cpu and model.num_parameters() < _SMALL_BELOW_PARAMETERS


def highest_rank(lora: LoraConfig) -> int:
    return max([lora.r, *lora.rank_pattern.values()])


def shared_weight_copy(base: PreTrainedModel) -> PreTrainedModel:
    """Copy the modules, so that they can be wrapped or patched, and share their tensors."""
    shared = {id(tensor): tensor for tensor in chain(base.parameters(), base.buffers())}
    return copy.deepcopy(base, shared)


def has_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).exists()


def load_adapter(base: PreTrainedModel, folder: Path) -> PeftModel:
    return PeftModel.from_pretrained(
        shared_weight_copy(base), str(folder), torch_device=str(base.device)
    )


def load_checked_adapter(base: PreTrainedModel, folder: Path) -> PeftModel:
    """PEFT skips tensors that it cannot place, and the base model would pass for the adapter."""
    try:
        adapter = load_adapter(base, folder)
        placed = get_peft_model_state_dict(adapter, save_embedding_layers=False)
        if stray := sorted(placed.keys() ^ load_file(folder / ADAPTER_WEIGHTS).keys()):
            raise ValueError(f"only one of them has {stray[0]}")
    except (ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"The adapter does not fit its base model: {cause}. Set model.name to the model that "
            "it was trained on."
        ) from None
    return adapter


class CheckpointLoader:
    """Loads one run's checkpoints. Adapters go into the same modules, which are slow to build."""

    def __init__(self, base: PreTrainedModel) -> None:
        self._base = base
        self._adapter: PeftModel | None = None

    def load(self, folder: Path) -> PeftModel | PreTrainedModel:
        """What an earlier call gave must no longer be in use."""
        if not has_adapter(folder):
            return load_whole_model(folder, self._base.dtype)
        if self._adapter is None:
            self._adapter = load_adapter(self._base, folder)
        else:
            device = str(self._base.device)
            self._adapter.load_adapter(
                str(folder), "default", torch_device=device, strict_adapter_check="error"
            )
        return self._adapter


def save_adapter(policy: PeftModel, folder: Path) -> None:
    policy.active_peft_config.save_pretrained(str(folder))
    weights = get_peft_model_state_dict(policy, save_embedding_layers=False)
    save_tensors(weights, folder / ADAPTER_WEIGHTS, like=folder / ADAPTER_CONFIG)
