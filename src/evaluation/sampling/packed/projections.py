"""Linear layers that apply each token's own LoRA adapter, with the same calls for any number."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import psutil
import torch
from peft import PeftModel
from peft.tuners.lora import LoraLayer
from torch import nn
from torch.nn.functional import linear, pad
from transformers import PreTrainedModel

from sweeper.evaluation.sampling.engine import PendingRequest
from sweeper.evaluation.sampling.packed.batch import Batch, Indices
from sweeper.evaluation.sampling.packed.row_sums import even_bounds, runs_of_rows, sum_rows

_USUAL_TOKENS = 16
"""The size of pass for which oneDNN is asked to lay out the weights."""
Factors = tuple[torch.Tensor, torch.Tensor]
"""LoRA's two matrices, [rank, input] and [output, rank], the second with the scaling in it."""
Update = TypeVar("Update")
"""An adapter's change to one layer, in the form in which it is stacked."""


class Projections(ABC, Generic[Update]):
    """Takes over the linear layers of `model`. The adapters of the open requests are stacked."""

    def __init__(self, model: PreTrainedModel) -> None:
        self._linears = {
            name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)
        }
        self._lora_layers: WeakKeyDictionary[PeftModel, dict[str, LoraLayer]] = WeakKeyDictionary()
        self._updates: dict[PendingRequest, dict[str, Update]] = {}
        self._places: dict[PendingRequest, int] = {}
        head = model.get_output_embeddings()
        for name, layer in self._linears.items():
            layer.forward = partial(self._forward, name, layer is head, layer.bias)  # type: ignore[method-assign]
        self.read_weights()

    def add(self, pending: PendingRequest) -> None:
        adapter = pending.request.weights
        if adapter and adapter not in self._lora_layers:
            modules = adapter.get_base_model().named_modules()
            self._lora_layers[adapter] = {n: m for n, m in modules if isinstance(m, LoraLayer)}
        layers = self._lora_layers[adapter] if adapter else {}
        self._updates[pending] = self._prepare({n: _factors(layer) for n, layer in layers.items()})
        self._places = {}

    def remove(self, pending: PendingRequest) -> None:
        self._updates.pop(pending, None)

    def route(self, batch: Batch, scored: Indices) -> None:
        """Get ready for a pass in which the output layer sees only the `scored` tokens."""
        if not self._places:
            self._stack(list(self._updates.values()))
            self._places = {pending: place for place, pending in enumerate(self._updates)}
        places = np.array([self._places[branch.pending] for branch in batch.branches])[batch.owners]
        self._route(places, places[scored])

    @abstractmethod
    def read_weights(self) -> None:
        """Lay out the layers' weights for sampling. It must be done again if they change."""

    @abstractmethod
    def _prepare(self, factors: dict[str, Factors]) -> dict[str, Update]: ...

    @abstractmethod
    def _stack(self, updates: list[dict[str, Update]]) -> None: ...

    @abstractmethod
    def _route(self, places: Indices, scored_places: Indices) -> None:
        """Take each token's place in the stack, for the inner layers and for the output layer."""

    @abstractmethod
    def _forward(
        self, name: str, is_head: bool, bias: torch.Tensor | None, states: torch.Tensor
    ) -> torch.Tensor: ...


class MergedProjections(Projections[torch.Tensor]):
    """For a small float32 model on a CPU: each request has a merged copy of the weights."""

    def read_weights(self) -> None:
        self._weights = {name: layer.weight.T.contiguous() for name, layer in self._linears.items()}

    def _prepare(self, factors: dict[str, Factors]) -> dict[str, torch.Tensor]:
        return {
            name: torch.addmm(self._weights[name], down.T, up.T)
            for name, (down, up) in factors.items()
        }

    def _stack(self, updates: list[dict[str, torch.Tensor]]) -> None:
        self._stacks = {
            name: torch.cat([update.get(name, weight) for update in updates])
            for name, weight in self._weights.items()
        }

    def _route(self, places: Indices, scored_places: Indices) -> None:
        self._routes = places, scored_places
        self._sums: dict[tuple[bool, int], tuple[torch.Tensor, torch.Tensor]] = {}

    def _forward(
        self, name: str, is_head: bool, bias: torch.Tensor | None, states: torch.Tensor
    ) -> torch.Tensor:
        *tokens, width = states.shape
        if not (sums := self._sums.get((is_head, width))):
            places = self._routes[is_head]
            sums = runs_of_rows(places, width), even_bounds(len(places), width)
            self._sums[is_head, width] = sums
        output = sum_rows(self._stacks[name], *sums, states).view(*tokens, -1)
        return output if bias is None else output + bias


