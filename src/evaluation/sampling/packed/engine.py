"""The transformers back end: the completions of all runs share each forward pass."""

import logging
from collections import deque
from collections.abc import Collection
from math import inf

import numpy as np
import torch
from transformers import PreTrainedModel

from sweeper.evaluation.models.padding_free import padding_free_copy
from sweeper.evaluation.models.whole import NamedWeights, overwrite_weights, weight_norms
from sweeper.evaluation.sampling.draws import NO_TOKEN
from sweeper.evaluation.sampling.engine import PendingRequest
from sweeper.evaluation.sampling.packed.batch import Batch
from sweeper.evaluation.sampling.packed.batch_draws import BatchDraws
from sweeper.evaluation.sampling.packed.branch import Branch, first_branches
from sweeper.evaluation.sampling.packed.cache import PagedCache
from sweeper.evaluation.sampling.packed.norms import fuse_norms
from sweeper.evaluation.sampling.packed.tuning import Tuning, tuning_for

_MOST_BRANCHES = 256
_ADMIT_BELOW = 0.8
"""The share of the cache up to which branches start. The rest is for the running ones to grow."""
_FEWEST_PASS_TOKENS = 256


class PackedEngine:
    """Branches start in the order of their requests, with the urgent ones first.

    When the cache is full, the last in that order give up their pages and wait. They keep their
    text, from which their keys and values are computed again.
    """

    def __init__(
        self,
        base: PreTrainedModel,
        stop: Collection[int],
        cache_bytes: float,
        drafts: bool = True,
        tuning: Tuning | None = None,
    ) -> None:
        self._tuning = tuning = tuning or tuning_for(base)
        self._model, self._device = padding_free_copy(base), base.device
        fuse_norms(self._model)
        self._projections = tuning.projections(self._model)
        self._cache = PagedCache(base, tuning.attention.page_size, cache_bytes)
        self._stop = frozenset(map(chr, stop))
        self._drafter = tuning.drafter(self._stop) if drafts else None
        self._pass_tokens = tuning.pass_tokens
        self._running: list[Branch] = []
        self._waiting: deque[Branch] = deque()

    @torch.inference_mode()
    def submit(self, pending: PendingRequest) -> None:
        try:
            self._projections.add(pending)
        except FloatingPointError as error:
            pending.error = error
        else:
            self._waiting = deque(sorted([*self._waiting, *first_branches(pending)], key=_can_wait))

    @torch.inference_mode()
    def release(self, pending: PendingRequest) -> None:
        self._projections.remove(pending)
        for branch in self._running:
            if branch.pending is pending:
                self._cache.truncate(branch, 0)
        self._running = [branch for branch in self._running if branch.pending is not pending]
        self._waiting = deque(branch for branch in self._waiting if branch.pending is not pending)
        if not self._running:
            self._cache.shrink(())

    def load_weights(self, weights: NamedWeights) -> None:
        overwrite_weights(self._model, weights)
        self._projections.read_weights()

    def weight_norms(self) -> dict[str, float]:
        return weight_norms(self._model)

    @torch.inference_mode()
    def advance(self) -> None:
        if not self._running and not self._waiting:
            return
        batch, tokens_in_pass = self._schedule(), 0
        try:
            self._cache.allocate()
            tokens_in_pass = len(batch.tokens)
            drawn, starts = self._sample(batch)
            if diverged := _diverged(drawn, starts):
                # Nothing is kept of this pass, so the other requests do it again.
                self._fail(diverged, FloatingPointError("the model's logits are not finite"))
            else:
                self._extend(batch, drawn, starts)
            self._cache.shrink(self._running)
        except torch.OutOfMemoryError as error:
            self._use_less_memory(error, tokens_in_pass)

    def _schedule(self) -> Batch:
        """Choose the tokens of the next pass, and reserve their pages."""
        running, waiting, cache = self._running, self._waiting, self._cache
        running.sort(key=_can_wait)
        pieces: list[str] = []
        room = self._pass_tokens
        busy = min(len(running) + len(waiting), _MOST_BRANCHES)
        least_chance = self._tuning.least_chance(busy)
        drafter = self._drafter
        while room > 0 and (len(pieces) < len(running) or self._admit()):
            branch = running[len(pieces)]
            text = branch.text
            piece = text[branch.cached : branch.cached + room]
            if drafter:
                most = min(branch.most_length - len(text) - 1, room - len(piece))
                seed = branch.pending.request.seeds[branch.rows[0]]
                branch.draft = drafter.draft(text, seed, most, least_chance)
                piece += branch.draft
            limit = cache.limit if len(running) > 1 else inf
            if cache.reserve(branch, branch.cached + len(piece), limit):
                pieces.append(piece)
                room -= len(piece)
            else:
                cache.truncate(running[-1], 0)
                waiting.appendleft(running.pop())
                if len(pieces) == len(running):
                    break
        return Batch(running[: len(pieces)], pieces)

    def _admit(self) -> bool:
        """Start the next waiting branch, if there is room for its whole text."""
        if not self._waiting or len(self._running) >= _MOST_BRANCHES:
            return False
        branch = self._waiting[0]
        limit = _ADMIT_BELOW * self._cache.limit if self._running else inf
        if not self._cache.reserve(branch, len(branch.text), limit):
            return False
        self._running.append(self._waiting.popleft())
        return True

    def _sample(self, batch: Batch) -> tuple[str, dict[Branch, int]]:
        """Run the model. Give the drawn tokens, and where each branch's begin among them."""
        draws = BatchDraws(batch, self._device)
        self._projections.route(batch, draws.scored)
        inputs = np.stack([batch.tokens, batch.positions])[:, None]
        tokens, positions = torch.from_numpy(inputs).to(self._device)
        output = self._model(
            input_ids=tokens,
            position_ids=positions,
            use_cache=False,
            attend=self._tuning.attention(batch, self._cache),
            logits_to_keep=torch.from_numpy(draws.scored).to(self._device),
        )
        return draws.tokens(output.logits[0]), draws.starts

    def _extend(self, batch: Batch, drawn: str, starts: dict[Branch, int]) -> None:
        """Give each branch its new tokens, and split it where its rows drew different ones."""
        cache, grown = self._cache, []
        for branch, length in zip(batch.branches, batch.lengths.tolist(), strict=True):
            if branch not in starts:
                branch.cached = length
                grown.append(branch)
                continue
            # The branch goes on as the first of its groups that has not ended.
            pending, prompt_length, heir = branch.pending, branch.prompt_length, None
            for gained, rows in branch.continuations(drawn, starts[branch]).items():
                text = branch.text + gained
                if gained[-1] in self._stop or len(text) == branch.most_length:
                    self._finish(branch, rows, text)
                    continue
                for row in rows:
                    pending.written[row] = len(text) - prompt_length
                if heir:
                    grown.append(self._fork(branch, rows, text))
                else:
                    heir = rows, text
            if heir:
                branch.rows, branch.text = heir
                grown.append(branch)
            # The newest token is not in the cache yet.
            cache.truncate(branch, len(branch.text) - 1 if heir else 0)
        self._running[: len(batch.branches)] = grown

    def _fork(self, branch: Branch, rows: list[int], text: str) -> Branch:
        cached = len(text) - 1
        pages = self._cache.share(branch, cached)
        return Branch(
            branch.pending, rows, branch.prompt_length, branch.most_length, text, cached, pages
        )

    def _finish(self, branch: Branch, rows: list[int], text: str) -> None:
        pending, tokens = branch.pending, list(map(ord, text[branch.prompt_length :]))
        for row in rows:
            pending.completions[row] = tokens.copy()
            pending.written.pop(row, None)
        if self._drafter:
            seeds = [pending.request.seeds[row] for row in rows]
            self._drafter.learn(text[:-1], branch.prompt_length, seeds)

    def _use_less_memory(self, error: torch.OutOfMemoryError, tokens_in_pass: int) -> None:
        """Lower a limit, and start all branches again, since the cache may be half written."""
        cache = self._cache
        if tokens_in_pass > _FEWEST_PASS_TOKENS:
            self._pass_tokens = max(tokens_in_pass // 2, _FEWEST_PASS_TOKENS)
        elif len(self._running) == 1 and cache.limit <= cache.used:  # Nothing is left to lower.
            self._fail(self._running[0].pending, error.with_traceback(None))
        else:
            cache.limit = min(cache.limit, cache.capacity) * 3 // 4
        cache.clear(self._running)
        self._waiting.extendleft(reversed(self._running))
        self._running = []
        logging.getLogger(__name__).warning(
            "Sampling ran out of memory. Its limits are now %d cached tokens and %d in a pass.",
            cache.limit * cache.page_size,
            self._pass_tokens,
        )

    def _fail(self, pending: PendingRequest, error: Exception) -> None:
        """End one request. The others go on."""
        pending.error = error
        self.release(pending)


def _can_wait(branch: Branch) -> bool:
    return not branch.pending.request.urgent


def _diverged(drawn: str, starts: dict[Branch, int]) -> PendingRequest | None:
    """The first request whose logits were not finite."""
    if (place := drawn.find(chr(NO_TOKEN))) < 0:
        return None
    return [branch for branch, start in starts.items() if start <= place][-1].pending
