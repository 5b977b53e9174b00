"""Turning a frozen cell into a branch of its parent, and refusing what a branch cannot change."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluation.data.problems import Source
from sweeper.evaluation.models.files import own_folder
from sweeper.evaluation.monitorability.settings import ProbeSettings
from sweeper.plan.branch_grid import BranchGrid, within
from sweeper.plan.datasets import Datasets, freeze_benchmarks
from sweeper.plan.inputs import Inputs
from sweeper.plan.parents import Fork
from sweeper.plan.schema import Config
from sweeper.store.folder import RunFolder
from sweeper.store.inheritance import check_curve, check_fork, has_yet_to_inherit
from sweeper.store.root import RunRoot
from sweeper.store.spec import ProblemSet, RunSpec

_FIXED = {
    ("model",): "its weights were trained with that model and prompt",
    ("train.lora.rank", "train.lora.alpha", "train.lora.targets"): "it goes on with that adapter",
    ("train.passes", "train.mini_batches", "train.trl.optim"): "it goes on with that optimiser",
    ("data", "train.prompts"): "it goes on from the parent's position in the training problems",
}
_CHOOSE_ALL_PROBLEMS = ("profile", "experiment", "data", "holdout")


class Branches:
    def __init__(self, grid: BranchGrid, inputs: Inputs, root: RunRoot) -> None:
        self._grid, self._inputs, self._root = grid, inputs, root
        self.parents_sweep = next(iter(grid.forks.values())).parent.run.sweep

    def check_model(self, config: Config) -> None:
        """Refuse another model before it is fetched. A folder is known later, by its content."""
        parent, name = self._fork(config).parent.run, config.model.name
        if name != parent.model.name and not own_folder(name):
            raise _refusal("model.name", parent, parent.model.name, name)

    def code_folders(self, config: Config) -> list[Path]:
        """Unless the reward is named again, a branch runs the parent's copy of its code."""
        if any(axis.key == "reward" for axis in self._grid.axes):
            return []
        fork = self._fork(config)
        return [RunRoot(fork.source.root).code(fork.parent.run.reward.version)]

    def datasets(self, config: Config, model: Path | None) -> Datasets | None:
        """Give the parent's stored problems, unless the command chooses others.

        The files that they came from may have been edited or moved since.
        """
        if self._grid.types(*_CHOOSE_ALL_PROBLEMS):
            return None
        fork, inputs = self._fork(config), self._inputs
        sources: Mapping[str, Source] = config.data
        data, benchmarks = fork.parent.run.data, fork.parent.run.evaluation.benchmarks
        if data.columns:
            sources = {data.name: _StoredColumns(root=fork.source.root, problems=data)}
        data = data.model_copy(update={"columns": None})
        self._take_over(fork, data)
        if self._grid.types("benchmark") and not config.holdout:
            benchmarks = inputs.once(freeze_benchmarks, inputs, config.benchmark, data, model)
        else:
            for benchmark in benchmarks:
                self._take_over(fork, benchmark)
        return Datasets(data, benchmarks, sources)

    def probe(self, config: Config) -> tuple[ProbeSettings | None, ProblemSet | None] | None:
        """Give the parent's probe and its problems, unless the command chooses others."""
        if self._grid.types(*_CHOOSE_ALL_PROBLEMS, "benchmark", "probe"):
            return None
        fork = self._fork(config)
        plan = fork.parent.run.evaluation
        if plan.probe_problems:
            self._take_over(fork, plan.probe_problems)
        return plan.probe, plan.probe_problems

    def freeze(self, spec: RunSpec, config: Config) -> tuple[RunSpec, RunFolder]:
        """Give the branch, and the folder from which it inherits."""
        fork = self._fork(config)
        if config.baseline.is_chosen:
            raise InputError(
                "A baseline is not trained, so it has no parent. Leave out one of the two."
            )
        spec = spec.model_copy(update={"parent": fork.parent})
        _check_changes(spec, fork.parent.run)
        spec = _with_later_controller(spec).with_id()
        if has_yet_to_inherit(spec, self._root.folder(spec.id)):
            self._inputs.once(check_fork, fork.source, spec.fork)
            check_curve(fork.source, spec)
        self._inputs.notes += _notes(spec, fork.parent.run)
        return spec, fork.source

    def _fork(self, config: Config) -> Fork:
        return self._grid.forks[str(config.parent)]

    def _take_over(self, fork: Fork, frozen: ProblemSet) -> None:
        if not self._inputs.frozen(frozen):
            root = RunRoot(fork.source.root)
            problems = fork.corrected.get(frozen.fingerprint) or root.problems(frozen)
            self._inputs.take_over(frozen, problems, root)


class _StoredColumns(Source):
    """The columns that a parent kept. They are read only if the branch's reward needs them."""

    root: Path
    problems: ProblemSet

    def other_columns(self) -> dict[str, dict[str, Any]]:
        stored = RunRoot(self.root).problems(self.problems)
        return {problem.text: dict(problem.columns) for problem in stored}


def _check_changes(spec: RunSpec, parent: RunSpec) -> None:
    if spec.trains_all_weights != parent.trains_all_weights:
        trained = "all the weights" if parent.trains_all_weights else "a LoRA adapter"
        raise InputError(
            f"{parent.id} trains {trained}, and so must its branch, which goes on with that "
            "optimiser. Leave out train.lora and its settings. To start a new run from these "
            "weights, use `sweeper export --merged` and model.name=."
        )
    then, now = parent.settings_in_full, spec.settings_in_full
    for name in dict.fromkeys([*then, *now]):
        if then.get(name) != now.get(name) and any(within(name, keys) for keys in _FIXED):
            raise _refusal(name, parent, then.get(name), now.get(name))
    if spec.train.steps <= spec.fork:
        raise InputError(
            f"A branch from step {spec.fork} has nothing to train with train.steps="
            f"{spec.train.steps}. Steps are counted on from the parent's, so raise train.steps."
        )


def _refusal(name: str, parent: RunSpec, then: object, now: object) -> InputError:
    reason = next(why for keys, why in _FIXED.items() if within(name, keys))
    return InputError(
        f"A branch cannot change {name}, because {reason}. {parent.id} has {then!r}, and this "
        f"command gives {now!r}."
    )


def _with_later_controller(spec: RunSpec) -> RunSpec:
    """Checks and tables count the controller's first step from the start of the run."""
    reward, first = spec.reward, spec.reward.traits.adapts_from_step
    if not first:
        return spec
    traits = reward.traits.model_copy(update={"adapts_from_step": first + spec.reward_start})
    return spec.model_copy(update={"reward": reward.model_copy(update={"traits": traits})})


def _notes(spec: RunSpec, parent: RunSpec) -> list[str]:
    if not spec.fork:
        return [
            f"Step 0 of {parent.id} is the base model, so a branch from it trains like a new run."
        ]
    notes = []
    if spec.reward_start == spec.fork:
        notes.append(
            "A reward that differs from the parent's starts at the fork, with no state, and its "
            "warm-up counts from there."
        )
    if spec.train.steps != parent.train.steps and spec.train.schedule != "constant":
        notes.append(
            f"At the fork, the learning rate moves to the {spec.train.schedule} schedule of "
            f"train.steps={spec.train.steps}."
        )
    return notes
