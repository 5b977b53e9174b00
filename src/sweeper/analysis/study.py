"""Splits runs into studies. A study's runs share one base evaluation, so they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from sweeper.analysis.conditions import Condition, conditions_of
from sweeper.analysis.differences import by_data_name, by_recipe, varying
from sweeper.analysis.labels import describe, distinct, grouped
from sweeper.analysis.layout import Layout
from sweeper.collect.runs import Run
from sweeper.evaluation.results import Result
from sweeper.evaluation.stats.early_warning import warning_step
from sweeper.evaluation.stats.flags import Flag, loss_flags
from sweeper.store.condition import evaluation_settings, settings_of
from sweeper.store.search_result import SearchResult
from sweeper.store.spec import RunSpec


@dataclass(frozen=True)
class StudyBenchmark:
    """A benchmark with the problems and sampling that some of the study's runs were scored with."""

    name: str
    key: str | None
    """The hash of all that its results depend on. An imported curve has none."""
    title: str
    label: str
    """Its name in frames and CSV columns. It is numbered if two benchmarks share a name."""
    problems: int | None = None
    samples: int | None = None
    old_title: str = ""
    """Its title before a layout renamed it."""


@dataclass(frozen=True)
class ReportContext:
    """What a study needs to know about the rest of its report."""

    runs: Sequence[Run]
    """The runs of all studies."""
    skipped: Sequence[str]
    search: SearchResult | None
    layout: Layout

    @cached_property
    def evaluation_differences(self) -> dict[str, list[str]]:
        """For each id that occurs more than once, the evaluation settings that differ."""
        by_id = grouped((run.spec for run in self.runs if run.spec), lambda spec: spec.id)
        return {
            run_id: varying([evaluation_settings(spec) for spec in specs])
            for run_id, specs in by_id.items()
            if len(specs) > 1
        }


class StudyRuns:
    """The runs of one study, with their conditions, labels, benchmarks and base results."""

    def __init__(self, runs: Sequence[Run], title: str, context: ReportContext) -> None:
        self.title, self.context = title, context
        differences = (context.evaluation_differences.get(run.id, ()) for run in runs)
        self.all_conditions = conditions_of(runs, list(dict.fromkeys(chain(*differences))))
        self.conditions = context.layout.arrange(self.all_conditions)
        """Those that the layout chooses, in its order and under its names."""
        self.runs = [run for condition in self.conditions for run in condition.runs]
        self.trained = [run for run in self.runs if not run.is_baseline]
        """The runs that have a curve and a verdict: all but the baselines."""
        self.spec: RunSpec | None = (self.runs or runs)[0].spec
        """One run's settings, for what all share: the model, primary benchmark and decoding."""
        search = context.search
        rerun = {*search.winner_runs, *search.default_runs} if search else set()
        self.search = search if any(run.id in rerun for run in self.runs) else None
        """The search whose winner and defaults these runs are."""
        self._conditions = {id(run): c for c in self.conditions for run in c.runs}
        self._flags = {id(run): loss_flags(run.evaluations) for run in self.trained}
        labels = [self.condition(run).label for run in self.runs]
        if len({run.seed for run in self.trained}) > 1:
            labels = [
                label if run.is_baseline else f"{label}, seed {run.seed}"
                for run, label in zip(self.runs, labels, strict=True)
            ]
        self._labels = dict(zip(map(id, self.runs), distinct(labels), strict=True))

    def label(self, run: Run) -> str:
        """No other run of the study has this label."""
        return self._labels[id(run)]

    def name(self, run: Run) -> str:
        """How the page's explorer refers to it: `Run.name`, but with no local path."""
        return run.name if run.spec else self.condition(run).method

    def condition(self, run: Run) -> Condition:
        return self._conditions[id(run)]

    def loss_flags(self, run: Run) -> list[Flag]:
        return self._flags.get(id(run), [])

    def warning_step(self, run: Run) -> int | None:
        return self._warning_steps.get(id(run))

    @cached_property
    def all_benchmarks(self) -> list[StudyBenchmark]:
        """The primary benchmark comes first. One name with two keys gives two benchmarks."""
        every = (benchmark for run in self.runs for benchmark in self._benchmarks_of(run))
        found = [same[0] for same in grouped(every, lambda b: (b.name, b.key)).values()]
        titles, labels = distinct([b.title for b in found]), distinct([b.name for b in found])
        names = self.context.layout.names
        return [
            replace(
                b, title=names.get(label, names.get(title, title)), label=label, old_title=title
            )
            for b, title, label in zip(found, titles, labels, strict=True)
        ]

    @cached_property
    def benchmarks(self) -> list[StudyBenchmark]:
        """Those that the layout chooses, in its order. If it has none of them, the primary one."""
        if not (names := self.context.layout.benchmarks):
            return self.all_benchmarks
        every = self.all_benchmarks
        chosen = (b for name in names for b in every if name in (b.label, b.title, b.old_title))
        return list(dict.fromkeys(chosen)) or [self.primary]

    @property
    def primary(self) -> StudyBenchmark:
        """Verdicts and curves come from it, even if the layout leaves out its columns."""
        return self.all_benchmarks[0]

    @property
    def leading(self) -> StudyBenchmark:
        """The primary benchmark if it is shown, and otherwise the first that is."""
        return self.primary if self.primary in self.benchmarks else self.benchmarks[0]

    def benchmark(self, run: Run, name: str) -> StudyBenchmark:
        """The benchmark that this run knows by this name."""
        return next(b for b in self.all_benchmarks if b.name == name and self.was_scored(run, b))

    @cached_property
    def shared_problems(self) -> dict[frozenset[StudyBenchmark], int]:
        """For each two benchmarks that have problems in common, how many."""
        return {
            frozenset((self.benchmark(run, b.name), self.benchmark(run, other))): count
            for run in self.runs
            if run.spec
            for b in run.spec.evaluation.benchmarks
            for other, count in b.shares
        }

    def result(self, run: Run, benchmark: StudyBenchmark, step: int) -> Result | None:
        return run.result(benchmark.name, step) if self.was_scored(run, benchmark) else None

    @cached_property
    def base(self) -> dict[StudyBenchmark, Result]:
        """The base model's results. Imported curves have them only if they all start alike."""
        base = {}
        for benchmark in self.all_benchmarks:
            starts = [self.result(run, benchmark, 0) for run in self.runs]
            first = next(filter(None, starts), None)
            if first and (self.spec or all(start == first for start in starts)):
                base[benchmark] = first
        return base

    def reference(self, run: Run, benchmark: StudyBenchmark) -> Result | None:
        """The result that a run's changes are measured against."""
        return self.base.get(benchmark) or self.result(run, benchmark, 0)

    @cached_property
    def probe_groups(self) -> list[list[Run]]:
        """The probed runs, grouped by the base model's probe result. Most studies have one."""
        groups: list[list[Run]] = []
        for run in (run for run in self.runs if 0 in run.probes):
            same = next((group for group in groups if group[0].probes[0] == run.probes[0]), None)
            if same:
                same.append(run)
            else:
                groups.append([run])
        return groups

    @cached_property
    def profiles(self) -> list[str]:
        return sorted({run.spec.profile for run in self.runs if run.spec})

    @cached_property
    def implied(self) -> list[str]:
        """The settings that labels leave out, as phrases such as `normalize = group`."""
        # A new name may hide a setting that differs, and the phrase would then be false.
        if any(condition.hides_settings for condition in self.conditions):
            return []
        return list(dict.fromkeys(phrase for c in self.conditions for phrase in c.implied))

    @cached_property
    def _warning_steps(self) -> dict[int, int | None]:
        return {
            id(run): warning_step(run.curve) if run.result(run.primary, 0) else None
            for run in self.trained
        }

    def was_scored(self, run: Run, benchmark: StudyBenchmark) -> bool:
        return run.keys.get(benchmark.name) == benchmark.key

    def _benchmarks_of(self, run: Run) -> list[StudyBenchmark]:
        if not run.spec:
            names = [run.primary, *(result.benchmark for result in run.evaluations)]
            return [StudyBenchmark(name, None, name, name) for name in dict.fromkeys(names)]
        return [
            StudyBenchmark(b.name, run.keys[b.name], b.title, b.name, b.size, b.samples)
            for b in run.spec.evaluation.benchmarks
        ]


