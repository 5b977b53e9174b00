"""The Python API, and sweeps that share their training but not their evaluation."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from sweeper import InputError, api, load_runs
from sweeper.plan.grid import Grid
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.values import as_override, literal
from sweeper.store.root import RunRoot

SMALL = {
    "train.steps": 6,
    "eval.every": 3,
    "benchmark": ["chains"],
    "benchmark.chains.limit": 20,
    "probe": None,
    "run.workers": 1,
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A finished sweep, with what its report said."""
    settings = SMALL | {"root": tmp_path_factory.mktemp("api") / "runs"}
    launched = api.launch(api.plan(settings, grid={"seed": [1, 2]}))
    assert [run.status.state for run in launched.wait()] == ["finished"] * 2
    return settings, launched.plan, (launched.report().out / "report.json").read_text()


def unchanged(first):
    _, plan, report = first
    return (api.report(plan.root.path, name=plan.name).out / "report.json").read_text() == report


def test_it_takes_values_returns_frames_and_prints_nothing(first, capsys, tmp_path):
    settings, plan, _ = first
    environment = dict(os.environ)
    assert list(api.preview(api.plan(settings, grid={"seed": range(1, 4)})).action) == [
        "finished",
        "finished",
        "new",
    ]
    assert list(api.wait(settings["root"], plan.name).step) == [6, 6]
    assert api.cancel(settings["root"]) == []
    summary = api.report(settings["root"], name=plan.name).analysis.summary
    assert list(summary.accuracy_n) == [2]
    scores = api.evaluate("s1", {"root": settings["root"]}, step=6).scores
    assert list(scores.accuracy) == [result.accuracy for result in plan.folders[0].curve()[::2]]
    assert api.export("s1", settings["root"], out=tmp_path / "out", step=3).path.is_dir()
    assert (capsys.readouterr(), dict(os.environ)) == (("", ""), environment)


def test_another_sweep_shares_the_training_and_changes_nothing(first):
    settings, plan, _ = first
    other = settings | {"seed": 1, "name": "other"}
    launched = api.launch(api.plan(other, grid={"eval.max_tokens": [20, 40]}))
    assert [run.status.state for run in launched.wait()] == ["finished"] * 2
    assert launched.actions == {"evaluate": 2}
    short, longer = load_runs(settings["root"], name="other")
    assert short.curve[-1].tokens <= 20 < longer.curve[-1].tokens <= 40
    assert {row["attempt"] for row in plan.folders[0].rows()} == {1}
    assert unchanged(first)
    assert len(load_runs(settings["root"])) == 4
    (mirrored,) = load_runs(plan.folders[0].path / "wandb")
    assert mirrored.evaluations == load_runs(settings["root"], name=plan.name)[0].evaluations


def test_a_command_that_evaluates_otherwise_starts_a_sweep_of_its_own_and_may_fail_alone(first):
    settings, plan, _ = first
    probed = {name: value for name, value in settings.items() if name != "probe"}
    launched = api.launch(api.plan(probed | {"seed": 2}))
    assert launched.plan.name != plan.name
    assert api.cancel(settings["root"], plan.name) == []
    assert api.cancel(settings["root"], launched.plan.name) == [plan.runs[1].id]
    assert [run.status.state for run in launched.wait()] == ["cancelled"]
    assert list(api.status(settings["root"], plan.name).state) == ["finished"] * 2
    assert unchanged(first)


def test_a_grid_of_evaluation_schedules_keeps_the_checkpoints_of_each(tmp_path):
    settings = {name: value for name, value in SMALL.items() if name != "eval.every"}
    settings |= {"root": tmp_path, "wandb.mode": "disabled"}
    api.launch(api.plan(settings, grid={"eval.every": [3, 2]})).wait()
    assert [[r.step for r in run.curve] for run in load_runs(tmp_path)] == [[0, 3, 6], [0, 2, 4, 6]]
    assert len(RunRoot(tmp_path).runs()) == 1
    (name,) = RunRoot(tmp_path).sweeps()
    assert api.plan(settings, grid={"eval.every": [3, 2, 6]}).name == name
    assert api.plan(settings, grid={"eval.every": [3, 6]}).name != name  # It would lose a row.


@pytest.fixture(scope="module")
def app():
    return HydraApp([])


@given(st.text("ab 1,=[]{}$:'\"\\\n.-é", min_size=1, max_size=12))
def test_any_text_is_taken_literally_and_its_recorded_override_gives_it_back(text):
    (override,) = OverridesParser.create().parse_overrides([f"key={as_override(literal(text))}"])
    assert OmegaConf.create({"key": override.value()}).key == text


def test_values_and_overrides_give_the_same_cells(app):
    values = {
        "reward": ["beta"],
        "beta": [0.1],
        "train.lora.targets": [["q_proj"]],
        "probe": [None],
    }
    (cell,) = Grid(app, [], False, values | {"root": [Path("a ${b}")]}).cells()
    assert cell.config["root"] == "a ${b}"
    assert Grid(app, cell.overrides, False).cells() == [cell]


@pytest.mark.parametrize(
    ("settings", "grid", "message"),
    [
        ({"seeed": 1}, {}, "Did you mean 'seed'"),
        ({"seed": 1}, {"seed": [2]}, "either one value"),
        ({}, {"reward": "beta"}, "a list in `grid`"),
        ({}, {"seed": []}, "from 1 to"),
        ({"seed": object()}, {}, "of type object"),
    ],
)
def test_bad_values_are_refused(settings, grid, message):
    with pytest.raises(InputError, match=message):
        api.plan(settings, grid)


def test_what_users_import_loads_no_torch():
    script = (
        "import sys; from sweeper import Batch, Reward, api, collapse_onset, grade, load_runs; "
        "api.plan, api.launch, api.evaluate, api.report, api.export; print('torch' in sys.modules)"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script]).lower()) is False
