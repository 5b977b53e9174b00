"""Kill a run with SIGKILL at random moments, and compare its end with an undisturbed run's.

python tests/kills.py --kills 50 [OVERRIDE ...]
"""

import argparse
import json
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from commands import only_run, outcome, start, sweeper, wait_for
from sweeper.store.root import RunRoot


def kill_repeatedly(overrides: list[str], root: Path, kills: int, seed: int) -> int:
    """Launch and kill in turn, then let the run finish. Count the kills that hit it at work."""
    rng, hits = random.Random(seed), 0
    for attempt in range(1, kills + 1):
        launcher = start(*overrides, f"root={root}")
        wait_for(lambda: launcher.poll() is not None or _is_training(root, attempt), pause=0.005)  # noqa: B023
        if launcher.poll() is not None:
            break
        time.sleep(rng.uniform(0, 0.4))
        family = [psutil.Process(launcher.pid), *psutil.Process(launcher.pid).children(True)]
        hits += only_run(root).recorded_status(attempt).state == "running"
        # The launcher alone, or all at once. Either way nothing may live on.
        for victim in rng.choice([family[:1], family]):
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        launcher.communicate()
        wait_for(lambda: all(map(_is_gone, family)), seconds=30)  # noqa: B023
    sweeper(*overrides, f"root={root}")
    return hits


def _is_training(root: Path, attempt: int) -> bool:
    return any((f.attempt(attempt) / "metrics.jsonl").exists() for f in RunRoot(root).folders())


def _is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("overrides", nargs="*", default=["train.lora.dropout=0.05"])
    args = parser.parse_args()
    recipe = [
        *args.overrides,
        "train.kl=0.01",
        "eval.every=8",
        "benchmark.chains.limit=100",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        sweeper(*recipe, f"root={calm}")
        hits = kill_repeatedly(
            [*recipe, "run.checkpoint_minutes=0.002"], killed, args.kills, args.seed
        )
        wanted, got = outcome(only_run(calm)), outcome(only_run(killed))
        redone = len(only_run(killed).rows()) - len(got["rows"])
    identical = {part: got[part] == wanted[part] for part in wanted}
    print(json.dumps({"kills": hits, "steps_redone": redone, "identical": identical}))


if __name__ == "__main__":
    main()
