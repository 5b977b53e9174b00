"""Full fine-tuning outside the worker: the axis, memory and disk, labels, the store and export."""

import hashlib
import json
import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from commands import QUICK
from factories import make_baseline, make_run, make_spec, studies_of
from sweeper import api
from sweeper.analysis import analyse
from sweeper.analysis.differences import differences
from sweeper.api.sweeps import plan_with
from sweeper.cli.main import main
from sweeper.errors import InputError
from sweeper.evaluation.models import files as model_files
from sweeper.launch import hardware
from sweeper.launch.full_memory import FullMemory
from sweeper.launch.gpu_memory import sampling_share
from sweeper.launch.slots import divide_machine, slurm_packs
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.shape import PAPER_MODEL, PRESET_SHAPES, find_shape
from sweeper.report import wording
from sweeper.store import checkpoint_files
from sweeper.store.checkpoint_files import checkpoint_damage, weights_revision
from sweeper.store.disk import disk_bytes
from sweeper.store.recovery import plan_recovery
from sweeper.store.root import RunRoot
from sweeper.tracking.entries import run_config
from sweeper.tracking.grouping import grouping
from sweeper.tracking.public import public_spec

GB = 1e9
FULL = {"train.lora": None}
BOTH = "train.lora=null,{}"
SHORT = [*QUICK, "train.steps=4", "eval.every=2", "train.prompts=1", "reward=grpo_acc"]
PAPER = ["profile=paper", "cluster=slurm", "train.lora=null"]


def planned(root, *overrides):
    return plan_with(HydraApp([]), [*overrides, f"root={root}"], True)


def dry(root, *overrides):
    return planned(root, "dry_run=true", *overrides)


@pytest.fixture
def free_disk(monkeypatch):
    """The disk has room for anything, until a test sets `free`."""
    disk = SimpleNamespace(free=1e15)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    return disk


@pytest.fixture
def login_node(monkeypatch, free_disk):
    """It has sbatch and no model, and a test fails if it starts to download one."""

    def hub_folder(name, revision, fetch):
        assert not fetch, "the model is downloaded"
        raise InputError("not in the cache")

    monkeypatch.setattr(model_files, "hub_folder", hub_folder)
    monkeypatch.setattr("sweeper.plan.shape._config_folder", lambda model, fetch: 1 / 0)
    monkeypatch.setattr(shutil, "which", lambda name: name == "sbatch")


# The axis


