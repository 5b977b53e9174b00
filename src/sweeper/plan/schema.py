"""What a resolved config must look like."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from sweeper.errors import InputError
from sweeper.evaluation.budgets.settings import MAX_BUDGETS, ForcedAnswer
from sweeper.evaluation.data.chains import ChainSource
from sweeper.evaluation.data.sources import TableSource
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.evaluation.monitorability.settings import ProbeSettings
from sweeper.evaluation.sampling.settings import Sampling
from sweeper.settings import Settings, digest
from sweeper.store.spec import BUDGETS, PROBE, Execution, WandbSettings
from sweeper.training.settings import TrainSettings

MAX_EVALUATIONS = 1000
MAX_SAMPLES = 1024
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""Text that may have been typed as digits."""
_NAME = re.compile(r"\w[\w.+-]{0,63}")
_OWN_SBATCH_OPTIONS = {
    "time": "use slurm.minutes",
    "cpus-per-task": "use slurm.cpus",
    "signal": "use slurm.warning_seconds",
    "array": "each run is a task of an array already. To run fewer at once, use slurm.throttle",
    "job-name": "sweeper finds its jobs by their names. To name the sweep, use name=",
    **dict.fromkeys(["requeue", "no-requeue"], "use slurm.max_requeues"),
    **dict.fromkeys(["output", "error", "open-mode"], "sweeper reads its jobs' output"),
    **dict.fromkeys(
        ["nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu"],
        "use run.ranks for several GPUs, and run.nodes to spread them over nodes",
    ),
    "wait": "use slurm.wait",
    "test-only": "use `sweeper doctor`",
    "clusters": "sweeper follows jobs on this cluster only. Log in to the other one",
    **dict.fromkeys(["wrap", "parsable", "quiet"], "sweeper writes and submits the script itself"),
}


class Scoring(Settings):
    title: Text
    samples: int = Field(ge=1, le=MAX_SAMPLES)


class TableBenchmark(TableSource, Scoring):
    pass


class ChainBenchmark(ChainSource, Scoring):
    pass


class EvalSettings(Sampling):
    every: int = Field(ge=1)
    seed: int
    batch_size: int = Field(ge=1)

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self.model_dump(include=set(Sampling.model_fields)))


