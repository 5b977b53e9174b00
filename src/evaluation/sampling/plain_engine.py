"""The transformers back end for models that cannot run padding-free, such as windowed ones.

It samples one left-padded batch at a time with the model's own cache. Unlike `generate`, it gives
each row its own seed, drops finished rows, and returns to the scheduler after every token.
"""

import inspect
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

import torch
from transformers import Cache, PreTrainedModel

from sweeper.errors import InputError
from sweeper.evaluation.models.whole import NamedWeights, overwrite_weights, weight_norms
from sweeper.evaluation.sampling.draws import draw_next_tokens
from sweeper.evaluation.sampling.engine import PendingRequest, Tokens

_MOST_BATCH_ROWS = 64


class PlainEngine:
    def __init__(self, base: PreTrainedModel, stop: Collection[int], cache_bytes: float) -> None:
        self._base, self._stop, self._cache_bytes = base, stop, cache_bytes
        self._most_rows, self._batch_rows = _MOST_BATCH_ROWS, 0
        self._work: dict[PendingRequest, Iterator[None]] = {}
        self._sample_cache = _checked_cache(base, [[2, 3, 4], [5, 6, 7]])
        if self._sample_cache is None:
            raise InputError(
                f"transformers cannot sample a batch from a {base.config.model_type} model with "
                "a standard cache. Choose another model.name, or set run.engine.backend=vllm."
            )
        # These kinds of rotary embedding rescale every row by the longest row in the batch.
        rope = (getattr(base.config, "rope_parameters", None) or {}).get("rope_type")
        self._may_pad = (
            rope not in ("dynamic", "longrope")
            and _checked_cache(base, [[2, 3, 4, 5, 6, 7, 8, 9], [5, 6]]) is not None
        )

    def submit(self, pending: PendingRequest) -> None:
        self._work[pending] = self._complete(pending)

    def release(self, pending: PendingRequest) -> None:
        self._work.pop(pending, None)

    def load_weights(self, weights: NamedWeights) -> None:
        overwrite_weights(self._base, weights)

    def weight_norms(self) -> dict[str, float]:
        return weight_norms(self._base)

    @torch.no_grad()
    def advance(self) -> None:
        pending, work = next(iter(self._work.items()))
        try:
            next(work, None)
        except FloatingPointError as error:
            pending.error = error
        except torch.OutOfMemoryError as error:
            if self._batch_rows == 1:
                pending.error = error.with_traceback(None)
            else:  # The unfinished rows start again, in smaller batches.
                self._most_rows = self._batch_rows // 2
                pending.written.clear()
                self.submit(pending)

    def _complete(self, pending: PendingRequest) -> Iterator[None]:
        request, limit = pending.request, pending.request.sampling.max_tokens
        model = (request.weights.eval().get_base_model()) if request.weights else self._base
        for rows in self._batches(pending):
            self._batch_rows = len(rows)
            batch = _PaddedBatch(model, [request.prompts[row] for row in rows])
            written: list[Tokens] = [[] for _ in rows]
            active = list(range(len(rows)))
            for step in range(limit):
                places = list(range(len(active)))
                seeds = [request.seeds[rows[member]] for member in active]
                drawn = draw_next_tokens(batch.logits(), seeds, step, request.sampling)
                for member, token in zip(active, drawn, strict=True):
                    written[member].append(token)
                    pending.written[rows[member]] = step + 1
                    if token in self._stop or step + 1 == limit:
                        pending.completions[rows[member]] = written[member]
                        del pending.written[rows[member]]
                kept = [place for place in places if rows[active[place]] in pending.written]
                if not kept:
                    break
                batch.extend(drawn, kept)
                active = [active[place] for place in kept]
                yield

    def _batches(self, pending: PendingRequest) -> Iterator[list[int]]:
        """Group rows of similar length, as many as fit the memory if all reach the token limit."""
        request = pending.request
        lengths = [len(prompt) for prompt in request.prompts]
        row_bytes = _row_bytes(
            self._sample_cache, max(lengths, default=0) + request.sampling.max_tokens
        )
        size = min(self._most_rows, max(1, int(self._cache_bytes / row_bytes)))
        by_length = sorted(
            (row for row in range(len(lengths)) if row not in pending.completions),
            key=lengths.__getitem__,
        )
        for _, members in groupby(by_length, lambda row: self._may_pad or lengths[row]):
            rows = list(members)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))


class _PaddedBatch:
    """Sequences that grow by one token at a time."""

    def __init__(self, model: PreTrainedModel, prompts: list[Tokens]) -> None:
        self._model, width = model, max(map(len, prompts))
        pads = [[0] * (width - len(prompt)) for prompt in prompts]
        pairs = list(zip(pads, prompts, strict=True))
        self._ids = torch.tensor([pad + prompt for pad, prompt in pairs], device=model.device)
        self._mask = self._ids.new_tensor([pad + [1] * len(prompt) for pad, prompt in pairs])
        self._accepted = inspect.signature(model.forward).parameters
        self._cache_name = "cache_params" if "cache_params" in self._accepted else "past_key_values"
        self.cache: Any = None

    def logits(self) -> torch.Tensor:
        """Run the model on the tokens that it has not seen, and give each row's next logits."""
        optional = {"position_ids": (self._mask.cumsum(1) - 1).clamp(min=0), "logits_to_keep": 1}
        inputs = self._model.prepare_inputs_for_generation(
            self._ids,
            next_sequence_length=None if self.cache is None else 1,
            is_first_iteration=self.cache is None,
            attention_mask=self._mask,
            use_cache=True,
            **{self._cache_name: self.cache},
            **{name: value for name, value in optional.items() if name in self._accepted},
        )
        if inputs.get(self._cache_name) is None and self.cache is not None:
            self.cache = None  # Phi-3 drops its cache when it changes to its long rotary embedding.
            return self.logits()
        output = self._model(**inputs)
        self.cache = output.get(self._cache_name)
        return output.logits[:, -1]

    def extend(self, tokens: Tokens, kept: list[int]) -> None:
        """Append a token to each row, and drop the rows that are not `kept`."""
        self._ids = torch.cat([self._ids, self._ids.new_tensor(tokens)[:, None]], dim=1)
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        if len(kept) < len(tokens):
            index = self._ids.new_tensor(kept)
            self._ids, self._mask = self._ids[index], self._mask[index]
            self.cache.reorder_cache(index)


@torch.no_grad()
def _checked_cache(model: PreTrainedModel, prompts: list[Tokens]) -> Cache | None:
    """Give the cache of the last prompt, if in a batch it had the same logits as alone."""
    batch = _PaddedBatch(model, prompts)
    batch.logits()
    if not isinstance(batch.cache, Cache):
        return None
    batch.extend([2] * len(prompts), kept=[len(prompts) - 1])
    batched = batch.logits().float()
    ids = torch.tensor([[*prompts[-1], 2]], device=model.device)
    alone = model(input_ids=ids, use_cache=False).logits[:, -1].float()
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
    return batch.cache if (batched - alone).norm() < tolerance * alone.norm() else None


def _row_bytes(sample: Any, length: int) -> float:
    """Scale the size of a short row's cache to `length` tokens."""
    size = 1.0
    for layer in sample.layers:
        if getattr(layer, "keys", None) is not None and layer.keys.numel():
            held = min(length, getattr(layer, "sliding_window", length))
            size += (layer.keys.nbytes + layer.values.nbytes) / layer.keys.shape[-2] * held
        for kind in ("conv_states", "recurrent_states"):
            states = getattr(layer, kind, {}).values()
            size += sum(state.nbytes for state in states if state is not None)
    return size
