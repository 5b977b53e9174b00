"""The environment variables and the command with which workers and SLURM jobs start."""

import os
import sys
from pathlib import Path

from sweeper.launch.compile_cache import CompileCache

ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_OFFLINE": "1",
    "USE_HUB_KERNELS": "NO",  # an offline worker cannot fetch them
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    # vLLM's warm-up would compile these with nvcc. Seeded sampling and bfloat16 use neither.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_USE_DEEP_GEMM": "0",
    # A run on one node needs no address that other machines can reach. See `network_towards`.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "TRL_EXPERIMENTAL_SILENCE": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # Without these, glibc hands every large tensor back to the kernel and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
"""If a cluster has set these, Accelerate would wait for ranks that nobody starts."""
_RUN_MODULE = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def worker_environment(cache: CompileCache) -> dict[str, str]:
    """Give the whole environment of a process that loads a model. The user's own caches stay."""
    inherited = {name: value for name, value in os.environ.items() if name not in _RANK_VARIABLES}
    return cache.environment | inherited | ENVIRONMENT


def frozen_python(code: Path) -> list[str]:
    """Give a command like `python -m` that imports sweeper from the frozen copy in `code`.

    PYTHONPATH cannot do this, because a run root may have a colon in its name.
    """
    return [sys.executable, "-Puc", _RUN_MODULE, str(code)]


def code_environment(code: Path) -> dict[str, str]:
    """Give the variables for a process that `frozen_python` starts."""
    return {"PYTHONSAFEPATH": "1", "SWEEPER_CODE": code.name}
