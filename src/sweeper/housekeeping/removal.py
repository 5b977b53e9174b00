"""Removing files from a run root: only what was shown, only if still unused, and never by half."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.errors import InputError
from sweeper.housekeeping.needs import Needs, find_needs
from sweeper.store import files
from sweeper.store.claims import root_lock
from sweeper.store.disk import freed_bytes
from sweeper.store.root import RunRoot

TRASH = ".removing-"
"""Starts the name of the folder in the root into which things move before they are deleted."""


@dataclass
class Choice:
    paths: dict[Path, str] = field(default_factory=dict)
    """What goes, in order, and what kind of thing each is."""
    unlisted: dict[str, list[str]] = field(default_factory=dict)
    """For each sweep that stays, the ids of the runs that leave it."""
    kept: list[str] = field(default_factory=list)
    """Sentences on what stays, and why."""


@dataclass(frozen=True)
class Item:
    path: Path
    kind: str
    bytes: int


class Removal:
    """What would be removed. Nothing is, until `carry_out` is called."""

    def __init__(self, root: RunRoot, choose: Callable[[Needs], Choice]) -> None:
        self.root, self._choose = root, choose
        with root_lock(root):
            choice = self._checked_choice()
        self.items = list(map(Item, choice.paths, choice.paths.values(), freed_bytes(choice.paths)))
        self.unlisted, self.kept = choice.unlisted, choice.kept

    @property
    def bytes(self) -> int:
        return sum(item.bytes for item in self.items)

    def carry_out(self) -> None:
        """Remove the items. If any has come into use since it was listed, remove nothing."""
        with root_lock(self.root):
            now = self._checked_choice()
            for item in self.items:
                if item.path not in now.paths and (item.path.exists() or item.path.is_symlink()):
                    raise InputError(
                        f"{item.path} has come into use since it was listed, so nothing was "
                        "removed. Repeat the command to see what can go now."
                    )
            trash = Path(tempfile.mkdtemp(prefix=TRASH, dir=self.root.path))
            # A rename is all or nothing, so an interruption leaves no half run.
            for number, item in enumerate(self.items):
                if item.path in now.paths:
                    item.path.rename(trash / str(number))
            for sweep, ids in self.unlisted.items():
                if sweep in now.unlisted:
                    self._unlist(sweep, ids)
        shutil.rmtree(trash, onerror=_unless_gone)

    def _checked_choice(self) -> Choice:
        choice = self._choose(find_needs(self.root))
        linked = [path for path in choice.paths if behind_a_link(path)]
        for path in linked:
            del choice.paths[path]
        for folder in dict.fromkeys(path.parent for path in linked):
            choice.kept.append(f"What is in {folder} stays: the way to it leads through a link.")
        for sweep in list(choice.unlisted):
            if behind_a_link(self.root.sweep(sweep) / "runs.json"):
                del choice.unlisted[sweep]
        return choice

    def _unlist(self, sweep: str, ids: list[str]) -> None:
        with self.root.lock(sweep):
            members = [name for name in self.root.members(sweep) if name.split("@")[0] not in ids]
            files.write(self.root.sweep(sweep) / "runs.json", files.encode(members))


def behind_a_link(path: Path) -> bool:
    """A link itself may go, since moving it leaves its target alone."""
    return path.parent.resolve() != path.parent


def _unless_gone(_: object, __: str, raised: tuple[type, BaseException, object]) -> None:
    if not isinstance(raised[1], FileNotFoundError):  # `clean` may be emptying the same folder.
        raise raised[1]
