"""Refusing what this machine cannot launch, before anything is fetched or written."""

import os
import shutil
from importlib.util import find_spec

from evaluation.errors import InputError
from sweeper.launch.slots import usable_gpus
from sweeper.plan.schema import Config
from sweeper.store.root import RunRoot


def preflight(config: Config) -> None:
    if config.dry_run:
        return
    root = RunRoot(config.root).path
    existing = next(path for path in (root, *root.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot keep runs in {root}: {existing} is no writable folder.")
    if config.run.engine.backend == "vllm" and not find_spec("vllm"):
        raise InputError("vLLM is not installed. In the checkout, run: pip install '.[vllm]'")
    if config.launcher == "local":
        usable_gpus(config.run)
    elif not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Submit from a login node, or use cluster=local.")
    elif "%" in str(root):
        raise InputError(f"SLURM reads the % in {root} as a pattern. Choose another root.")
