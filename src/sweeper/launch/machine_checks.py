"""The checks of `sweeper doctor` that depend on the machine where they run."""

import json
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from filelock import FileLock

from sweeper.errors import InputError, counted
from sweeper.evaluation.models.files import frozen_folder
from sweeper.launch import allocation, hardware
from sweeper.launch.environment import frozen_python
from sweeper.launch.preflight import NO_VLLM
from sweeper.launch.slots import usable_gpus
from sweeper.launch.versions import check_versions
from sweeper.store.spec import Execution, RunSpec

Level = Literal["ok", "note", "FAIL"]
_CONNECT_SECONDS = 20
_ASK_TORCH = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from sweeper.launch.cuda import cuda_problem; print(cuda_problem() or '')"
)


def check_libraries() -> tuple[Level, str]:
    versions = check_versions()
    if versions.unmet:
        return "FAIL", f"Some libraries are missing or out of range. Run: {versions.fix}"
    if versions.unchecked:
        names = (pin.partition("=")[0] for pin in versions.unchecked)
        found = ", ".join(f"{name} {versions.installed[name]}" for name in names)
        return "FAIL", f"sweeper has not been checked with {found}. Run: {versions.fix}"
    main = [name for name in ("torch", "transformers", "trl", "vllm") if name in versions.installed]
    return "ok", ", ".join(f"{name} {versions.installed[name]}" for name in main) + ", as checked"


def check_devices(run: Execution) -> tuple[Level, str]:
    gpus = usable_gpus(run)
    if not gpus:
        return "ok", f"runs use the CPU; this machine has {counted(hardware.cores(), 'core')}"
    command = [sys.executable, "-Pc", _ASK_TORCH, str(Path(__file__).parents[2])]
    reply = subprocess.run(command, capture_output=True, text=True)
    if problem := (reply.stderr if reply.returncode else reply.stdout).strip():
        return "FAIL", problem.splitlines()[-1]
    if not find_spec("vllm"):
        return "note", NO_VLLM
    return "ok", f"CUDA works, with {counted(len(gpus), 'GPU')} and vLLM"


def check_node(root: str, frozen_spec: str) -> list[tuple[Level, str]]:
    """Check, inside a SLURM job, what a node may lack although the login node has it."""
    spec = RunSpec.model_validate_json(frozen_spec)

    def check_files() -> tuple[Level, str]:
        frozen_folder(spec.model)
        frozen_folder(spec.own_model)
        with FileLock(Path(root, "shared", "doctor", ".lock"), timeout=60):
            return "ok", "the model is in reach, and the run root can be written and locked"

    found: list[tuple[Level, str]] = []
    for check in (check_libraries, lambda: check_devices(spec.execution), check_files):
        try:
            found.append(check())
        except (InputError, OSError, NotImplementedError) as error:
            found.append(("FAIL", str(error)))
    return [(level, f"On {allocation.this_node()}: {text}") for level, text in found]


def check_nodes(root: str, frozen_spec: str) -> list[tuple[Level, str]]:
    """Check each node of the job, and that the others can connect to the first."""
    found = check_node(root, frozen_spec)
    if (count := RunSpec.model_validate_json(frozen_spec).execution.nodes) == 1:
        return found
    (_, address), *others = allocation.addresses(count).items()
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with socket.create_server(("", 0), family=family, dualstack_ipv6=both) as server:
        command = [*frozen_python(Path(__file__).parents[2]), __name__, root, frozen_spec]
        command += [address, str(server.getsockname()[1])]
        for node, _ in others:
            reply = subprocess.run(
                allocation.on_node(node, command), input="", capture_output=True, text=True
            )
            if reply.returncode:
                found.append(("FAIL", f"srun failed on {node}: {reply.stderr.strip()[-400:]}"))
            else:
                found += json.loads(reply.stdout.splitlines()[-1])
    return found


def _check_connection(address: str, port: int) -> tuple[Level, str]:
    start = f"On {allocation.this_node()}: the first node, {address},"
    try:
        socket.create_connection((address, port), _CONNECT_SECONDS).close()
    except OSError as error:
        return "FAIL", f"{start} is out of reach ({error}). The nodes need open TCP ports."
    return "ok", f"{start} is in reach"


if __name__ == "__main__":
    root, spec, address, port = sys.argv[1:]
    print(json.dumps([*check_node(root, spec), _check_connection(address, int(port))]))
