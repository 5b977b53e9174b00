"""The sizes of a model that decide its speed, its memory and the size of its checkpoints."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from sweeper.errors import InputError
from sweeper.evaluation.models.files import MODEL_CONFIG, own_folder, read_config
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.plan.inputs import UNFETCHED
from sweeper.plan.model_checks import stored_shapes
from sweeper.training.settings import Lora, TrainSettings


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    inner_width: int
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int
    tied: bool = True
    """Whether the input embeddings are the output layer."""
    folder: Path | None = field(default=None, compare=False)

    @cached_property
    def parameters(self) -> int:
        """Count the parameters that a forward pass reads: the linear and output layers."""
        return self.layers * self.in_a_block + self.vocabulary * self.width

    @property
    def weights(self) -> int:
        """Count all the weights. Only the files show those of experts and other special layers."""
        return self.stored_weights or self.layers * self.in_a_block + self.outside_blocks

    @cached_property
    def stored_weights(self) -> int:
        """Count the weights in the files' headers. It is 0 until the model is downloaded."""
        shapes = {}
        with suppress(InputError):
            shapes = stored_shapes(self.folder) if self.folder else {}
        # Files may hold a vision tower, a copy of tied embeddings, or attention masks.
        return sum(
            math.prod(shape)
            for name, shape in shapes.items()
            if not ("vis" in name or (self.tied and "lm_head" in name) or len(shape) > 3)
        )

    @property
    def in_a_block(self) -> int:
        return sum(inputs * outputs for inputs, outputs in self._linear_layers().values())

    @property
    def outside_blocks(self) -> int:
        return (1 if self.tied else 2) * self.vocabulary * self.width

    @property
    def cached_numbers(self) -> int:
        """The size of one token's keys and values."""
        return 2 * self.layers * self.key_heads * self.head_size

    def trained_bytes(self, lora: Lora | None) -> int:
        """Give the size of the weights that are trained, in float32: an adapter's, or else all.

        Unknown names of layers count as all linear layers.
        """
        if lora is None:
            return 4 * self.weights
        layers = self._linear_layers()
        names = {target.rpartition(".")[2] for target in lora.targets}
        adapted = [layers[name] for name in names & set(layers)] or layers.values()
        return 4 * lora.rank * self.layers * sum(map(sum, adapted))

    def optimiser_bytes(self, train: TrainSettings) -> int:
        return train.trl.moments * self.trained_bytes(train.lora)

    def checkpoint_bytes(self, train: TrainSettings) -> int:
        return self.trained_bytes(train.lora) + self.optimiser_bytes(train)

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
    "deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B": Shape(28, 1536, 8960, 12, 2, 128, 151936, False),
    "HuggingFaceTB/SmolLM3-3B": Shape(36, 2048, 11008, 16, 4, 128, 128256),
    "HuggingFaceTB/SmolLM2-135M-Instruct": Shape(30, 576, 1536, 9, 3, 64, 49152),
}
"""For a dry run before the model is downloaded."""


def find_shape(model: ModelSettings, fetch: bool = False) -> Shape | None:
    """Read the model's `config.json` if it is here, or else look among the presets.

    With `fetch`, that one file is downloaded for any other model.
    """
    with suppress(InputError, OSError, KeyError, TypeError, ValueError, ZeroDivisionError):
        fetch = fetch and model.name not in PRESET_SHAPES
        return _from_config(own_folder(model.name) or _config_folder(model, fetch))
    return PRESET_SHAPES.get(model.name)


def _config_folder(model: ModelSettings, fetch: bool) -> Path:
    from huggingface_hub import hf_hub_download

    revision = None if model.revision == UNFETCHED else model.revision
    find = partial(hf_hub_download, model.name, MODEL_CONFIG, revision=revision)
    with suppress(FileNotFoundError):
        return Path(find(local_files_only=True)).parent
    return Path(find(local_files_only=not fetch)).parent


def _from_config(folder: Path) -> Shape:
    """Read a shape from a config. Where a size has two names, the second is GPT-2's."""
    config = read_config(folder)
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
        tied=bool(config.get("tie_word_embeddings", True)),
        folder=folder,
    )
