"""Every call to SLURM, with its time-out and its retries."""

import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.errors import InputError

JOB_PREFIX = "sweeper-"
_TRIES = 3
_DEFAULT_ARRAY_SIZE = 1001
_NO_ANSWER = re.compile(
    r"timed out|unable to contact|temporarily|connection|zero bytes|transport endpoint|standby",
    re.IGNORECASE,
)
_SUBMIT_LIMIT = re.compile(r"SubmitJob")
"""Part of each such reason, as in AssocMaxSubmitJobLimit and QOSMaxSubmitJobPerUserLimit."""
_USER_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SBATCH_ARRAY_INX", "SBATCH_WAIT")
"""These variables could hide a job from us, multiply it, or make a command wait."""
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")
_NEVER_STARTS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid|NotAllowed|NeverSatisfied"
    r"|Max\w*Per(Job|Node)|QOSMin"
)


class NoAnswer(InputError):
    """SLURM did not answer. It may still have done what it was asked."""


class Refused(InputError):
    """SLURM answered, and will not do it."""


class QueueFull(Refused):
    """The jobs would exceed a limit on how many may be submitted."""


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    reason: str
    script: Path

    @property
    def array(self) -> str:
        return self.id.partition("_")[0]

    @property
    def pending(self) -> bool:
        return self.state == "PENDING"

    @property
    def never_starts(self) -> bool:
        return self.pending and bool(_NEVER_STARTS.search(self.reason))

    @property
    def why_pending(self) -> str:
        if not self.pending or self.reason == "None":
            return ""
        if self.never_starts:
            return f"it cannot start ({self.reason}); submit again with other slurm.* settings"
        if "held" in self.reason.lower():
            return f"it is held ({self.reason}); run: scontrol release {self.id}"
        return f"it waits in SLURM's queue ({self.reason})"


def poll_seconds() -> float:
    """How long one answer from squeue serves."""
    return _seconds("SWEEPER_SLURM_POLL_SECONDS", 30)


def pause() -> None:
    """Wait between two looks at the files that jobs write."""
    time.sleep(min(5, max(0.1, poll_seconds())))


@dataclass
class Queue:
    """What squeue last said of one user's jobs. All the loops of a process share it."""

    user: int
    _jobs: dict[str, Job] | NoAnswer = field(default_factory=dict)
    asked: float = -math.inf
    gone: set[str] = field(default_factory=set)
    """Jobs that are known to have ended, so that their absence is no reason to ask again."""

    def jobs(self) -> dict[str, Job]:
        """Each job stands under its id, and also under the name that `unconfirmed_id` gives."""
        if time.monotonic() - self.asked >= poll_seconds():
            try:
                self._jobs = self._ask()
            except NoAnswer as error:
                self._jobs = error
            self.asked = time.monotonic()
        if isinstance(self._jobs, NoAnswer):
            raise NoAnswer(str(self._jobs))
        return self._jobs

    def forget(self) -> None:
        self.asked = -math.inf

    def _ask(self) -> dict[str, Job]:
        options = ["--noheader", "--array", "--all", f"--user={self.user}"]
        jobs = {}
        for line in _call(["squeue", *options, "--format=%i|%T|%r|%j|%o"]).splitlines():
            if len(row := line.split("|", 4)) == 5 and row[3].startswith(JOB_PREFIX):
                job = Job(row[0], row[1], row[2], Path(row[4]))
                jobs[job.id] = jobs[unconfirmed_id(job.script) + job.id.removeprefix(job.array)] = (
                    job
                )
        return jobs


_queues: dict[int, Queue] = {}


def queue(user: int | None = None) -> Queue:
    user = os.getuid() if user is None else user
    return _queues.setdefault(user, Queue(user))


def unconfirmed_id(script: Path) -> str:
    """Give the name that stands for a job's id when sbatch has not told the id."""
    return script.stem


