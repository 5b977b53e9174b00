"""The cores and GPUs that this process may use, found without importing torch."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

_IDLE_BELOW_MIB = 2048


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    limits.append(int(os.environ.get("SLURM_CPUS_PER_TASK") or 0))
    with suppress(OSError, ValueError):  # a container's quota; "max" if it has none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        limits.append(max(1, quota // period))
    return min(filter(None, limits), default=1)


def requested_threads() -> int | None:
    """Give the user's own OMP_NUM_THREADS, whose first number is the one that torch reads."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else None


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def total_memory() -> int:
    limits = [psutil.virtual_memory().total]
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE") or 0) * 2**20)
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(filter(None, limits))


def gpus() -> list[str]:
    """Those that `CUDA_VISIBLE_DEVICES` names, or else the idle ones, or else all."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid,memory.used", "--format=csv,noheader,nounits"]
    reply = subprocess.run(query, capture_output=True, text=True, check=False)
    if reply.returncode:
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return [name for name in visible.split(",") if name.strip() not in ("", "-1")]
    used = dict(line.split(", ") for line in reply.stdout.splitlines())
    idle = [gpu for gpu, mib in used.items() if mib.isdecimal() and int(mib) < _IDLE_BELOW_MIB]
    return idle or list(used)


def gpu_memory() -> float | None:
    """Give the bytes of this machine's smallest GPU, or None if nvidia-smi does not say."""
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return min((int(line) * 2**20 for line in lines if line.strip().isdecimal()), default=None)
