"""A frozen run: all that a job needs, as stored in the run folder's `run.json`."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, PositiveInt

from sweeper.evaluation.budgets.settings import BUDGETS_VERSION, BudgetSettings
from sweeper.evaluation.data.problems import Problem
from sweeper.evaluation.graders.kinds import MATH, Function, is_function
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.evaluation.monitorability.settings import ProbeSettings
from sweeper.evaluation.results import Result
from sweeper.evaluation.sampling.settings import EngineSettings, Sampling
from sweeper.evaluation.stats.collapse import judge
from sweeper.evaluation.stats.selection import reported_checkpoints
from sweeper.settings import Settings, added, digest
from sweeper.store.baseline import Baseline
from sweeper.store.identity import SHIPPED_REWARDS
from sweeper.training.rewards.traits import Traits
from sweeper.training.settings import PAPER, Recipe, TrainSettings, added_defaults

FORMAT_VERSION = 2
MAX_RANKS = 64
PROBE = "probe"
"""The name under which the monitorability probe's results lie beside the benchmarks'."""
BUDGETS = "budgets"
"""The same for the primary benchmark's results under token budgets."""
BEFORE_ONSET = "before-onset"
BRANCH_MARK = "-from"
"""With the fork's step, the part of an id that shows a branch."""


class ProblemSet(Settings):
    name: str
    fingerprint: str
    """The hash of the problems, and the name of their copy under the run root."""
    size: int
    columns: str | None = added(None)
    """Likewise the hash and the name of their other columns, where a run keeps them."""
    graders: tuple[str, ...] = added(())
    """The graders of its problems, apart from the maths one."""

    @property
    def hashes(self) -> list[str]:
        """The names of its files under `shared/problems`."""
        return [self.fingerprint, *filter(None, [self.columns])]

    @property
    def grader_label(self) -> str:
        """Its graders as users name them."""
        return "+".join(Function.named(name).target for name in self.graders) or MATH

    @staticmethod
    def of(name: str, problems: Sequence[Problem]) -> "ProblemSet":
        content = digest([list(problem.stored.values()) for problem in problems])
        graders = tuple(sorted({problem.grader for problem in problems} - {MATH}))
        return ProblemSet(name=name, fingerprint=content, size=len(problems), graders=graders)


class Benchmark(ProblemSet):
    title: str
    samples: int
    overlap: int | None = None
    """How many of its problems are training problems too. Format 1 did not record it."""
    shares: tuple[tuple[str, int], ...] = added(())
    """The name of each earlier benchmark that has some of its problems, and how many."""


class RewardSpec(Settings):
    name: str
    target: str
    """The import path of the class or function."""
    options: dict[str, Any]
    version: str
    """A shipped reward's version number, or the hash of a user's code."""
    title: str
    traits: Traits = Field(default_factory=Traits)
    format_weight: float = added(1.0)
    needs_log_probs: bool = added(False)

    @property
    def label(self) -> str:
        """The name with the values of the defining options, as a run's id begins."""
        values = "".join(f"{self.options[name]}" for name in self.traits.defining_options)
        return re.sub(r"[^\w.]+", "_", self.name + values.removesuffix(".0"), flags=re.ASCII)[:48]


class EvaluationPlan(Settings):
    every: int
    sampling: Sampling
    seed: int
    batch_size: int
    grader: int
    grader_timeout: float
    benchmarks: list[Benchmark]
    """The first is the primary benchmark."""
    probe: ProbeSettings | None
    probe_problems: ProblemSet | None
    budgets: BudgetSettings | None = added(None)

    def keys(self, model: ModelSettings) -> dict[str, str]:
        """Hash all that the results depend on, for each benchmark, the probe and the budgets."""
        shared = model.identity(), self.sampling, self.seed, self.grader, self.grader_timeout
        keys = {b.name: digest(shared, b.fingerprint, b.samples) for b in self.benchmarks}
        if self.probe and self.probe_problems:
            keys[PROBE] = digest(shared, self.probe_problems.fingerprint, self.probe.identity())
        if self.budgets:
            keys[BUDGETS] = digest(keys[self.benchmarks[0].name], self.budgets, BUDGETS_VERSION)
        return keys


class WandbSettings(Settings):
    mode: Literal["offline", "online", "disabled"]
    entity: str | None
    project: str
    rollouts: bool = added(False)


class Execution(Settings):
    """How a run is carried out. None of it is part of the run's id."""

    device: Literal["auto", "cpu", "gpu"]
    ranks: int = Field(ge=1, le=MAX_RANKS)
    workers: PositiveInt | Literal["auto"]
    pack: PositiveInt | Literal["auto"]
    engine: EngineSettings
    checkpoint_minutes: float = Field(ge=0)
    stop_collapsed_after: int | None = Field(ge=1)
    rollouts_mb: float = added(0.0, ge=0)
    keep_optimiser: bool = added(True)
    nodes: int = added(1, ge=1, le=MAX_RANKS)

    @property
    def ranks_per_node(self) -> int:
        return self.ranks // self.nodes


class Parent(Settings):
    """Where a branch starts."""

    run: "RunSpec"
    step: int
    before_onset: bool
    """Whether the step was asked for as the last good one. That decides the branch's condition."""

    @property
    def label(self) -> str:
        """Such as `beta0.05@64`. It is the same for parents that differ only in their seed."""
        return f"{self.run.reward.label}@{BEFORE_ONSET if self.before_onset else self.step}"


