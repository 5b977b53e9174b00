"""The sbatch script of a job: what it asks for, and how it starts the frozen code."""

import os
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sweeper.launch.environment import code_environment, frozen_python
from sweeper.plan.schema import Config, SlurmSettings
from sweeper.settings import digest
from sweeper.store import files, slurm

Options = Mapping[str, str | int | bool | None]
SETUP_FAILED = "A line of slurm.setup failed"
_NAME_FAILING_LINES = (
    f"trap '(( ${{#BASH_SOURCE[@]}} > 1 )) || echo \"{SETUP_FAILED}: $BASH_COMMAND\"' ERR"
)
_MODEL_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE")
"""A job needs these to find the fetched model, also where the cluster exports nothing."""
_ONE_TASK: Options = {"nodes": 1, "ntasks": 1}


def run_resources(config: Config) -> Options:
    """Give the sbatch options of a job that loads a model."""
    settings, gpus, nodes = config.slurm, config.slurm.gpus, config.run.nodes
    if gpus == "auto":
        gpus = 0 if config.run.device == "cpu" else config.run.ranks_per_node
    return {
        **({"nodes": nodes, "ntasks": nodes, "ntasks-per-node": 1} if nodes > 1 else {}),
        "partition": settings.partition,
        "constraint": settings.constraint,
        "gres": f"gpu:{gpus}" if gpus else None,
        "cpus-per-task": settings.cpus,
        "mem": f"{settings.memory_gb}G" if settings.memory_gb else None,
        "time": settings.minutes,
        "signal": f"USR2@{settings.warning_seconds}",
        **settings.options,
    }


def small_resources(settings: SlurmSettings, memory_gb: int, minutes: int) -> Options:
    """Give the sbatch options of a job that needs one CPU and no GPU."""
    return {
        "partition": settings.report_partition,
        "cpus-per-task": 1,
        "mem": f"{memory_gb}G" if settings.memory_gb else None,
        "time": minutes,
    }


def resources_hash(config: Config) -> str:
    """A pending job is replaced by a submission for which this differs."""
    return digest(config.slurm.model_dump(exclude={"wait", "report_partition"}), config.run)


def job_log(folder: Path, job: str) -> Path:
    return folder / f"{job}_0_log.out"


def new_script_path(folder: Path) -> Path:
    return folder / f"job-{uuid.uuid4().hex[:12]}.sh"


@dataclass(frozen=True)
class JobScript:
    path: Path
    """Where the script is kept. The job's output goes beside it."""
    name: str
    settings: SlurmSettings
    resources: Options
    code: Path
    command: Sequence[str]
    """A module of the frozen code, and its arguments."""
    jobs: int = 1
    after: Sequence[str] = field(default=())
    """Jobs that must end first."""

    def with_jobs(self, jobs: int) -> "JobScript":
        return replace(self, jobs=jobs)

    @property
    def options(self) -> list[str]:
        return _flags(self._options)

    @property
    def _options(self) -> Options:
        settings, is_array = self.settings, self.jobs > 1
        throttle = f"%{settings.throttle}" if settings.throttle else ""
        ours = ":".join(["afterany", *self.after]) if self.after else None
        conditions = filter(None, [ours, self.resources.get("dependency")])
        options = {
            "job-name": slurm.JOB_PREFIX + self.name,
            "account": settings.account,
            "qos": settings.qos,
            **_ONE_TASK,
            **self.resources,
            "array": f"0-{self.jobs - 1}{throttle}" if is_array else None,
            "dependency": ",".join(map(str, conditions)) or None,
            "output": str(job_log(self.path.parent, "%A_%a" if is_array else "%j")),
            "open-mode": "append",
            "requeue": True,
        }
        return {name: x for name, x in options.items() if x is not None and x is not False}

    @property
    def text(self) -> str:
        # submitit's executors call sbatch with no time-out, so only its script writer is used.
        from submitit.slurm.slurm import _make_sbatch_string

        caches = {name: os.environ[name] for name in _MODEL_CACHE_VARIABLES if name in os.environ}
        # srun inherits neither the CPUs (since SLURM 22.05) nor, on some clusters, the variables.
        step = {**_ONE_TASK, "cpus-per-task": self.resources["cpus-per-task"], "export": "ALL"}
        start = ["srun", "--unbuffered", *_flags(step)]
        if self._options["nodes"] != 1:
            start = ["exec"]  # It starts its own steps. See `signal_relay`.
        setup = self.settings.setup
        lines = [
            *_exports(caches),
            *([_NAME_FAILING_LINES, *setup, "trap - ERR"] if setup else []),
            *_exports(code_environment(self.code)),
        ]
        unset: dict[str, Any] = {"job_name": None, "time": None, "nodes": None, "wckey": None}
        return _make_sbatch_string(
            shlex.join([*start, *frozen_python(self.code), *self.command]),
            self.path.parent,
            setup=lines,
            signal_delay_s=0,
            stderr_to_stdout=True,
            use_srun=False,
            additional_parameters=dict(self._options),
            **unset,
        )

    def submit(self) -> str:
        """The options go on the command line too, where no SBATCH_* variable overrides them."""
        files.write(self.path, self.text.encode())
        return slurm.submit(self.path, self.options)


def _flags(options: Options) -> list[str]:
    return [f"--{name}" if x is True else f"--{name}={x}" for name, x in options.items()]


def _exports(variables: Mapping[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
