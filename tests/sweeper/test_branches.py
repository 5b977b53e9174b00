"""Branches, really trained from one small parent. Workers run in this process."""

import json
import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import factories
from commands import outcome
from sweeper import InputError, api
from sweeper.analysis import analyse
from sweeper.analysis.conditions import conditions_of
from sweeper.api import sweeps
from sweeper.cli.main import main
from sweeper.collect.columns import Columns
from sweeper.collect.folders import read_folders
from sweeper.collect.mirrored import History, read_histories
from sweeper.evaluation.graders.grader import GRADER_VERSION
from sweeper.store import upgrade
from sweeper.store.attempt import Attempt
from sweeper.store.folder import OPTIMISER
from sweeper.store.inheritance import resumable_steps
from sweeper.store.root import RunRoot
from sweeper.store.spec import Parent
from sweeper.tracking.entries import recorded_entries, run_config
from sweeper.training.arguments import lora_config
from sweeper.worker.context import WorkerContext
from sweeper.worker.life import RunLife

REWARD = """
from sweeper import Reward


class Counting(Reward):
    weight: float

    def __call__(self, batch):
        return batch.correct - self.weight * batch.reasoning / (100 + self.state.get("seen", 0))

    def update(self, batch):
        self.state["seen"] = self.state.get("seen", 0) + 1

    def metrics(self, batch):
        return {"seen": self.state.get("seen", 0), "step": batch.step}
"""
PARENT = {
    "name": "tree",
    "reward": "counting",
    "reward.weight": 2,
    "seed": 7,
    "train.steps": 6,
    "train.prompts": 1,
    "train.group_size": 4,
    "train.max_tokens": 40,
    "train.warmup": 0,
    "train.schedule": "cosine",
    "train.learning_rate": 0.003,
    "train.lora.targets": ["v_proj"],
    "train.lora.dropout": 0.1,
    "data.chains.counts": [8, 8, 0, 0, 0],
    "eval.every": 2,
    "benchmark": ["chains"],
    "benchmark.chains.counts": [4, 4, 0, 0, 0],
    "probe": None,
}


