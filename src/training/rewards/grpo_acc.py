"""GRPO-acc: correctness alone (Lee et al., arXiv 2606.22716)."""

from training.rewards.base import Batch, Reward, Scores


class Accuracy(Reward):
    def __call__(self, batch: Batch) -> Scores:
        return batch.correct
