"""Checking a model against its settings and problems before any job is queued, without torch."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from sweeper.errors import InputError, suggest
from sweeper.evaluation.models.files import TINY_FOLDER, context_length, read_config
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.training.settings import Lora

_MAMBA_TYPES = ("falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h")
_EMBEDDINGS = ("embed", "wte", "wpe")


@dataclass(frozen=True)
class Prompts:
    """Problems that will be put to the model, and how many tokens it may write for each."""

    source: str
    """The setting that they come from, such as `data.own`."""
    texts: Sequence[str]
    limit_setting: str
    limit: int
    find_row: Callable[[str], str | None] = lambda text: None
    """Says in which row of which file a problem stands, if that can be told."""


def check_prompts(model: ModelSettings, folder: Path, sets: Sequence[Prompts]) -> None:
    """Check the tokenizer and the chat template, and that each prompt leaves room to answer."""
    context = context_length(folder)
    for prompts in sets:
        if context and prompts.limit >= context:
            raise InputError(
                f"Completions of {prompts.limit:,} tokens do not fit the model's context of "
                f"{context:,}. Lower train.max_tokens, or eval.max_tokens, which is twice that "
                "unless set."
            )
    texts = list(dict.fromkeys(text for prompts in sets for text in prompts.texts))
    room = context - max(prompts.limit for prompts in sets) if context else sys.maxsize
    lengths = dict(zip(texts, _prompt_lengths(model, folder, texts, room), strict=True))
    for prompts in sets if context else ():
        assert context
        room = context - prompts.limit
        if too_long := [n for n, text in enumerate(prompts.texts) if lengths[text] > room]:
            text = prompts.texts[too_long[0]]
            where = prompts.find_row(text) or f"Problem {too_long[0] + 1:,}"
            others = f" So do {len(too_long) - 1:,} more." if len(too_long) > 1 else ""
            raise InputError(
                f"{where} of {prompts.source} ({text[:60]!r}) makes a prompt of "
                f"{lengths[text]:,} tokens. With {prompts.limit_setting}={prompts.limit} it "
                f"exceeds the model's context of {context:,}.{others} Lower "
                f"{prompts.limit_setting}, or remove the problem."
            )


def _prompt_lengths(model: ModelSettings, folder: Path, texts: list[str], room: int) -> list[int]:
    """Count each prompt's tokens. A count that is within `room` may be only an upper bound."""
    if folder == TINY_FOLDER and not model.chat:  # Its tokens are words, so this is instant.
        return [len(model.prompt.replace("{problem}", text).split()) for text in texts]
    # Importing transformers in this process would import torch too.
    command = [sys.executable, "-P", "-m", "sweeper.plan.tokenizer_check"]
    question = {"model": model.model_dump(), "folder": str(folder), "texts": texts, "room": room}
    reply = subprocess.run(command, input=json.dumps(question), capture_output=True, text=True)
    if reply.returncode:
        cause = reply.stderr.strip().rpartition("\n")[2]
        raise InputError(f"Cannot load the tokenizer of {model.name}: {cause}\nCheck model.name.")
    answer = json.loads(reply.stdout.splitlines()[-1])
    if "error" in answer:
        raise InputError(answer["error"])
    return list(answer["lengths"])


def check_lora_targets(folder: Path, lora: Lora, every_target: bool) -> None:
    """PEFT skips a target that names no layer, as long as another one does."""
    layers = _linear_layers(folder)
    kind = read_config(folder).get("model_type")
    if kind in _MAMBA_TYPES and (isinstance(lora.targets, str) or "out_proj" in lora.targets):
        raise InputError(
            f"PEFT cannot adapt the out_proj layers of a {kind} model. Name its other layers, such "
            "as train.lora.targets=[in_proj]."
        )
    if isinstance(lora.targets, str) or not layers:
        return
    missing = [
        target
        for target in lora.targets
        if not any(f".{layer}".endswith(f".{target}") for layer in layers)
    ]
    if not lora.targets:
        raise InputError("train.lora.targets is empty. Name some layers, or use all-linear.")
    if missing and (every_target or len(missing) == len(lora.targets)):
        advice = suggest(missing[0], {layer.rpartition(".")[2] for layer in layers})
        raise InputError(
            f"train.lora.targets has '{missing[0]}', but the model has no such linear layer. "
            f"{advice} train.lora.targets=all-linear takes them all."
        )


def tensor_shapes(path: Path) -> dict[str, list[int]]:
    """Read the header of a safetensors file, which also shows damage."""
    try:
        with safe_open(path, "numpy") as weights:
            names = weights.keys()
            return {name: weights.get_slice(name).get_shape() for name in names}
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"Cannot read the weights in {path}: {error}\nCopy or download the model again."
        ) from None


def stored_shapes(folder: Path) -> dict[str, list[int]]:
    """Give the shape of each of a model's tensors, by its name."""
    paths = set(folder.glob("*.safetensors"))
    if (index := folder / "model.safetensors.index.json").exists():
        paths = {folder / name for name in json.loads(index.read_bytes())["weight_map"].values()}
    if not (paths or any(folder.glob("pytorch_model*.bin"))):
        raise InputError(f"There are no weights in {folder}. Check model.name.")
    return {name: shape for path in sorted(paths) for name, shape in tensor_shapes(path).items()}


def matrix_shapes(folder: Path) -> dict[str, list[int]]:
    """Give the shape of each layer's weight matrix, by the layer's name."""
    return {
        name.removesuffix(".weight"): shape
        for name, shape in stored_shapes(folder).items()
        if len(shape) == 2 and name.endswith(".weight")
    }


def _linear_layers(folder: Path) -> list[str]:
    layers = matrix_shapes(folder)
    linear = [
        name for name in layers if not any(word in name.rpartition(".")[2] for word in _EMBEDDINGS)
    ]
    # A head that is tied to the embeddings is not in the files.
    return [*linear, "lm_head"] if linear else []