@dataclass
class Tree:
    home: Path
    context: WorkerContext | None = None

    @property
    def root(self):
        return RunRoot(self.home / "runs")

    def plan(self, parent, settings=None, grid=None, **options):
        given = {"root": str(self.root.path), "wandb.mode": "disabled", **(settings or {})}
        return api.plan(given | ({"parent": parent} if parent else {}), grid, **options)

    def queue(self, *arguments, **options):
        (folder,) = api.launch(self.plan(*arguments, **options)).plan.folders
        return self.root.folder(folder.name)

    def work(self, folder):
        spec = folder.spec
        self.context = self.context or WorkerContext(
            self.root, [spec], lora_config(spec.train.lora), 1
        )
        life = RunLife(self.context, Attempt.find(folder, folder.latest_attempt()))
        self.context.scheduler.run(iter([life.carry_out]), 1)
        assert folder.latest_status()[1].state == "finished", folder.log.read_text()
        return folder

    def train(self, *arguments, **options):
        return self.work(self.queue(*arguments, **options))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    tree = Tree(tmp_path_factory.mktemp("branches"))
    (tree.home / "mine/reward").mkdir(parents=True)
    (tree.home / "mine/reward/counting.yaml").write_text("_target_: counting.Counting\nweight: 1\n")
    (tree.home / "mine/counting.py").write_text(REWARD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
        patch.setattr(sweeps, "run_here", lambda *_: None)
        tree.parent = tree.train(None, PARENT, config_dir=tree.home / "mine")
        tree.wanted = outcome(tree.parent)
        for name in ("runs", "mine"):
            shutil.copytree(tree.home / name, tree.home / "saved" / name)
        yield tree


@pytest.fixture
def tree(grown):
    for name in ("runs", "mine"):
        shutil.rmtree(grown.home / name)
        shutil.copytree(grown.home / "saved" / name, grown.home / name)
    return grown


def column(folder, name):
    return [row.get(name) for row in folder.rows()]


def collapse_at(folder, onset):
    for step in folder.spec.schedule:
        path = folder.evaluation("chains", step) / "result.json"
        accuracy = 90.0 if step < onset else 50.0
        path.write_text(json.dumps(json.loads(path.read_text()) | {"accuracy": accuracy}))


def cancel(folder):
    Attempt.find(folder, folder.latest_attempt()).report(state="cancelled")


def test_an_unchanged_branch_equals_its_parent_even_once_that_is_removed(tree):
    branch = tree.queue("counting@2")
    (row,) = api.status(tree.root.path).dropna(subset="parent").itertuples()
    assert (row.state, row.step, row.parent) == ("queued", 2, f"{tree.parent.id}@2")
    assert row.accuracy == tree.parent.curve()[1].accuracy

    cancel(branch)
    api.plan_removal(tree.root.path, runs=[tree.parent.id]).carry_out()
    api.plan_cleaning(tree.root.path, checkpoints=True, optimisers=True).carry_out()
    assert tree.train("counting@2").id == branch.id != tree.parent.id
    assert outcome(branch) == tree.wanted
    assert column(branch, "attempt") == [0, 0, 2, 2, 2, 2]
    assert api.launch(tree.plan("counting@2")).actions == {"finished": 1}

    (run,) = read_folders([branch]).runs
    (cost,) = analyse([run]).cost.itertuples()
    assert (cost.steps, cost.redone_steps, cost.partly_recorded) == (4, 0, False)
    assert cost.benchmark_tokens == sum(8 * result.tokens for result in run.curve[2:])
    history = History("id", "name", "finished", list(recorded_entries(branch, 2, [])))
    (mirrored,) = read_histories([history], Columns()).runs
    assert (mirrored.curve, mirrored.trained) == (run.curve, run.trained)
    assert mirrored.history["train/reward"].equals(run.history["train/reward"])
    assert conditions_of([mirrored])[0].label == "counting, from counting at step 2"


def test_new_optimiser_settings_and_more_steps_apply_from_the_fork(tree):
    changes = {"train.steps": 8, "train.learning_rate": 0.001, "train.adam_betas": [0.5, 0.9]}
    branch = tree.train("counting@6", changes | {"train.weight_decay": 0.25})
    cosine = [0.0005 * (1 + math.cos(math.pi * step / 8)) for step in (6, 7)]
    assert column(branch, "train/learning_rate")[6:] == pytest.approx(cosine)
    saved = torch.load(branch.checkpoint(8) / OPTIMISER)
    group = saved["param_groups"][0]
    assert (group["betas"], group["weight_decay"]) == ((0.5, 0.9), 0.25)
    assert saved["state"][0]["step"] == 8
    assert column(branch, "reward/seen") == column(branch, "reward/step") == list(range(8))
    assert [result.step for result in branch.curve()] == [0, 2, 4, 6, 8]


def test_another_reward_starts_at_the_fork_and_goes_on_in_a_branch_of_the_branch(tree):
    branch = tree.train("counting@2", {"reward.weight": 3})
    assert column(branch, "reward/seen") == column(branch, "reward/step") == [0, 1, 0, 1, 2, 3]
    assert outcome(branch)["weights"] != tree.wanted["weights"]
    for step in (2, 4):
        assert outcome(tree.train(f"{branch.id}@{step}")) == outcome(branch)
    assert tree.plan("counting@4").runs[0].parent.run.id == tree.parent.id
    with pytest.raises(InputError, match=f"Write parent={tree.parent.id}@0"):
        tree.plan(f"{branch.id}@0")


def test_a_branch_inherits_what_is_not_typed_although_the_files_have_changed(tree):
    parent = tree.parent.spec
    (tree.home / "mine/counting.py").write_text(REWARD.replace("100", "200"))
    (tree.home / "mine/site.yaml").write_text("# @package _global_\ntrain:\n  max_grad_norm: 9\n")
    plan = tree.plan("counting@4", {"train.steps": 96, "train.max_tokens": 50})
    (spec,) = plan.runs
    assert spec.train == parent.train.model_copy(update={"steps": 96, "max_tokens": 50})
    assert (spec.seed, spec.reward, spec.evaluation) == (7, parent.reward, parent.evaluation)
    assert "train.max_grad_norm=1.0" in spec.overrides
    assert plan.config.step_scale == pytest.approx(0.16 * 6 / 192)

    plan = tree.plan("counting@4", grid={"reward": ["counting", "beta"], "seed": [7, 8]})
    edited, _, fixed, _ = plan.runs
    assert edited.reward.version != parent.reward.version
    assert (edited.reward.options, fixed.reward.options["beta"]) == ({"weight": 2}, 0)
    assert (plan.name, len({spec.id for spec in plan.runs})) == ("tree", 4)


def test_a_branch_has_its_parents_columns_and_grader_although_their_files_are_gone(tree, tmp_path):
    rows = [{"problem": f"Q {n} a +1", "answer": n + 1, "weight": n} for n in range(4)]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "plain.py").write_text("def same(answer, reference): return answer == reference")
    (tmp_path / "reward").mkdir()
    (tmp_path / "reward/weighed.yaml").write_text("_target_: weighed.reward")
    (tmp_path / "weighed.py").write_text(
        "def reward(batch): return batch.correct * batch.problems[0].columns['weight']"
    )
    settings = {"reward": "weighed", "data": "own", "benchmark": ["own"], "train.steps": 2}
    for group in ("data", "benchmark"):
        settings[f"{group}.own.path"] = str(tmp_path / "own.jsonl")
        settings[f"{group}.own.grader"] = "plain.same"
    parent = tree.queue(None, settings, config_dir=tmp_path)
    (tmp_path / "own.jsonl").unlink()
    (tmp_path / "plain.py").unlink()

    root = RunRoot(tmp_path / "elsewhere")
    plan = tree.plan(f"{parent.path}@0", {"root": str(root.path)})
    (spec,) = api.launch(plan).plan.runs
    assert (spec.data, spec.evaluation) == (parent.spec.data, parent.spec.evaluation)
    assert [problem.columns["weight"] for problem in root.problems(spec.data)] == [0, 1, 2, 3]
    assert all((root.code(each.version) / "plain.py").exists() for each in spec.grading_functions)
    other = tree.plan("weighed@0", {"reward": "beta", "benchmark": ["chains"]}).runs[0]
    assert (other.data.fingerprint, other.data.columns) == (spec.data.fingerprint, None)


