"""How much disk a file or folder takes, and how sizes are written."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def disk_bytes(path: Path) -> int:
    """Add up the sizes of the files. A link counts as itself, and is never followed."""
    return sum(stat.st_size for stat in _stats(path))


def nearest_existing(path: Path) -> Path:
    """Give the path itself, or else the parent in which it would be made."""
    return next(each for each in (path, *path.parents) if each.exists())


def freed_bytes(paths: Iterable[Path]) -> Iterator[int]:
    """Give what removing each path in turn frees. A file goes with the last of its hard links."""
    removed = Counter[tuple[int, int]]()
    for path in paths:
        freed = 0
        for stat in _stats(path):
            removed[stat.st_dev, stat.st_ino] += 1
            if removed[stat.st_dev, stat.st_ino] >= stat.st_nlink:
                freed += stat.st_size
        yield freed


def _stats(path: Path) -> Iterator[os.stat_result]:
    if path.is_symlink() or path.is_file():
        yield path.lstat()
        return
    folders = [str(path)]
    while folders:
        with suppress(FileNotFoundError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    with suppress(FileNotFoundError):  # A live run renames its files.
                        yield entry.stat(follow_symlinks=False)


def size_text(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"
