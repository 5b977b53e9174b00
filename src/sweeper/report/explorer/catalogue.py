"""What the explorer can ask for. Each stored file has an address, which is no path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.examples import leading_runs, steps_pushing_wrong
from sweeper.analysis.labels import BASE, distinct, grouped
from sweeper.collect.runs import Run
from sweeper.store.evaluation_files import COMPLETIONS
from sweeper.store.folder import RunFolder
from sweeper.store.rollouts import kept_steps, step_path
from sweeper.store.root import RunRoot
from sweeper.store.spec import Benchmark

_FROM_WANDB = (
    "This run was read from W&B, which gives a report its scores, but no problems, completions or "
    "training groups. To read them, make the report from the run root."
)
_IMPORTED = "This is an imported curve. It has no problems, completions or training groups."


@dataclass(frozen=True)
class StoredFile:
    address: str
    path: Path


@dataclass
class Entry:
    run: Run
    study: StudyAnalysis
    key: str
    """The run's name, numbered if two roots have a run of that name."""

    @cached_property
    def folder(self) -> RunFolder:
        assert self.run.folder
        return RunFolder(self.run.folder, self.run.view)

    @cached_property
    def steps(self) -> dict[Benchmark, list[int]]:
        """The steps at which each benchmark has stored completions."""
        if not (self.run.spec and self.run.folder):
            return {}
        results = grouped(self.run.evaluations, lambda result: result.benchmark)
        return {
            benchmark: [result.step for result in results[benchmark.name]]
            for benchmark in self.run.spec.evaluation.benchmarks
            if benchmark.name in results
        }

    def kept_steps(self) -> dict[int, bool]:
        """For each training step whose groups were kept, whether an all-wrong one had a signal."""
        pushing = steps_pushing_wrong(self.run)
        return {step: step in pushing for step in kept_steps(self.folder)}

    def rollouts(self, step: int) -> StoredFile:
        return StoredFile(f"rollouts/{self.key}/{step}", step_path(self.folder, step))

    def base_key(self, benchmark: Benchmark) -> tuple[Path, str, str]:
        """Runs with the same key have copies of the same completions of the base model."""
        return self.folder.root, benchmark.name, self.run.keys[benchmark.name]


class Catalogue:
    """Building it reads no file."""

    def __init__(self, studies: Sequence[StudyAnalysis]) -> None:
        runs = [(run, study) for study in studies for run in study.runs]
        keys = distinct([study.name(run) for run, study in runs])
        self.entries = [Entry(*pair, key) for pair, key in zip(runs, keys, strict=True)]
        self._by_run = {id(entry.run): entry for entry in self.entries}
        self.leading = list(map(self.entry, leading_runs(studies)))
        self._bases: dict[tuple[Path, str, str], tuple[Entry, Benchmark]] = {}
        scored = [(entry, benchmark) for entry in self.entries for benchmark in entry.steps]
        # A run copies the base model's results after it has its own, so it may still lack them.
        for entry, benchmark in sorted(scored, key=lambda pair: 0 not in pair[0].steps[pair[1]]):
            self._bases.setdefault(entry.base_key(benchmark), (entry, benchmark))

    def entry(self, run: Run) -> Entry:
        return self._by_run[id(run)]

    def completions(self, entry: Entry, benchmark: Benchmark, step: int) -> StoredFile:
        """The base model's completions have one address for all the runs that share them."""
        if step == 0:
            entry, _ = self._bases[entry.base_key(benchmark)]
        folder = entry.folder.evaluation(benchmark.name, step, entry.run.keys[benchmark.name])
        return StoredFile(f"completions/{entry.key}/{benchmark.name}/{step}", folder / COMPLETIONS)

    def problems(self, entry: Entry, benchmark: Benchmark) -> StoredFile:
        path = RunRoot(entry.folder.root).problems_path(benchmark)
        return StoredFile(f"problems/{benchmark.fingerprint}", path)

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The completions and problems, by their address."""
        stored = [self.problems(*base) for base in self._bases.values()]
        stored += [
            self.completions(entry, benchmark, step)
            for entry in self.entries
            for benchmark, steps in entry.steps.items()
            for step in steps
        ]
        return {file.address: file.path for file in stored}

    def json(self) -> dict[str, Any]:
        """As templates/explorer/explorer.js reads it."""
        places = {key: place for place, key in enumerate(self._bases)}
        return {
            "benchmarks": [
                {
                    "name": benchmark.name,
                    "title": entry.study.benchmark(entry.run, benchmark.name).title,
                    "problems": self.problems(entry, benchmark).address,
                    "baseName": entry.study.context.layout.names.get(BASE, BASE),
                    "base": self.completions(entry, benchmark, 0).address,
                }
                for entry, benchmark in self._bases.values()
            ],
            "runs": [
                _described(entry)
                | {"evaluations": [[places[entry.base_key(b)], s] for b, s in entry.steps.items()]}
                for entry in self.entries
            ],
            "first": self.leading[0].key if self.leading else None,
        }


def _described(entry: Entry) -> dict[str, Any]:
    run, parent = entry.run, entry.run.spec and entry.run.spec.parent
    facts = {
        "key": entry.key,
        "name": entry.study.name(run),
        "label": entry.study.label(run),
        "study": entry.study.title,
        "onset": run.onset,
        "baseline": run.is_baseline,
        "parent": parent and {"id": parent.run.id, "step": parent.step},
        "lacks": None if run.folder else _FROM_WANDB if run.spec else _IMPORTED,
    }
    return {name: value for name, value in facts.items() if value}
