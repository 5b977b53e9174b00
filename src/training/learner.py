"""One policy in training, an adapter or a whole model, with TRL's trainer driven step by step.

TRL's `train()` owns its loop and calls back for completions. Here it runs in a greenlet that is
suspended at that call, so that the caller can write the loop: ask, sample, update. A step is one
such batch with all its updates, whereas TRL's `global_step` counts the updates.
"""

import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from greenlet import greenlet
from peft import get_peft_model
from transformers import PreTrainedModel, PrinterCallback
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME, TRAINER_STATE_NAME
from trl import GRPOTrainer

from sweeper.evaluation.data.problems import Problem
from sweeper.evaluation.models.chat import Chat
from sweeper.evaluation.models.padding_free import padding_free_copy
from sweeper.evaluation.models.weights import is_small, save_adapter, shared_weight_copy
from sweeper.evaluation.sampling.engine import Request, Tokens
from sweeper.settings import derive_seed
from sweeper.training.arguments import grpo_config, lora_config
from sweeper.training.drawing import Drawing, Sample
from sweeper.training.feed import Feed
from sweeper.training.ranks import Ranks
from sweeper.training.resampling import Resampled
from sweeper.training.resumed_optimiser import OwnOptimiserSettings
from sweeper.training.scorer import Scorer
from sweeper.training.settings import TrainSettings
from sweeper.training.small_trainer import SmallModelTrainer
from sweeper.training.trainer import PrefixSharingTrainer
from sweeper.training.update_log import UpdateLog


