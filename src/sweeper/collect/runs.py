"""A run as reports see it, whichever source it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeper.collect.history import STEP_SECONDS, all_metrics, reported_metrics
from sweeper.collect.shared_scores import SharedScores
from sweeper.evaluation.budgets.curve import BudgetCurve
from sweeper.evaluation.results import Result
from sweeper.evaluation.stats.collapse import NOT_TRAINED, Judgement, judge
from sweeper.evaluation.stats.selection import ReportedCheckpoint, reported_checkpoints
from sweeper.store.disk import disk_bytes
from sweeper.store.folder import RunFolder
from sweeper.store.spec import BUDGETS, PROBE, RunSpec
from sweeper.store.training_rows import INHERITED
from sweeper.store.usage import Usage, read_usage
from sweeper.training import metrics
from sweeper.training.rewards.traits import Traits
from sweeper.training.settings import PAPER

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Trained:
    """The training that one attempt recorded, whether or not a later one did it again."""

    steps: int = 0
    tokens: int = 0
    seconds: float = 0


@dataclass
class Run:
    id: str
    state: str
    """queued, running, finished, failed, interrupted, cancelled, stopped, or imported."""
    primary: str
    evaluations: list[Result]
    """The primary benchmark first, then the others, each in step order. Step 0 is the base."""
    schedule: list[int]
    """The steps at which the primary benchmark is due."""
    metrics: "pd.DataFrame" = field(repr=False)
    """The columns of `history` that are in memory. Those that reports use always are."""
    spec: RunSpec | None = field(default=None, repr=False)
    """None for a run that sweeper did not launch."""
    probes: dict[int, dict[str, Any]] = field(default_factory=dict, repr=False)
    """The monitorability probe's results, by step."""
    budgets: dict[int, BudgetCurve] = field(default_factory=dict, repr=False, compare=False)
    """The primary benchmark's results under token budgets, by step."""
    folder: Path | None = None
    notes: list[str] = field(default_factory=list)
    """Sentences that the report prints beside the verdict."""
    environments: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each attempt that did some work: its code, libraries, device and sampling engine."""
    trained: dict[int, Trained] = field(default_factory=dict, repr=False, compare=False)
    """By the attempt's number."""
    read_history: Callable[[], "pd.DataFrame"] | None = field(
        default=None, repr=False, compare=False
    )
    """Gives the whole history, if `metrics` is only a part of it."""
    view: str = field(default="", repr=False, compare=False)
    """Which evaluation settings of its folder these are; see `RunFolder`."""

    @property
    def name(self) -> str:
        """The id, followed by the view if it is not the first, as `RunFolder.name` gives it."""
        return f"{self.id}@{self.view}" if self.view else self.id

    @property
    def history(self) -> "pd.DataFrame":
        """Every metric, with one row for each training step, indexed by step."""
        if self.read_history:
            self.metrics, self.read_history = self.read_history(), None
        return self.metrics

    @property
    def is_baseline(self) -> bool:
        """Whether it needed no training. It then has one result of its own, and no seed."""
        return bool(self.spec and self.spec.baseline)

    @property
    def fork(self) -> int:
        """The steps that a branch has from its parent. Any other run has none."""
        return self.spec.fork if self.spec else 0

    @property
    def traits(self) -> Traits:
        return self.spec.reward.traits if self.spec else Traits()

    @property
    def reward(self) -> str | None:
        return self.spec.reward.name if self.spec and not self.is_baseline else None

    @property
    def trains_all_weights(self) -> bool:
        return bool(self.spec and self.spec.trains_all_weights)

    @property
    def recipe(self) -> str | None:
        """The recipe's name, such as `paper`."""
        if not self.spec or self.is_baseline:
            return None
        return self.spec.recipe.name if self.spec.recipe else PAPER

    @property
    def beta(self) -> float | None:
        return self.spec.reward.options.get("beta") if self.spec else None

    @property
    def seed(self) -> int | None:
        return self.spec.seed if self.spec and not self.is_baseline else None

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each benchmark and the probe, a hash of all that its results depend on."""
        return self.spec.keys if self.spec else {}

    @cached_property
    def disk_bytes(self) -> int | None:
        """Measured once, as is `usage`, so that a live page does not walk every folder again."""
        return disk_bytes(self.folder.resolve()) if self.folder else None

    @cached_property
    def usage(self) -> dict[int, Usage]:
        return read_usage(RunFolder(self.folder)) if self.folder else {}

    @cached_property
    def curve(self) -> list[Result]:
        """The primary benchmark's results."""
        return [result for result in self.evaluations if result.benchmark == self.primary]

    @cached_property
    def judgement(self) -> Judgement:
        if self.is_baseline:
            return NOT_TRAINED
        accuracies = {result.step: result.accuracy for result in self.curve}
        return judge(accuracies, self.schedule, self.state in ("finished", "imported"))

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def onset(self) -> int | None:
        return self.judgement.onset

    @cached_property
    def reported(self) -> list[ReportedCheckpoint]:
        """The checkpoints that the tables report."""
        if self.is_baseline and self.state != "finished":
            return []  # Its think tags are checked only after its first result is stored.
        return reported_checkpoints(self.curve, self.judgement, self.traits.reports_best, self.fork)

    def result(self, benchmark: str, step: int) -> Result | None:
        found = (r for r in self.evaluations if (r.benchmark, r.step) == (benchmark, step))
        return next(found, None)


