"""The plan: each distinct run of a grid, frozen and checked before any starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluation.graders.grader import GRADER_VERSION
from sweeper.plan.baselines import as_baseline, freeze_baseline, only_for_training
from sweeper.plan.branch_grid import BranchGrid, grid_of
from sweeper.plan.branches import Branches
from sweeper.plan.budgets import freeze_budgets
from sweeper.plan.checks import check_model, check_run
from sweeper.plan.datasets import Datasets, freeze_datasets
from sweeper.plan.earlier_runs import EarlierRuns
from sweeper.plan.grid import Cell, Grid, key_of
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.inputs import Inputs
from sweeper.plan.placement import choose_views, free_name, usual_name
from sweeper.plan.probe import freeze_probe
from sweeper.plan.recipes import freeze_recipe, unused_notes
from sweeper.plan.reward_trial import Trial
from sweeper.plan.rewards import FrozenReward, freeze_reward
from sweeper.plan.schema import Config, validated
from sweeper.store.baseline import about_baseline
from sweeper.store.folder import RunFolder
from sweeper.store.root import RunRoot
from sweeper.store.spec import EvaluationPlan, RunSpec
from sweeper.training import reward_code
from sweeper.training.settings import PAPER
from sweeper.training.source_code import Files

_AXES = ("beta", "target_ratio")
_UNUSED_REWARD = {"_target_": "sweeper.training.rewards.Accuracy"}
_SWEEP_WIDE = (
    "root",
    "name",
    "dry_run",
    "launcher",
    "slurm",
    "run",
    "wandb",
    "budgets",
    "forced_answer",
)


@dataclass
class Plan:
    """The runs that a command asks for. Making a plan writes nothing under the run root."""

    cells: int
    root: RunRoot
    name: str
    config: Config
    """The first cell's, for what all cells have in common."""
    inputs: Inputs
    runs: list[RunSpec] = field(default_factory=list)
    """A run is listed once for each set of evaluation settings that the grid gives it."""
    folders: list[RunFolder] = field(default_factory=list)
    """The folder of each of `runs`, under the view that has those evaluation settings."""
    reward_files: dict[str, Files] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sources: dict[str, RunFolder] = field(default_factory=dict)
    """For each branch's id, the folder from which it inherits."""


def make_plan(
    app: HydraApp,
    overrides: Sequence[str],
    multirun: bool,
    preflight: Callable[[Config], None] = lambda config: None,
    values: Mapping[str, Sequence[Any]] | None = None,
    training: bool = True,
    fetch: bool = True,
) -> Plan:
    """Expand, freeze and check a grid.

    `preflight` may refuse the settings before anything is read or fetched. Without `training`, the
    plan is for an evaluation alone, and what only training needs is not checked. Without `fetch`,
    nothing is downloaded, as in a dry run.
    """
    grid = (grid_of if training else Grid)(app, overrides, multirun, values)
    app, cells = grid.app, grid.cells()
    with validated():
        configs = [Config.model_validate(cell.config) for cell in cells]
    first = configs[0]
    for key in _SWEEP_WIDE:
        if any(getattr(config, key) != getattr(first, key) for config in configs):
            raise InputError(f"'{key}' must be the same in every cell. Use one command for each.")
    for config in {config.backend_settings: config for config in configs}.values():
        preflight(config)
    root = RunRoot(first.root)
    folders = [*app.code_folders, *reward_code.user_folders(app.folders)]
    inputs = Inputs(root, fetch and not first.dry_run, folders, first.grader_timeout)
    plan = Plan(grid.size, root, "", first, inputs)
    branches = Branches(grid, inputs, root) if isinstance(grid, BranchGrid) else None
    if training and first.parent and not branches:
        raise InputError("A config file cannot set 'parent'. Give parent= on the command line.")
    name = first.name or usual_name(grid, cells[0], branches.parents_sweep if branches else None)
    earlier = EarlierRuns(root, plan.inputs, name)
    runs: dict[tuple[str, str], RunSpec] = {}
    for cell, config in zip(cells, configs, strict=True):
        if not training:  # The run's own reward may need data or code that is not at hand.
            config = config.model_copy(update={"reward": _UNUSED_REWARD})
        if branches:
            branches.check_model(config)
            spec = _freeze(
                plan, cell, config, [*branches.code_folders(config), *folders], app, branches
            )
            spec, source = branches.freeze(spec, config)
            plan.sources[spec.id] = source
        else:
            spec = _freeze(plan, cell, config, folders, app)
        if training and not branches:
            spec = earlier.recognise(spec, config, plan.reward_files.get(spec.reward.version, {}))
        if config.baseline.is_chosen:
            spec = _baseline_run(plan.inputs, cell, config, spec)
        trains = training and not spec.baseline
        check_run(plan.inputs, spec, config, trains, is_new=spec.id not in earlier.ids)
        runs.setdefault((spec.id, spec.evaluation_hash), spec)
    plan.reward_files |= inputs.code
    plan.folders = choose_views(root, list(runs.values()))
    plan.name = first.name or free_name(root, name, plan.folders, list(runs.values()))
    plan.runs = [spec.model_copy(update={"sweep": plan.name}) for spec in runs.values()]
    plan.notes = [*_grid_notes(grid, cells[0], plan), *dict.fromkeys(plan.inputs.notes)]
    return plan


