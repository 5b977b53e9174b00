"""Check a SLURM cluster: a tiny run on two nodes must match one on a single node.

The job on two nodes is requeued in the middle of a step, and has to resume. Both an adapter and all
the weights are trained. Overrides, such as `slurm.partition=gpu`, are passed on. Start this in a
folder that the nodes share. If the check fails, its runs are kept there.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sweeper.store.folder import RunFolder
from sweeper.store.root import RunRoot
from sweeper.store.training_rows import surviving_rows
from timing import SWEEPER

SHORT = [
    "profile=tiny",
    "cluster=slurm",
    "slurm.wait=true",
    "slurm.gpus=auto",
    "slurm.memory_gb=16",
    "run.device=gpu",
    "run.ranks=2",
    "reward=requeued",
    "train.lora={},null",
    "train.steps=8",
    "train.prompts=2",
    "eval.every=4",
    "benchmark=[chains]",
    "benchmark.chains.limit=20",
    "probe=null",
    "wandb.mode=disabled",
]
REQUEUED = """
import os
import subprocess
import time

from sweeper.launch.requeue import this_job
from sweeper.training.rewards import Acoer


class Requeued(Acoer):
    def update(self, batch):
        get = os.environ.get
        on_other_node = get("RANK", "0") == get("LOCAL_WORLD_SIZE")
        if on_other_node and batch.step == 5 and not get("SLURM_RESTART_COUNT"):
            subprocess.run(["scontrol", "requeue", this_job()], check=True)
            time.sleep(3600)
        super().update(batch)
"""
MOST_DIFFERENCE = 0.01
"""Between the two runs' weights, as a share of how far the last four steps moved them."""


def train(scratch: Path, nodes: int, overrides: list[str]) -> list[RunFolder]:
    root = RunRoot(scratch / str(nodes))
    by_key = {setting.partition("=")[0]: setting for setting in [*SHORT, *overrides]}
    command = [*SWEEPER, "-m", f"--config-dir={scratch}", *by_key.values()]
    command += [f"run.nodes={nodes}", f"root={root.path}"]
    print(f"Waiting for the jobs with run.nodes={nodes}. To follow them: sweeper watch {root.path}")
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"The runs with run.nodes={nodes} failed. They are in {root.path}.")
    return sorted(root.folders(), key=lambda folder: folder.id)


def compare(one: RunFolder, two: RunFolder) -> dict[str, object]:
    moved = np.linalg.norm(_weights(one, 8) - _weights(one, 4))
    difference = float(np.linalg.norm(_weights(one, 8) - _weights(two, 8)) / moved)
    checks = {
        "resumed": "starts at step 4" in two.log.read_text(),
        "same_weights": difference < MOST_DIFFERENCE,
        "same_training_tokens": _tokens(one) == _tokens(two),
        "same_reward_state": _reward_state(one) == _reward_state(two),
        "same_evaluations": one.results() == two.results(),
    }
    trained = "all weights" if one.spec.trains_all_weights else "adapter"
    return {"trained": trained, "weight_difference": difference, **checks}


def _weights(folder: RunFolder, step: int) -> np.ndarray:
    paths = sorted(folder.checkpoint(step).glob("*.safetensors"))
    return np.hstack([each.ravel() for path in paths for each in load_file(path).values()])


def _tokens(folder: RunFolder) -> list[float]:
    return [row["train/tokens"] for row in surviving_rows(folder.rows())]


def _reward_state(folder: RunFolder) -> str:
    return (folder.checkpoint(8) / "reward_state.json").read_text()


def main(overrides: list[str]) -> None:
    if not shutil.which("sbatch"):
        print("Skipped the check of several nodes: there is no sbatch here.")
        return
    scratch = Path(tempfile.mkdtemp(prefix="nodes-check-", dir=Path.cwd()))
    (scratch / "requeued.py").write_text(REQUEUED)
    (scratch / "reward").mkdir()
    (scratch / "reward/requeued.yaml").write_text(
        "_target_: requeued.Requeued\nwarmup: 2\nmin_budget: 8\n"
    )
    on_two, on_one = train(scratch, 2, overrides), train(scratch, 1, overrides)
    results = [compare(one, two) for one, two in zip(on_one, on_two, strict=True)]
    print(json.dumps(results, indent=1))
    if any(value is False for result in results for value in result.values()):
        sys.exit(f"Two nodes do not match one. The runs are in {scratch}.")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(sys.argv[1:])
