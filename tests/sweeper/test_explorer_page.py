"""From a curve to the text, in a real browser."""

import base64
import gzip
import json
import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from browsers import choose, opened, press, select_point, settled
from factories import (
    COLLAPSED,
    make_baseline,
    make_imported,
    make_result,
    make_run,
    studies_of,
    write_run,
)
from long_sweep import long_text, write_group, write_long_sweep
from sweeper.analysis import analyse
from sweeper.analysis.examples import telling_problems
from sweeper.collect.folders import read_folders
from sweeper.report import section
from sweeper.report.build import write_report
from sweeper.report.explorer import embedding
from sweeper.report.explorer.catalogue import Catalogue
from sweeper.store import files
from sweeper.store.evaluation_files import COMPLETIONS
from sweeper.training import metrics

BENCHMARKS = {"chains": 100, "other": 10}
MARKUP = "</script><img src=x onerror=document.title='ran'>"
MATHS = r"It costs $5 and $6, or \$7. "
MATHS += r"So $x \overset{?}{=} 2$, $ 9% y $, \(\mathbb{R}\), \[a \\[2pt] b\] \boxed{\frac{1}{2}}"
HOSTILE = [
    r"$\href{javascript:document.title='ran'}{a} \includegraphics{x.png} \htmlId{markup}{a}$",
    rf"$\text{{{MARKUP}}}$ $\color{{red\" onclick=\"a}}{{b}}$ $\rule{{9999em}}{{9999em}}$",
    r"$\def\a{\a\a}\a$",
    r"\[\begin{alignat}{999999999999}a\end{alignat}\]",
    "$$" + r"\frac{1}{" * 200 + "}" * 200 + "$$",
    "$z_9$",
    r"\( \[ $$ \begin{a} \boxed{{{" * 3000,
]


