"""Every figure of a report, in the page's order. Add a builder here to get it in every format."""

from collections.abc import Callable

from sweeper.report.evaluation_figures import curves, tradeoff
from sweeper.report.monitorability_figure import disclosure
from sweeper.report.plotting import Plot
from sweeper.report.search import search_trials
from sweeper.report.study import Study
from sweeper.report.training_figures import advantage_mass, controller, training_length

FIGURES: list[Callable[[Study], Plot | None]] = [
    curves,
    tradeoff,
    disclosure,
    training_length,
    advantage_mass,
    controller,
    search_trials,
]
