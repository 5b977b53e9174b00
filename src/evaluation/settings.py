"""Typed settings for running a model. Their values come from `conf/`."""

import hashlib
import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

MAX_TOKENS = 1_048_576


class Settings(BaseModel):
    """Immutable, and strict about unknown names and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def digest(*parts: object) -> str:
    """A short, stable hash of settings and plain values."""
    text = json.dumps(parts, sort_keys=True, default=lambda part: part.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def derive_seed(*parts: object) -> int:
    """A seed for one use of randomness, so that no draw depends on the draws before it."""
    return int(digest(*parts), 16)


class Sampling(Settings):
    max_tokens: int = Field(ge=1, le=MAX_TOKENS)
    temperature: float = Field(default=1.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)

    def describe(self) -> str:
        cuts = [f", top-p {self.top_p:g}"] * (self.top_p < 1)
        cuts += [f", top-k {self.top_k}"] * (self.top_k > 0)
        return f"temperature {self.temperature:g}{''.join(cuts)}, up to {self.max_tokens:,} tokens"


class ModelSettings(Settings):
    name: str = Field(min_length=1)
    """A Hub id, a folder, or `tiny` for the bundled model."""
    revision: str | None = None
    """A Hub revision. In a frozen run: the commit, or the hash of a folder's files."""
    dtype: Literal["float32", "bfloat16"]
    chat: bool
    """Whether the prompt goes through the tokenizer's chat template."""
    prompt: str
    think_open: str = Field(min_length=1)
    think_close: str = Field(min_length=1)

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_problem(cls, prompt: str) -> str:
        if "{problem}" not in prompt:
            raise ValueError("it must contain {problem}, where the problem's text goes")
        return prompt

    def identity(self) -> dict[str, object]:
        """What decides a frozen model's outputs: its content, and not where it lies."""
        return self.model_dump(exclude={"name"})


class EngineSettings(Settings):
    backend: Literal["auto", "transformers", "vllm"]
    memory_share: float = Field(gt=0, lt=1)
    """The share of a GPU's memory that vLLM may take; training needs the rest."""
