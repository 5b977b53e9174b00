"""DAPO's soft overlong punishment (arXiv 2503.14476)."""

import numpy as np
from pydantic import Field

from sweeper.training.rewards.base import Batch, Reward, Scores


class DapoOverlong(Reward):
    """c + 0 up to L − C, then (L − C − ℓ)/C, and −1 beyond L"""

    buffer: float = Field(default=0.2, gt=0, le=1)
    """C as a share of L."""

    def __call__(self, batch: Batch) -> Scores:
        buffer = self.buffer * batch.limit
        return batch.correct + np.clip((batch.limit - buffer - batch.reasoning) / buffer, -1, 0)