def _freeze(
    plan: Plan,
    cell: Cell,
    config: Config,
    folders: list[Path],
    app: HydraApp,
    branches: Branches | None = None,
) -> RunSpec:
    inputs = plan.inputs
    model, folder = inputs.once(inputs.model, config.model)
    datasets: Datasets = (branches and branches.datasets(config, folder)) or inputs.once(
        freeze_datasets, inputs, config.data, config.benchmark, config.holdout, folder
    )
    train, tags = config.train, model.tags
    trial = Trial(
        inputs, datasets.training, datasets.column_sources, train.max_tokens, train.steps, tags
    )
    reward: FrozenReward = inputs.once(
        freeze_reward, cell.choices["reward"], config.reward, config.format_weight, trial, folders
    )
    if reward.files:
        plan.reward_files[reward.spec.version] = reward.files
    probe, probe_problems = (branches and branches.probe(config)) or inputs.once(
        freeze_probe, inputs, None if config.holdout else config.probe, config.benchmark, folder
    )
    evaluation = EvaluationPlan(
        every=config.eval.every,
        sampling=config.eval.sampling,
        seed=config.eval.seed,
        batch_size=config.eval.batch_size,
        grader=GRADER_VERSION,
        grader_timeout=config.grader_timeout,
        benchmarks=datasets.benchmarks,
        probe=probe,
        probe_problems=probe_problems,
        budgets=freeze_budgets(config, datasets, folder),
    )
    recipe = cell.choices.get("recipe") or PAPER
    spec = RunSpec(
        id="",
        sweep="",
        profile=cell.choices["profile"],
        seed=config.seed,
        model=model,
        data=reward.data,
        reward=reward.spec,
        train=config.train.without_unused(),
        recipe=inputs.once(freeze_recipe, app, recipe, cell.choices["profile"]),
        evaluation=evaluation,
        execution=config.run,
        wandb=config.wandb,
        overrides=[
            *app.flags,
            *(s for s in cell.overrides if key_of(s) not in ("root", "dry_run")),
        ],
    )
    return spec.with_id()


def _baseline_run(inputs: Inputs, cell: Cell, config: Config, spec: RunSpec) -> RunSpec:
    _, base_folder = inputs.once(inputs.model, config.model)
    preset = cell.choices.get("baseline")
    baseline, folder = inputs.once(
        freeze_baseline, inputs, config.baseline, preset, spec.model, base_folder
    )
    spec = as_baseline(spec, baseline)
    with about_baseline():
        check_model(inputs, spec, config, baseline.model, folder)
    return spec


def _grid_notes(grid: Grid, cell: Cell, plan: Plan) -> list[str]:
    notes = [
        f"No chosen reward reads '{axis.key}', so it has no effect."
        for axis in grid.axes
        if axis.key in _AXES and axis.key not in grid.read_keys
    ]
    notes += unused_notes((axis.key for axis in grid.axes), [spec.train for spec in plan.runs])
    baselines = sum(spec.baseline is not None for spec in plan.runs)
    if baselines == len(plan.runs) and any(only_for_training(axis.key) for axis in grid.axes):
        notes.append(
            "Every cell is a baseline, so nothing is trained. To train too, sweep over "
            "baseline=none,concise or baseline.model.name=null,MODEL."
        )
    elif baselines and len(plan.runs) < plan.cells:
        notes.append("A baseline is one run, whatever the rewards and seeds.")
    elif len(plan.runs) < plan.cells:
        notes.append("Cells that would train the same weights are one run.")
    if cell.choices.get("model") and cell.choices["profile"] == "tiny":
        notes.append(
            "This gives a real model the tiny profile's task and limits. For real problems, add "
            "profile=paper."
        )
    return notes
