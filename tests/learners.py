"""A few steps of our own training on the tiny task, in the test's process."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from accelerate import PartialState

from stock_trainers import PROBLEMS, Gradients
from sweeper.evaluation.sampling.packed.engine import PackedEngine
from sweeper.plan.grid import Grid
from sweeper.plan.hydra_app import HydraApp
from sweeper.training.diagnostics import ScoredBatch
from sweeper.training.learner import Learner
from sweeper.training.order import training_order
from sweeper.training.ranks import Ranks
from sweeper.training.scorer import Scorer
from sweeper.training.settings import TrainSettings
from tiny_models import disturb, generate_together, tiny_base, tiny_chat

SCALE = (
    "steps=3 prompts=2 group_size=8 max_tokens=48 learning_rate=1e-3 warmup=0 max_grad_norm=100 "
    "lora.rank=8 lora.alpha=16 lora.targets=all-linear micro_batch=2"
)


def settings_of(*overrides):
    typed = {word.partition("=")[0]: word for word in (f"train.{w}" for w in SCALE.split())}
    typed |= {word.partition("=")[0]: word for word in overrides}
    (cell,) = Grid(HydraApp([]), list(typed.values()), False).cells()
    return TrainSettings(**cell.config["train"]).without_unused()


@dataclass
class Trained:
    learner: Learner
    gradients: torch.Tensor
    rows: list[dict]
    sampled: list[list]
    """For each step, the problems and completions of each request."""
    batches: list[list]
    """For each step, the completions that were trained on."""
    scored: list[ScoredBatch]
    trl_advantages: list[list[float]]
    """For each step, those that TRL trained with, in no order. A masked completion has 0."""


def train(settings, reward, flat=True, checkpoint=None, save=None, format_weight=1):
    base, ranks = tiny_base(), Ranks(PartialState(cpu=True))
    order = training_order(PROBLEMS, settings.steps * settings.prompts, 0)
    scorer = Scorer(reward, format_weight=format_weight)
    learner = Learner(base, tiny_chat(), order, settings, 0, scorer, ranks, flat, data=PROBLEMS)
    disturb(learner.policy, 0)
    learner.trainer.add_callback(gradients := Gradients())
    rows, sampled, batches, scored, used = [], [], [], [], []

    def sample(request, problems):
        (completions,) = generate_together(PackedEngine(base, {1}, 1e9), [request])
        sampled[-1].append((problems, completions))
        return completions

    learner.start(checkpoint)
    while learner.request:
        sampled.append([])
        batches.append(learner.draw(sample))
        rows.append(learner.update(batches[-1]))
        scored.append(scorer.latest)
        parts = learner.trainer._buffered_inputs
        used.append(
            torch.cat([p["advantages"] * p["completion_mask"].any(1) for p in parts]).tolist()
        )
        if save and learner.step == 1:
            learner.gather_checkpoint()(save)
    return Trained(learner, torch.stack(gradients.steps), rows, sampled, batches, scored, used)


def assert_advantages_are_trls(trained):
    for ours, theirs in zip(trained.scored, trained.trl_advantages, strict=True):
        assert sorted(ours.advantages.ravel()) == pytest.approx(sorted(theirs), abs=1e-4)
    last, trl = trained.scored[-1].advantages.ravel(), trained.learner.trainer._logs["advantages"]
    assert last[last != 0] == pytest.approx(np.array(trl)[last != 0], abs=1e-4)
