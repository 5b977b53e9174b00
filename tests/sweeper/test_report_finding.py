"""The sentences with which the page and the terminal lead."""

import pytest

from factories import (
    COLLAPSED,
    SLIDING,
    STABLE,
    make_baseline,
    make_imported,
    make_run,
    studies_of,
)
from sweeper import load_runs
from sweeper.report.finding import finding_of

STOPS = {"execution.stop_collapsed_after": 2}


def finding(*runs):
    (study,) = studies_of(runs)
    return finding_of(study)


def test_what_went_wrong_comes_first_and_a_sliding_run_did_not_hold():
    found = finding(
        make_run("acoer"),
        make_baseline(),
        make_run("grpo_lp", SLIDING),
        make_run("beta", COLLAPSED, options={"beta": 0}),
        make_run("beta", COLLAPSED, options={"beta": 0.1}),
        make_run("beta", SLIDING, seed=1, options={"beta": 0.1}),
        make_run("recut", STABLE[:2], state="running"),
    )
    assert [statement.text for statement in found.statements] == [
        "Fixed (β = 0; β = 0.1) collapsed in 2 of 3 runs, and lost accuracy without collapsing "
        "in 1 more.",
        "GRPO+LP lost accuracy without collapsing.",
        "ReCUT has not finished.",
        "ACOER held.",
        "Concise prompt needed no training.",
    ]
    assert [each.verdicts for each in found.conditions][2:] == [
        "Lost accuracy without collapsing. It is 18.0 points below Base on Chains.",
        "Has not finished.",
        "Held.",
        "Needed no training.",
    ]
    assert found.conditions[-1].scores == "Scores 88.0% (−2.0) with 45.0 tokens (−25%)."


@pytest.mark.parametrize(
    ("state", "curve", "changes", "headline"),
    [
        ("stopped", COLLAPSED[:5], STOPS, "ACOER was stopped for collapsing in 2 of 2 runs."),
        ("stopped", COLLAPSED[:5], {}, "ACOER has begun to collapse in 2 of 2 runs."),
        ("running", COLLAPSED[:5], STOPS, "ACOER has begun to collapse in 2 of 2 runs."),
        ("stopped", STABLE[:5], STOPS, "ACOER has not finished."),
        ("failed", STABLE[:1], STOPS, "ACOER failed in 2 of 2 runs."),
    ],
)
def test_an_unfinished_run_is_described_by_what_happened_to_it(state, curve, changes, headline):
    runs = [make_run("acoer", curve, seed, state=state, changes=changes) for seed in (1, 2)]
    assert finding(*runs).headline == headline


def test_a_mean_says_which_runs_it_leaves_out():
    stopped = make_run("acoer", COLLAPSED[:5], 1, state="stopped", changes=STOPS)
    assert finding(stopped).conditions[0].scores == "Last evaluated at 76.0%."
    (both,) = finding(stopped, make_run("acoer", STABLE, 2)).conditions
    assert both.verdicts == "Was stopped for collapsing in 1 of 2 runs. Onset at step 30."
    assert both.scores.endswith(", in the 1 of 2 that finished.")


def test_an_onset_from_two_of_thirty_problems_may_be_noise():
    small = {"benchmarks": {"chains": 30}}
    noisy = make_run("acoer", (90,) * 3 + (100 * 25 / 30,) * 4, 1, **small)
    clear = make_run("acoer", (90,) * 3 + (10,) * 4, 2, **small)
    assert finding(noisy).headline == "ACOER collapsed, but the drop may be noise."
    assert finding(clear).headline == "ACOER collapsed."
    assert finding(noisy, clear).headline.endswith(", but 1 of the 2 drops may be noise.")


def test_an_imported_curve_is_described_by_its_course():
    risen = finding(make_imported("log", {1: 15.6, 50: 40, 100: 36, 150: 33}))
    assert (risen.headline, risen.comparisons) == ("log fell from its peak.", [])
    assert (
        risen.conditions[0].scores == "Goes from 15.6% to 33.0%, with a peak of 40.0% at step 50."
    )
    fallen = finding(make_imported("log", {0: 80, 50: 60}))
    assert fallen.headline == "log collapsed, but the drop may be noise."


def test_a_real_curve_that_doubled_did_not_lose_accuracy(data_dir):
    found = finding(*load_runs(data_dir / "runs/grpo_no_kl_metrics.csv", accuracy="eval_acc"))
    assert found.headline.endswith(" fell from its peak.")
    assert found.conditions[0].scores.startswith("Goes from 15.6% to 33.0%, with a peak")


def test_the_comparisons_are_stated_with_the_reason_for_a_missing_verdict():
    runs = [make_run("acoer", STABLE, seed) for seed in range(4)]
    runs += [make_run("grpo_lp", COLLAPSED, seed) for seed in range(4)]
    found = finding(*runs, make_run("recut"))
    assert found.comparisons == [
        "Against ACOER on Chains, GRPO+LP is worse; ReCUT has no verdict (one seed)."
    ]
    assert [each.comparison for each in found.conditions] == ["Against ACOER: worse.", "", ""]


def test_a_certain_loss_of_accuracy_is_stated_although_the_verdict_is_open():
    ends = {"acoer": (90, [10, 50, 25]), "grpo_lp": (30, [50, 10, 25]), "recut": (90, [50, 10, 25])}
    runs = [
        make_run(reward, (*STABLE[:-1], accuracy), seed, tokens=[60] * 6 + [length])
        for reward, (accuracy, lengths) in ends.items()
        for seed, length in enumerate(lengths)
    ]
    assert finding(*runs).comparisons == [
        "Against ACOER on Chains, it is not decided whether GRPO+LP and ReCUT are better or "
        "worse, although GRPO+LP is less accurate."
    ]


def test_a_branch_is_not_blamed_for_its_parents_onset():
    parent = make_run("recut", COLLAPSED)
    fork = {"parent": {"run": parent.spec.model_dump(), "step": 40, "before_onset": False}}
    assert finding(make_run("acoer", COLLAPSED, changes=fork)).headline == (
        "ACOER (from ReCUT at step 40) collapsed, but the onset came before the branch."
    )


def test_a_method_is_not_blamed_for_what_some_of_its_conditions_did():
    curves = COLLAPSED, COLLAPSED, COLLAPSED, STABLE
    runs = [make_run("beta", curve, options={"beta": i}) for i, curve in enumerate(curves)]
    assert finding(*runs).headline == (
        "Fixed (3 of 4 conditions) collapsed in 3 of 3 runs. Fixed (β = 3) held."
    )
