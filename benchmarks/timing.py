"""Timing a command from outside, with the peak memory of all its processes."""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

SWEEPER = [sys.executable, "-m", "sweeper"]


def measure(command: Sequence[object], poll_seconds: float = 0.5) -> dict[str, float]:
    cpu_before, began, memory, gpu_memory = _child_cpu(), time.perf_counter(), 0, 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(poll_seconds)
                break
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                memory = max(memory, sum(member.memory_info().rss for member in family))
            gpu_memory = max(gpu_memory, _gpu_memory())
    if status:
        sys.exit(f"{' '.join(map(str, command))} ended with status {status}")
    figures = {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": _child_cpu() - cpu_before,
        "peak_memory_gb": memory / 1e9,
        "peak_gpu_memory_gb": gpu_memory / 1e9,
    }
    return {name: round(value, 2) for name, value in figures.items()}


def _child_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _gpu_memory() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return 2**20 * sum(map(int, subprocess.check_output(query).split()))
