"""Starting the worker of `sweeper evaluate`, on this machine or in a SLURM job."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sweeper.errors import InputError
from sweeper.launch.compile_cache import CompileCache
from sweeper.launch.processes import BAD_INPUT, start_process
from sweeper.launch.queue import freeze_code
from sweeper.launch.single_job import Call, SingleJob
from sweeper.launch.slots import divide_machine
from sweeper.launch.slurm_script import run_resources
from sweeper.plan.released import check_checkpoint
from sweeper.plan.schema import Config
from sweeper.settings import digest
from sweeper.store import files
from sweeper.store.evaluation_job import EvaluationJob
from sweeper.store.root import RunRoot

MESSAGE = "sweeper: "
"""Marks the worker's own lines among what its libraries print."""


def run_evaluation(job: EvaluationJob, config: Config, on_message: Callable[[str], None]) -> None:
    """Carry out the job's tasks, and return when they are all done."""
    root = RunRoot(job.root)
    folder = root.shared / "evaluated" / "jobs" / digest([str(task.folder) for task in job.tasks])
    files.write(folder / "job.json", job.model_dump_json().encode())
    code = freeze_code(root)
    if config.launcher == "local":
        evaluate_here(folder, code, on_message)
        return
    call = Call.of(
        evaluate_on_node,
        str(folder),
        saves_to=[task.folder for task in job.tasks],
        max_requeues=config.slurm.max_requeues,
    )
    while not all(task.done for task in job.tasks):  # An outcome may be left from an earlier job.
        queued = SingleJob(folder)
        queued.start("evaluate", config.slurm, run_resources(config), code, call)
        on_message(
            f"Waiting for SLURM job {queued.id}. It goes on after Ctrl-C, and the same command "
            "finds it again."
        )
        queued.wait(on_message)


def evaluate_on_node(folder: str) -> None:
    """The job runs the frozen code, so this file is part of that copy."""
    evaluate_here(Path(folder), Path(__file__).parents[2], print)


def evaluate_here(folder: Path, code: Path, on_message: Callable[[str], None]) -> None:
    job = EvaluationJob.model_validate_json((folder / "job.json").read_bytes())
    if job.adapter:  # The command has left the hashing of large files to this machine.
        check_checkpoint(job.adapter)
    log = folder / "log.txt"
    (slot,), cache, line = divide_machine([job.spec]), CompileCache(), ""
    command = ["sweeper.worker.evaluate", str(folder / "job.json")]
    with (
        start_process(command, code, slot, cache, subprocess.PIPE, {}) as worker,
        log.open("ab") as kept,
    ):
        try:
            assert worker.stdout
            for output in worker.stdout:
                kept.write(output)
                line = output.decode(errors="replace").strip() or line
                if line.startswith(MESSAGE):
                    on_message(line.removeprefix(MESSAGE))
            status = worker.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            cache.release()
    if status == BAD_INPUT:
        raise InputError(line)
    if status:
        raise ChildProcessError(f"The evaluation failed: {line}\nIts output is in {log}.")