def test_both_arms_are_one_axis_and_lora_keeps_its_id(tmp_path):
    def ids(*overrides):
        return [spec.id for spec in dry(tmp_path, *QUICK, *overrides).runs]

    (full,), (usual,), (low,) = ids("train.lora=null"), ids(), ids("train.lora.rank=8")
    assert ids("train.lora=null,{rank:8},{}") == [full, low, usual]
    assert (
        ids(BOTH, "train.lora.rank=8,16") == ids("train.lora.rank=8,16", BOTH) == [full, low, usual]
    )
    values = {"root": tmp_path, "dry_run": True}
    plan = api.plan(values, {"train.lora": [None, {}], "recipe": ["dapo"]})
    assert [spec.trains_all_weights for spec in plan.runs] == [True, False]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.lora=null", "train.lora.rank=8"], "'train.lora.rank' is a setting of LoRA"),
        (["train.lora.rank=8", "train.lora=null"], "'train.lora.rank' is a setting of LoRA"),
        (["train.lora=none"], "set train.lora=null to train all"),
        (["train.lora=false"], "set train.lora=null to train all"),
        (["train.lora=null", "train.lora.rnak=8"], "no setting 'train.lora.rnak'"),
        (["train.lora=null", "train.trl.optim=adafactor", "run.ranks=2"], "needs whole ones"),
    ],
)
def test_settings_that_cannot_go_with_it_are_refused(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        dry(tmp_path, *overrides)


def test_a_recipe_may_turn_lora_off(tmp_path):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe" / "whole.yaml").write_text("# @package _global_\ntrain:\n  lora: null\n")
    values = {"root": tmp_path / "runs", "dry_run": True, "train.lora.rank": 4}
    runs = api.plan(values, {"recipe": ["whole", "paper"]}, config_dir=tmp_path).runs
    assert [spec.train.lora and spec.train.lora.rank for spec in runs] == [None, 4]
    with pytest.raises(InputError, match="is a setting of LoRA"):
        api.plan(values | {"recipe": "whole"}, config_dir=tmp_path)


def test_only_the_lora_runs_are_packed(tmp_path):
    plan = dry(tmp_path, *QUICK, BOTH, "seed=1,2,3", "run.pack=3", "cluster=slurm")
    packs = slurm_packs(plan.runs, plan.config)
    sizes = Counter((pack[0].trains_all_weights, len(pack)) for pack in packs)
    assert sizes == {(True, 1): 3, (False, 3): 1}


# Memory and disk


def test_all_weights_are_counted():
    stored = load_file(model_files.TINY_FOLDER / "model.safetensors")
    assert find_shape(make_spec().model).weights == sum(each.size for each in stored.values())
    untied = PRESET_SHAPES["deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B"]
    assert untied.weights == pytest.approx(1.777e9, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "bytes_a_weight"),
    [
        ({}, 2 + 16),
        ({"train.kl": 0.001}, 2 + 16 + 4),
        ({"train.activation_checkpointing": False}, 2 + 16 + 2),
        ({"model.dtype": "float32"}, 4 + 16),
        ({"train.trl": {"optim": "sgd"}}, 2 + 8),
        ({"train.trl": {"optim": "adamw_torch"}}, 2 + 16 + 4),
    ],
)
def test_one_gpu_holds_the_sampler_and_the_training_state(changes, bytes_a_weight):
    usual = {"model.dtype": "bfloat16", "train.activation_checkpointing": True}
    shape = PRESET_SHAPES[PAPER_MODEL]
    memory = FullMemory.of(make_spec(changes=FULL | usual | changes), shape)
    assert memory.on_gpu().least == bytes_a_weight * shape.weights


@given(
    model=st.sampled_from(sorted(PRESET_SHAPES)),
    ranks=st.sampled_from([1, 2, 4, 8]),
    gpu=st.integers(16, 200),
    tokens=st.integers(64, 16384),
)
def test_what_fits_leaves_room_for_the_sampler_and_a_backward_pass(model, ranks, gpu, tokens):
    changes = {"model.name": model, "model.dtype": "bfloat16", "train.max_tokens": tokens}
    changes |= {"execution.ranks": ranks, "execution.engine.memory_share": None}
    spec = make_spec(changes=FULL | changes)
    memory = FullMemory.of(spec, find_shape(spec.model))
    if memory.on_gpu().likely <= gpu * GB and memory.least_sampler() < 0.7 * gpu * GB:
        for economy in (0, 9):
            sampler = sampling_share([spec], gpu * GB, 1, economy) * gpu * GB
            assert sampler >= 0.999 * memory.least_sampler()
            assert sampler + memory.state() + memory.activations(1) <= 0.901 * gpu * GB


def test_with_many_ranks_the_sampler_still_leaves_room_for_the_base_model_at_the_start():
    changes = {"model.name": "Qwen/Qwen3-4B", "model.dtype": "bfloat16", "execution.ranks": 64}
    spec = make_spec(changes=FULL | changes | {"execution.engine.memory_share": None})
    base = 2 * find_shape(spec.model).weights
    assert FullMemory.of(spec, find_shape(spec.model)).on_gpu().likely < 26 * GB
    assert sampling_share([spec], 26 * GB, 1, 0) * 26 * GB + base <= 0.901 * 26 * GB


def test_an_evaluation_keeps_no_room_for_training():
    changes = {"model.name": "Qwen/Qwen3-4B", "execution.engine.memory_share": None}
    assert sampling_share([make_spec(changes=FULL | changes)], 80 * GB, 1, 0, trains=False) > 0.69


