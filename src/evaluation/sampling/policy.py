"""A model as an evaluation sees it: text in, completions out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweeper.evaluation.models.completions import Completion
from sweeper.evaluation.sampling.engine import Generate, Request
from sweeper.evaluation.sampling.settings import Sampling

if TYPE_CHECKING:
    from peft import PeftModel
    from transformers import PreTrainedModel

    from sweeper.evaluation.models.chat import Chat


@dataclass(frozen=True)
class Policy:
    chat: "Chat"
    generate: Generate
    weights: "PeftModel | PreTrainedModel | None" = None

    def complete(
        self, problems: Sequence[str], seeds: Sequence[int], sampling: Sampling
    ) -> list[Completion]:
        encoded = {problem: self.chat.encode(problem) for problem in set(problems)}
        request = Request([encoded[p] for p in problems], list(seeds), sampling, self.weights)
        return self.chat.reader.read(self.generate(request), self.chat.think_opened)
