"""The weights of a model that is trained whole: reading, copying, saving and loading them."""

import copy
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.distributed.tensor import DTensor
from transformers import AutoModelForCausalLM, PreTrainedModel
from transformers.core_model_loading import revert_weight_conversion

from sweeper.errors import InputError
from sweeper.evaluation.models.files import MODEL_CONFIG, MODEL_WEIGHTS

NamedWeights = Iterable[tuple[str, torch.Tensor]]


def stored_weights(model: PreTrainedModel) -> dict[str, torch.Tensor]:
    """Give what a checkpoint holds of the model. A tied weight comes once."""
    every_name = dict(model.named_parameters(remove_duplicate=False)).keys()
    repeats = every_name - dict(model.named_parameters()).keys()
    return {name: weight for name, weight in model.state_dict().items() if name not in repeats}


def unsharded_weights(model: PreTrainedModel) -> Iterator[tuple[str, torch.Tensor]]:
    """Give one weight at a time. If the model is sharded, all its ranks must read them together."""
    for name, weight in stored_weights(model).items():
        yield name, weight.full_tensor() if isinstance(weight, DTensor) else weight


def overwrite_weights(model: PreTrainedModel, weights: NamedWeights) -> None:
    own = stored_weights(model)
    for name, weight in weights:
        own[name].copy_(weight)


def weight_norms(model: torch.nn.Module) -> dict[str, float]:
    return {name: float(weight.float().norm()) for name, weight in model.named_parameters()}


def save_whole_model(
    base: PreTrainedModel, weights: Mapping[str, torch.Tensor], folder: Path
) -> None:
    """Write float32 weights of a model like `base`, under the names that its own files have."""
    config = copy.deepcopy(base.config)
    config.dtype = torch.float32
    config.save_pretrained(folder)
    renamed = revert_weight_conversion(base, {name: weights[name] for name in stored_weights(base)})
    save_tensors(renamed, folder / MODEL_WEIGHTS, like=folder / MODEL_CONFIG)


def save_tensors(tensors: Mapping[str, torch.Tensor], path: Path, like: Path) -> None:
    """safetensors writes a file that only its owner may read, so it gets the mode of `like`."""
    save_file({name: each.contiguous() for name, each in tensors.items()}, path, {"format": "pt"})
    shutil.copymode(like, path)


def load_whole_model(folder: Path, dtype: torch.dtype) -> PreTrainedModel:
    """Load into host memory. Left to itself, transformers gives a missing weight random values."""
    model, found = AutoModelForCausalLM.from_pretrained(
        str(folder), dtype=dtype, output_loading_info=True
    )
    if missing := sorted(found["missing_keys"]):
        raise InputError(f"{folder / MODEL_WEIGHTS} lacks the weight {missing[0]}. Restore it.")
    return model.eval().requires_grad_(False)


def load_checked_model(base: PreTrainedModel, folder: Path) -> PreTrainedModel:
    """Load weights that are to replace `base`'s in a sampler. A missing one would go unnoticed."""
    model = load_whole_model(folder, base.dtype)
    ours, theirs = (
        {(name, weight.shape) for name, weight in stored_weights(each).items()}
        for each in (model, base)
    )
    if stray := sorted(name for name, _ in ours ^ theirs):
        raise InputError(
            f"The checkpoint does not fit its base model: they differ in {stray[0]}. Set "
            "model.name to the model that it was trained from."
        )
    return model