def test_a_gpu_that_is_too_small_is_refused_with_the_ranks_that_fit(tmp_path, login_node):
    with pytest.raises(InputError, match=r"at least 88\.5 GB on each GPU.* run\.ranks=2,"):
        planned(tmp_path, *PAPER, "model=qwen3-4b")
    with pytest.raises(InputError, match=r"run\.ranks=8,"):
        planned(tmp_path, *PAPER, "model=qwen3-4b", "slurm.gpu_memory_gb=40")
    with pytest.raises(InputError, match=r"on the host.* Set slurm\.memory_gb=\d+"):
        planned(tmp_path, *PAPER, "run.ranks=2", "slurm.memory_gb=8")
    shown = "\n".join(dry(tmp_path, *PAPER, "model=qwen3-4b").notes)
    assert "A launch would be refused" in shown and "16.1 GB of weights" in shown
    assert " fit" not in "\n".join(dry(tmp_path, *PAPER, "model=qwen3-4b", "run.ranks=2").notes)
    assert "may not fit" in "\n".join(dry(tmp_path, *PAPER, "slurm.gpu_memory_gb=40").notes)


def test_a_disk_that_is_too_small_is_refused_before_the_download(tmp_path, login_node, free_disk):
    free_disk.free = 200 * GB
    with pytest.raises(InputError, match=r"keep_optimiser=false saves 165\.2 GB.* eval\.every="):
        planned(tmp_path, *PAPER, "seed=1,2")
    notes = dry(tmp_path, *PAPER, "seed=1,2", "run.keep_optimiser=false").notes
    assert not any(" fit" in note for note in notes)
    assert not list(tmp_path.iterdir())


def test_cpu_workers_are_counted_by_their_memory(monkeypatch):
    monkeypatch.setattr(hardware, "cores", lambda: 16)
    monkeypatch.setattr(hardware, "free_memory", lambda: int(128 * GB))
    specs = [make_spec(seed=n, changes=FULL | {"model.name": PAPER_MODEL}) for n in range(9)]
    assert len(divide_machine(specs)) in (1, 2)  # Each holds 24 bytes a weight, or 41 GB.


def test_it_costs_more_than_lora(tmp_path, free_disk):
    def cost(*overrides):
        return api.estimate(dry(tmp_path, *PAPER[:2], "run.pack=1", *overrides))

    lora, full = cost(), cost("train.lora=null")
    assert lora.gpu_hours < full.gpu_hours < cost(PAPER[2], "run.checkpoint_minutes=1").gpu_hours
    assert full.optimiser_bytes == pytest.approx(6 * 8 * 1.72e9, rel=0.01)


# Labels


def test_labels_name_both_arms_and_lora_is_the_reference():
    runs = [make_run(seed=seed, changes=arm) for seed in (1, 2) for arm in (FULL, {})]
    runs += [make_run("grpo_acc"), make_baseline()]
    (study,) = studies_of(runs)
    labels = {condition.label: len(condition.runs) for condition in study.conditions}
    both = {"ACOER, full fine-tuning": 2, "ACOER, LoRA": 2}
    assert labels == both | {"GRPO-acc, LoRA": 1, "Concise prompt": 1}
    assert set(study.comparisons.against) == {"ACOER, LoRA"}
    for name in ("train.lora=null", "fine_tuning=full"):
        (chosen,) = analyse(runs, layout={"rows": [name]}).studies[0].conditions
        assert chosen.label == "ACOER, full fine-tuning"
    phrases = differences([run.spec for run in runs[:2]]).phrases
    assert phrases == [["fine_tuning=full"], ["fine_tuning=LoRA"]]


def test_a_study_with_one_arm_says_so_in_its_captions_and_not_its_labels():
    for changes in (FULL, {}):
        (study,) = studies_of([make_run(changes=changes), make_baseline()])
        assert study.conditions[0].label == "ACOER"
        assert ("full fine-tuning" in wording.protocol(study)) == bool(changes)


def test_wandb_keeps_the_arms_apart_and_lora_with_its_earlier_uploads():
    full, lora = (run_config(make_spec(changes=arm)) for arm in (FULL, {}))
    assert (full["condition"], full["fine_tuning"]) == ("acoer (full fine-tuning)", "full")
    assert public_spec(make_spec(changes=FULL)).trains_all_weights
    earlier = {key: value for key, value in lora.items() if key != "fine_tuning"}
    assert grouping([lora, earlier]) == grouping([lora])


