"""A stand-in for a job: it writes made-up rows and results to a real run folder and its mirror.

python tests/mirrored_runs.py ROOT '{"mode": "online", "stop_at": 5, "ending": "kill"}' ...
"""

import json
import math
import os
import random
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

from evaluation.results import Result
from sweeper.spec import PROBE, RunSpec
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.owners import Owner
from sweeper.store.root import RunRoot
from sweeper.tracking.mirror import Mirror

PROJECT = "rewards"


def make_spec(run="beta-0.1", mode="offline", steps=8, every=4, sweep="first", extra=False):
    problems = {"fingerprint": "f", "size": 20, "title": "Sums", "samples": 1}
    benchmarks = [{"name": "sums", **problems}]
    benchmarks += [{"name": "hard", **problems, "fingerprint": "h"}] * extra
    return RunSpec.model_validate(
        {
            "id": run,
            "sweep": sweep,
            "profile": "tiny",
            "seed": 0,
            "model": {
                "name": "/home/private/models/base",
                "revision": "r",
                "dtype": "float32",
                "chat": False,
                "prompt": "{problem}",
                "think_open": "<think>",
                "think_close": "</think>",
            },
            "data": {"name": "sums", "fingerprint": "d", "size": 100},
            "reward": {
                "name": "beta",
                "target": "training.rewards.beta.Beta",
                "options": {"alpha": 0.3, "beta": 0.1},
                "version": "1",
                "title": "Beta",
            },
            "train": {
                "steps": steps,
                "prompts": 2,
                "group_size": 4,
                "max_tokens": 64,
                "temperature": 1,
                "kl": 0,
                "loss": "dapo",
                "normalize": "group",
                "learning_rate": 1e-3,
                "schedule": "constant",
                "warmup": 0,
                "weight_decay": 0,
                "adam_betas": [0.9, 0.99],
                "max_grad_norm": 1,
                "lora": {"rank": 4, "alpha": 8, "dropout": 0, "targets": "all-linear"},
                "micro_batch": 8,
                "activation_checkpointing": False,
            },
            "evaluation": {
                "every": every,
                "sampling": {"max_tokens": 64},
                "seed": 0,
                "batch_size": 8,
                "grader": 1,
                "benchmarks": benchmarks,
                "probe": None,
                "probe_problems": None,
            },
            "execution": {
                "engine": {"backend": "auto", "memory_share": 0.5},
                "ranks": 1,
                "pack": 1,
                "checkpoint_minutes": 0,
                "stop_collapsed_after": None,
                "grader_timeout": 5,
                "needs_gpu": False,
            },
            "wandb": {"mode": mode, "entity": None, "project": PROJECT},
            "overrides": ["reward=beta", "root=/home/private/runs"],
        }
    )


def make_row(step, attempt):
    draw = random.Random(f"{step} {attempt}")
    return {
        "step": step,
        **{f"train/metric_{number}": draw.random() for number in range(24)},
        "train/accuracy": 1.0,
        "train/loss": {2: math.nan, 3: -math.inf}.get(step, draw.random()),
        "group/accuracy": [1.0, draw.random(), math.nan],
    }


def make_result(spec, benchmark, step):
    """A curve that collapses at its last step."""
    solved = 4 if step == spec.train.steps else 16
    correct = [1.0] * solved + [0.0] * (20 - solved)
    tokens = [30.5 + number for number in range(20)]
    result = Result(benchmark, step, 5.0 * solved, 40.0, 35.0, 0.0, 0, correct, tokens, [None] * 20)
    return {**asdict(result), "key": spec.keys[benchmark]}


def play(root, start=0, stop_at=None, ending="finished", pause=0.0, wait_for=None, **settings):
    """One attempt, from the checkpoint at `start`. Returns the longest call to the mirror."""
    spec, root = make_spec(**settings), RunRoot(root)
    folder = root.folder(spec.id)
    attempt = Attempt.open(folder, folder.latest_attempt(), Owner.this_process(root.path), "test")
    attempt.freeze(spec)
    root.enrol(spec.sweep, [spec.id])
    attempt.report(state="running")
    mirror, waits = Mirror(folder, attempt.number), [0.0]

    def timed(call, *arguments):
        began = time.monotonic()
        call(*arguments)
        waits.append(time.monotonic() - began)

    for step in range(start, (stop_at or spec.train.steps) + 1):
        if step > start:
            timed(mirror.log_step, attempt.record(make_row(step, attempt.number)))
            time.sleep(pause)
        for benchmark in [name for name in spec.keys if name != PROBE] * (step in spec.schedule):
            result = make_result(spec, benchmark, step)
            attempt.write(folder.evaluation(benchmark, step) / "result.json", files.encode(result))
            timed(mirror.log_result, result)
        attempt.report(step=step)
    if not stop_at:
        timed(mirror.alert, "Accuracy dropped", "From 80 to 20.")
    while wait_for and not Path(wait_for).exists():
        time.sleep(0.05)
    if ending == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending != "superseded":
        attempt.report(state=ending)
    timed(mirror.close, ending)
    return max(waits)


if __name__ == "__main__":
    for options in sys.argv[2:]:
        play(sys.argv[1], **json.loads(options))