def _without_nulls(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    values = {name: _without_nulls(value) for name, value in settings.items()}
    return {name: value for name, value in values.items() if value not in (None, {})}


class BaselineSettings(Settings):
    """What a baseline changes. Only the settings that are not null are kept."""

    title: Text | None = None
    adapter: dict[str, Any] = Field(default_factory=dict)
    model: dict[str, Any] = Field(default_factory=dict)

    @field_validator("model")
    @classmethod
    def _names_its_options(cls, model: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(model.get("template_options", {}), dict):
            raise ValueError("write each option as +baseline.model.template_options.NAME=VALUE")
        return model

    @property
    def is_chosen(self) -> bool:
        return bool(self.adapter or self.model)


class SlurmSettings(Settings):
    partition: Text | None
    account: Text | None
    qos: Text | None
    constraint: Text | None
    gpus: Annotated[int, Field(ge=0)] | str
    gpu_memory_gb: float = Field(gt=0)
    cpus: int = Field(ge=1)
    memory_gb: int = Field(ge=0)
    minutes: int = Field(ge=1)
    warning_seconds: int = Field(ge=1, le=65535)
    max_requeues: int = Field(ge=0)
    throttle: int | None = Field(ge=1)
    setup: list[str]
    options: dict[str, str | int | bool]
    report_partition: Text | None
    wait: bool | None

    @field_validator("options")
    @classmethod
    def _leave_ours_alone(cls, options: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        named = {key.replace("_", "-"): value for key, value in options.items()}
        for name, value in named.items():
            if not re.fullmatch(r"[a-z][a-z\d-]+", name) or "\n" in str(value):
                raise ValueError(
                    f"slurm.options.{name} must be a long sbatch option, without its leading "
                    "dashes, and with a value of one line"
                )
            for own, reason in _OWN_SBATCH_OPTIONS.items():
                if own.startswith(name):  # sbatch accepts the beginning of an option's name.
                    raise ValueError(f"slurm.options cannot set --{own}: {reason}")
        return named

    @model_validator(mode="after")
    def _leaves_time_to_work(self) -> Self:
        if self.warning_seconds >= 60 * self.minutes:
            raise ValueError("slurm.warning_seconds must be less than the limit, slurm.minutes")
        return self


class Config(Settings):
    # First, so that their errors are reported before those of the settings derived from them.
    beta: float = Field(ge=0)
    target_ratio: float = Field(gt=0, le=1)
    format_weight: float | None = Field(default=None, ge=0, le=1e6)
    seed: int = Field(ge=0, lt=2**32, strict=True)
    root: Text = Field(min_length=1)
    name: Text | None
    parent: Text | None
    dry_run: bool
    holdout: int = Field(ge=0)
    grader_timeout: float = Field(gt=0)
    launcher: Literal["local", "slurm"]
    model: ModelSettings
    baseline: Annotated[BaselineSettings, BeforeValidator(_without_nulls)] = BaselineSettings()
    data: dict[str, Annotated[TableSource | ChainSource, Field(discriminator="kind")]] = Field(
        min_length=1
    )
    benchmark: dict[
        str, Annotated[TableBenchmark | ChainBenchmark, Field(discriminator="kind")]
    ] = Field(min_length=1)
    reward: dict[str, Any]
    train: TrainSettings
    step_scale: float = Field(gt=0)
    eval: EvalSettings
    probe: ProbeSettings | None
    budgets: bool | list[int]
    forced_answer: ForcedAnswer
    run: Execution
    slurm: SlurmSettings
    wandb: WandbSettings

    @property
    def backend_settings(self) -> str:
        """Hash the settings, besides `run`, that decide whether a device can do the work."""
        temperatures = self.train.temperature, self.eval.temperature
        return digest(self.model, self.train.lora, self.baseline.is_chosen, temperatures)

    @field_validator("budgets", mode="before")
    @classmethod
    def _are_token_counts(cls, budgets: Any) -> Any:
        counts = isinstance(budgets, list) and all(type(n) is int and n >= 0 for n in budgets)
        if not (isinstance(budgets, bool) or (counts and 0 < len(budgets) <= MAX_BUDGETS)):
            raise ValueError(
                f"use true, false, or a list of 1 to {MAX_BUDGETS} token counts, such as [512,2048]"
            )
        return budgets

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str | None) -> str | None:
        if name is not None and not _NAME.fullmatch(name):
            raise ValueError("use up to 64 letters, digits, dots, dashes and underscores")
        return name

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.run.ranks % (nodes := self.run.nodes):
            raise ValueError(
                f"run.nodes={nodes} must divide run.ranks={self.run.ranks}, which counts the "
                f"devices on all nodes. For {self.run.ranks} on each, set "
                f"run.ranks={nodes * self.run.ranks}"
            )
        if nodes > 1 and self.slurm.options.get("no-kill"):
            raise ValueError("slurm.options cannot set --no-kill: a lost node must requeue the job")
        if self.train.completions % self.run.ranks:
            raise ValueError(
                f"run.ranks={self.run.ranks} must divide a step's {self.train.completions} "
                "completions (train.prompts × train.group_size)"
            )
        if (size := self.train.completions // self.train.mini_batches) % self.run.ranks:
            raise ValueError(
                f"run.ranks={self.run.ranks} must divide a mini-batch's {size} completions. "
                "Lower train.mini_batches, or raise train.prompts"
            )
        if self.train.depends_on_micro_batch and self.run.ranks > 1:
            raise ValueError(
                "train.loss=bnpo, train.trl.entropy_coef and train.trl.top_entropy_quantile act on "
                "each micro-batch, so several ranks would change the result. Use run.ranks=1"
            )
        if self.run.ranks > 1 and not self.train.lora and self.train.trl.optim == "adafactor":
            raise ValueError(
                "with train.lora=null, ranks share out each weight matrix, and train.trl.optim="
                "adafactor needs whole ones. Use run.ranks=1, or another optimiser"
            )
        if self.train.steps > MAX_EVALUATIONS * self.eval.every:
            raise ValueError(f"a run may have {MAX_EVALUATIONS:,} evaluations. Raise eval.every")
        for name in self.benchmark:
            if name in (PROBE, BUDGETS) or not _NAME.fullmatch(name):
                raise ValueError(f"'{name}' cannot name a benchmark. Choose another key")
        return self


@contextmanager
def validated(prefix: str = "") -> Iterator[None]:
    """Turn pydantic's errors into a line for each bad setting, under the name that users type."""
    try:
        yield
    except ValidationError as error:
        lines: dict[str, str] = {}
        for fault in error.errors():
            path = [str(part) for part in fault["loc"]]
            if path[:1] in (["data"], ["benchmark"]):
                del path[2:3]  # the source's kind
            key = prefix + ".".join(part for part in path if not re.search(r"[\[-]|^str$", part))
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                message = "there is no such setting"
            if not isinstance(fault["input"], dict):
                message = f"{key}={fault['input']}: {message[0].lower()}{message[1:]}"
            elif fault["type"] != "value_error":
                message = f"{key}: {message}"
            lines.setdefault(key, f"{message}.")
        raise InputError("\n".join(lines.values())) from None
