"""Check a GPU machine: a few steps of `profile=paper` at full size, with time and peak memory.

It needs no network. The model has Qwen3-1.7B's shape and random weights, so every completion runs
to the full 8,192 tokens: the worst case for a step. Evaluation is cut short.
Overrides are passed on.
"""

import json
import sys
import tempfile
from pathlib import Path

from sweeper.store.root import RunRoot
from timing import SWEEPER, measure

SHORT = [
    "data=chains",
    "benchmark=[chains]",
    "benchmark.chains.limit=16",
    "train.steps=2",
    "eval.max_tokens=128",
    "probe=null",
    "wandb.mode=disabled",
]


def main(overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, root = Path(scratch, "model"), RunRoot(Path(scratch, "runs"))
        if not any(override.startswith("model.name=") for override in overrides):
            measure([sys.executable, Path(__file__).with_name("random_qwen3.py"), model])
        settings = ["profile=paper", "cluster=local", f"model.name={model}", *SHORT, *overrides]
        by_key = {setting.partition("=")[0]: setting for setting in settings}
        try:
            whole = measure([*SWEEPER, *by_key.values(), f"root={root.path}"])
        except SystemExit:
            print(*(folder.log.read_text() for folder in root.folders()), file=sys.stderr)
            raise
        (folder,) = root.folders()
        names = ("train/seconds", "train/tokens", "train/peak_gpu_gb", "train/loss", "train/kl")
        steps = [{name: row.get(name) for name in names} for row in folder.rows()]
        environment = json.loads((folder.attempt(1) / "environment.json").read_text())
    print(json.dumps({**whole, "steps": steps, "environment": environment}, indent=1))


if __name__ == "__main__":
    main(sys.argv[1:])
