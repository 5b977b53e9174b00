"""Reading and writing files so that a crash never leaves half of one."""

import gzip
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic_core import from_json


def read_json(path: Path) -> Any:
    return from_json(path.read_bytes())


def read_lines(path: Path) -> list[Any]:
    """The rows of a JSONL file, less a last line that its writer never finished."""
    content = path.read_bytes()
    if path.suffix == ".gz":
        content = gzip.decompress(content)
    return [from_json(line) for line in content.split(b"\n")[:-1]]


def encode(value: object) -> bytes:
    return (json.dumps(value, separators=(",", ":")) + "\n").encode()


def compress_lines(rows: Iterable[object]) -> bytes:
    return gzip.compress(b"".join(map(encode, rows)), compresslevel=1, mtime=0)


def write(path: Path, content: bytes, staging: Path | None = None, durable: bool = True) -> None:
    """Write under a temporary name, in `staging` if given, and then rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (staging or path.parent) / f".{uuid.uuid4().hex}"
    try:
        temporary.write_bytes(content)
        if durable:
            flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def numbered(folder: Path) -> list[int]:
    """The numbers that name a folder's entries, in order."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - 3x faster than iterdir
    return sorted(int(name) for name in names if name.isdecimal())
