"""The generalised reward with fixed weights (Lee et al., arXiv 2606.22716)."""

from pydantic import Field

from training.rewards.base import Batch, Reward, Scores


class Beta(Reward):
    """c + α·c·(1 − ℓ/L) − β·(1 − c)·(1 − ℓ/L)"""

    alpha: float = Field(default=0.3, ge=0)
    beta: float = Field(default=0.0, ge=0)

    def __call__(self, batch: Batch) -> Scores:
        c, brevity = batch.correct, 1 - batch.reasoning / batch.limit
        return c + self.alpha * c * brevity - self.beta * (1 - c) * brevity