class FactoredProjections(Projections[Factors]):
    """Shares the weights and keeps adapters apart: a bfloat16 merge would round updates away.

    The adapters lie side by side as one of a higher rank, of which each token uses its own part.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self._dtype, self._device = model.dtype, model.device
        # The reordered weights are a second copy, since training needs the plain ones.
        weight_bytes = model.num_parameters() * model.dtype.itemsize
        self._reorders = _has_onednn(model) and 3 * weight_bytes < psutil.virtual_memory().total
        super().__init__(model)

    def read_weights(self) -> None:
        self._weights = {
            name: torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_TOKENS)
            if self._reorders
            else layer.weight
            for name, layer in self._linears.items()
        }

    def _prepare(self, factors: dict[str, Factors]) -> dict[str, Factors]:
        cast = {n: (down.to(self._dtype), up.to(self._dtype)) for n, (down, up) in factors.items()}
        # The other runs' tokens multiply this adapter by zero, which would not cancel a NaN.
        if not torch.nn.utils.get_total_norm([up for _, up in cast.values()]).isfinite():
            raise FloatingPointError("the adapter's weights are not finite")
        return cast

    def _stack(self, updates: list[dict[str, Factors]]) -> None:
        adapted = [place for place, update in enumerate(updates) if update]
        rank = max((len(down) for update in updates for down, _ in update.values()), default=0)
        self._column_places = np.repeat(adapted, rank)
        self._stacks: dict[str, Factors] = {}
        for name in {name for update in updates for name in update}:
            weight = self._linears[name].weight
            absent = weight[:0], weight[:, :0]
            downs, ups = zip(*(updates[place].get(name, absent) for place in adapted), strict=True)
            self._stacks[name] = (
                torch.cat([pad(down, (0, 0, 0, rank - len(down))) for down in downs]),
                torch.cat([pad(up, (0, rank - up.shape[1])) for up in ups], 1).T,
            )

    def _route(self, places: Indices, scored_places: Indices) -> None:
        self._foreign = [
            torch.from_numpy(own[:, None] != self._column_places).to(self._device)
            for own in (places, scored_places)
        ]

    def _forward(
        self, name: str, is_head: bool, bias: torch.Tensor | None, states: torch.Tensor
    ) -> torch.Tensor:
        output = _linear(states, self._weights[name], bias)
        if factors := self._stacks.get(name):
            narrow = linear(states.flatten(0, -2), factors[0]).masked_fill_(
                self._foreign[is_head], 0
            )
            output.view(len(narrow), -1).addmm_(narrow, factors[1])
        return output


def _factors(layer: LoraLayer) -> Factors:
    (name,) = layer.active_adapters
    return layer.lora_A[name].weight, layer.lora_B[name].weight * layer.scaling[name]


def _has_onednn(model: PreTrainedModel) -> bool:
    if model.device.type != "cpu" or not torch.backends.mkl.is_available():
        return False
    supported = model.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.backends.mkldnn.is_available() and bool(supported)


def _linear(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """oneDNN reads weights that it has reordered once at about twice torch's usual speed.

    Its rounding is a little coarser, which would take gradients too far from stock TRL's. So only
    sampling uses it. The call is private to torch; the public one copies every weight.
    """
    if weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
    return linear(states, weight, bias)
