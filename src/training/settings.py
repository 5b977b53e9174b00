"""Typed settings for training one policy. Their values, and what they mean, are in `conf/`."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sweeper.evaluation.sampling.settings import MAX_TOKENS, Sampling
from sweeper.settings import Settings, added
from sweeper.training.trl_options import TrlOptions

MAX_STEPS = 1_000_000
PAPER = "paper"
"""The default recipe, which changes nothing."""
_CLIPPED_LOSSES = ("dapo", "grpo", "dr_grpo", "bnpo", "luspo")


class Lora(Settings):
    rank: int = Field(ge=1, le=512)
    alpha: float = Field(gt=0)
    dropout: float = Field(ge=0, lt=1)
    targets: list[str] | Literal["all-linear"]


class TrainSettings(Settings):
    steps: int = Field(ge=1, le=MAX_STEPS)
    """A step is one batch of completions, with all the updates on it."""
    prompts: int = Field(ge=1, le=4096)
    group_size: int = Field(ge=2, le=4096)
    max_tokens: int = Field(ge=1, le=MAX_TOKENS)
    temperature: float = Field(gt=0)
    kl: float = Field(ge=0)
    loss: Literal["dapo", "grpo", "dr_grpo", "bnpo", "cispo", "sapo", "luspo", "vespo"]
    normalize: Literal["group", "batch", "none"]
    learning_rate: float = Field(gt=0)
    schedule: Literal["constant", "cosine", "linear"]
    warmup: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    adam_betas: tuple[float, float]
    max_grad_norm: float = Field(gt=0)
    lora: Lora | None
    """None trains all the weights."""
    micro_batch: int = Field(ge=1)
    activation_checkpointing: bool
    passes: int = added(1, ge=1, le=64)
    mini_batches: int = added(1, ge=1, le=4096)
    clip: float = added(0.2, gt=0)
    clip_high: float | None = added(None, gt=0)
    importance_level: Literal["token", "sequence"] = added("token")
    mask_truncated: bool = added(False)
    resample_rounds: int = added(0, ge=0, le=100)
    trl: TrlOptions = added(TrlOptions.model_construct())

    @field_validator("lora", mode="before")
    @classmethod
    def _lora_is_no_switch(cls, given: Any) -> Any:
        if isinstance(given, str | int):
            raise ValueError(
                "set train.lora=null to train all the weights, or an adapter's settings such as "
                "train.lora.rank=16"
            )
        return given

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.normalize == "batch" and self.prompts == 1:
            raise ValueError(
                "train.normalize=batch equals train.normalize=group with one prompt a step. "
                "Raise train.prompts, or use group"
            )
        if not all(0 <= beta < 1 for beta in self.adam_betas):
            raise ValueError("each of train.adam_betas must be at least 0 and below 1")
        if self.loss == "cispo" and self.clip_high is not None and self.clip_high < 1:
            raise ValueError(
                "with train.loss=cispo, train.clip_high is the highest ratio itself, and not its "
                "distance from 1. Set it to 1 or more, or to null for TRL's 5"
            )
        if self.completions % self.mini_batches:
            raise ValueError(
                f"train.mini_batches={self.mini_batches} must divide a step's {self.completions} "
                "completions (train.prompts × train.group_size)"
            )
        return self

    @property
    def completions(self) -> int:
        return self.prompts * self.group_size

    @property
    def updates(self) -> int:
        """The optimiser's updates in one step."""
        return self.passes * self.mini_batches

    @property
    def sampling(self) -> Sampling:
        return Sampling(max_tokens=self.max_tokens, temperature=self.temperature)

    @property
    def depends_on_micro_batch(self) -> bool:
        """Whether the loss has a mean or a quantile that TRL takes over each micro-batch."""
        trl = self.trl
        return self.loss == "bnpo" or bool(trl.entropy_coef) or trl.top_entropy_quantile < 1

    def identity(self) -> dict[str, Any]:
        """Give what decides the weights, by dotted names, without added settings at their defaults.

        The memory settings usually change the weights only by rounding.
        """
        memory = {"activation_checkpointing"}
        if not self.depends_on_micro_batch:
            memory.add("micro_batch")
        return dict(flattened(self.model_dump(mode="json", exclude=memory)))

    def without_unused(self) -> "TrainSettings":
        """Reset the settings that cannot affect this run, so that one training has one id."""
        values = self.model_dump()
        for name in self.unused():
            group, _, key = name.rpartition(".")
            (values.get(group, {}) if group else values).pop(key, None)
        if self.clip_high == self.clip and self.loss in _CLIPPED_LOSSES:
            values.pop("clip_high", None)
        return self.model_validate(values)

    def unused(self) -> dict[str, str]:
        """Name the settings that cannot affect this run, each with what it would need."""
        loss, trl, on_policy = self.loss, self.trl, self.updates == 1
        several = "several updates on a batch, from train.mini_batches or train.passes"
        clipped = f"a loss that reads it, which train.loss={loss} does not"
        # On one update every ratio is 1. A mask on tokens still tells the two levels apart.
        same_at_both_levels = on_policy and trl.top_entropy_quantile == 1
        sapo, vespo = (
            " ".join(f"trl.{name}" for name in TrlOptions.model_fields if name.startswith(prefix))
            for prefix in ("sapo", "vespo")
        )
        rules = [
            ("clip clip_high trl.delta trl.off_policy_mask_threshold", on_policy, several),
            ("importance_level", same_at_both_levels, several),
            ("clip trl.delta", loss not in _CLIPPED_LOSSES, clipped),
            ("clip_high", loss not in (*_CLIPPED_LOSSES, "cispo"), clipped),
            ("trl.use_bias_correction_kl", not self.kl, "train.kl above 0"),
            (sapo, loss != "sapo", "train.loss=sapo"),
            (vespo, loss != "vespo", "train.loss=vespo"),
            ("trl.adam_epsilon", not trl.optim.startswith("adamw"), "an AdamW optimiser"),
            ("trl.lr_scheduler_kwargs", self.schedule != "cosine", "train.schedule=cosine"),
        ]
        return {name: need for names, unused, need in rules if unused for name in names.split()}


class Recipe(Settings):
    """The name under which a run's training was chosen. It labels the run, and is not hashed."""

    name: str
    changes: dict[str, Any]
    """What it sets otherwise than `recipe=paper` does, by the names of `TrainSettings.identity`."""

    def label(self, train: TrainSettings) -> str:
        """Give the name, and the values that a run has in place of the recipe's."""
        values, unused = added_defaults() | train.identity(), train.unused()
        replaced = [
            f"{name}={values[name]}".lower()
            for name, value in self.changes.items()
            if values.get(name, value) != value and name not in unused
        ]
        return f"{self.name} ({', '.join(replaced)})" if replaced else self.name


@cache
def added_defaults(kind: type[Settings] = TrainSettings) -> dict[str, Any]:
    """Give the values that `TrainSettings.identity` leaves out for being defaults."""
    defaults = {
        name: added_defaults(type(field.default))
        if isinstance(field.default, Settings)
        else field.default
        for name, field in kind.model_fields.items()
        if not field.is_required()
    }
    return dict(flattened(defaults))


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
