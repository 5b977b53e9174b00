"""The estimate before a launch, the record of what was used, and the report's table of it."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands import QUICK, sweeper
from factories import make_run, make_spec, write_run
from sweeper import api, load_runs
from sweeper.analysis import analyse
from sweeper.cli.main import main
from sweeper.cost.lengths import capped, uncapped
from sweeper.cost.speed import H100_VLLM, Batch, Speed
from sweeper.plan.shape import PAPER_MODEL, PRESET_SHAPES, find_shape
from sweeper.store import files
from sweeper.store.root import RunRoot
from sweeper.store.usage import USAGE, Usage, read_usage
from sweeper.worker.usage import Demand, UsageMeter, WorkerClock

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
SMALL = {"benchmark": ["chains"], "probe": None, "train.steps": 8, "eval.every": 4}
PAPER = {"profile": "paper", "cluster": "slurm", "dry_run": True}
REAL = [*QUICK, "train.steps=4", "eval.every=2", "train.prompts=1", "run.workers=1"]


def estimate(root, settings=SMALL, **grid):
    return api.estimate(api.plan({"root": str(root), "dry_run": True, **settings}, grid))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    root = tmp_path_factory.mktemp("swept")
    sweeper("-m", *REAL, "seed=1,2", f"root={root}")
    return root


def real_estimate(root, *overrides):
    from sweeper.api.sweeps import plan_with
    from sweeper.plan.hydra_app import HydraApp

    return api.estimate(plan_with(HydraApp([]), [*REAL, f"root={root}", *overrides], True))


def test_the_dry_run_adds_a_labelled_estimate_and_stays_light(tmp_path):
    script = (
        "import sys; from sweeper.cli.main import main; main(sys.argv[1:]); "
        "print({'torch', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "-m", "seed=1,2,3", "run.workers=1", "dry_run=true"]
    text = subprocess.check_output([*command, f"root={tmp_path / 'new'}"], text=True)
    lines = text.splitlines()
    assert (lines[0], lines[-1]) == ("3 cells, 3 runs", "set()")
    assert [line.split()[1] for line in lines[1:4]] == ["new"] * 3
    for part in ("Estimate", "core-hours", "up to 3 runs", "Disk", "Unpacked", "a stated model"):
        assert part in text
    assert not (tmp_path / "new").exists()


def test_the_stated_gpu_model_agrees_with_a_pass_by_pass_simulation():
    train = make_spec(changes={"train.prompts": 1}).train
    speed = Speed(H100_VLLM, PRESET_SHAPES[PAPER_MODEL], 2, 150, 1, 0.45)
    assert speed.shape.parameters == pytest.approx(1.72e9, rel=0.01)
    noise, seconds = np.random.default_rng(0), []
    for mean in 2000 * noise.lognormal(-0.18, 0.6, 300):
        rows = np.minimum(mean * noise.lognormal(-0.045, 0.3, 16), 8192)
        passes = np.arange(rows.max())
        cached = ((rows[:, None] > passes) * (passes + 150)).sum()
        seconds.append(len(passes) * (2.7e-3 + 3.44e9 / 3e12) + cached * 112 * 1024 / 3e12)
    stated = speed.sampling(Batch(1, 16, 2000, 8192), train, pack=1)
    assert stated == pytest.approx(np.mean(seconds), rel=0.1)


def test_the_shape_gives_the_size_of_a_real_adapter(swept):
    folder = RunRoot(swept).runs()[0]
    stored = (folder.checkpoint(4) / "adapter_model.safetensors").stat().st_size
    size = find_shape(folder.spec.model).trained_bytes(folder.spec.train.lora)
    assert size == pytest.approx(stored, rel=0.03)


@given(st.floats(1, 20000), st.integers(1, 30000))
def test_cutting_off_shortens_lengths_and_can_be_undone(mean, limit):
    cut = capped(mean, limit)
    assert 0 < cut <= min(mean, limit) * (1 + 1e-9)
    if mean < 2 * limit:
        assert uncapped(cut, limit, 0) == pytest.approx(mean, rel=1e-3)


def test_the_base_model_counts_once_and_another_view_trains_nothing(tmp_path):
    one, two, three = (estimate(tmp_path, seed=range(count)) for count in (1, 2, 3))
    each = two.evaluation_tokens - one.evaluation_tokens
    assert three.evaluation_tokens - two.evaluation_tokens == pytest.approx(each, abs=2)
    assert one.evaluation_tokens - each == pytest.approx(500 * 60, rel=0.02)
    views = estimate(tmp_path, **{"eval.seed": [0, 1]})
    assert (views.runs, views.training_tokens) == (1, one.training_tokens)
    assert views.evaluation_tokens == pytest.approx(2 * one.evaluation_tokens, abs=2)
    probed = estimate(tmp_path, {key: x for key, x in SMALL.items() if key != "probe"})
    assert probed.evaluation_tokens - one.evaluation_tokens > 2 * 600 * 50


def test_packing_ranks_and_the_throttle_trade_gpu_hours_for_wall_time(tmp_path, monkeypatch):
    monkeypatch.setattr("sweeper.cost.estimate.find_spec", lambda name: True)
    seeds = {"seed": range(8)}
    alone = estimate(tmp_path, PAPER | {"run.pack": 1}, **seeds)
    assert 6 < alone.gpu_hours / 8 < 10
    assert (alone.workers, alone.unpacked, alone.measured) == (8, None, False)
    packed = estimate(tmp_path, PAPER | {"run.pack": 4}, **seeds)
    assert packed.gpu_hours < 0.6 * alone.gpu_hours and packed.wall_seconds > alone.wall_seconds
    assert (packed.workers, packed.unpacked.gpu_hours) == (2, alone.gpu_hours)
    throttled = estimate(tmp_path, PAPER | {"run.pack": 1, "slurm.throttle": 1}, **seeds)
    assert throttled.wall_seconds == pytest.approx(3600 * alone.gpu_hours, rel=0.01)
    ranks = estimate(tmp_path, PAPER | {"run.ranks": 2}, **seeds)
    assert ranks.gpu_hours > alone.gpu_hours and ranks.wall_seconds < alone.wall_seconds


def test_a_model_of_unknown_size_is_named(tmp_path):
    found = estimate(tmp_path, PAPER | {"model.name": "nobody/unknown"})
    assert any("nobody/unknown is unknown" in sentence for sentence in found.basis)


def test_finished_work_costs_nothing_and_new_work_uses_the_measurements(swept, tmp_path):
    assert real_estimate(swept, "seed=1,2").tokens == 0
    assert real_estimate(swept, "seed=1", "eval.seed=5").training_tokens == 0
    found = real_estimate(swept, "seed=1,2,3,4")
    assert (found.runs, found.measured) == (2, True)
    done = analyse(load_runs(swept)).cost
    assert found.training_tokens == pytest.approx(done["training_tokens"].sum(), rel=0.1)
    assert found.evaluation_tokens == pytest.approx(done["benchmark_tokens"].sum(), rel=0.1)

    slow = shutil.copytree(swept, tmp_path / "slow")
    for path in slow.glob(f"*/attempts/1/{USAGE}"):
        usage = files.read_json(path)
        usage["seconds"] = {phase: 100 * x for phase, x in usage["seconds"].items()}
        usage["worker_start_seconds"] *= 100
        path.write_text(json.dumps(usage))
    hours = real_estimate(slow, "seed=3,4").core_hours
    assert hours == pytest.approx(100 * found.core_hours, rel=0.15)
    for path in slow.glob(f"*/attempts/1/{USAGE}"):
        path.write_bytes(b"\0" * 64)
    assert not real_estimate(slow, "seed=3,4").measured


def test_the_report_gives_the_tokens_that_were_sampled_and_shares_the_worker(swept):
    root, frame = RunRoot(swept), analyse(load_runs(swept)).cost
    stored = [*swept.glob("acoer*/evaluations/*/[24]/*.gz"), *swept.glob("shared/base/*/*.gz")]
    evaluated = sum(row["tokens"] for path in stored for row in files.read_lines(path))
    trained = sum(16 * row["train/tokens"] for run in root.runs() for row in run.rows())
    assert frame["tokens"].sum() == evaluated + trained
    assert frame["core_hours"].sum() == pytest.approx(frame["wall_hours"].max(), rel=0.01)
    assert not frame["partly_recorded"].any()
    assert all(read_usage(run)[1].pack > 1 for run in root.runs())
    (table,) = swept.glob("sweeps/*/report/cost.csv")
    *rows, total = csv.DictReader(table.read_text().splitlines())
    assert (len(rows), total["method"], int(total["tokens"])) == (2, "Total", evaluated + trained)


def test_a_run_with_two_views_and_redone_steps_has_one_row(tmp_path):
    folder = write_run(tmp_path, make_run())
    again = [{**row, "attempt": 2} for row in folder.rows()[50:]]
    shutil.copytree(folder.attempt(1), folder.attempt(2))
    (folder.attempt(2) / "metrics.jsonl").write_bytes(b"".join(map(files.encode, again)))
    usage = Usage(device="H100", vllm=True, ranks=2, threads=8, began=0, seconds={"sampling": 1800})
    for number in (1, 2):
        (folder.attempt(number) / USAGE).write_text(usage.model_dump_json())
    other = make_spec(changes={"evaluation.seed": 1}).model_copy(update={"id": folder.id})
    files.write(folder.path / "views" / "b.json", other.model_dump_json().encode())
    runs = load_runs(tmp_path)
    (row,) = analyse(runs).cost.itertuples()
    assert (len(runs), row.steps, row.redone_steps, row.gpu_hours) == (2, 70, 10, 2)


def test_format_1_runs_show_what_is_known(tmp_path, capsys):
    assert main(["report", str(FORMAT_1), "--out", str(tmp_path)]) == 0
    frame = analyse(load_runs(FORMAT_1)).cost
    assert (frame[["training_tokens", "training_hours", "disk_bytes"]] > 0).all(axis=None)
    assert frame[["tokens", "core_hours", "wall_hours"]].isna().all(axis=None)
    assert "no full record" in next(tmp_path.rglob("cost.md")).read_text()


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(Demand), st.integers(0, 9))))
def test_the_shares_of_packed_runs_add_up_to_the_workers_time(events):
    time = SimpleNamespace(now=0)
    clock = WorkerClock(6, lambda: time.now)
    usages = [Usage(device="cpu", vllm=False, ranks=1, threads=1, began=0) for _ in range(3)]
    meters = [UsageMeter(clock, None, usage) for usage in usages]
    for number, demand, seconds in events:
        meters[number].demand = demand
        before = [usage.device_seconds for usage in usages]
        time.now += seconds
        clock.settle()
        for meter, earlier in zip(meters, before, strict=True):
            if meter.demand < demand and earlier:
                assert meter.usage.device_seconds == earlier
    clock.settle()
    assert sum(usage.device_seconds for usage in usages) == pytest.approx(6 + time.now)
    assert all(usage.wall_seconds == 6 + time.now for usage in usages)