def assemble(
    spec: RunSpec,
    state: str,
    rows: Iterable[Mapping[str, Any]],
    results: Iterable[Mapping[str, Any]],
    folder: Path | None = None,
    environments: Iterable[Mapping[str, Any]] = (),
    *,
    scores: SharedScores | None = None,
    only_reported: bool = False,
) -> Run:
    """Build a run from its record: the training rows of all attempts, and the stored results."""
    scores = scores or SharedScores()
    keys, schedule = spec.keys, spec.schedule
    due, rows = set(schedule), list(rows)
    current = {
        (result["benchmark"], result["step"]): result
        for result in results
        if keys.get(result["benchmark"]) == result["key"] and result["step"] in due
    }
    evaluations = [
        scores.result(current[benchmark.name, step])
        for benchmark in spec.evaluation.benchmarks
        for step in schedule
        if (benchmark.name, step) in current
    ]
    curve = [result for result in evaluations if result.benchmark == spec.primary.name]
    notes = []
    if state != "finished" and BUDGETS in keys and len(curve) == len(schedule):
        lacking = set(spec.final_evaluations(curve)) - current.keys()
        # A finished sweep keeps its verdicts while budgets are added to it.
        if {name for name, _ in lacking} == {BUDGETS}:
            notes.append(f"Only its accuracy under budgets is missing. That attempt is {state}.")
            state = "finished"
    return Run(
        id=spec.id,
        state=state,
        primary=spec.primary.name,
        evaluations=evaluations,
        schedule=schedule,
        metrics=reported_metrics(rows) if only_reported else all_metrics(rows),
        spec=spec,
        probes={step: dict(current[PROBE, step]) for step in schedule if (PROBE, step) in current},
        budgets={
            step: BudgetCurve.from_stored(current[BUDGETS, step])
            for step in schedule
            if (BUDGETS, step) in current
        },
        folder=folder,
        notes=notes,
        environments=[dict(environment) for environment in environments],
        trained=_trained(rows, spec.train.completions),
    )


def _trained(rows: Iterable[Mapping[str, Any]], completions: int) -> dict[int, Trained]:
    totals: dict[int, Trained] = defaultdict(Trained)
    for row in rows:
        total = totals[row["attempt"]]
        total.steps += 1
        total.tokens += round(completions * (row.get(metrics.TOKENS) or 0))
        total.tokens += round(row.get(metrics.RESAMPLE_TOKENS) or 0)
        total.seconds += row.get(STEP_SECONDS) or 0
    totals.pop(INHERITED, None)
    return dict(totals)
