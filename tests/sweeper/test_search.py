import json
import shlex

import psutil
import pytest

from commands import QUICK, start, sweeper, wait_for
from sweeper.cli.main import main
from sweeper.store.root import RunRoot
from sweeper.store.search_result import Score, SearchResult, TrialRecord, read_search_result

SEARCH = ["search", "reward=beta", "train.steps=12", "eval.every=2", "train.prompts=1", *QUICK]
SEARCH += ["search.seeds=[1]", "search.fresh_seeds=[7]", "search.holdout=40", "name=found"]


def score(accuracy, tokens, collapsed=0):
    return Score(
        accuracy=accuracy, tokens=tokens, base_accuracy=90.2, base_tokens=50, collapsed=collapsed
    )


def test_any_setting_that_keeps_accuracy_costs_less_than_any_that_does_not():
    best_first = [
        score(89.2, 20),
        score(99, 30),
        score(99, 500),
        score(89, 5),
        score(99, 5, 2),
        score(60, 1),
    ]
    assert sorted(best_first[:4], key=lambda s: s.cost(1.0)) == best_first[:4]
    assert [s.keeps_accuracy(1.0) for s in best_first] == [True] * 3 + [False] * 3
    assert min(s.cost(1.0) for s in best_first[3:]) > 1


def test_the_front_holds_the_complete_trials_that_none_beats():
    points = [(80, 10, "complete"), (90, 20, "complete"), (85, 25, "complete"), (99, 5, "pruned")]
    trials = [
        TrialRecord(
            number=n, state=state, parameters={}, score=score(a, t), steps_saved=0, steps_planned=0
        )
        for n, (a, t, state) in enumerate(points)
    ]
    assert [trial.number for trial in SearchResult.model_construct(trials=trials).front] == [0, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["reward.alpha=interval(-1,1)"], "reward.alpha=-1"),
        (["reward.alpah=interval(0,1)"], "Did you mean 'reward.alpha'"),
        (["seed=1,2"], "search.seeds"),
        (["parent=acoer@2"], "cannot start from a parent"),
        (["eval.temperature=interval(0,1)"], "cannot be compared"),
        (["reward.alpha=interval(0,1)", "search.trails=3"], "no such setting"),
        (["train.max_tokens=choice(16,128)"], "changes how trials are evaluated"),
        ([], "No chosen reward has the option"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(words, message, tmp_path, capsys):
    assert main([*SEARCH, *words, f"root={tmp_path}"]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_search_survives_a_kill_prunes_and_reruns_its_winner_on_fresh_seeds(tmp_path):
    # The highest rates wreck the model at once, so there are trials to prune.
    space = ["train.learning_rate=tag(log,interval(1e-4,1))", "train.max_tokens=64"]
    command = [*SEARCH, *space, "search.trials=10", "search.parallel=5", "search.tolerance=10"]
    command += ["run.workers=1", f"root={tmp_path}"]
    root, driver = RunRoot(tmp_path), start(*command)
    wait_for(lambda: any(folder.checkpoints() for folder in root.folders()))
    for process in [*psutil.Process(driver.pid).children(recursive=True), driver]:
        process.kill()
    driver.communicate()
    begun = {folder.id for folder in root.folders()}
    with (root.sweep("found") / "optuna.log").open("a") as journal:
        journal.write('{"op_code": 5, "work')

    printed = sweeper(*command).stdout
    found = read_search_result(root, "found")
    assert len(found.trials) == len(root.folders("found-trials")) == 10
    assert begun <= {folder.id for folder in root.folders("found-trials")}
    assert {trial.state for trial in found.trials} == {"complete", "pruned"}
    assert sum(trial.steps_saved for trial in found.trials) > 0
    assert {(f.spec.primary.name, f.spec.seed) for f in root.folders("found-trials")} == {
        ("validation", 1)
    }
    assert [(f.spec.primary.name, f.spec.seed) for f in root.folders("found")] == [
        ("chains", 7)
    ] * 2
    assert "On fresh seeds" in printed
    assert list(found.importance) == ["train.learning_rate"]
    assert (root.report_folder("found") / "figures/search.pdf").exists()
    rerun = sweeper(*shlex.split(found.command)[1:], "dry_run=true").stdout
    assert f"{found.winner_runs[0]}  finished" in rerun
    assert "other settings" in sweeper(*command, "search.objective=pareto", status=2).stderr
    assert json.loads((root.report_folder("found") / "report.json").read_text())["runs"]


def test_a_search_does_not_take_the_scores_of_one_that_evaluated_otherwise(tmp_path):
    command = [word for word in SEARCH if not word.startswith(("name=", "train.steps="))]
    command += ["train.steps=2", "reward.alpha=choice(0.1)", "search.trials=1", f"root={tmp_path}"]
    command += ["run.workers=1"]
    sweeper(*command, "name=long")
    second = sweeper(*command, "name=short", "eval.max_tokens=4")
    assert "This is a new search" in second.stdout + second.stderr
    long, short = (
        read_search_result(RunRoot(tmp_path), name).trials[0] for name in ("long", "short")
    )
    assert short.score.tokens <= 4 < long.score.tokens
