"""Reading files so that damage is named, and writing them so that a crash never leaves half."""

import gzip
import json
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import SchemaValidator, core_schema, from_json

from sweeper.errors import InputError

_REPEAT = "Repeat the sweep's command, which writes or computes again what it can."
_CONFINEMENT: ContextVar[Path | None] = ContextVar("confinement", default=None)


class Damaged(InputError):
    """A stored file is missing, or is not as it was written.

    A failing disk or a lack of permission stays an `OSError`, since the file may well be whole.
    """

    def __init__(self, path: Path, fault: str = "is damaged", advice: str = _REPEAT) -> None:
        super().__init__(path, fault, advice)
        self.path, self.fault, self.advice = path, fault, advice

    @property
    def finding(self) -> str:
        return f"{self.path} {self.fault}."

    def advising(self, advice: str) -> "Damaged":
        return Damaged(self.path, self.fault, advice)

    def __str__(self) -> str:
        return f"{self.finding} {self.advice}"


def damage(read: Callable[..., object], *arguments: Any) -> Damaged | None:
    """Give the damage that a reader finds, if any."""
    try:
        read(*arguments)
    except Damaged as error:
        return error
    return None


@contextmanager
def confined_to(root: Path) -> Iterator[None]:
    """In this thread, read and list nothing outside `root`, also where a link leads out of it."""
    token = _CONFINEMENT.set(root)
    try:
        yield
    finally:
        _CONFINEMENT.reset(token)


def _is_outside(path: Path) -> bool:
    root = _CONFINEMENT.get()
    return root is not None and not Path(os.path.realpath(path)).is_relative_to(root)


def _read_bytes(path: Path) -> bytes:
    if _is_outside(path):
        raise Damaged(path, "leads out of the run root", "Nothing outside the root is served.")
    return path.read_bytes()


def read_packed(path: Path) -> bytes:
    """Give a file's bytes as they are stored."""
    try:
        content = _read_bytes(path)
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    if not content:
        raise Damaged(path, "is empty")
    return content


def read(path: Path) -> bytes:
    """Give a file's content. A `.gz` file is unpacked, and checked against its own checksum."""
    content = read_packed(path)
    try:
        return gzip.decompress(content) if path.suffix == ".gz" else content
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Damaged(path) from None


def read_json(path: Path, required: Iterable[str] = ()) -> Any:
    """With `required`, the file must hold an object that has those keys."""
    value = _parse(path, read(path))
    for key in required:
        if not isinstance(value, dict) or key not in value:
            raise Damaged(path, f"is damaged: it has no '{key}'")
    return value


def read_lines(path: Path) -> list[Any]:
    """Give the rows of a JSONL file that was written in one piece."""
    return [_parse(path, line) for line in read(path).splitlines()]


def read_appended(
    path: Path, keys: tuple[str, ...] | None = None
) -> tuple[list[dict[str, Any]], int]:
    """Give the whole rows of a JSONL file that grows, and the number of its damaged lines.

    A last line that its writer never finished is neither. With `keys`, the rows hold only those,
    which is quicker. The whole of each line is still checked.
    """
    try:
        lines = _read_bytes(path).split(b"\n")[:-1]
    except FileNotFoundError:
        return [], 0
    rows, parse = [], _parser_of(keys) if keys else from_json
    for line in lines:
        try:
            row = parse(line)
        except ValueError:
            continue
        if isinstance(row, dict):
            rows.append(row)
    return rows, len(lines) - len(rows)


@cache
def _parser_of(keys: tuple[str, ...]) -> Callable[[bytes], Any]:
    field = core_schema.typed_dict_field(core_schema.any_schema(), required=False)
    return SchemaValidator(core_schema.typed_dict_schema(dict.fromkeys(keys, field))).validate_json


def _parse(path: Path, content: bytes) -> Any:
    try:
        return from_json(content)
    except ValueError:
        raise Damaged(path) from None


def encode(value: object) -> bytes:
    return (json.dumps(value, separators=(",", ":")) + "\n").encode()


def compress_lines(rows: Iterable[object]) -> bytes:
    return gzip.compress(b"".join(map(encode, rows)), compresslevel=1, mtime=0)


def write(path: Path, content: bytes, staging: Path | None = None, durable: bool = True) -> None:
    """Write under a temporary name, in `staging` if given, and then rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _drafted(staging or path.parent, content, durable) as draft:
        draft.replace(path)


def write_once(path: Path, content: bytes) -> None:
    """Write a file unless it exists. Of several writers the first wins, also on NFS.

    An NFS client may cache "not there" for a minute, but the server decides on a hard link.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _drafted(path.parent, content, durable=True) as draft:
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            pass
        except OSError:  # Some file systems, such as mounted buckets, have no hard links.
            if not path.exists():
                draft.replace(path)


@contextmanager
def _drafted(folder: Path, content: bytes, durable: bool) -> Iterator[Path]:
    draft = folder / f".{uuid.uuid4().hex}"
    try:
        draft.write_bytes(content)
        if durable:
            flush(draft)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def move_aside(path: Path, top: Path) -> None:
    """Move a file or folder that lies under `top`, if it is there, into `top/replaced`."""
    if path.exists():
        moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        target = top / "replaced" / moment / path.relative_to(top)
        target.parent.mkdir(parents=True)
        with suppress(FileNotFoundError):  # Another process was quicker.
            path.rename(target)


def flush(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def names(folder: Path) -> list[str]:
    """List a folder's entries. This also makes an NFS client forget what it cached as missing."""
    if _is_outside(folder):
        return []
    try:
        return os.listdir(folder)  # noqa: PTH208 - 3x faster than iterdir
    except (FileNotFoundError, NotADirectoryError):
        return []


def look_again(path: Path) -> Path:
    """Make an NFS client find what another node has just made, perhaps along with its folder."""
    names(path.parent.parent)
    names(path.parent)
    return path


def numbered(folder: Path) -> list[int]:
    """List the numbers that name a folder's entries, in order."""
    return sorted(int(name) for name in names(folder) if name.isdecimal())
