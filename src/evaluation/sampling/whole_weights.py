"""Sampling from models that are trained whole, with an engine that holds one model at a time."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from transformers import PreTrainedModel

from sweeper.errors import InputError
from sweeper.evaluation.models.whole import unsharded_weights
from sweeper.evaluation.sampling.engine import PendingRequest, ReloadingEngine, Request, Tokens
from sweeper.evaluation.sampling.settings import Sampling

_TRIAL_PROMPTS = (16, 20)
"""Their number and length. They are longer than a block of vLLM's prefix cache on a GPU."""
_TRIAL_CHANGE = 0.2
"""The start-up check's random change to each weight, relative to that weight."""
_MOST_ROUNDING = 0.05
"""How far below the highest logit a greedy token may lie on average through rounding."""


class WholeWeightsEngine:
    """Loads each request's weights into `engine`, unless they are there and cannot have changed."""

    def __init__(self, engine: ReloadingEngine, base: PreTrainedModel) -> None:
        """`base` must share no memory with the engine's own weights, which are overwritten."""
        self._engine, self._base = engine, base
        self._loaded: PreTrainedModel | None = None
        self._open: set[PendingRequest] = set()

    def submit(self, pending: PendingRequest) -> None:
        model = self._base if pending.request.weights is None else pending.request.weights
        if model is not self._loaded and not self._load(model):
            pending.error = FloatingPointError("the model's weights are not finite")
            return
        pending.request = replace(pending.request, weights=None)
        self._open.add(pending)
        self._engine.submit(pending)

    def advance(self) -> None:
        self._engine.advance()

    def release(self, pending: PendingRequest) -> None:
        self._open.discard(pending)
        self._engine.release(pending)

    @torch.no_grad()
    def check_weights_arrive(self, trial: PreTrainedModel) -> None:
        """Give the engine random changes to all weights, and compare its tokens with transformers'.

        `trial` is a copy of the base model on the engine's device, and is left empty.
        """
        generator = torch.Generator(trial.device).manual_seed(0)
        vocabulary = trial.get_input_embeddings().num_embeddings
        ids = torch.randint(vocabulary, _TRIAL_PROMPTS, generator=generator, device=trial.device)
        old_tokens, old_norms = self._greedy(ids, None), self._engine.weight_norms()
        for weight in trial.parameters():
            weight *= torch.empty_like(weight).normal_(1, _TRIAL_CHANGE, generator=generator)
        new_tokens, new_norms = self._greedy(ids, trial), self._engine.weight_norms()
        self._loaded = None

        logits = trial(input_ids=ids, use_cache=False).logits[:, -1].float()
        for weight in trial.parameters():
            weight.data = weight.new_empty(0)  # Once vLLM has started, dropping it frees nothing.
        shortfalls = logits.max(1, keepdim=True).values - logits
        effect, error = (
            shortfalls.gather(1, ids.new_tensor(tokens)).mean()
            for tokens in (old_tokens, new_tokens)
        )
        if stale := [name for name, norm in old_norms.items() if norm and norm == new_norms[name]]:
            finding = f"{stale[0]} kept its values"
        elif not error < 0.3 * effect + _MOST_ROUNDING:
            finding = (
                f"its greedy tokens lie {error:.3f} below the highest logit, and those of the old "
                f"weights {effect:.3f}"
            )
        else:
            return
        raise InputError(
            f"New weights do not reach the sampler: after a trial update, {finding}. "
            "Choose another run.engine.backend, or train an adapter."
        )

    def _greedy(self, ids: torch.Tensor, model: PreTrainedModel | None) -> list[Tokens]:
        greedy = Sampling(max_tokens=1, temperature=0)
        pending = PendingRequest(Request(ids.tolist(), [0] * len(ids), greedy, model))
        self.submit(pending)
        while not pending.done:
            self.advance()
        self.release(pending)
        if pending.error:
            raise pending.error
        return [pending.completions[row] for row in range(len(ids))]

    def _load(self, model: PreTrainedModel) -> bool:
        """Give False if a weight is not finite. vLLM would sample from it, and report nothing."""
        assert not self._open, "the engine's weights cannot change under an open request"
        self._loaded, finite = None, []  # A load that fails midway leaves a mix of two models.

        def checked_weights() -> Iterator[tuple[str, torch.Tensor]]:
            for name, weight in unsharded_weights(model):
                finite.append(bool(weight.isfinite().all()))
                yield name, weight

        self._engine.load_weights(checked_weights())
        in_training = any(weight.requires_grad for weight in model.parameters())
        if all(finite) and not in_training:
            self._loaded = model
        return all(finite)
