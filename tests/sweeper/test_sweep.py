"""Real sweeps on the tiny profile, through the command line."""

import csv
import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from browsers import choose, opened, press, select_point, settled
from commands import QUICK, only_run, outcome, start, statuses, steps_done, sweeper, wait_for
from kills import kill_repeatedly
from random_qwen3 import write_model
from sweeper import load_runs
from sweeper.store.rollouts import read_groups
from sweeper.store.root import RunRoot
from sweeper.training import metrics

EXAMPLE = Path(__file__).parents[2] / "examples/own_reward"
RECIPE = ["train.steps=40", "eval.every=20", "train.prompts=2", "step_scale=0.02", *QUICK]
# Dropout and a KL term, so that the random state and the reference policy must resume too.
RECIPE += ["train.lora.dropout=0.05", "train.kl=0.01", "train.micro_batch=16"]
PACKED = ["-m", "reward=acoer,beta,target", "run.workers=1", *RECIPE]
BROKEN = """
import os
import re

def reward(batch, fault):
    is_due = batch.step == 2 and "SWEEPER_WORKER_LOG" in os.environ  # not in the planner's trial
    if is_due and fault == "undefined":
        return batch.correct * float("nan")
    if is_due and fault == "overflow":
        return batch.reasoning * 1e300
    if is_due and fault == "crash":
        os.abort()
    return batch.correct
"""
PICKY_GPUS = """
import os, pathlib, sys

if "SWEEPER_WORKER_LOG" in os.environ:
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    pathlib.Path(__file__).with_name(gpu).touch()
    if gpu == "GPU-bad":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep") / "runs"
    return RunRoot(root), sweeper(*PACKED, f"root={root}").stdout


@pytest.fixture(scope="module")
def undisturbed(finished):
    return outcome(finished[0].find("acoer"))


def test_it_ends_with_verdicts_and_the_table_on_screen_and_on_disk(finished):
    root, printed = finished
    assert printed.startswith("3 cells, 3 runs\n")
    ending = printed.partition("3 finished")[2].splitlines()[1:]
    assert len(printed.splitlines()) < 40 and 8 < len(ending) < 24
    assert "Means ± SD over seeds" in printed
    every_table = shlex.split(ending[-1].removeprefix("Every table: sweeper "))
    assert "Main results" in sweeper(*every_table).stdout
    (table,) = root.path.glob("sweeps/*/report/main_results.csv")
    assert len(list(csv.DictReader(table.read_text().splitlines()))) >= 4
    runs = json.loads(sweeper("report", root.path, "--json").stdout)["runs"]
    assert sorted(run["reward"] for run in runs) == ["acoer", "beta", "target"]
    for run in runs:
        assert (run["state"], run["seed"]) == ("finished", 42)
        assert [evaluation["step"] for evaluation in run["evaluations"]] == [0, 20, 40]
        assert run["evaluations"][0] == runs[0]["evaluations"][0]


def test_the_file_and_the_served_page_show_what_the_model_wrote(finished, browser):
    root = finished[0]
    run, (file,) = root.find("beta"), root.path.glob("sweeps/*/report/index.html")
    written = [run.completions("chains", step)[7]["text"] for step in (0, 20)]
    group = read_groups(run, 40)[1]
    best = max(group.rollouts, key=lambda rollout: (rollout.advantage, -rollout.tokens))
    server = start("serve", root.path)
    try:
        for url in (file.as_uri(), server.stdout.readline().split()[-1]):
            with opened(browser, url) as page:
                explorer = select_point(page, run.name, 20)
                explorer.get_by_label("Typeset maths").uncheck()
                explorer.get_by_label("All (").check()
                expect(choose(page, item=7).locator(".x-pane .x-text")).to_have_text(written)
                select_point(page, run.name, 40, "training").get_by_label("All (").check()
                rollouts = choose(page, item=2).locator(".x-rollout")
                expect(rollouts).to_have_count(len(group.rollouts))
                rollouts.first.evaluate("(node) => node.open = true")
                expect(rollouts.first.locator(".x-text")).to_have_text(best.text)
        assert url.split("/")[-2] not in " ".join(psutil.Process(server.pid).cmdline())
    finally:
        server.send_signal(signal.SIGINT)
        printed = server.communicate()[0]
    assert server.returncode == 0 and url.split("/")[-2] not in printed


def test_a_point_of_a_chart_has_the_stored_scores_and_opens_its_text(finished, browser):
    (file,) = finished[0].path.glob("sweeps/*/report/index.html")
    run = next(run for run in load_runs(finished[0].path) if run.reward == "acoer")
    scores = f"Step 20: {run.curve[1].accuracy:.1f}%, {run.curve[1].tokens:.1f} tokens"
    with opened(browser, file.as_uri()) as page:
        expect(press(page, "Home", "ArrowRight")).to_contain_text(scores)
        press(page, "Enter")
        expect(settled(page).locator("[name=run] option:checked")).to_contain_text("ACOER")
        expect(settled(page).locator("[name=step]")).to_have_value("20")


def test_each_step_is_recorded_and_training_shortens_the_reasoning(finished):
    history = next(run for run in load_runs(finished[0].path) if run.reward == "acoer").history
    assert list(history.index) == list(range(1, 41))
    rates = ["train/truncation_rate", "train/format_rate", "train/answer_tokens", metrics.ENTROPY]
    assert history[[*rates, metrics.ACCURACY, metrics.WEIGHT]].notna().all(axis=None)
    assert history[list(metrics.SHARE.values())].sum(axis=1).tolist() == pytest.approx([1] * 40)
    assert history[metrics.BUDGET].iloc[0] == 64 > history[metrics.BUDGET].iloc[-1]
    beta = next(run for run in load_runs(finished[0].path) if run.reward == "beta")
    assert beta.curve[-1].tokens < 0.9 * beta.curve[0].tokens


def test_the_base_model_is_evaluated_once_and_only_evaluated_steps_are_kept(finished):
    root = finished[0]
    assert len(list(root.path.glob("shared/base/chains-*/result.json"))) == 1
    assert [folder.checkpoints() for folder in root.folders()] == [[20, 40]] * 3
    assert len(list(root.path.rglob("optimizer.pt"))) == 6


def test_a_moved_root_skips_what_is_finished_and_a_new_benchmark_trains_nothing(finished, tmp_path):
    root = RunRoot(shutil.copytree(finished[0].path, tmp_path / "moved"))
    assert "3 finished" in sweeper(*PACKED, f"root={root.path}").stdout
    assert [folder.attempts() for folder in root.folders()] == [[1]] * 3
    assert (
        "kept no checkpoint"
        in sweeper(*_with(PACKED, "eval.every=10"), f"root={root.path}", status=2).stderr
    )
    more = [*_with(PACKED, "benchmark=[chains,chains_long]"), "benchmark.chains_long.limit=5"]
    printed = sweeper(*more, f"root={root.path}").stdout
    assert "3 to evaluate" in printed
    for folder in root.folders(re.search("Sweep '(.*)' in", printed)[1]):
        assert {row["attempt"] for row in folder.rows()} == {1}
        assert {result["benchmark"] for result in folder.results()} == {"chains", "chains_long"}


def _with(overrides, newer):
    return [
        newer if word.partition("=")[0] == newer.partition("=")[0] else word for word in overrides
    ]


def test_a_damaged_folder_is_named_and_spares_the_rest(finished, tmp_path):
    root = RunRoot(shutil.copytree(finished[0].path, tmp_path / "copy"))
    (root.find("target").path / "run.json").write_text("{")
    assert sorted(run["state"] for run in statuses(root.path)) == [
        "damaged",
        "finished",
        "finished",
    ]
    report = json.loads(sweeper("report", root.path, "--json").stdout)
    assert len(report["runs"]) == 2
    assert root.find("target").id in json.dumps(report)


def test_ctrl_c_and_cancel_save_at_once_and_a_second_launch_leaves_a_live_run(
    undisturbed, tmp_path
):
    command = [*RECIPE, f"root={tmp_path}"]
    first = start(*command)
    wait_for(lambda: steps_done(tmp_path) >= 3, pause=0.01)
    folder, family = only_run(tmp_path), psutil.Process(first.pid).children(recursive=True)
    family[0].suspend()
    assert "1 already running" in sweeper(*command).stdout
    assert "other evaluation settings" in sweeper(*command, "eval.seed=1", status=2).stderr
    first.send_signal(signal.SIGINT)
    family[0].resume()
    assert "resumes" in first.communicate()[0]
    assert first.returncode == 130
    assert not [process for process in family if process.is_running()]
    assert folder.checkpoints()[-1] == folder.rows()[-1]["step"]
    assert [(run["state"], run["cause"]) for run in statuses(tmp_path)] == [
        ("interrupted", "stopped by Ctrl-C")
    ]

    second = start(*command)
    wait_for(lambda: folder.latest_attempt() == 2)
    assert "Cancelled" in sweeper("cancel", tmp_path).stdout
    second.communicate()
    assert statuses(tmp_path)[0]["state"] == "cancelled"

    sweeper(*command)
    assert len(folder.rows()) == 40
    assert outcome(folder) == undisturbed


def test_kill_9_at_arbitrary_moments_changes_nothing(undisturbed, tmp_path):
    kills = kill_repeatedly([*RECIPE, "run.checkpoint_minutes=0.003"], tmp_path, kills=4, seed=0)
    assert kills == 4
    assert outcome(only_run(tmp_path)) == undisturbed


def test_a_failing_or_crashing_run_does_not_stop_its_pack(tmp_path):
    (tmp_path / "reward").mkdir()
    (tmp_path / "broken.py").write_text(BROKEN)
    (tmp_path / "reward/broken.yaml").write_text("_target_: broken.reward\nfault: none")
    root, faults = tmp_path / "runs", "reward.fault=none,undefined,overflow,crash"
    settings = ["train.steps=4", "run.workers=2", "run.pack=2", *QUICK, f"root={root}"]
    done = sweeper("-m", "-cd", tmp_path, "reward=broken", faults, *settings, status=1)
    ends = {
        RunRoot(root).folder(run["id"]).spec.reward.options["fault"]: (run["state"], run["cause"])
        for run in statuses(root)
    }
    assert ends["none"] == ("finished", "")
    assert ends["undefined"] == (
        "failed",
        "FloatingPointError: the reward is not finite, or is huge, at step 3",
    )
    assert ends["overflow"] == ends["undefined"]
    assert ends["crash"] == ("failed", "its worker was killed by SIGABRT")
    assert "Means ± SD over seeds" in done.stdout
    refused = sweeper("-cd", tmp_path, "reward=broken", "reward.fault=nan", *settings, status=2)
    assert "nan or inf" in refused.stderr


def test_busy_gpus_are_left_alone_and_one_that_cannot_start_costs_no_run(tmp_path):
    # Stand-in GPUs, on which a CPU build of torch trains as usual.
    listing = "#!/bin/sh\nprintf 'GPU-bad, 4\\nGPU-busy, 40000\\nGPU-good, 4\\n'"
    (tmp_path / "nvidia-smi").write_text(listing)
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text(PICKY_GPUS)
    paths = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path)}
    command = ["-m", "seed=1,2,3", "run.device=auto", "train.steps=1", *QUICK]
    sweeper(*command, f"root={tmp_path / 'runs'}", env=paths)
    assert [run["state"] for run in statuses(tmp_path / "runs")] == ["finished"] * 3
    assert sorted(path.name for path in tmp_path.glob("GPU-*")) == ["GPU-bad", "GPU-good"]

    none_works = paths | {"CUDA_VISIBLE_DEVICES": "GPU-bad,GPU-bad"}
    failed = sweeper(*command, f"root={tmp_path / 'other'}", env=none_works, status=1)
    (line,) = [line for line in failed.stderr.splitlines() if "could not start: out of" in line]
    assert all(run["id"] in line for run in statuses(tmp_path / "other"))


def test_two_ranks_see_whole_groups_and_resume(tmp_path):
    # One prompt a step, so that its group spans both ranks.
    recipe = ["train.steps=8", "eval.every=4", "train.prompts=1", "step_scale=0.01", *QUICK]
    recipe += ["train.resample_rounds=1", "train.passes=2"]
    sweeper(*recipe, f"root={tmp_path / 'one'}")
    command = [*recipe, "run.ranks=2", f"root={tmp_path / 'two'}"]
    launcher = start(*command)
    wait_for(lambda: steps_done(tmp_path / "two") >= 2, pause=0.01)
    launcher.send_signal(signal.SIGINT)
    launcher.communicate()
    assert only_run(tmp_path / "two").checkpoints()[-1] < 8
    sweeper(*command)
    one, two = (outcome(only_run(tmp_path / name)) for name in ("one", "two"))
    assert len(only_run(tmp_path / "two").rows()) == 8
    assert (two["reward"], two["results"]) == (one["reward"], one["results"])
    for name in ("train/tokens", "reward/budget", "resample/tokens", "train/grad_norm"):
        assert [row[name] for row in two["rows"]] == pytest.approx(
            [row[name] for row in one["rows"]], rel=1e-3
        )
    for step in range(1, 9):
        assert read_groups(only_run(tmp_path / "two"), step) == read_groups(
            only_run(tmp_path / "one"), step
        )


def test_the_worked_example_of_a_users_reward(tmp_path):
    folder, root = shutil.copytree(EXAMPLE, tmp_path / "mine"), RunRoot(tmp_path / "runs")
    command = ["-m", "-cd", folder, "reward=shortest,acoer", "train.steps=3", *QUICK]
    command += ["run.workers=1", f"root={root.path}"]
    assert "Shortest" in sweeper(*command).stdout
    assert outcome(root.find("shortest"))["reward"]["accuracy"] > 0.5
    with (folder / "shortest.py").open("a") as code:
        code.write("EDITED = True\n")
    actions = [
        line.split()[1] for line in sweeper(*command, "dry_run=true").stdout.splitlines()[1:3]
    ]
    assert actions == ["new", "finished"]


def test_a_run_that_stays_collapsed_stops_early_if_asked_and_can_be_continued(tmp_path, browser):
    wrecked = ["reward=grpo_lp", "train.learning_rate=0.3", "train.warmup=0", "train.steps=6"]
    wrecked += ["eval.every=2", "train.max_tokens=48", *QUICK, f"root={tmp_path}"]
    sweeper(*wrecked, "run.stop_collapsed_after=2")
    (run,) = statuses(tmp_path)
    assert (run["state"], run["step"], run["verdict"], run["onset"]) == (
        "stopped",
        4,
        "undecided",
        2,
    )
    assert "dropped at step 2" in run["alerts"]
    with opened(browser, next(tmp_path.glob("sweeps/*/report/index.html")).as_uri()) as page:
        expect(page.locator("h1")).to_have_text("GRPO+LP was stopped for collapsing.")
        expect(page.locator(".conditions")).to_contain_text("Onset at step 2.")
        expect(press(page, "End")).to_contain_text("Step 4: 0.0%")
    assert "1 stopped early" in sweeper(*wrecked, "run.stop_collapsed_after=2").stdout
    sweeper(*wrecked)
    assert [(run["state"], run["verdict"]) for run in statuses(tmp_path)] == [
        ("finished", "collapsed")
    ]


def real_data(data_dir, *benchmarks):
    files = {"data.math": "math_train.jsonl.gz", "data.gsm8k": "gsm8k_train.jsonl.gz"}
    files |= {f"benchmark.{name}": f"{name}.jsonl" for name in benchmarks}
    paths = [f"{key}.path={data_dir / name}" for key, name in files.items()]
    return [*paths, *(f"benchmark.{name}.limit=2" for name in benchmarks)]


def test_the_paper_profile_runs_on_a_small_random_qwen3_and_the_real_data(data_dir, tmp_path):
    write_model(tmp_path / "qwen3", "small")
    benchmarks = ["math500", "math_hard", "aime25", "olympiadbench"]
    sizes = ["train.steps=2", "train.max_tokens=6", "probe.problems=2", "run.device=cpu"]
    settings = [f"model.name={tmp_path / 'qwen3'}", *sizes, *real_data(data_dir, *benchmarks)]
    done = sweeper("profile=paper", *settings, f"root={tmp_path / 'runs'}")
    assert "math: dropped 2 with no reference answer" in done.stdout
    for title in ("MATH-500", "MATH-Hard", "AIME 2025", "OlympiadBench"):
        assert title in " ".join(done.stdout.split()).partition(" new. ")[2]
    folder = only_run(tmp_path / "runs")
    assert (folder.spec.data.size, folder.spec.model.dtype) == (14_965, "bfloat16")
    assert len(folder.completions("aime25", 2)) == 2 * 8
    assert "train/kl" in folder.rows()[0]


def test_the_small_profile_trains_the_real_model(data_dir, tmp_path):
    sizes = ["train.steps=1", "train.max_tokens=8", "train.prompts=1", "train.group_size=2"]
    settings = ["profile=small", *sizes, "probe=null", *real_data(data_dir, "math500")]
    checked = sweeper("doctor", *settings, f"root={tmp_path}").stdout
    assert "math+gsm8k (14,965)" in checked
    done = sweeper(*settings, f"root={tmp_path}", env={"HF_HUB_OFFLINE": "1"})
    assert "MATH-500" in done.stdout.partition(" new.\n")[2]
    assert all(row["text"].strip() for row in only_run(tmp_path).completions("math500", 1))


def test_doctor_names_each_fix(tmp_path):
    settings = ["run.device=gpu", "wandb.mode=online", "model.name=./none", f"root={tmp_path}"]
    printed = sweeper(
        "doctor", *settings, status=1, env={"CUDA_VISIBLE_DEVICES": "", "HOME": str(tmp_path)}
    ).stdout
    for fix in ("cluster=slurm", "wandb login", "Check model.name"):
        assert fix in printed
