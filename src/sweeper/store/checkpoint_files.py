"""A checkpoint's files, and checking that they are as they were written. It needs no torch."""

import errno
import hashlib
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sweeper.evaluation.models.files import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    MODEL_CONFIG,
    MODEL_WEIGHTS,
    TOKENIZER_FILES,
    content_revision,
)
from sweeper.settings import digest
from sweeper.store import files
from sweeper.store.files import Damaged
from sweeper.store.folder import OPTIMISER, RunFolder

CHECKSUMS = "checksums.json"
ADAPTER = (ADAPTER_CONFIG, ADAPTER_WEIGHTS)
WHOLE_MODEL = (MODEL_CONFIG, MODEL_WEIGHTS)
TRAINING_STATE = (OPTIMISER, "scheduler.pt", "trainer_state.json", "reward_state.json")
"""What training reads, besides the weights, to go on from a checkpoint."""

_LARGE_BYTES = 250e6
"""A larger file takes a noticeable time to hash."""
_TELLING_ZEROS = 2
_TELLING_ZEROS_IN_WHOLE_ROWS = 1024
_known_hashes: dict[tuple[int, ...], str] = {}
"""Those of the large files that this process has read, by what a change to the file would alter."""


def write_checksums(checkpoint: Path) -> None:
    checksums = {path.name: _sha256(path) for path in sorted(checkpoint.iterdir())}
    (checkpoint / CHECKSUMS).write_bytes(files.encode(checksums))


def checkpoint_damage(
    folder: RunFolder, step: int, to_train: bool = False, quick: bool = False
) -> Damaged | None:
    """Check the weights of a step, and with `to_train` all else that training reads."""
    weights = WHOLE_MODEL if folder.spec.trains_all_weights else ADAPTER
    needed = (*TRAINING_STATE, *weights) if to_train else weights
    return files.damage(verify, folder.checkpoint(step), needed, quick)


def weight_files(checkpoint: Path) -> tuple[str, str]:
    """Name the weights of a checkpoint whose run is not at hand."""
    return WHOLE_MODEL if any((checkpoint / name).exists() for name in WHOLE_MODEL) else ADAPTER


def is_bare_model(folder: Path) -> bool:
    """Whether this is a checkpoint with all the weights, to which nobody has added a tokenizer."""
    is_whole = (folder / CHECKSUMS).exists() and weight_files(folder) == WHOLE_MODEL
    return is_whole and not any(any(folder.glob(pattern)) for pattern in TOKENIZER_FILES)


def verify(checkpoint: Path, needed: Iterable[str], quick: bool = False) -> None:
    """Raise `Damaged` for the first of the needed files that is not whole.

    With `quick`, a large file need only have its full length. Whoever loads it checks its checksum.
    """
    checksums = _read_checksums(checkpoint)
    for name in needed:
        path = checkpoint / name
        if not path.exists():
            raise Damaged(path if checkpoint.exists() else checkpoint, "is missing")
        if name not in checksums:
            _inspect(path, contents=True)
        elif quick and path.stat().st_size > _LARGE_BYTES:
            _inspect(path, contents=False)
        elif _sha256(path) != checksums[name]:
            raise Damaged(path, "is damaged: it does not match its checksum")


def weights_revision(folder: Path) -> str:
    """Hash the weights. A whole model's are not read, as its checkpoint has their checksums."""
    checksums = _read_checksums(folder)
    if checksums.keys() >= set(WHOLE_MODEL):
        return digest({name: checksums[name] for name in WHOLE_MODEL})
    return content_revision(folder)


def _read_checksums(checkpoint: Path) -> dict[str, str]:
    try:
        checksums = files.read_json(checkpoint / CHECKSUMS)
    except Damaged:  # Format 1 wrote none, and their loss says nothing about the other files.
        return {}
    return checksums if isinstance(checksums, dict) else {}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        key = stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns
        found = _known_hashes.get(key) or hashlib.file_digest(file, "sha256").hexdigest()
    if stat.st_size > _LARGE_BYTES:
        _known_hashes[key] = found
    return found


def _inspect(path: Path, contents: bool) -> None:
    """Check a file without its checksum: its index, and with `contents` the tensors too."""
    if not path.stat().st_size:
        raise Damaged(path, "is empty")
    if path.suffix == ".json":
        files.read_json(path)
    elif path.suffix == ".pt":
        _inspect_archive(path, contents)
    else:
        _inspect_weights(path, contents)


def _inspect_archive(path: Path, contents: bool) -> None:
    """torch saves a zip archive, which has a CRC for each tensor. torch itself never checks it."""
    try:
        with zipfile.ZipFile(path) as archive:
            whole = bool(archive.namelist()) and not (contents and archive.testzip())
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError, OSError) as error:
        # A damaged index can lead to an invalid seek. Any other error of the system is no damage.
        for cause in (error, error.__context__):
            if isinstance(cause, OSError) and cause.errno != errno.EINVAL:
                raise cause from None
        whole = False
    if not whole:
        raise Damaged(path)


def _inspect_weights(path: Path, contents: bool) -> None:
    from safetensors import SafetensorError, safe_open

    path.open("rb").close()  # safetensors would report a lack of permission as a missing file.
    try:
        with safe_open(path, "numpy") as weights:
            for name in weights.keys() if contents else ():
                _inspect_tensor(path, name, weights.get_tensor(name))
    except SafetensorError:
        raise Damaged(path) from None


def _inspect_tensor(path: Path, name: str, tensor: Any) -> None:
    import numpy as np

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
