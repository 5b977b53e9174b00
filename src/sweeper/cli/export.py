"""Write a run's chosen checkpoint as a PEFT adapter or a whole model, with its tokenizer."""

import argparse
from pathlib import Path

from sweeper.cli.arguments import add_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help="a run's folder, its id, or a part that only its id has")
    add_root(parser, sweep=False)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a new folder (default: ./ID-stepN)"
    )
    parser.add_argument(
        "--step",
        type=int,
        help="default: the last, or the best before a collapse, as in the tables",
    )
    parser.add_argument(
        "--merged",
        action="store_true",
        help="merge the adapter into its base model; a run without LoRA gives a whole model anyway",
    )
    parser.add_argument(
        "--dtype",
        choices=["float32", "bfloat16"],
        help="of a whole model (default: model.dtype; float32 for a merged adapter)",
    )


def run(args: argparse.Namespace) -> int:
    from sweeper.api.exports import export

    done = export(
        args.run, args.root, out=args.out, step=args.step, merged=args.merged, dtype=args.dtype
    )
    print(f"{done.run}, step {done.step}: {done.reason}.")
    print(f"Wrote the {done.kind} to {done.path}.", *done.notes, sep="\n")
    return 0