def rewrite(folder, step, change, benchmark="chains"):
    path = folder.evaluation(benchmark, step) / COMPLETIONS
    rows = [new for row in files.read_lines(path) for new in change(row)]
    path.write_bytes(files.compress_lines(rows))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The address of a page that is alone in its folder, and the names of its runs."""
    root = tmp_path_factory.mktemp("runs")
    parent = make_run("own", COLLAPSED, benchmarks=BENCHMARKS)
    parent.history[metrics.MASS["all_wrong"]] = 0.5 * (parent.history.index == 16)
    fork = {"parent": {"run": parent.spec.model_dump(), "step": 20, "before_onset": False}}
    runs = {
        "own": parent,
        "acoer": make_run(benchmarks=BENCHMARKS),
        "branch": make_run("grpo_acc", benchmarks=BENCHMARKS, changes=fork),
        "baseline": make_baseline(benchmarks=BENCHMARKS),
    }
    folders = {
        name: write_run(root, run, name + " on {problem} at {step}") for name, run in runs.items()
    }
    for folder in folders.values():
        rewrite(folder, 0, lambda row: [row | {"text": f"base on {row['problem']}"}])
    own, texts = folders["own"], {0: MATHS, 1: " ".join([MARKUP, *HOSTILE]), 80: "A (needle)."}

    def at_onset(row):
        number = row["problem"]
        changes = {"truncated": number in (81, 99), "correct": row["correct"] or number == 95}
        return [row | changes | {"text": texts.get(number, row["text"])}]

    def three_samples(row):
        samples = [{"sample": n, "correct": n < 2, "text": f"sample {n}"} for n in range(3)]
        return [row | sample for sample in samples]

    rewrite(own, 30, at_onset)
    rewrite(own, 60, three_samples, "other")
    (own.evaluation("chains", 50) / COMPLETIONS).write_bytes(b"zeroed")
    for step in (16, 24):
        write_group(own, step, ["right", "also right", "wrong"], correct=(True, True))
        write_group(own, step, ["long and right " * 20, "short guess", "long miss " * 20], 2)
    write_group(folders["branch"], 40, ["a", "b", "c"])
    mirrored, imported = make_run("recut", benchmarks=BENCHMARKS), make_imported("csv", {0: 50})
    stored = read_folders(folders.values()).runs
    page = write_report([*stored, mirrored, imported], root / "out").page
    alone = shutil.copy(page, tmp_path_factory.mktemp("alone"))
    names = {name: folder.name for name, folder in folders.items()}
    return f"file://{alone}", names | {"mirrored": mirrored.id}


@pytest.fixture(scope="module")
def page(browser, sweep):
    with opened(browser, sweep[0]) as page:
        yield page


@pytest.fixture
def names(sweep, page):
    """Each test starts at the onset, beside Base."""
    select_point(page, sweep[1]["own"], 30)
    choose(page, beside="Base")
    return sweep[1]


def texts(page):
    return page.locator(".x-pane .x-text")


def test_it_opens_on_a_problem_that_was_lost_at_the_onset(page):
    page.reload()
    expect(settled(page).locator(".x-filters label")).to_have_text(
        ["All (100)", "Lost (12)", "Gained (1)", "Cut off (2)"]
    )
    expect(texts(page)).to_have_text(["base on 78", "own on 78 at 30"])
    expect(page.locator(".x-pane .x-grade")).to_have_text(["correct", "wrong"])
    expect(page.locator(".x-problem")).to_contain_text("Problem 78")


def test_enter_on_a_curve_opens_that_point_and_a_button_leads_back(page, names):
    reading = press(page, "End", "ArrowLeft", "ArrowLeft", "Enter")
    expect(reading).to_contain_text("Step 40")
    heading = settled(page).locator(".x-pane h3").last
    expect(heading).to_contain_text("step 40")
    assert reading.inner_text().startswith(heading.inner_text().removesuffix(", step 40"))
    expect(heading).to_be_in_viewport()
    page.get_by_role("button", name="Back to the chart").click()
    expect(page.locator(".chart").first).to_be_focused()


def test_filters_and_search_combine_and_work_by_keyboard(page, names):
    page.get_by_label("Lost (").focus()
    page.keyboard.press("ArrowRight")
    expect(texts(page)).to_have_text(["base on 95", "own on 95 at 30"])
    page.keyboard.press("ArrowRight")
    expect(texts(page).last).to_have_text("own on 81 at 30")
    page.locator("[name=item]").press("ArrowDown")
    expect(texts(page).last).to_have_text("own on 99 at 30")
    page.locator("[name=search]").fill("(NEEDLE")
    expect(page.locator(".x-count")).to_have_text("No problem fits.")
    page.get_by_label("Lost (1)").check()
    expect(page.locator("#explorer mark")).to_have_text("(needle")


def test_a_run_stands_beside_another_run_a_baseline_or_its_own_earlier_step(page, names):
    expected = {"acoer": "acoer on 80 at 30", "own": "own on 80 at 20", "baseline": "on 80 at 1"}
    choose(page, item=80)
    for name, text in expected.items():
        choose(page, beside=names[name])
        expect(texts(page)).to_contain_text([text, "A (needle)."])
    explorer = choose(page, beside="Base", run=names["baseline"])
    expect(explorer.locator(".x-pane h3")).to_have_text(["Base", "Concise prompt"])
    expect(explorer.locator("[name=kind]")).to_be_hidden()


def test_of_several_samples_one_that_shows_the_loss_comes_first(page, names):
    explorer = choose(page, benchmark="other")
    expect(explorer.locator("[name=step]")).to_have_value("20")
    choose(page, step=60)
    expect(explorer.locator("[name=item] :checked")).to_contain_text("correct → 2/3")
    expect(texts(page).last).to_have_text("sample 2")
    explorer.locator(".x-pane select").select_option(index=1)
    expect(texts(page).last).to_have_text("sample 1")


def test_a_training_step_shows_the_short_wrong_answer_being_pushed_up(page, names):
    explorer = select_point(page, names["own"], 27, "training")
    expect(explorer.locator(".x-notice")).to_contain_text("Step 24 is the nearest")
    pushed = explorer.locator(".x-rollout[open]")
    expect(pushed.locator("summary > *")).to_have_text(
        ["wrong", "3 tokens", "reward 0.9", "advantage +1.25", "", "pushed up"]
    )
    expect(pushed.locator(".x-text")).to_have_text("short guess")
    choose(page, run=names["own"])
    expect(explorer.locator("[name=step] :checked")).to_have_text("16 · wrong pushed up")


def test_a_branchs_early_steps_are_its_parents(page, names):
    explorer = select_point(page, names["branch"], 16, "training")
    expect(explorer.locator(".x-notice")).to_contain_text("up to 20 from its parent")
    expect(explorer.locator("[name=run]")).to_have_value(names["own"])
    select_point(page, names["branch"], 21, "training")
    expect(explorer.locator(".x-problem")).to_contain_text("Training problem of step 40")


def test_text_that_is_lacking_is_named_with_the_reason(page, names):
    for run, step, kind, words in [
        (names["mirrored"], 30, "evaluation", "read from W&B"),
        ("csv", 0, "evaluation", "an imported curve"),
        (names["own"], 50, "evaluation", "own, step 50: The stored file is damaged."),
        (names["acoer"], 5, "training", "no training step"),
    ]:
        explorer = select_point(page, run, step, kind)
        expect(explorer.locator(".x-notice")).to_contain_text(words)
        expect(explorer.locator(".x-item")).to_be_empty()


def test_a_curve_opens_its_own_text_if_another_root_has_a_run_of_that_id(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(section, "FIGURES", [])
    folders = []
    for limit in (100, 200):
        changes = {"id": "same", "evaluation.sampling.max_tokens": limit}
        run = make_run(benchmarks={"chains": 10}, changes=changes)
        folders.append(write_run(tmp_path / str(limit), run, f"limit {limit}"))
    report = write_report(read_folders(folders).runs, tmp_path / "out")
    with opened(browser, report.page.as_uri()) as page:
        for number, part in enumerate(report.sections):
            press(page, "End", "Enter", chart=3 * number)
            limit = part.study.spec.evaluation.sampling.max_tokens
            expect(texts(page)).to_have_text([f"limit {limit}"] * 2)


def test_a_small_file_has_every_evaluation_of_runs_that_are_part_way(tmp_path):
    behind = make_run("own", COLLAPSED, state="failed", benchmarks=BENCHMARKS)
    behind.evaluations += [make_result("other", step, 50, 30, 10) for step in (20, 40, 60)]
    before_base = make_run("recut", (None, 80), state="failed", benchmarks=BENCHMARKS)
    only_base = make_run(accuracies=(90,), state="failed", benchmarks={"third": 10})
    runs = behind, before_base, only_base, make_run(benchmarks=BENCHMARKS)
    folders = [write_run(tmp_path, run) for run in runs]
    catalogue = Catalogue(studies_of(read_folders(folders).runs))
    packed = embedding.embedded(catalogue)
    assert all(packed[each["base"]]["content"] for each in catalogue.json()["benchmarks"])
    assert packed.keys() == catalogue.paths.keys()


def test_maths_is_typeset_and_money_is_not(page, names):
    page.get_by_label("All (").check()
    choose(page, item=0)
    expect(texts(page).last.locator("math")).to_have_count(5)
    expect(texts(page).last).to_contain_text(r"It costs $5 and $6, or \$7.")
    expect(texts(page).last.locator("mi", has_text="ℝ")).to_have_count(1)
    expect(texts(page).last.locator("mi", has_text="y")).to_have_count(1)
    page.get_by_label("Typeset maths").uncheck()
    expect(texts(page).last).to_have_text(MATHS)
    page.get_by_label("Typeset maths").check()


def test_hostile_text_neither_runs_nor_fetches_nor_hangs(page, names):
    page.get_by_label("All (").check()
    text = choose(page, item=1).locator(".x-pane .x-text").last
    expect(text.locator('[title="$z_9$"] math')).to_have_count(1)
    for source in (MARKUP, *HOSTILE[2:5]):
        expect(text).to_contain_text(source)
    assert text.locator("img, a, [href], [src], [onclick], [id]").count() == 0
    assert page.title() != "ran"


def test_it_fits_a_phone(page, names):
    page.set_viewport_size({"width": 360, "height": 800})
    for kind in ("evaluation", "training"):
        explorer = select_point(page, names["own"], 30, kind)
        assert explorer.evaluate("(node) => node.scrollWidth <= node.clientWidth")
        expect(explorer.locator("[name=run]")).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 900})


@pytest.fixture(scope="module")
def long_runs(tmp_path_factory):
    return read_folders(write_long_sweep(tmp_path_factory.mktemp("long"), problems=20)).runs


@pytest.fixture(scope="module")
def long_page(long_runs, tmp_path_factory):
    return write_report(long_runs, tmp_path_factory.mktemp("report")).page


def test_a_hundred_long_runs_give_a_small_file_that_says_what_it_lacks(
    browser, long_runs, long_page
):
    assert long_page.stat().st_size < 10e6
    with opened(browser, long_page.as_uri()) as page:
        explorer = settled(page)
        explorer.get_by_label("Typeset maths").uncheck()
        number = int(settled(page).locator("[name=item]").input_value())
        assert texts(page).last.text_content() == long_text(number)
        expect(explorer.locator(".x-pane .x-grade")).to_have_text(["correct", "wrong"])
        expect(explorer.locator(".x-count")).to_contain_text(re.compile(r"completions of \d of 20"))
        expect(explorer.locator(".x-contents")).to_contain_text("of 601 evaluations")
        select_point(page, long_runs[-1].name, 10)
        expect(explorer.locator(".x-notice")).to_contain_text("run “sweeper serve”")


def test_a_hundred_runs_lead_with_the_collapses_and_two_conditions_can_be_seen_alone(
    browser, long_page
):
    with opened(browser, long_page.as_uri()) as page:
        expect(page.locator("h1")).to_contain_text("Fixed (19 conditions) collapsed in 57 of 95")
        expect(page.locator(".conditions li").first).to_be_in_viewport()
        expect(page.locator(".more summary")).to_have_text(
            "4 more conditions, of which 3 went wrong too"
        )
        page.get_by_role("button", name="Only ACOER").click()
        page.get_by_role("button", name="Fixed, β = 0.19", exact=True).click()
        page.get_by_text("These evaluations as a table").click()
        expect(page.locator(".values tbody tr")).to_have_count(10)
        reading = press(page, "End", "ArrowUp")
        expect(reading).to_contain_text("Fixed, β = 0.19, seed 4")
        expect(reading).to_contain_text("74.0%, 16,000 tokens")


def test_the_budgets_hold_and_go_to_a_collapse_first(long_runs, monkeypatch):
    read, read_lines = [], files.read_lines
    monkeypatch.setattr(files, "read_lines", lambda path: read.append(path) or read_lines(path))
    monkeypatch.setattr(embedding, "MOST_TOKENS_READ", 1_300_000)
    catalogue = Catalogue(studies_of(long_runs))
    packed = {
        address: base64.b64decode(file["content"])
        for address, file in embedding.embedded(catalogue).items()
    }
    assert sum(map(len, packed.values())) <= embedding.MOST_BYTES
    assert len([path for path in read if path.name == COMPLETIONS]) == 3
    first, second = catalogue.leading[:2]
    assert (first.run.onset, second.run.reward) == (30, "acoer")
    assert f"rollouts/{first.key}/24" in packed
    lines = gzip.decompress(packed[f"completions/{first.key}/chains/30"]).splitlines()
    with_text = {row["problem"] for row in map(json.loads, lines) if "text" in row}
    assert len(lines) == 20 and {16, 17} <= with_text < set(range(20))


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.sampled_from([0, 0.25, 0.75, 1])] * 2), min_size=1, max_size=12))
def test_every_problem_is_ranked_once_and_a_lost_one_leads(shares):
    result = make_result("chains", 0, 50, 60, len(shares))
    results = [replace(result, problem_correct=list(side)) for side in zip(*shares, strict=True)]
    ranked = telling_problems(results, token_limit=70)
    assert sorted(ranked) == list(range(len(shares)))
    lost = [number for number, (before, after) in enumerate(shares) if after < before]
    assert not lost or ranked[0] in lost


def test_the_examples_frame_survives_lost_completions(tmp_path):
    folder = write_run(tmp_path, make_run(accuracies=COLLAPSED))
    examples = analyse(read_folders([folder]).runs).examples
    assert examples["step"].tolist() == [0, 20, 30]
    assert examples["correct"].tolist() == [True, True, False]
    (folder.evaluation("chains", 30) / COMPLETIONS).write_bytes(b"")
    assert analyse(read_folders([folder]).runs).examples["text"].isna().tolist() == [True]
