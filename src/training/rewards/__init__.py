"""Length rewards, one file each. None of them imports a trainer."""

from training.rewards.base import Batch, Reward, Scores

__all__ = ["Batch", "Reward", "Scores"]
