"""All that a report shows of one study."""

from dataclasses import dataclass

from sweeper.report.figures import FIGURES
from sweeper.report.latex import latex
from sweeper.report.plotting import Plot, paper_style
from sweeper.report.study import Study
from sweeper.report.table import Table
from sweeper.report.tables import TABLES
from sweeper.report.text_formats import csv_text, markdown

_TABLE_FORMATS = {"md": markdown, "csv": csv_text, "tex": latex}


@dataclass(frozen=True)
class Chapter:
    study: Study
    folder: str
    """Where its files lie in the report: empty, or `study-2/` if there are several."""
    tables: list[Table]
    plots: list[Plot]
    files: dict[str, bytes]
    """By their paths in its folder."""

    @classmethod
    def of(cls, study: Study, folder: str) -> "Chapter":
        tables = [table for build in TABLES if (table := build(study))]
        with paper_style():
            plots = [plot for build in FIGURES if (plot := build(study))]
        files = {
            f"{table.name}.{suffix}": render(table).encode()
            for table in tables
            for suffix, render in _TABLE_FORMATS.items()
        }
        for plot in plots:
            files |= {f"figures/{plot.name}.{end}": plot.render(end) for end in ("pdf", "png")}
        return cls(study, folder, tables, plots, files)