class RunSpec(Settings):
    format: int = FORMAT_VERSION
    id: str
    sweep: str
    profile: str
    seed: int
    model: ModelSettings
    data: ProblemSet
    reward: RewardSpec
    train: TrainSettings
    recipe: Recipe | None = added(None)
    """None is `recipe=paper`."""
    evaluation: EvaluationPlan
    execution: Execution
    wandb: WandbSettings
    overrides: list[str]
    """The command-line overrides that give this run."""
    first_format: int = added(2)
    """The format under whose rules the run got its id."""
    baseline: Baseline | None = added(None)
    """If set, nothing is trained, and `seed`, `data`, `reward` and `train` have no effect."""
    parent: Parent | None = added(None)

    def with_id(self) -> "RunSpec":
        """Name the run by its reward, its seed, and the hash of all that decides its weights."""
        if self.baseline:
            return self.model_copy(update={"id": f"{self.baseline.name}-{digest(self.settings)}"})
        label = self.reward.label + (f"{BRANCH_MARK}{self.fork}" if self.parent else "")
        return self.model_copy(
            update={"id": f"{label}-s{self.seed}-{digest(self.settings, self.seed)}"}
        )

    @property
    def own_model(self) -> ModelSettings:
        """The model that gives the run's own results. Step 0 always comes from `model`."""
        return self.baseline.model if self.baseline else self.model

    @property
    def trains_all_weights(self) -> bool:
        return self.train.lora is None and not self.baseline

    @property
    def fork(self) -> int:
        """The steps that a branch has from its parent. Any other run has none."""
        return self.parent.step if self.parent else 0

    @property
    def reward_start(self) -> int:
        """The step from which this reward, with these options, has trained the run."""
        if not self.parent:
            return 0
        then, now = self.parent.run.reward, self.reward
        if (then.target, then.version, then.options) == (now.target, now.version, now.options):
            return self.parent.run.reward_start
        return self.fork

    @property
    def primary(self) -> Benchmark:
        return self.evaluation.benchmarks[0]

    @property
    def grading_functions(self) -> set[Function]:
        """The user's own graders. The probe's problems have those of the benchmarks."""
        graders = (
            name for each in (self.data, *self.evaluation.benchmarks) for name in each.graders
        )
        return set(map(Function.named, filter(is_function, graders)))

    @property
    def schedule(self) -> list[int]:
        """The steps at which the primary benchmark is due, from the base model to the last."""
        own = [*range(0, self.train.steps, self.evaluation.every), self.train.steps]
        if not self.parent:
            return own
        inherited = (step for step in self.parent.run.schedule if step <= self.fork)
        return [*inherited, *(step for step in own if step > self.fork)]

    @property
    def keys(self) -> dict[str, str]:
        return self.evaluation.keys(self.model)

    @property
    def evaluation_hash(self) -> str:
        """A hash of the evaluation settings. A new grader, or added budgets, leave it the same."""
        keys = self.evaluation.model_copy(update={"grader": 1, "budgets": None}).keys(self.model)
        # A step that was named in both ways is trained once, and has a view for each condition.
        named = [BEFORE_ONSET] if self.parent and self.parent.before_onset else []
        return digest(list(keys.items()), self.schedule, *named)

    def final_evaluations(self, curve: Sequence[Result]) -> list[tuple[str, int]]:
        """List the other benchmarks, the probe and the budgets, at each step that tables need."""
        judgement = judge({r.step: r.accuracy for r in curve}, self.schedule, finished=True)
        reported = reported_checkpoints(
            curve, judgement, self.reward.traits.reports_best, self.fork
        )
        steps = [0, *(checkpoint.step for checkpoint in reported)]
        return [(name, step) for name in list(self.keys)[1:] for step in steps]

    @property
    def recipe_label(self) -> str:
        return self.recipe.label(self.train) if self.recipe else PAPER

    @property
    def settings_in_full(self) -> dict[str, Any]:
        """`settings`, and also the training settings that are not hashed at their defaults."""
        own = self.settings
        if self.baseline:
            return own
        defaults = ((f"train.{name}", value) for name, value in added_defaults().items())
        missing = {name: value for name, value in defaults if name not in own}
        return own | missing | {"format_weight": self.reward.format_weight}

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the weights but the seed, under the names that users type."""
        model = {f"model.{name}": value for name, value in self.model.identity().items()}
        if self.baseline:
            return {"reward": None, **model, **self.baseline.settings}
        return {
            "reward": self.reward.name,
            "reward._target_": SHIPPED_REWARDS.get(self.reward.target, self.reward.target),
            "reward.version": self.reward.version,
            **{f"reward.{name}": value for name, value in self.reward.options.items()},
            **{f"train.{name}": value for name, value in self.train.identity().items()},
            **model,
            **self.reward.model_dump(include={"format_weight"}),
            **({"reward._columns_": self.data.columns} if self.data.columns else {}),
            "data": self.data.fingerprint,
            "grader": 1,  # A new grader gives no new id. Tables name a mix of graders.
            "grader_timeout": self.evaluation.grader_timeout,
            **({"parent": f"{self.parent.run.id}@{self.fork}"} if self.parent else {}),
        }
