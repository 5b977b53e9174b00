"""The page's finding, charts, tables and files, in a real browser."""

import csv
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsers import opened, press
from factories import (
    COLLAPSED,
    STABLE,
    make_baseline,
    make_imported,
    make_run,
    studies_of,
    write_run,
)
from sweeper import api
from sweeper.collect.folders import read_folders
from sweeper.report.build import write_report
from sweeper.report.explorer.catalogue import Catalogue
from sweeper.report.figures.style import looks
from sweeper.report.page.charts import chart_data
from sweeper.report.wording import TINY_DISCLAIMER

MARKUP = "</script><b id=markup>"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
BENCHMARKS = {"chains": 400, **{f"other{number}": 10 for number in range(6)}}
PIXELS = """(canvas, [red, green, blue]) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const places = [];
  for (let i = 0; i < data.length; i += 4) {
    const gap = Math.hypot(data[i] - red, data[i + 1] - green, data[i + 2] - blue);
    if (gap < 4 && data[i + 3] > 200) places.push([(i / 4) % canvas.width, i / 4 / canvas.width]);
  }
  const box = canvas.getBoundingClientRect();
  const scale = box.width / canvas.width;
  return places.map(([x, y]) => [box.left + x * scale, box.top + y * scale]);
}"""
BLUE, RED = [0, 114, 178], [213, 94, 0]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The second condition ends at 74.25% in one seed, which JavaScript would round up."""
    root = tmp_path_factory.mktemp("runs")
    own = {"changes": {"reward.title": MARKUP}, "benchmarks": BENCHMARKS}
    runs = [make_run("acoer", STABLE, seed, benchmarks=BENCHMARKS) for seed in (1, 2)]
    runs += [make_run("own", (*COLLAPSED[:-1], end), s, **own) for s, end in ((1, 74.25), (2, 77))]
    return write_report(read_folders([write_run(root, run) for run in runs]).runs, root / "out")


@pytest.fixture(scope="module")
def url(report, tmp_path_factory):
    """The page is alone in its folder, as if it had been mailed."""
    return Path(shutil.copy(report.page, tmp_path_factory.mktemp("alone"))).as_uri()


@pytest.fixture(scope="module")
def desktop(browser, url):
    with opened(browser, url, offline=True) as page:
        yield page


@pytest.fixture
def page(desktop):
    desktop.emulate_media(media="screen", color_scheme="light")
    desktop.get_by_role("button", name="Show all").click()
    press(desktop, "Escape")
    desktop.evaluate("scrollTo(0, 0)")
    return desktop


def drawn(page, colour):
    """The places at which the accuracy chart has this colour."""
    return page.locator(".chart canvas").first.evaluate(PIXELS, colour)


def lowest_point(page):
    x, y = max(drawn(page, RED), key=sum)
    return x - 2, y - 2


def selections(page):
    """Gives a function that lists the points that were selected from now on."""
    page.evaluate("""() => {
      window.seen = [];
      window.note ??= (event) => seen.push(event.detail);
      document.addEventListener("sweeper:select", note);
    }""")
    return lambda: page.evaluate("seen")


def test_the_page_opens_with_what_went_wrong(page):
    expect(page.locator("h1")).to_have_text(f"{MARKUP} collapsed in 2 of 2 runs. ACOER held.")
    rows = page.locator(".conditions li")
    expect(rows.first).to_contain_text("Collapsed in 2 of 2 runs. Onset at step 30.")
    expect(rows.last).to_be_in_viewport()
    expect(rows.last).not_to_contain_text("ollapsed")
    expect(page.locator(".compared")).to_contain_text("Against ACOER on Chains")
    expect(page.get_by_text(TINY_DISCLAIMER).first).to_be_in_viewport()
    assert page.locator("#markup").count() == 0
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 5 and all(widths)


def test_every_study_is_on_the_first_screen_and_the_worst_leads(browser, tmp_path):
    second = make_run("acoer", COLLAPSED, changes={"model.name": "big", "model.revision": "1"})
    curve = make_imported("log", {1: 15.6, 50: 40, 100: 36, 150: 33})
    dense = make_imported("dense", {step: 50 + step / 100 for step in range(1, 251)})
    runs = [make_run(seed=1), make_run(seed=2), second, curve, dense]
    with opened(browser, write_report(runs, tmp_path).page.as_uri(), **PHONE) as page:
        cards = page.locator(".studies li")
        expect(cards).to_have_text(
            [
                "Model big on Chains · 1 run ACOER collapsed.",
                "Imported curves of accuracy · 2 runs log fell from its peak. dense held.",
                "Model tiny on Chains · 2 runs ACOER held.",
            ]
        )
        expect(cards.last).to_be_in_viewport(ratio=1)
        imported = page.locator("article", has_text="Goes from 15.6% to 33.0%")
        expect(imported.locator(".curves .caption")).to_have_text("Each line is one run.")
        imported.get_by_text("These evaluations as a table").click()
        expect(imported.locator("caption")).to_contain_text("One evaluation in 3 is shown.")
        expect(imported.locator("thead th").last).to_have_text("Step 250")


def test_a_file_with_a_latin_1_name_and_steps_that_count_tokens_is_drawn(browser, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.csv")
    path.write_text("step,acc\n0,50\n1000000000,60\n2000000000,20\n")
    report = api.report(path, accuracy="acc", out=tmp_path / "out")
    spy = "window.ticks = []; CanvasRenderingContext2D.prototype.fillText = (t) => ticks.push(t);"
    with opened(browser, report.page.as_uri(), lambda page: page.add_init_script(spy)) as page:
        expect(page.locator("h1")).to_contain_text("caf?")
        assert "1,000,000,000" in page.evaluate("ticks")


def test_the_mouse_reads_a_point_in_all_charts_and_a_click_selects_it(page, report):
    seen, rival = selections(page), len(drawn(page, BLUE))
    page.mouse.move(*lowest_point(page))
    reading = f"{MARKUP}, seed 1 collapsed, onset at step 30. Step 60: 74.2%, 21.0 tokens"
    expect(page.locator(".reading [role=status]")).to_contain_text(reading)
    expect(page.locator("#study-1-main_results")).to_contain_text("74.2 (−15.8)")
    expect(page.locator(".chart .dot")).to_have_count(3)
    expect(page.locator(".u-cursor-x:not(.u-off)")).to_have_count(3)
    assert len(drawn(page, BLUE)) == rival
    page.mouse.click(*lowest_point(page))
    run = next(r for r in report.sections[0].study.runs if (r.reward, r.seed) == ("own", 1))
    assert seen() == [{"run": run.name, "step": 60, "kind": "evaluation"}]


def test_the_keyboard_reaches_every_run_and_step(page):
    seen = selections(page)
    expect(press(page, "Home", "ArrowUp")).to_contain_text("ACOER, seed 2 held. Step 0: 90.0%")
    expect(press(page, "End", "ArrowLeft", "ArrowDown")).to_contain_text("Step 50: 75.0%")
    expect(press(page, "ArrowRight", "Enter", chart=2)).to_contain_text("tokens in training")
    assert [(each["step"], each["kind"]) for each in seen()] == [(51, "training")]


def test_conditions_and_seeds_are_really_hidden(page):
    both = drawn(page, RED)
    page.get_by_role("button", name="Only ACOER").click()
    assert drawn(page, BLUE) and not drawn(page, RED)
    page.get_by_role("button", name=MARKUP, exact=True).click()
    page.get_by_role("button", name="Seed 1", exact=True).click()
    assert 0 < len(drawn(page, RED)) < 0.9 * len(both)
    labels = {press(page, "ArrowDown").locator("b").inner_text() for _ in range(4)}
    assert labels == {"ACOER, seed 2", f"{MARKUP}, seed 2"}
    page.get_by_role("button", name="Seed 2", exact=True).click()
    expect(press(page, "End", "Enter")).to_be_empty()
    page.get_by_role("button", name="Show all").click()
    assert len(drawn(page, RED)) == len(both)


def test_the_mean_over_seeds_is_the_summarys(page):
    means = page.get_by_role("button", name="Mean over seeds")
    means.click()
    expect(press(page, "End")).to_contain_text("mean of 2 of 2 runs. Step 60: 75.6%, 21.5 tokens")
    expect(page.locator("#study-1-summary")).to_contain_text("75.6 (−14.4)")
    means.click()


def test_a_newer_page_keeps_the_readers_choices_and_the_values_are_a_table(page, report):
    page.get_by_role("button", name="Only Seed 1").click()
    page.get_by_text("These evaluations as a table").click()
    reading = press(page, "End").inner_text()
    table = page.locator("#study-1-summary .scroll")
    table.evaluate("(node) => { node.scrollIntoView(); node.scrollLeft = 120; }")
    top = table.bounding_box()["y"]
    newer = report.page.read_text().replace("ACOER held.", "News.<br>" * 9)
    page.evaluate("(html) => window.sweeper.refresh(html)", newer)
    expect(page.locator("h1")).to_contain_text("News.")
    assert table.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert table.evaluate("(node) => node.scrollLeft") == 120
    expect(page.locator(".chart").first).to_be_focused()
    expect(page.locator(".reading [role=status]")).to_have_text(reading)
    expect(page.locator(".values tbody th")).to_have_text([f"{MARKUP}, seed 1", "ACOER, seed 1"])
    expect(page.locator(".values tbody tr").first).to_contain_text("74.2% 21.0 tokens")
    page.evaluate("(html) => window.sweeper.refresh(html)", report.page.read_text())


def test_a_mailed_page_gives_the_files_of_its_folder(page, report):
    def saved(link):
        with page.expect_download() as download:
            link.dispatch_event("click")
        return download.value.suggested_filename, download.value.path().read_bytes()

    links = page.locator("#results .files a")
    files = [path for end in ("tex", "csv", "pdf") for path in report.out.rglob(f"*.{end}")]
    offered = links.evaluate_all("(links) => links.map((link) => link.getAttribute('href'))")
    assert {report.out / path for path in offered} == set(files)
    for path in ("summary.tex", "summary.csv", "figures/curves.pdf"):
        file = report.out / path
        assert saved(links.nth(offered.index(path))) == (file.name, file.read_bytes())
    rows = list(csv.DictReader(saved(page.locator(".values a"))[1].decode().splitlines()))
    assert (len(rows), rows[6]["step"], rows[6]["accuracy"]) == (28, "60", "74.25")


def test_the_dark_theme_redraws_the_charts_and_print_is_light_and_whole(page):
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 23, 28)")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert drawn(page, [64, 149, 197]) and not drawn(page, BLUE)
    page.emulate_media(media="print")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert drawn(page, BLUE)
    page.set_viewport_size({"width": 690, "height": 900})
    overhang = "(boxes) => boxes.map((box) => box.scrollWidth - box.clientWidth)"
    assert max(page.locator("#results .scroll").evaluate_all(overhang)) <= 1
    page.set_viewport_size({"width": 1280, "height": 900})


def test_a_phone_reads_a_point_by_touch_and_keeps_a_wide_tables_names(browser, url):
    with opened(browser, url, **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.locator(".chart").first.scroll_into_view_if_needed()
        seen, point = selections(page), lowest_point(page)
        page.touchscreen.tap(*point)
        reading = page.locator(".reading [role=status]")
        expect(reading).to_contain_text("Step 60: 74.2%, 21.0 tokens")
        expect(reading).to_be_in_viewport()
        assert seen() == []
        page.touchscreen.tap(*point)
        assert [each["step"] for each in seen()] == [60]

        table = page.locator("#study-1-summary")
        table.get_by_role("button", name="Tokens ↓").last.tap()
        expect(table.locator(":popover-open")).to_contain_text("one standard deviation")
        expect(table.locator(":popover-open")).to_be_in_viewport(ratio=1)
        assert table.locator(".scroll").evaluate("(node) => node.scrollLeft") > 500
        expect(table.get_by_role("cell", name="ACOER")).to_be_in_viewport(ratio=0.99)


def test_without_scripts_there_is_a_notice_and_columns_explain_themselves(browser, url):
    with opened(browser, url, java_script_enabled=False) as page:
        expect(page.locator(".curves .warning")).to_be_visible()
        expect(page.locator(".charts")).to_be_hidden()
        page.get_by_role("button", name="Onset", exact=True).press("Enter")
        expect(page.locator("th > div", has_text="did not come back")).to_be_visible()


def charts_of(study):
    return chart_data(study, Catalogue([study]))


def test_twenty_conditions_and_ten_seeds_look_distinct_in_the_figures_colours():
    runs = [make_run("beta", seed=n % 10, options={"beta": n}) for n in range(20)]
    (study,) = studies_of(runs)
    data = charts_of(study)
    assert len({(each["colour"], *each["dashes"]) for each in data["conditions"]}) == 20
    assert len({(each["path"], each["hollow"]) for each in data["seeds"]}) == 10
    colours = {label: look.colour for label, look in looks(study).items()}
    assert {each["label"]: each["colour"] for each in data["conditions"]} == colours


def test_a_branch_starts_at_its_fork_and_a_baseline_is_level():
    parent = make_run("own", COLLAPSED)
    fork = {"parent": {"run": parent.spec.model_dump(), "step": 20, "before_onset": False}}
    branch = make_run(changes=fork)
    runs = charts_of(*studies_of([branch, parent, make_baseline()]))["runs"]
    assert [run["lines"]["accuracy"][0][0] for run in runs[:2]] == [20, 0]
    assert runs[2]["levels"] == {"accuracy": "88.0", "tokens": "45.0"}
    assert charts_of(*studies_of([branch]))["runs"][0]["lines"]["accuracy"][0][0] == 0


def test_the_page_carries_the_licence_of_its_charting_library(report):
    assert re.search(r"uPlot: The MIT License.*Leon Sorokin", report.page.read_text(), re.S)
