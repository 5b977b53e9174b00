"""Every table of a report, in the page's order. Add a builder here to get it in every format."""

from collections.abc import Callable

from sweeper.report.early_warning import early_warning
from sweeper.report.main_results import main_results
from sweeper.report.monitorability import monitorability
from sweeper.report.savings import savings
from sweeper.report.search import search_front, search_importance
from sweeper.report.study import Study
from sweeper.report.summary import summary
from sweeper.report.table import Table
from sweeper.report.target_ratio import target_ratio
from sweeper.report.verdicts import collapse

TABLES: list[Callable[[Study], Table | None]] = [
    collapse,
    main_results,
    summary,
    monitorability,
    early_warning,
    target_ratio,
    savings,
    search_front,
    search_importance,
]
ALWAYS_PRINTED = ("collapse", "main_results", "summary", "search_front", "search_importance")
"""The names of the tables that the terminal shows unless all are asked for."""
