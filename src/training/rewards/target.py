"""Training towards a share of the base model's reasoning length. This project's own reward."""

import numpy as np
from pydantic import Field

from training.rewards.base import Batch, Reward, Scores


class Target(Reward):
    """c·(1 − λ·max(0, 1 − ρ·ℓ₀/ℓ))"""

    ratio: float = Field(default=0.5, gt=0, le=1)
    weight: float = Field(default=0.3, ge=0, lt=1)
    base_tokens: float | None = Field(default=None, gt=0)
    """ℓ₀. In a sweep, None has it measured on a fixed sample of training prompts."""

    def __call__(self, batch: Batch) -> Scores:
        excess = np.maximum(0, 1 - self.ratio * self.base_tokens / np.maximum(batch.reasoning, 1))
        return batch.correct * (1 - self.weight * excess)

    def metrics(self, batch: Batch) -> dict[str, float]:
        return {"base_tokens": self.base_tokens}
