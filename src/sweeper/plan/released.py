"""Reading what a model's or an adapter's folder says about itself, and checking an adapter."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluation.models.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS, ORIGIN
from sweeper.plan.model_checks import matrix_shapes, tensor_shapes
from sweeper.store import files
from sweeper.store.checkpoint_files import CHECKSUMS, verify, weight_files

# These change the base weights, or when the adapter applies, and leave no tensor to show it.
_PLAIN_LORA: dict[str, tuple[object, ...]] = {
    "peft_type": ("LORA",),
    "init_lora_weights": (None, True, False, "gaussian", "eva", "orthogonal"),
    "alora_invocation_tokens": (None,),
    "layer_replication": (None,),
    "target_parameters": (None, []),
}
_FACTORS = ".lora_A.weight", ".lora_B.weight"
_IN_A_BLOCK = re.compile(r"(?<=\.)\d+\..+")
"""A layer's name from its block's number on. transformers may rename what comes before that."""


@dataclass(frozen=True)
class Released:
    model: dict[str, Any]
    """The model's settings that the folder records. For an adapter, they name its base model."""
    is_adapter: bool
    profile: str | None


def read_released(folder: Path) -> Released:
    origin = _read(folder / ORIGIN) if (folder / ORIGIN).exists() else {}
    model, is_adapter = origin.get("model", {}), (folder / ADAPTER_CONFIG).exists()
    check_checkpoint(folder)
    if is_adapter:
        config = _read(folder / ADAPTER_CONFIG)
        _require_plain_lora(folder, config)
        model |= {"name": config.get("base_model_name_or_path"), "revision": config.get("revision")}
    return Released(model, is_adapter, origin.get("profile"))


def check_checkpoint(folder: Path) -> None:
    """Verify the weights, if the folder is a checkpoint. It may have been copied out of its run."""
    is_checkpoint = (folder / CHECKSUMS).exists()
    if is_checkpoint and (error := files.damage(verify, folder, weight_files(folder))):
        raise error.advising("Restore it, or copy it again from its run.")


def check_adapter_fits(adapter: Path, model: Path) -> None:
    """Compare the adapter's layers with the model's, from the headers of their files."""
    known = defaultdict(list)
    for name, shape in matrix_shapes(model).items():
        if place := _IN_A_BLOCK.search(name):
            known[place[0]].append(sorted(shape))  # GPT-2 stores its matrices transposed.
    shapes = tensor_shapes(adapter / ADAPTER_WEIGHTS)
    for layer in sorted({name.rsplit(".", 2)[0] for name in shapes}):
        first, second = (shapes.get(layer + factor) for factor in _FACTORS)
        sizes = sorted([first[-1], second[0]]) if first and second else None
        if known and (place := _IN_A_BLOCK.search(layer)) and sizes not in known[place[0]]:
            raise InputError(
                f"The adapter does not fit its base model, which has no layer {place[0]} of that "
                "size. Set model.name to the model that it was trained on."
            )


def same_tokens(first: Path, second: Path) -> bool:
    """Whether two models have one vocabulary. Special tokens, such as a template's, may differ."""
    paths = [folder / "tokenizer.json" for folder in (first, second)]
    if first == second or not all(map(Path.exists, paths)):
        return first == second
    one, other = (_read(path).get("model", {}).get("vocab") for path in paths)
    return bool(one == other)


def _require_plain_lora(folder: Path, config: dict[str, Any]) -> None:
    """The engines apply two factors to a linear layer, and would ignore anything else."""
    odd = [f"{k}={config.get(k)}" for k, fine in _PLAIN_LORA.items() if config.get(k) not in fine]
    odd += [name for name in tensor_shapes(folder / ADAPTER_WEIGHTS) if not name.endswith(_FACTORS)]
    if odd:
        raise InputError(
            f"{folder} is more than plain LoRA on linear layers: it has {odd[0]}. "
            "Merge it into its base model with PEFT, and evaluate the result."
        )


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} holds no JSON object: {error}") from None
