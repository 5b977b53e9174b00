"""Time each command as users call it, on the runs of some tiny-profile run roots.

    python benchmarks/latency.py runs larger-runs

Each figure is the median of three calls, in seconds. The roots are copied first.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from sweeper.store.root import RunRoot
from timing import SWEEPER, measure


def commands(root: RunRoot, scratch: Path) -> dict[str, list[object]]:
    run, count = root.folders()[0].id, len(root.folders())
    grid = ["-m", "reward=beta,acoer", f"seed=range(0,{count // 2})", f"root={root.path}"]
    return {
        "--help": ["--help"],
        "dry run": [*grid, "dry_run=true"],
        "doctor": ["doctor", *grid[1:]],
        "status": ["status", root.path],
        "watch": ["watch", root.path],
        "logs": ["logs", run, root.path],
        "cancel": ["cancel", root.path],
        "report --json": ["report", root.path, "--json"],
        "report": ["report", root.path, "--out", scratch / "out"],
        "evaluate": ["evaluate", root.path / run],
        "export": ["export", run, root.path, "--out", scratch / "out"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("roots", nargs="+", type=Path)
    for source in parser.parse_args().roots:
        with tempfile.TemporaryDirectory() as scratch:
            root = RunRoot(shutil.copytree(source, Path(scratch, "runs")))
            print(f"{len(root.folders())} runs")
            for name, words in commands(root, Path(scratch)).items():
                seconds = []
                for _ in range(3):
                    seconds.append(measure([*SWEEPER, *words])["seconds"])
                    shutil.rmtree(Path(scratch, "out"), ignore_errors=True)
                print(f"  {name:14}{median(seconds):6.2f}", flush=True)


if __name__ == "__main__":
    main()