class Learner:
    """All randomness is derived from the seed and the step, so these two are its whole state."""

    def __init__(
        self,
        base: PreTrainedModel,
        chat: Chat,
        order: Sequence[Problem],
        settings: TrainSettings,
        seed: int,
        scorer: Scorer,
        ranks: Ranks,
        padding_free: bool,
        base_lengths: Mapping[str, float] | None = None,
        data: Sequence[Problem] = (),
    ) -> None:
        """`order` has the problems of all steps, as `training_order` gives them.

        Dynamic sampling takes its replacements from `data`.
        """
        self._settings, self._seed, self._scorer, self._ranks = settings, seed, scorer, ranks
        self._feed = Feed(chat, order, data, settings, seed, base_lengths)
        scorer.use_problems(self._feed.problems, chat)
        router_loss = settings.trl.router_aux_loss_coef or getattr(
            base.config, "router_aux_loss_coef", 0
        )
        padding_free = padding_free and not router_loss
        _seed_generators(seed)
        model = (padding_free_copy if padding_free else shared_weight_copy)(base)
        new_trainer = _trainer_class(base, ranks.device, padding_free)
        if settings.lora:
            model = get_peft_model(model, lora_config(settings.lora))
        else:
            from sweeper.training.full_weights import with_full_weights  # FSDP is slow to import.

            new_trainer = partial(with_full_weights(new_trainer), ranks=ranks)
        self._scratch = tempfile.TemporaryDirectory(prefix="sweeper-trainer-")
        self.trainer = new_trainer(
            model=model,
            reward_funcs=self._score,
            args=grpo_config(
                settings, seed, ranks.count, ranks.device, base.dtype, self._scratch.name
            ),
            train_dataset=Dataset.from_dict(self._feed.columns(range(len(order)))),
            processing_class=chat.tokenizer,
            callbacks=[scorer, OwnOptimiserSettings()],
            rollout_func=self._roll_out,
        )
        self.policy = self.trainer.model
        self._drawing = Drawing(self._feed, self.policy, settings, seed, scorer, ranks)
        self._log = UpdateLog(self.trainer, settings.updates)
        self.trainer.add_callback(self._log)
        self.trainer.remove_callback(PrinterCallback)
        self.request: Request | None = None
        """This rank's completions of the next step's own problems. None once training is over."""
        self._resampled: Resampled | None = None

    @property
    def step(self) -> int:
        """Steps taken."""
        return int(self.trainer.state.global_step) // self._settings.updates

    def start(self, checkpoint: Path | None = None) -> None:
        """Begin or resume training, up to the first request for completions."""
        if checkpoint:
            self._scorer.load_state(checkpoint)
        self._training = greenlet(self._train)
        self.request = self._training.switch(checkpoint)

    def draw(self, sample: Sample) -> list[Tokens]:
        """Sample `request`, and any replacements. Give this rank's completions to train on."""
        assert self.request
        step, drawing = self.step, self._drawing
        completions = sample(self.request, drawing.problems(self._feed.of_step(step)))
        if not self._settings.resample_rounds:
            return completions
        self._resampled = drawing.resample(step, completions, sample)
        return drawing.own_share(self._resampled.kept)["completion_ids"]

    def update(
        self, completions: list[Tokens], on_progress: Callable[[float], None] = lambda share: None
    ) -> dict[str, Any]:
        """Score what `draw` gave, make the step's updates, and return its metrics.

        `on_progress` is told the share of the backward passes that are done.
        """
        assert self._resampled or not self._settings.resample_rounds, "draw() comes first"
        self._log.begin_step(on_progress)
        self.request = self._training.switch(completions)
        resampled, self._resampled = self._resampled, None
        row = {"step": self.step, **self._scorer.row, **self._log.means()}
        return row | resampled.row() if resampled else row

    def close(self) -> None:
        """Give up the rest of the training, and free the trainer."""
        if self.request:
            self.request = None
            self._training.throw()

    def gather_checkpoint(self) -> Callable[[Path], None]:
        """All ranks must call this. It gives the function with which the first one saves."""
        save_weights = self._save_adapter if self._settings.lora else self.trainer.gather_state()

        def save(folder: Path) -> None:
            save_weights(folder)
            torch.save(self.trainer.lr_scheduler.state_dict(), folder / SCHEDULER_NAME)
            self.trainer.state.save_to_json(str(folder / TRAINER_STATE_NAME))
            self._scorer.save_state(folder)

        return save

    def _save_adapter(self, folder: Path) -> None:
        save_adapter(self.policy, folder)
        torch.save(self.trainer.optimizer.state_dict(), folder / OPTIMIZER_NAME)

    def _train(self, checkpoint: Path | None) -> None:
        with self._scratch:
            self.trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def _roll_out(self, prompts: list[str], trainer: Any) -> dict[str, Any]:
        request = self._drawing.first_request(self.step)
        prompt_ids, completion_ids = request.prompts, self._wait_for_completions(request)
        if self._resampled:
            prompt_ids = self._drawing.own_prompt_ids(self._resampled.kept)
        if not self.policy.training:
            self.policy.train()
        _seed_generators(derive_seed("update", self._seed, self.step, self._ranks.index) % 2**32)
        return {"prompt_ids": prompt_ids, "completion_ids": completion_ids, "logprobs": None}

    def _wait_for_completions(self, request: Request) -> list[Tokens]:
        # Other trainers may run meanwhile, and Accelerate keeps this flag for the whole process.
        accelerator, caller = self.trainer.accelerator, self._training.parent
        assert caller is not None
        syncing = accelerator.sync_gradients
        completions: list[Tokens] = caller.switch(request)
        accelerator.sync_gradients = syncing
        return completions

    def _score(self, trainer_state: Any, **given: Any) -> list[float]:
        """Call the scorer with our count of steps, and with the problems that were kept."""
        state = replace(trainer_state, global_step=self.step, max_steps=self._settings.steps)
        if not (resampled := self._resampled):
            return self._scorer(trainer_state=state, **given)
        rewards = self._scorer(
            trainer_state=state, **given | self._drawing.own_share(resampled.kept)
        )
        if resampled.kept != resampled.first:
            self._scorer.observe(step=self.step, **given | self._drawing.own_share(resampled.first))
        return rewards


def _trainer_class(base: PreTrainedModel, device: torch.device, padding_free: bool) -> Any:
    if not padding_free:
        return GRPOTrainer
    return SmallModelTrainer if device.type == "cpu" and is_small(base) else PrefixSharingTrainer


def _seed_generators(seed: int) -> None:
    """Do as transformers' `set_seed`, which also records a stack trace for each absent device."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
