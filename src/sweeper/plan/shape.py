"""The sizes of a model that decide its speed and its adapter's size."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluation.models.files import hub_folder, own_folder, read_config
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.plan.inputs import UNFETCHED
from sweeper.training.settings import Lora


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    inner_width: int
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int

    @cached_property
    def parameters(self) -> int:
        """Count the parameters that a forward pass reads: the linear and output layers."""
        block = sum(inputs * outputs for inputs, outputs in self._linear_layers().values())
        return self.layers * block + self.vocabulary * self.width

    @property
    def cached_numbers(self) -> int:
        """The size of one token's keys and values."""
        return 2 * self.layers * self.key_heads * self.head_size

    def trained_bytes(self, lora: Lora | None) -> int:
        """Give the size of the weights that are trained, in float32: an adapter's, or else all.

        Unknown names of layers count as all linear layers.
        """
        if lora is None:
            return 4 * self.parameters
        layers = self._linear_layers()
        names = {target.rpartition(".")[2] for target in lora.targets}
        adapted = [layers[name] for name in names & set(layers)] or layers.values()
        return 4 * lora.rank * self.layers * sum(map(sum, adapted))

    def _linear_layers(self) -> dict[str, tuple[int, int]]:
        queries, keys = self.heads * self.head_size, self.key_heads * self.head_size
        return {
            **dict.fromkeys(["q_proj", "o_proj"], (self.width, queries)),
            **dict.fromkeys(["k_proj", "v_proj"], (self.width, keys)),
            **dict.fromkeys(["gate_proj", "up_proj", "down_proj"], (self.width, self.inner_width)),
        }


PAPER_MODEL = "Qwen/Qwen3-1.7B"
PRESET_SHAPES = {
    PAPER_MODEL: Shape(28, 2048, 6144, 16, 8, 128, 151936),
    "Qwen/Qwen3-4B": Shape(36, 2560, 9728, 32, 8, 128, 151936),
    "deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B": Shape(28, 1536, 8960, 12, 2, 128, 151936),
    "HuggingFaceTB/SmolLM3-3B": Shape(36, 2048, 11008, 16, 4, 128, 128256),
    "HuggingFaceTB/SmolLM2-135M-Instruct": Shape(30, 576, 1536, 9, 3, 64, 49152),
}
"""For a dry run before the model is downloaded."""


def find_shape(model: ModelSettings) -> Shape | None:
    """Read the model's `config.json` if it is here, or else look among the presets."""
    with suppress(InputError, OSError, KeyError, TypeError, ValueError, ZeroDivisionError):
        revision = None if model.revision == UNFETCHED else model.revision
        folder = own_folder(model.name) or hub_folder(model.name, revision, fetch=False)
        return _from_config(read_config(folder))
    return PRESET_SHAPES.get(model.name)


def _from_config(config: dict[str, Any]) -> Shape:
    """Read a shape from a config. Where a size has two names, the second is GPT-2's."""
    width = int(config.get("hidden_size") or config["n_embd"])
    heads = int(config.get("num_attention_heads") or config["n_head"])
    return Shape(
        layers=int(config.get("num_hidden_layers") or config["n_layer"]),
        width=width,
        inner_width=int(config.get("intermediate_size") or 4 * width),
        heads=heads,
        key_heads=int(config.get("num_key_value_heads") or heads),
        head_size=int(config.get("head_dim") or width // heads),
        vocabulary=int(config["vocab_size"]),
    )
