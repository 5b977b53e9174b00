"""A checkpoint's files, and checking that they are as they were written. It needs no torch."""

import hashlib
import io
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sweeper.evaluation.models.files import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    MODEL_CONFIG,
    MODEL_WEIGHTS,
)
from sweeper.store import files
from sweeper.store.files import Damaged
from sweeper.store.folder import OPTIMISER, RunFolder

CHECKSUMS = "checksums.json"
ADAPTER = (ADAPTER_CONFIG, ADAPTER_WEIGHTS)
WHOLE_MODEL = (MODEL_CONFIG, MODEL_WEIGHTS)
TRAINING_STATE = (OPTIMISER, "scheduler.pt", "trainer_state.json", "reward_state.json")
"""What training reads, besides the weights, to go on from a checkpoint."""

_TELLING_ZEROS = 2
_TELLING_ZEROS_IN_WHOLE_ROWS = 1024


def write_checksums(checkpoint: Path) -> None:
    checksums = {path.name: _sha256(path) for path in sorted(checkpoint.iterdir())}
    (checkpoint / CHECKSUMS).write_bytes(files.encode(checksums))


def checkpoint_damage(folder: RunFolder, step: int, to_train: bool = False) -> Damaged | None:
    """Check the weights of a step, and with `to_train` all else that training reads."""
    weights = WHOLE_MODEL if folder.spec.trains_all_weights else ADAPTER
    needed = (*TRAINING_STATE, *weights) if to_train else weights
    return files.damage(verify, folder.checkpoint(step), needed)


def verify(checkpoint: Path, needed: Iterable[str]) -> None:
    """Raise `Damaged` for the first of the needed files that is not whole."""
    try:
        checksums = files.read_json(checkpoint / CHECKSUMS, required=["trainer_state.json"])
    except Damaged:  # Format 1 wrote none, and their loss says nothing about the other files.
        checksums = {}
    for name in needed:
        path = checkpoint / name
        if not path.exists():
            raise Damaged(path if checkpoint.exists() else checkpoint, "is missing")
        if name not in checksums:
            _inspect(path)
        elif _sha256(path) != checksums[name]:
            raise Damaged(path, "is damaged: it does not match its checksum")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inspect(path: Path) -> None:
    """Check what can be checked of a file that has no checksum."""
    if path.suffix == ".json":
        files.read_json(path)
    elif path.suffix == ".pt":
        _inspect_archive(path)
    else:
        _inspect_weights(path)


def _inspect_archive(path: Path) -> None:
    """torch saves a zip archive, which has a CRC for each tensor. torch itself never checks it."""
    content = io.BytesIO(files.read(path))
    try:
        with zipfile.ZipFile(content) as archive:
            whole = bool(archive.namelist()) and archive.testzip() is None
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError):
        whole = False
    if not whole:
        raise Damaged(path)


def _inspect_weights(path: Path) -> None:
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        tensors = load(files.read(path))
    except SafetensorError:
        raise Damaged(path) from None
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise Damaged(path, f"is damaged: {name} is not finite")
        if _was_zeroed(name, tensor):
            raise Damaged(path, f"is damaged: a stretch of {name} is zero")


def _was_zeroed(name: str, tensor: Any) -> bool:
    """LoRA's A starts random. B starts at zero, and stays so in rows that get no gradient."""
    import numpy as np

    is_b = "lora_B" in name
    if not ("lora_A" in name or (is_b and tensor.any())):
        return False
    edges = np.flatnonzero(np.diff(tensor.ravel() == 0, prepend=False, append=False))
    starts, ends, row = edges[::2], edges[1::2], tensor.shape[-1]
    whole_rows = is_b & (starts % row == 0) & (ends % row == 0)
    telling = np.where(whole_rows, _TELLING_ZEROS_IN_WHOLE_ROWS, _TELLING_ZEROS)
    return bool((ends - starts >= telling).any())
