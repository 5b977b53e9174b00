"""Where a model's files are, and which revision they make up."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluation.models.settings import Weights
from sweeper.settings import digest

TINY = "tiny"
TINY_FOLDER = Path(__file__).parents[2] / "training" / "tiny" / "base"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
MODEL_CONFIG, MODEL_WEIGHTS = "config.json", "model.safetensors"
ORIGIN = "sweeper.json"
"""An export's record of its run, step and profile, and of how the model was prompted."""
TOKENIZER_FILES = (
    "tokenizer*.json",
    "tekken.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "chat_template.*",
    "*.model",
)
_LOADED_FILES = (
    *TOKENIZER_FILES,
    "config.json",
    "generation_config.json",
    ADAPTER_CONFIG,
    "*.safetensors",
    "*.index.json",
    "pytorch_model*.bin",
)
_DOWNLOADED_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]


def own_folder(name: str, config: str = "config.json") -> Path | None:
    """Find the folder of the bundled model or of a user's own. A Hub id has none."""
    folder = TINY_FOLDER if name == TINY else Path(name).expanduser().resolve()
    if (folder / config).exists():
        return folder
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise InputError(f"There is no model in {folder}: it has no {config}. Check model.name.")
    return None


def read_config(folder: Path) -> dict[str, Any]:
    """Read the language model's part of `config.json`."""
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / 'config.json'} is damaged: {error}") from None
    return config | config.get("text_config", {})


def context_length(folder: Path) -> int | None:
    config = read_config(folder)
    return config.get("max_position_embeddings") or config.get("n_positions")


def content_revision(folder: Path) -> str:
    """Hash the files that loading the model reads. Notes and logs beside them do not count."""
    return _revision(folder, _LOADED_FILES)


def format_1_revision(folder: Path) -> str:
    """Hash the folder as format 1 did, when any text, JSON or binary file counted."""
    return _revision(folder, [*_DOWNLOADED_FILES, "*.bin"])


def _revision(folder: Path, patterns: Iterable[str]) -> str:
    paths = {path: path.stat() for pattern in patterns for path in folder.glob(pattern)}
    return digest({p.name: _checksum(p, s.st_size, s.st_ctime_ns) for p, s in paths.items()})


@cache
def _checksum(path: Path, size: int, changed: int) -> str:
    """Weights take seconds to hash, so a file is read again only if its size or time changes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hub_folder(name: str, revision: str | None, fetch: bool) -> Path:
    """Find the cached snapshot of a Hub model. The folder's name is its commit."""
    from huggingface_hub import snapshot_download

    try:
        snapshot = snapshot_download(
            name,
            revision=revision,
            allow_patterns=_DOWNLOADED_FILES,
            ignore_patterns="*/*",
            local_files_only=not fetch,
        )
    except Exception as error:  # the Hub client's errors share no base class
        cause = str(error).splitlines()[0] if fetch else "it is not in this machine's cache"
        raise InputError(
            f"Cannot get the model {name}: {cause}\nCheck model.name. For nodes with no network, "
            "run `sweeper doctor` with the same settings on a machine that shares their HF_HOME."
        ) from None
    if not any(Path(snapshot).glob("*.safetensors")):
        raise InputError(f"The cache has no safetensors weights of {name}. Run `sweeper doctor`.")
    return Path(snapshot)


def frozen_folder(model: Weights, config: str = "config.json") -> Path:
    """Find the files of exactly the revision that a run was planned with."""
    folder = own_folder(model.name, config)
    if folder is None:
        return hub_folder(model.name, model.revision, fetch=False)
    if model.revision != content_revision(folder) and model.revision != format_1_revision(folder):
        raise InputError(f"The model in {folder} has changed since this run was planned.")
    return folder
