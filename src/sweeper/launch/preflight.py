"""Refusing what this machine cannot launch, before anything is fetched or written."""

import netrc
import os
import shutil
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from sweeper.errors import InputError
from sweeper.evaluation.sampling.settings import choose_backend
from sweeper.launch.allocation import require_nodes
from sweeper.launch.slots import usable_gpus
from sweeper.plan.schema import Config
from sweeper.store.disk import nearest_existing
from sweeper.store.root import RunRoot

NO_VLLM = "vLLM is missing, so sampling on a GPU will be slow. Run: pip install '.[vllm]'"
NO_WANDB_KEY = "W&B is online, but there is no key. Run `wandb login`, or set WANDB_API_KEY."


def preflight(config: Config) -> None:
    _check_gpus_per_node(config)
    if config.dry_run:
        return
    if config.launcher == "local":
        require_nodes(config.run.nodes)
    check_backend(config)
    root = RunRoot(config.root).path
    existing = nearest_existing(root)
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot keep runs in {root}: {existing} is not a writable folder.")
    if config.launcher == "local":
        usable_gpus(config.run)
    elif not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Submit from a login node, or use cluster=local.")
    elif special := set(str(root)) & set("%\\\n"):
        raise InputError(
            f"SLURM cannot write to {root}, which has a {min(special)!r}. Choose another root."
        )


def _check_gpus_per_node(config: Config) -> None:
    """A site file's `h100:1` would otherwise fail only after a long wait for several nodes."""
    run, (*kind, count) = config.run, str(config.slurm.gpus).split(":")
    on_several = config.launcher == "slurm" and run.nodes > 1 and run.device != "cpu"
    if on_several and count.isdecimal() and 0 < int(count) < run.ranks_per_node:
        enough = ":".join([*kind, str(run.ranks_per_node)])
        raise InputError(
            f"slurm.gpus={config.slurm.gpus} is for each node, which has {run.ranks_per_node} of "
            f"the run's ranks. Set slurm.gpus={enough}."
        )


def check_backend(config: Config) -> str:
    """Name the back end that will sample. SLURM jobs use this same Python environment."""
    run, lora = config.run, config.train.lora
    return choose_backend(
        run.engine,
        on_gpu=run.device != "cpu" and (config.launcher == "slurm" or bool(usable_gpus(run))),
        dtype=config.model.dtype,
        vllm_installed=find_spec("vllm") is not None,
        lora_rank=lora.rank if lora else None,
        lora_targets=lora.targets if lora else (),
        temperatures=[config.train.temperature, config.eval.temperature],
    )


def cautions(config: Config) -> list[str]:
    """List the warnings that the user should see before the runs start."""
    run = config.run
    notes = []
    if run.device == "gpu" and run.engine.backend == "auto" and not find_spec("vllm"):
        notes.append(NO_VLLM)
    if config.wandb.mode == "online" and not wandb_key():
        notes.append(NO_WANDB_KEY)
    return notes


def wandb_key() -> bool:
    """Whether a key is stored where the W&B client looks for one."""
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    with suppress(OSError, netrc.NetrcParseError):
        if any(login[0] == "user" for login in netrc.netrc(path).hosts.values()):
            return True
    return bool(os.environ.get("WANDB_API_KEY"))
