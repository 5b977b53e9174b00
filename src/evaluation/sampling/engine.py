"""What training, evaluation and probes ask of a generation back end."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from sweeper.evaluation.sampling.settings import Sampling

if TYPE_CHECKING:
    from peft import PeftModel
    from transformers import PreTrainedModel

    from sweeper.evaluation.models.whole import NamedWeights

Tokens = list[int]


@dataclass(frozen=True)
class Request:
    """One completion for each prompt. Its random draws come from its own seed alone."""

    prompts: list[Tokens]
    seeds: list[int]
    sampling: Sampling
    weights: "PeftModel | PreTrainedModel | None" = None
    """The policy, which must not change until the request ends. None is the base model.

    A whole model needs `WholeWeightsEngine`. The other engines take adapters.
    """
    urgent: bool = False
    """A training step goes first, since the next one waits for it. Other work fills its passes."""

    def part(self, rows: slice) -> "Request":
        return replace(self, prompts=self.prompts[rows], seeds=self.seeds[rows])


@dataclass(eq=False)
class PendingRequest:
    request: Request
    completions: dict[int, Tokens] = field(default_factory=dict)
    """The finished ones, by row, each with its stop token if it wrote one."""
    written: dict[int, int] = field(default_factory=dict)
    """How many tokens each unfinished row has so far. A row that is missing has not started."""
    error: Exception | None = None

    @property
    def done(self) -> bool:
        return self.error is not None or len(self.completions) == len(self.request.prompts)


class Engine(Protocol):
    """Works on the requests of several runs at once."""

    def submit(self, pending: PendingRequest) -> None: ...

    def advance(self) -> None:
        """Do a little work on the open requests."""

    def release(self, pending: PendingRequest) -> None:
        """Forget a request, done or not."""


class ReloadingEngine(Engine, Protocol):
    def load_weights(self, weights: "NamedWeights") -> None:
        """Overwrite the base model's weights. No request may be open."""

    def weight_norms(self) -> dict[str, float]:
        """Give the norm of each weight that the engine holds, by its own name for it."""


Generate = Callable[[Request], list[Tokens]]
