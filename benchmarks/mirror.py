"""The CPU time that the offline W&B mirror adds to a worker, its background process included.

Each figure is a difference between fresh processes that write synthetic runs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from timing import measure

JOB = Path(__file__).parents[1] / "tests" / "mirrored_runs.py"
RUNS, STEPS = 10, 1000


def added_seconds(runs: int, steps: int) -> float:
    seconds = []
    for mode in ("offline", "disabled"):
        options = [
            {"run": f"r{n}", "mode": mode, "steps": steps, "every": steps} for n in range(runs)
        ]
        with tempfile.TemporaryDirectory() as root:
            command = [sys.executable, JOB, root, *map(json.dumps, options)]
            seconds.append(measure(command, poll_seconds=60)["cpu_seconds"])
    return seconds[0] - seconds[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    one, many, long = added_seconds(1, 1), added_seconds(1 + RUNS, 1), added_seconds(5, STEPS)
    each_run = (many - one) / RUNS
    figures = {
        "import_and_start_seconds": round(one - each_run, 2),
        "each_run_seconds": round(each_run, 3),
        "each_step_milliseconds": round(1000 * (long - one - 4 * each_run) / (5 * STEPS), 2),
    }
    lines = (f"{name}: {value}" for name, value in figures.items())
    print(json.dumps(figures) if as_json else "\n".join(lines))


if __name__ == "__main__":
    main()