def test_a_parent_of_an_earlier_grader_gives_its_corrected_references(tree, monkeypatch):
    stored = json.loads(tree.parent.spec_path.read_text())
    stored["evaluation"]["grader"] = 1
    tree.parent.spec_path.write_text(json.dumps(stored))
    monkeypatch.setattr(upgrade, "with_correction", lambda each: replace(each, reference="7"))
    branch = tree.train("counting@4", {"name": "later"})
    upgrade._benchmark.cache_clear()
    assert {problem.reference for problem in tree.root.problems(branch.spec.primary)} == {"7"}
    rows = branch.completions("chains", 2)
    assert [row["correct"] for row in rows] == [row["answer"] == "7" for row in rows]


def test_a_view_of_the_parent_gives_its_evaluation_settings(tree):
    view = tree.queue(
        None, PARENT | {"name": "other", "eval.seed": 1}, config_dir=tree.home / "mine"
    )
    plans = [tree.plan(f"{name}@2") for name in (view.id, view.name)]
    assert [plan.runs[0].evaluation.seed for plan in plans] == [0, 1]
    assert plans[0].runs[0].id == plans[1].runs[0].id


def test_cfg_shows_the_inherited_settings(tree, capsys):
    assert main([f"parent={tree.parent.path}@2", "--cfg", "job", "--package", "train"]) == 0
    assert "learning_rate: 0.003" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parent", "settings", "message"),
    [
        ("counting", {}, "names no step"),
        ("missing@2", {}, "There is no run 'missing'"),
        ("counting@3", {}, "no checkpoint at step 3. You can branch from: 0, 2, 4, 6"),
        ("counting@6", {}, "raise train.steps"),
        ("counting@2", {"train.lora.rank": 8}, "cannot change train.lora.rank"),
        ("counting@2", {"model": "qwen3-4b", "dry_run": True}, "cannot change model.name"),
        ("counting@2", {"model.dtype": "bfloat16"}, "cannot change model.dtype"),
        ("counting@2", {"train.prompts": 2}, "cannot change train.prompts"),
        ("counting@2", {"train.passes": 2}, "cannot change train.passes"),
        ("counting@2", {"holdout": 4}, "cannot change data"),
        ("counting@4", {"reward": "acoer", "reward.warmup": 2}, "at step 8.*Raise train.steps"),
    ],
)
def test_what_a_branch_cannot_do_is_refused(tree, parent, settings, message):
    with pytest.raises(InputError, match=message):
        tree.plan(parent, settings)


def test_a_checkpoint_that_cannot_be_resumed_is_refused(tree):
    (tree.parent.checkpoint(2) / OPTIMISER).write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"optimizer\.pt is damaged"):
        tree.plan("counting@2")
    branch = tree.queue("counting@4")
    removal = api.plan_cleaning(tree.root.path, optimisers=True)
    removal.carry_out()
    assert (resumable_steps(tree.parent), resumable_steps(branch)) == ([], [4])
    with pytest.raises(InputError, match=r"no optimiser at step 4.*train the run again"):
        tree.plan("counting@4", {"reward": "beta"})

    # Going back to before the fork would train the parent's steps under the branch's settings.
    cancel(branch)
    (branch.checkpoint(4) / OPTIMISER).unlink()
    with pytest.raises(InputError, match="No earlier checkpoint can be resumed"):
        tree.queue("counting@4")


