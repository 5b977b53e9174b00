"""LASER's step bonus (arXiv 2505.15612)."""

from pydantic import Field

from sweeper.training.rewards.base import Batch, Reward, Scores
from sweeper.training.rewards.traits import Traits


class Laser(Reward):
    """c·(1 + α·[ℓ ≤ T])"""

    alpha: float = Field(default=0.5, ge=0)
    threshold: float = Field(default=0.25, gt=0, le=1)
    """T as a share of L."""

    @property
    def traits(self) -> Traits:
        return Traits(symbols={"alpha": "α"})

    def __call__(self, batch: Batch) -> Scores:
        return batch.correct * (1 + self.alpha * (batch.reasoning <= self.threshold * batch.limit))
