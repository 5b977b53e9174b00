"""Check a GPU machine: a few steps of `profile=paper` at full size, with time and peak memory.

It needs no network. The model has Qwen3-1.7B's shape and random weights, so nearly every completion
runs to the full 8,192 tokens, the worst case for a step. Such noise never repeats itself, so the
drafts show only what they cost. To see what they gain, pass `model.name=` a real model.

Each check that is named runs, or else all that this machine can do. Overrides are passed on.
"""

import json
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from sweeper.store.root import RunRoot
from timing import SWEEPER, measure

SHORT = [
    "profile=paper",
    "cluster=local",
    "reward=varied",
    "data=chains",
    "benchmark=[chains]",
    "benchmark.chains.limit=16",
    "train.steps=2",
    "probe=null",
    "wandb.mode=disabled",
]
CHECKS = {
    "vllm": ["run.engine.backend=vllm", "run.engine.drafts=true"],
    "vllm-without-drafts": ["run.engine.backend=vllm", "run.engine.drafts=false"],
    "full-weights": ["train.lora=null", "run.keep_optimiser=false"],
    "four-packed": [
        "run.engine.backend=transformers",
        "seed=1,2,3,4",
        "run.pack=4",
        "run.workers=1",
        "train.steps=1",
        "eval.max_tokens=128",
    ],
}
# Noise is never correct, and equal rewards would give no gradient to check.
VARIED = "def reward(batch):\n    return 1.0 * (batch.total.cumsum(1) > batch.total[:, :1])\n"
METRICS = [f"train/{name}" for name in ("seconds", "tokens", "peak_gpu_gb", "grad_norm", "kl")]


def run_check(scratch: Path, root: RunRoot, settings: list[str]) -> dict[str, Any]:
    by_key = {setting.partition("=")[0]: setting for setting in [*SHORT, *settings]}
    command = [*SWEEPER, "-m", f"--config-dir={scratch}", *by_key.values(), f"root={root.path}"]
    try:
        whole = measure(command)
    except SystemExit:
        logs = [folder.log for folder in root.folders()]
        for log in [*root.path.glob("shared/workers/*"), *logs]:
            print(log.read_text(errors="replace"), file=sys.stderr)
        raise
    folders = root.folders()
    steps = [{name: row.get(name) for name in METRICS} for f in folders for row in f.rows()]
    # Packed runs take their steps at the same time, so the slowest one's time is that of all.
    seconds = max(fmean(row["train/seconds"] for row in f.rows()) for f in folders) / len(folders)
    environment = json.loads((folders[0].attempt(1) / "environment.json").read_text())
    return {**whole, "seconds_a_run_step": seconds, "steps": steps, "environment": environment}


def main(arguments: list[str]) -> None:
    overrides = [argument for argument in arguments if argument not in CHECKS]
    possible = list(CHECKS) if find_spec("vllm") else ["full-weights", "four-packed"]
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not any(override.startswith("model.name=") for override in overrides):
            model = scratch / "model"
            measure([sys.executable, Path(__file__).with_name("random_qwen3.py"), model])
            overrides.append(f"model.name={model}")
        (scratch / "varied.py").write_text(VARIED)
        (scratch / "reward").mkdir()
        (scratch / "reward/varied.yaml").write_text("_target_: varied.reward")
        for name in [argument for argument in arguments if argument in CHECKS] or possible:
            results[name] = run_check(scratch, RunRoot(scratch / name), CHECKS[name] + overrides)
    print(json.dumps(results, indent=1))
    if not all(step["train/grad_norm"] > 0 for done in results.values() for step in done["steps"]):
        sys.exit("A step had no gradient.")


if __name__ == "__main__":
    main(sys.argv[1:])
