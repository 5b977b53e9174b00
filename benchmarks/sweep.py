"""Time a whole sweep, from command to table, beside the same runs on stock TRL.

    python benchmarks/sweep.py --json
    python benchmarks/sweep.py profile=small train.steps=3 beta=0 ...

Overrides replace or extend those of the default sweep. The baseline gets only the distinct runs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from sweeper.store.files import read_lines
from sweeper.store.root import RunRoot
from timing import SWEEPER, measure

DEFAULT = {"reward": "beta,acoer", "beta": "0,0.01,0.05,0.1", "seed": "42,43"}


def tokens_generated(root: RunRoot) -> int:
    trained = sum(
        row["train/tokens"] * folder.spec.train.completions
        for folder in root.folders()
        for row in folder.rows()
    )
    copies = set(root.path.glob("*/evaluations/*/0/completions.jsonl.gz"))
    stored = set(root.path.rglob("completions.jsonl.gz")) - copies
    return round(trained + sum(row.get("tokens", 0) for path in stored for row in read_lines(path)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--stock-micro-batch", type=int, help="default: 32 for tiny, else 4")
    parser.add_argument("--keep", type=Path, help="leave the runs in this new folder")
    args = parser.parse_intermixed_args()
    settings = DEFAULT | dict(override.split("=", 1) for override in args.overrides)
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists, and finished runs would be skipped")
    with tempfile.TemporaryDirectory() as scratch:
        root, outcome = RunRoot(args.keep or Path(scratch, "runs")), Path(scratch, "stock.json")
        ours = measure([*SWEEPER, "-m", *map("=".join, settings.items()), f"root={root.path}"])
        ours["tokens"], folders = tokens_generated(root), root.folders()
        micro_batch = args.stock_micro_batch or (32 if folders[0].spec.profile == "tiny" else 4)
        baseline = Path(__file__).with_name("stock_trl.py")
        stock = measure([sys.executable, baseline, root.path, micro_batch, outcome])
        stock |= json.loads(outcome.read_text())
    speedup = round(stock["seconds"] / ours["seconds"], 2)
    if args.json:
        print(
            json.dumps({"speedup": speedup, "runs": len(folders), "sweeper": ours, "stock": stock})
        )
        return
    for name, figures in (("sweeper", ours), ("stock TRL", stock)):
        print(
            "{:10} {seconds:8.1f} s {tokens:12,} tokens {peak_memory_gb:6.1f} GB".format(
                name, **figures
            )
        )
    print(f"{speedup}x on {len(folders)} runs")


if __name__ == "__main__":
    main()