def test_before_onset_is_the_last_good_step(tree):
    collapse_at(tree.parent, 99)
    with pytest.raises(InputError, match="has not collapsed, so it has no onset"):
        tree.plan("counting@before-onset")
    collapse_at(tree.parent, 6)
    both = tree.plan(None, grid={"parent": ["counting@4", "counting@before-onset"]})
    assert [spec.fork for spec in both.runs] == [4, 4]
    assert len({folder.id for folder in both.folders}) == 1
    assert len({folder.name for folder in both.folders}) == 2

    collapse_at(tree.parent, 2)
    branch = tree.train("counting@before-onset", {"run.keep_optimiser": False})
    assert (branch.spec.fork, resumable_steps(branch)) == (0, [])
    assert outcome(branch)["weights"] == tree.wanted["weights"]


def test_other_evaluation_settings_apply_to_the_inherited_steps_too(tree):
    branch = tree.train("counting@4", {"eval.seed": 1, "eval.every": 1})
    assert [result.step for result in branch.curve()] == [0, 2, 4, 5, 6]
    shutil.rmtree(tree.parent.checkpoint(2))
    with pytest.raises(InputError, match="The branch must evaluate it"):
        tree.plan("counting@4", {"eval.seed": 1, "reward": "beta"})


def test_inherited_steps_are_not_in_the_estimate(tree):
    early, late = (api.estimate(tree.plan(f"counting@{step}")) for step in (2, 4))
    assert early.training_tokens == pytest.approx(2 * late.training_tokens, rel=0.15)
    assert early.evaluation_tokens == pytest.approx(2 * late.evaluation_tokens, rel=0.15)
    moments = torch.load(tree.parent.checkpoint(6) / OPTIMISER)["state"].values()
    assert late.optimiser_bytes == sum(2 * each["exp_avg"].nbytes for each in moments)


def branch_of(parent, step, reward="acoer", before_onset=False, **run):
    branch = factories.make_run(reward, seed=parent.seed, **run)
    origin = Parent(run=parent.spec, step=step, before_onset=before_onset)
    spec = branch.spec.model_copy(update={"parent": origin}).with_id()
    return replace(branch, id=spec.id, spec=spec)


def test_branches_of_seeds_are_one_condition_and_never_join_other_runs():
    def parents(**changes):
        options = {"beta": 0.05}
        return [
            factories.make_run("beta", seed=seed, options=options, changes=changes)
            for seed in (1, 2)
        ]

    first, second = parents()
    runs = [first, second, *(factories.make_run("acoer", seed=seed) for seed in (1, 2))]
    steps = first.schedule[1:3]
    runs += [branch_of(*each, before_onset=True) for each in zip(parents(), steps, strict=True)]
    runs += [branch_of(parent, steps[0]) for parent in (first, second)]
    runs += [branch_of(parent, steps[0]) for parent in parents(**{"train.kl": 0.5})]
    origin = "from Fixed (β = 0.05)"
    assert {c.label: len(c.runs) for c in conditions_of(runs)} == {
        "ACOER": 2,
        f"ACOER, {origin} at step {steps[0]}": 2,
        f"ACOER, {origin} before onset": 2,
        f"ACOER, parent.train.kl = 0.5, {origin} at step {steps[0]}": 2,
        "Fixed, β = 0.05": 2,
    }
    assert run_config(runs[4].spec)["condition"] == "acoer from beta0.05@before-onset"


def test_a_branch_never_reports_its_parents_checkpoint_as_its_own():
    parent = factories.make_run("beta")
    falling = [90 - index for index in range(len(parent.schedule))]
    branch = branch_of(parent, parent.schedule[2], "grpo_acc", accuracies=falling)
    assert [checkpoint.step for checkpoint in branch.reported] == [parent.schedule[3]]


@given(st.data(), st.integers(1, 40), st.integers(1, 9), st.integers(1, 9), st.integers(1, 20))
def test_the_schedule_is_the_parents_up_to_the_fork(data, steps, every, own_every, more):
    parent = factories.make_spec(changes={"train.steps": steps, "evaluation.every": every})
    fork = data.draw(st.integers(0, steps))
    branch = factories.make_spec(
        changes={"train.steps": fork + more, "evaluation.every": own_every}
    )
    origin = Parent(run=parent, step=fork, before_onset=False)
    schedule = branch.model_copy(update={"parent": origin}).schedule
    assert schedule == sorted(set(schedule))
    assert [s for s in schedule if s <= fork] == [s for s in parent.schedule if s <= fork]
    assert [s for s in schedule if s > fork] == [s for s in branch.schedule if s > fork]


def test_an_attempt_that_only_evaluates_names_no_grader_of_the_training(tree):
    mine = tree.home / "mine"
    view = tree.train(None, PARENT | {"name": "other", "eval.seed": 1}, config_dir=mine)
    assert [each["grader"] for each in view.environments()] == [GRADER_VERSION, None]
