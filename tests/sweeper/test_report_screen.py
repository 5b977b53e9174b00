"""The screen that ends a sweep, and the way from it to every table."""

import io
from functools import cache

import pytest
from rich.console import Console

from factories import COLLAPSED, make_imported, make_run, make_sweep
from sweeper.analysis import analyse
from sweeper.errors import InputError
from sweeper.report.printed import print_screen, print_tables
from sweeper.report.section import Section
from sweeper.report.tables.arrange import arranged
from sweeper.report.tables.catalogue import tables_of


def sections_of(runs, layout=None):
    studies = analyse(runs, layout=layout).studies
    folders = [f"study-{n}/" if studies[1:] else "" for n in range(1, len(studies) + 1)]
    pairs = zip(studies, folders, strict=True)
    return [
        Section(
            study, folder, [arranged(t, study.context.layout) for t in tables_of(study)], [], {}
        )
        for study, folder in pairs
    ]


@cache
def default():
    return sections_of(list(make_sweep(benchmarks={"chains": 50, "long": 20, "tight": 20})))


def lines(show, sections, skipped=(), *more):
    show(console := Console(file=io.StringIO(), width=80), sections, skipped, *more)
    return console.file.getvalue().splitlines()


def prose(shown):
    return " ".join(" ".join(shown).split())


def test_ten_runs_fit_one_screen_that_starts_with_the_finding():
    shown = lines(print_screen, default())
    assert len(shown) <= 19 and max(map(len, shown)) <= 80
    assert shown[0].startswith("Fixed (") and "ACOER held." in prose(shown)
    assert sum(line.startswith(("Base ", "ACOER  ", "Fixed, β")) for line in shown) == 6
    assert "Not shown: Long and Tight." in prose(shown) and "no replication" in prose(shown)


def test_of_many_conditions_only_those_that_held_are_cut():
    runs = [make_run("beta", options={"beta": n / 100}) for n in range(20)]
    runs += [make_run(), make_run("target", COLLAPSED)]
    shown = lines(print_screen, sections_of(runs))
    assert len(shown) <= 19 and "Rows not shown: 14 held." in prose(shown)
    assert any(line.startswith("Target") and "1 of 1" in line for line in shown)
    assert any(line.startswith("ACOER  ") for line in shown)


def test_one_long_label_wraps_and_the_other_rows_stay_whole():
    long = {"changes": {"reward.title": "A reward " + "with a very long name " * 3}}
    shown = lines(print_screen, sections_of([*make_sweep(3), make_run("own", **long)]))
    (row,) = (line for line in shown if line.startswith("ACOER  "))
    assert row.count("±") == row.count("(") == 2 and max(map(len, shown)) <= 80


def test_a_layouts_heading_cannot_steer_the_terminal():
    sections = sections_of([make_run()], {"headings": {"Acc": "Right\x1b[2J"}})
    for show in (print_screen, print_tables):
        assert "Right [2J" in (shown := prose(lines(show, sections))) and "\x1b" not in shown


def test_too_long_a_screen_keeps_what_went_wrong_and_ends_with_the_finding():
    runs = [make_run("beta", COLLAPSED, options={"beta": n / 100}) for n in range(20)]
    shown = lines(print_screen, sections_of(runs), ["x cannot be read"])
    assert sum(line.startswith("Fixed, β") for line in shown) == 20 and len(shown) < 32
    assert "x cannot be read Fixed (20 conditions) collapsed" in prose(shown[-4:])


def test_every_study_has_its_finding_and_its_caveats():
    def of_model(number, **run):
        return make_run(changes={"model.name": f"m{number}", "model.revision": str(number)}, **run)

    runs = [*map(of_model, range(3)), of_model(3, accuracies=COLLAPSED, options={"warmup": 200})]
    shown = lines(print_screen, sections_of(runs))
    assert len(shown) <= 19 and prose(shown).count("ACOER held.") == 3
    assert "Model m3 on Chains: ACOER collapsed" in prose(shown)
    assert "controller never acted" in prose(shown)


def test_an_imported_curve_shows_its_onset_and_notes():
    run = make_imported("old", {0: 80, 5: 50, 9: 30}, notes=["Two rows were dropped."])
    shown = prose(lines(print_screen, sections_of([run])))
    assert "old collapsed 5 30.0" in shown and "Two rows were dropped." in shown


def test_tables_are_printed_by_name_or_all():
    titles = {table.name: table.title for table in default()[0].tables if table.rows}
    assert set(titles.values()) <= set(lines(print_tables, default()))
    chosen = lines(print_tables, default(), (), ["collapse"])
    assert set(titles.values()) & set(chosen) == {"Verdicts"}
    with pytest.raises(InputError, match="main_results"):
        lines(print_tables, default(), (), ["main_result"])