# A real sweep


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Two commands with one name give each arm its own learning rate."""
    root = tmp_path_factory.mktemp("full")
    for arm in ([], ["train.lora=null", "train.learning_rate=1e-4"]):
        assert main([*SHORT, *arm, "model.dtype=bfloat16", "name=arms", f"root={root}"]) == 0
    return root


def full_run(root):
    return next(run for run in RunRoot(root).runs() if run.spec.trains_all_weights)


@pytest.fixture
def copied(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "runs")


@pytest.fixture
def hashed(monkeypatch):
    """Every tensor file counts as large, and this counts how often each is hashed."""
    counts, file_digest = Counter(), hashlib.file_digest

    def counting(file, name):
        if "/checkpoints/" in file.name and not file.name.endswith((".json", "scheduler.pt")):
            counts[file.name.partition("/checkpoints/")[2]] += 1
        return file_digest(file, name)

    monkeypatch.setattr(checkpoint_files, "_LARGE_BYTES", 100_000)
    monkeypatch.setattr(hashlib, "file_digest", counting)
    return counts


def spoil(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def unfinish(run):
    """Leave the run as it was when it had saved its second step."""
    for path in (run.checkpoint(4), *run.evaluations_at(4)):
        shutil.rmtree(path)
    (run.attempt(1) / "status.json").unlink()


def test_two_commands_give_one_table(swept):
    table = (RunRoot(swept).report_folder("arms") / "summary.md").read_text().replace("\\", "")
    assert "GRPO-acc, full fine-tuning, learning_rate = 0.0001" in table
    assert "GRPO-acc, LoRA, learning_rate = 0.0006" in table


def test_the_plan_states_the_size_of_a_checkpoint(swept):
    run = full_run(swept)
    stated = 12 * find_shape(run.spec.model).weights
    assert disk_bytes(run.checkpoint(4)) == pytest.approx(stated, rel=0.05)


def test_a_finished_sweep_needs_no_disk_and_no_memory(swept, free_disk, monkeypatch):
    free_disk.free = 0
    monkeypatch.setattr(hardware, "total_memory", lambda: 1000)
    again = [*SHORT, "train.lora=null", "train.learning_rate=1e-4", "model.dtype=bfloat16"]
    assert list(api.preview(planned(swept, *again)).action) == ["finished"]
    with pytest.raises(InputError, match=r"does not fit: .* on the host"):
        planned(swept, *again, "seed=42,43")


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "config.json"])
@pytest.mark.parametrize("checksums", [True, False])
def test_a_file_that_is_cut_short_or_lost_is_found_without_hashing(name, checksums, copied, hashed):
    run = full_run(copied)
    path = run.checkpoint(2) / name
    if not checksums:
        (run.checkpoint(2) / "checksums.json").unlink()
        assert not checkpoint_damage(run, 2, to_train=True)
    path.write_bytes(path.read_bytes()[:-50])
    assert checkpoint_damage(run, 2, to_train=True, quick=True).path == path
    path.unlink()
    assert checkpoint_damage(run, 2, to_train=True, quick=True).fault == "is missing"
    assert not hashed


def test_only_the_worker_hashes_large_files_and_only_once(copied, hashed):
    run = full_run(copied)
    api.evaluate(run.path)
    planned(copied, f"parent={run.id}@2", "train.learning_rate=1e-5")
    unfinish(run)
    assert list(api.preview(planned(copied, *run.spec.overrides)).action) == ["resume"]
    api.status(copied), api.list_runs(copied), api.plan_cleaning(copied, checkpoints=True)
    assert not hashed
    assert plan_recovery(run).step == plan_recovery(run).step == 2
    assert hashed == {"2/model.safetensors": 1, "2/optimizer.pt": 1}
    spoil(run.checkpoint(2) / "model.safetensors")
    assert plan_recovery(run).step == 0


def test_evaluate_and_export_refuse_damaged_weights(copied, hashed, tmp_path):
    run = full_run(copied)
    assert weights_revision(run.checkpoint(4)) == model_files.content_revision(run.checkpoint(4))
    spoil(run.checkpoint(4) / "model.safetensors")
    with pytest.raises(InputError, match="does not match its checksum"):
        api.evaluate(run.path, {"eval.seed": 1}, step=4)
    with pytest.raises(InputError, match="does not match its checksum"):
        api.export(run.path, step=4, out=tmp_path / "out")


def test_a_damaged_copy_of_a_checkpoint_is_refused(copied, hashed, tmp_path):
    copy = shutil.copytree(full_run(copied).checkpoint(4), tmp_path / "copy")
    spoil(copy / "model.safetensors")
    for path in model_files.TINY_FOLDER.glob("tokenizer*"):
        shutil.copy(path, copy)
    with pytest.raises(InputError, match="does not match its checksum"):
        dry(copied, f"baseline.model.name={copy}")
    with pytest.raises(InputError, match="does not match its checksum"):
        api.evaluate(copy, {"root": copied, "benchmark": ["chains"], "probe": None})


def test_large_weights_that_have_lost_their_checksum_are_inspected(copied, hashed):
    run = full_run(copied)
    (run.checkpoint(4) / "checksums.json").unlink()
    weights = load_file(path := run.checkpoint(4) / "model.safetensors")
    weights["model.norm.weight"][0] = np.nan
    save_file(weights, path)
    with pytest.raises(InputError, match=r"model\.norm\.weight is not finite"):
        api.evaluate(run.path, {"eval.seed": 1}, step=4)


def test_a_branch_keeps_its_parents_kind(swept):
    full = full_run(swept)
    (lora,) = (run for run in RunRoot(swept).runs() if run.id != full.id)
    assert dry(swept, f"parent={full.id}@2", "reward=beta").runs[0].trains_all_weights
    for run, change in [(full, "train.lora={}"), (full, "train.lora.rank=8"), (lora, PAPER[2])]:
        with pytest.raises(InputError, match="and so must its branch"):
            dry(swept, f"parent={run.id}@2", change)


def test_cleaning_counts_a_file_that_a_branch_shares_once(copied, tmp_path):
    run = full_run(copied)
    before = api.plan_cleaning(copied, optimisers=True).bytes
    shared = run.checkpoint(2) / "optimizer.pt"
    (tmp_path / "kept").hardlink_to(shared)
    assert before - api.plan_cleaning(copied, optimisers=True).bytes == shared.stat().st_size


def test_a_checkpoint_is_no_model_until_it_is_exported(swept, tmp_path):
    bare = shutil.copytree(full_run(swept).checkpoint(4), tmp_path / "bare")
    with pytest.raises(InputError, match="sweeper export"):
        dry(swept, f"baseline.model.name={bare}")
    with pytest.raises(InputError, match="does not name its base model"):
        api.evaluate(bare, {"root": tmp_path / "runs"})


def test_an_export_scores_what_the_run_recorded(copied, tmp_path):
    run = full_run(copied)
    master = api.export(run.path, step=4, out=tmp_path / "master", dtype="float32", merged=True)
    saved, written = (load_file(f / "model.safetensors") for f in (run.checkpoint(4), master.path))
    assert saved.keys() == written.keys()
    assert all(np.array_equal(saved[name], written[name]) for name in saved)

    model = api.export(run.path, step=4, out=tmp_path / "model").path
    assert json.loads((model / "config.json").read_text())["dtype"] == "bfloat16"
    assert len({path.stat().st_mode for path in model.iterdir()}) == 1
    recorded = run.curve()[-1].problem_tokens
    assert recorded != run.curve()[0].problem_tokens
    settings = {"benchmark": ["chains"], "benchmark.chains.counts": [4] * 5, "probe": None}
    (task,) = api.evaluate(model, settings | {"root": copied}).tasks
    assert task.result()["problem_tokens"] == list(recorded)
    bare = shutil.copytree(run.checkpoint(4), tmp_path / "bare")
    base = {"root": copied, "model.name": "tiny", "model.dtype": "bfloat16"}
    _, task = api.evaluate(bare, settings | base).tasks
    assert task.result()["problem_tokens"] == list(recorded)
    baseline = planned(copied, *SHORT, "model.dtype=bfloat16", f"baseline.model.name={model}")
    api.launch(baseline).wait()
    assert baseline.folders[0].curve()[-1].problem_tokens == recorded