def split_into_studies(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs of each study by its title, the largest study first."""
    by_key = grouped(runs, lambda run: (run.primary, run.keys.get(run.primary)))
    groups = [group for same_key in by_key.values() for group in _by_base_score(same_key)]
    groups.sort(key=lambda group: (-len(group), min(run.id for run in group)))
    return dict(zip(distinct([_title(group, groups) for group in groups]), groups, strict=True))


def _by_base_score(runs: list[Run]) -> list[list[Run]]:
    """Two run roots each evaluate the base model, and on a GPU their scores can differ."""
    if not runs[0].spec:
        return [runs]

    def score(run: Run) -> tuple[float, float] | None:
        base = run.result(run.primary, 0)
        return (round(base.accuracy, 3), round(base.tokens or 0, 2)) if base else None

    groups = grouped(runs, score)
    unscored = groups.pop(None, [])
    first, *others = list(groups.values()) or [[]]
    return [first + unscored, *others]


def _model_and_benchmark(run: Run) -> str:
    if not run.spec:
        return f"Imported curves of {run.primary}"
    return f"Model {run.spec.model.label} on {run.spec.primary.title}"


def _title(group: list[Run], groups: list[list[Run]]) -> str:
    """The model and benchmark. If another study has the same two, the settings that differ too."""
    start = _model_and_benchmark(group[0])
    similar = [other for other in groups if _model_and_benchmark(other[0]) == start]
    if len(similar) == 1 or not group[0].spec:
        return start
    specs = [run.spec for run in chain(group, *similar) if run.spec]
    every = by_data_name(specs, [by_recipe(spec, settings_of(spec)) for spec in specs])
    own = every[: sum(bool(run.spec) for run in group)]
    across = varying(every)
    labelled, of_rows = set(varying(own)), ("reward", "baseline")
    names = [name for name in across if name not in labelled and name.split(".")[0] not in of_rows]
    phrases = describe(own[0], [name for name in names if name in own[0]], {})
    return ", ".join([start, *phrases.values()])
