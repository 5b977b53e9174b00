"""Score a model on the benchmarks and the probe. A checkpoint is compared with its base."""

import argparse
import json

from sweeper.cli.arguments import add_overrides
from sweeper.cli.terminal import console, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", help="a Hub id, a run's id, or the folder of a model, adapter, checkpoint or run"
    )
    add_overrides(parser)
    parser.add_argument("--step", type=int, help="of a run (default: the one that export takes)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from sweeper.api.evaluations import evaluate_with
    from sweeper.evaluate.settings import Asked

    asked = Asked(
        args.overrides, {}, [f"--config-dir={args.config_dir}"] if args.config_dir else []
    )
    evaluated = evaluate_with(args.model, asked, args.step, warn)
    if args.json:
        print(json.dumps(evaluated.json()))
        return 0
    from sweeper.report.formats.terminal import print_table

    for table in evaluated.tables():
        print_table(console(), table)
    print(f"\nThe completions are kept under {evaluated.root}; --json lists their files.")
    return 0
