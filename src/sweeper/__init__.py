"""Sweeps of GRPO length rewards."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeper.runs import Run


def load_runs(source: str | Path, **columns: Any) -> "list[Run]":
    """The runs of a run root, a W&B project or a file, with their curves.

    For runs that sweeper did not launch, name the columns: `step="Step", accuracy="eval_acc"`.
    """
    from sweeper.collect.sources import load_runs

    return load_runs(source, **columns)
