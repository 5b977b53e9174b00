"""Kimi k1.5's length reward (arXiv 2501.12599), in the form that open-r1 gives it."""

import numpy as np
from pydantic import Field

from sweeper.training.rewards.base import Batch, Reward, Scores


class Kimi(Reward):
    """With λ = 0.5 − (ℓ − min)/(max − min) over the group: c + w·λ if correct, else w·min(0, λ)"""

    weight: float = Field(default=0.3, ge=0)
    warmup: int = Field(default=0, ge=0)
    """Steps without a length term."""

    def __call__(self, batch: Batch) -> Scores:
        excess = batch.reasoning - batch.reasoning.min(1, keepdims=True)
        spread = excess.max(1, keepdims=True)
        brevity = np.where(spread > 0, 0.5 - excess / np.maximum(spread, 1), 0)
        weight = self.weight if batch.step >= self.warmup else 0
        return batch.correct + weight * np.where(batch.correct, brevity, np.minimum(0, brevity))
