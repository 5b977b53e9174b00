"""Training towards a share of the base model's reasoning length. This project's own reward.

A penalty on each completion above the target overshoots: long problems never get below it, so the
pressure never ends. Here the term's sign follows the policy's mean length instead.
"""

import numpy as np
from pydantic import Field

from training.rewards.base import Batch, Reward, Scores, moving_average


class Target(Reward):
    """c·(1 − λ·s·ℓ/(ℓ + T)), with T = ρ·ℓ₀, and s = ±1 as the average ℓ is above or below T"""

    ratio: float = Field(default=0.5, gt=0, le=1)
    weight: float = Field(default=0.3, ge=0, lt=1)
    span: float = Field(default=50, ge=1)
    base_tokens: float | None = Field(default=None, gt=0)
    """ℓ₀. In a sweep, None has it measured on a fixed sample of training prompts."""

    def __call__(self, batch: Batch) -> Scores:
        target = self.ratio * self._base()
        direction = np.sign(self._average() - target)
        length = batch.reasoning / (batch.reasoning + target)
        return batch.correct * (1 - self.weight * direction * length)

    def update(self, batch: Batch) -> None:
        self.state["length"] = moving_average(self._average(), batch.reasoning.mean(), self.span)

    def metrics(self, batch: Batch) -> dict[str, float]:
        return {"base_tokens": self._base(), "ratio": self._average() / self._base()}

    def _average(self) -> float:
        return float(self.state.get("length", self._base()))

    def _base(self) -> float:
        if self.base_tokens is None:
            raise ValueError("give Target the base model's mean reasoning length: base_tokens=...")
        return self.base_tokens
