"""Print the script that makes Tab complete commands, options, run ids and settings."""

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter
from argcomplete.lexers import split_line

from sweeper.cli.arguments import add_overrides
from sweeper.store.site import default_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh"])
    parser.epilog = 'For bash, put this line in ~/.bashrc: eval "$(sweeper completion bash)"'


def run(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["sweeper"], shell=args.shell))
    return 0


def answer(commands: Mapping[str, str]) -> None:
    """Give the shell its candidates, and exit. Only what this word needs is imported."""
    before = split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3][1:]
    parser = argparse.ArgumentParser("sweeper")
    if before and before[0] in commands:
        own = parser.add_subparsers().add_parser(before[0])
        import_module(f"sweeper.cli.{before[0]}").add_arguments(own)
    else:
        add_overrides(parser)
        parser.add_argument("--cfg", choices=["job", "hydra", "all"], help="print every setting")
        for flag in ("--resolve", "--hydra-help", "--version"):
            parser.add_argument(flag, action="store_true")

    def candidates(
        prefix: str, action: argparse.Action, parsed_args: argparse.Namespace, **_: Any
    ) -> list[str]:
        if not before and (names := [name for name in commands if name.startswith(prefix)]):
            return [*names, *_top_level_settings()]
        found = _values(prefix, action, parsed_args)
        return [text for text in found if text.isprintable()]

    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=candidates)  # type: ignore[arg-type]


def _values(prefix: str, action: argparse.Action, args: argparse.Namespace) -> list[str]:
    if action.dest in ("run", "model") and action.metavar != "COLUMN":
        ids = [run_id for run_id in _run_ids(_root(prefix)) if run_id.startswith(prefix)]
        return ids or FilesCompleter()(prefix)
    if action.dest in ("root", "sources") or action.metavar in ("DIR", "FILE"):
        return FilesCompleter()(prefix)
    if action.dest == "name":
        return [path.parent.name for path in _root(prefix).glob("sweeps/*/runs.json")]
    return _settings(prefix, args) if action.dest == "overrides" else []


def _root(typing: str) -> Path:
    """Give the run root that the line names, also after the cursor, or else the default one."""
    words = split_line(os.environ["COMP_LINE"] + " ")[3][1:]
    if typing in words:
        words.remove(typing)
    for word in words:
        path = Path(os.path.expanduser(word.removeprefix("root=")))  # noqa: PTH111 (`~key` is no user)
        if os.path.isdir(path) and any(path.glob("*/run.json")):  # noqa: PTH112 (a long word)
            return path
    return default_root().expanduser()


def _run_ids(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob("*/run.json"))


def _settings(prefix: str, args: argparse.Namespace) -> list[str]:
    """Hydra completes one value, so the earlier ones of a sweep's list are put back afterwards."""
    key, equals, values = prefix.partition("=")
    earlier, comma, last = values.rpartition(",")
    start = key + equals + earlier + comma
    if key == "parent" and equals:
        return [start + run_id for run_id in _run_ids(_root(prefix))]
    if key == "root" and equals:
        return [start + path for path in FilesCompleter()(last)]
    from sweeper.plan.hydra_app import HydraApp

    folder, typed = getattr(args, "config_dir", None), getattr(args, "overrides", None) or ()
    app = HydraApp.with_folder(folder and Path(folder).expanduser())
    overrides = [word for word in typed if re.fullmatch(r"\S+=\S+", word)]
    found = app.completions(overrides, key + equals + last)
    if len(found) == 1 and found[0].endswith("."):  # The shell would add a space after `train.`.
        found = app.completions(overrides, found[0])
    return [start + text.partition("=")[2] for text in found] if equals else found


def _top_level_settings() -> Iterator[str]:
    """These stand beside the commands, for which Hydra would take too long to start."""
    folder = Path(__file__).parents[1] / "conf"
    groups = {path.parent.name for path in folder.glob("*/*.yaml")} - {"search"}
    yield from (f"{group}=" for group in groups)
    for key, value in re.findall(r"^(\w+): *([^\s#]?)", (folder / "config.yaml").read_text(), re.M):
        if key not in (*groups, "defaults"):
            yield f"{key}=" if value else f"{key}."