def submit(script: Path, options: Sequence[str]) -> str:
    """Queue a script, whose name no other has, and give the id of its job or array."""

    def accepted_after_all() -> str | None:
        queue().forget()
        return next((job.array for job in queue().jobs().values() if job.script == script), None)

    try:
        reply = _call(["sbatch", "--parsable", *options, str(script)], settled=accepted_after_all)
    finally:
        queue().forget()
    # A site's wrapper around sbatch may print lines of its own.
    if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", reply, re.MULTILINE)):
        ids = [accepted_after_all()]
    if not ids[-1]:
        raise Refused(f"sbatch gave no job id: {reply.strip()}")
    return str(ids[-1])


def test_submission(options: Sequence[str]) -> None:
    """Raise `Refused` if sbatch would refuse a job with these options, or it could never start."""
    _call(["sbatch", "--test-only", *options, "--wrap=true"])


def cancel(jobs: Iterable[str]) -> None:
    if ids := sorted(jobs):
        queue().forget()
        _call(["scancel", "--quiet", *ids])


def requeue(job: str, give_up: Callable[[], bool]) -> None:
    """Try for longer than other calls do, since a run depends on it and no user is waiting."""
    _call(["scontrol", "requeue", job], 4 * _TRIES, lambda: "" if give_up() else None)


def in_grace_time(job: str) -> bool:
    """Whether the job has been chosen for preemption, and is still allowed to run."""
    reply = _call(["squeue", "--noheader", f"--jobs={job}", "--Format=State,PreemptTime"])
    return bool(re.match(r"RUNNING\s+\d", reply))


def jobs_of_user() -> int:
    """Count this user's jobs in the queue, whatever submitted them."""
    return len(_call(["squeue", "--noheader", "--all", "--me", "--format=%i"]).split())


def scripts_of_all_users() -> list[tuple[str, Path]]:
    """List every job in the queue with its script. This is costly, so no loop may call it."""
    lines = _call(["squeue", "--noheader", "--all", "--format=%A %o"]).splitlines()
    return [(job, Path(path)) for job, _, path in (line.strip().partition(" ") for line in lines)]


def max_array_size() -> int:
    config = _call(["scontrol", "show", "config"])
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", config)
    return max(1, min(map(int, limits), default=_DEFAULT_ARRAY_SIZE))


def node_addresses(nodes: str) -> dict[str, str]:
    """Give the address of each node in a list such as `gpu[1-4]`. A run depends on the answer."""
    reply = _call(["scontrol", "--oneliner", "show", "node", nodes], 4 * _TRIES)
    return dict(re.findall(r"^NodeName=(\S+) .*?\bNodeAddr=(\S+)", reply, re.MULTILINE))


def _call(
    command: Sequence[str], tries: int = _TRIES, settled: Callable[[], str | None] = lambda: None
) -> str:
    """Give a command's output. After a failure, `settled` may give it instead of another try."""
    timeout = _seconds("SWEEPER_SLURM_TIMEOUT_SECONDS", 20)
    for number in range(1, tries + 1):
        try:
            reply = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="surrogateescape",
                env=_environment(),
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            problem = f"no answer in {timeout:g} s"
        else:
            if not reply.returncode:
                return reply.stdout
            problem = " ".join(reply.stderr.split()) or f"status {reply.returncode}"
            if command[0] == "sbatch" and reply.returncode > 0 and not _NO_ANSWER.search(problem):
                kind = QueueFull if _SUBMIT_LIMIT.search(problem) else Refused
                raise kind(f"sbatch refused the job: {problem}")
        time.sleep(min(number, timeout / 4))
        if (output := settled()) is not None:
            return output
    raise NoAnswer(
        f"{command[0]} failed {tries} times: {problem}\nRepeat the command once SLURM answers."
    )


def _environment() -> dict[str, str]:
    """A job that is submitted from inside another must not inherit that job's resources."""
    unwanted = _USER_DEFAULTS + (("SLURM_", "SRUN_") if "SLURM_JOB_ID" in os.environ else ())
    return {
        name: value
        for name, value in os.environ.items()
        if name in _CLUSTER_VARIABLES or not name.startswith(unwanted)
    } | {"SLURM_TIME_FORMAT": "standard"}


def _seconds(variable: str, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text):
        raise InputError(f"{variable} must be a number of seconds, not '{text}'.")
    return float(text)
