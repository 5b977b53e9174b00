"""Training a model so small that LoRA's products and TRL's loop would be most of the work."""

from functools import partial
from typing import Any

import torch
from peft import PeftModel
from peft.tuners.lora import Linear
from torch.nn.functional import linear

from sweeper.training.prefix_tree import PrefixTree
from sweeper.training.trainer import PrefixSharingTrainer

_SMALL_VOCABULARY = 1024
_SMALL_LAYER_WEIGHTS = 2**14


class SmallModelTrainer(PrefixSharingTrainer):
    """Gives the same gradients to rounding, for a model that `is_small`."""

    def __init__(self, model: Any, **arguments: Any) -> None:
        super().__init__(model=model, **arguments)
        for layer in model.modules():
            if type(layer) is Linear and _gains_from_merging(layer):
                (name,) = layer.active_adapters
                factors = layer.lora_B[name].weight, layer.lora_A[name].weight
                layer.forward = partial(_merged_forward, layer, *factors, layer.scaling[name])
        # At every step, the trainer would walk through all modules for each of these.
        parameters, set_mode = list(model.parameters()), model.train
        model.parameters = lambda: iter(parameters)
        model.train = lambda mode=True: model if model.training == mode else set_mode(mode)
        if isinstance(model, PeftModel) and not self.args.gradient_checkpointing:
            model.is_gradient_checkpointing = False

    def _score_nodes(self, model: Any, tree: PrefixTree) -> tuple[torch.Tensor, torch.Tensor]:
        """Use all logits at once, since TRL's tiles are made for large vocabularies."""
        if self.model.config.vocab_size > _SMALL_VOCABULARY:
            return super()._score_nodes(model, tree)
        logits = model(**tree.inputs, use_cache=False).logits
        log_chances = (logits / self.temperature).log_softmax(-1)
        chosen = log_chances.gather(-1, tree.labels.clamp(min=0)[..., None])[..., 0]
        return chosen, -(log_chances.exp() * log_chances).sum(-1)


def _gains_from_merging(layer: Linear) -> bool:
    """In a small layer, one merged product is quicker than three. Dropout needs them apart."""
    (name,) = layer.active_adapters
    has_dropout = not isinstance(layer.lora_dropout[name], torch.nn.Identity)
    return not has_dropout and layer.weight.numel() <= _SMALL_LAYER_WEIGHTS


def _merged_forward(
    layer: Linear, up: torch.Tensor, down: torch.Tensor, scaling: float, states: torch.Tensor
) -> torch.Tensor:
    base = layer.base_layer
    if layer.disable_adapters:
        return linear(states, base.weight, base.bias)
    return linear(states, torch.addmm(base.weight, up, down, alpha=scaling), base.bias)
