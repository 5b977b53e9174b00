"""The command line. A first word without `=` or `-` is a command; all else goes to Hydra."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from sweeper.cli import terminal
from sweeper.errors import InputError, suggest

COMMANDS = {
    "status": "State, step, accuracy, tokens, verdict and time left of each run",
    "watch": "The same, live, with curves",
    "serve": "The report's page, live in a browser, with every completion",
    "logs": "A run's log",
    "rollouts": "A group of a run's training completions, with rewards and advantages",
    "list": "Sweeps and their runs, with the settings in which they differ",
    "cancel": "Stop runs; they save first, and the sweep's command resumes them",
    "report": "Verdicts, tables, figures and a page, from run folders, W&B or a file",
    "evaluate": "Benchmarks and monitorability for any model, adapter or run",
    "search": "An Optuna search over any settings",
    "export": "A run's chosen checkpoint, as an adapter or a whole model",
    "regrade": "Grade stored completions again with today's grader, without sampling",
    "sync": "Upload offline runs to W&B",
    "dashboard": "Create or update the W&B workspace",
    "doctor": "Check what a sweep needs here, and fetch its model and data",
    "remove": "Remove runs or a sweep, after showing what will go",
    "clean": "Free the disk of what nothing needs any more, after showing it",
    "completion": "The script that makes Tab work in bash or zsh",
}
_ONLY_PRINT = ("status", "watch", "logs", "rollouts", "list")
"""These end when their reader does, as after `| head`. The others finish their work."""


def main(argv: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:  # The shell asks what Tab should offer.
        from sweeper.cli.completion import answer

        with suppress(InputError):  # The command itself will say what is wrong.
            answer(COMMANDS)
        return 1
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    words, output = list(sys.argv[1:] if argv is None else argv), sys.stdout
    with terminal.guarded(outlive_reader=not words or words[0] not in _ONLY_PRINT):
        try:
            try:
                return _dispatch(words)
            finally:
                sys.stdout.flush()
        except InputError as error:
            terminal.warn(f"sweeper: {error}")
            return 2
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:
            terminal.drop_output(output)
            return 141
        except OSError as error:
            advice = "Fix that and repeat the command. Runs resume from their last checkpoint."
            terminal.warn(f"sweeper: {error}\n{advice}")
            return 1


def _dispatch(argv: list[str]) -> int:
    if argv and "=" not in argv[0] and not argv[0].startswith(("-", "~")):
        return _command(argv[0], argv[1:])
    if "--help" in argv or "-h" in argv:
        from sweeper.cli.help import overview

        print(overview(COMMANDS))
        return 0
    if "--version" in argv:
        from importlib.metadata import version

        print(f"sweeper {version('sweeper')}")
        return 0
    from sweeper.cli import sweep

    return sweep.main(argv)


def _command(name: str, argv: list[str]) -> int:
    if name not in COMMANDS:
        raise InputError(f"There is no command '{name}'. {suggest(name, COMMANDS)}")
    module = import_module(f"sweeper.cli.{name}")
    parser = argparse.ArgumentParser(f"sweeper {name}", description=module.__doc__)
    module.add_arguments(parser)
    if {"--help", "-h"} & set(argv):
        # Intermixed parsing hides the positionals' defaults, which their help texts quote.
        parser.parse_args(["--help"])
    with terminal.escaped_errors():
        args = parser.parse_intermixed_args(argv)
    return int(module.run(args))
