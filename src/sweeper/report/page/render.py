"""Renders the report as one HTML page that needs no other file and no network."""

import base64
import gzip
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from sweeper.analysis.caveats import LEFT_OUT
from sweeper.analysis.outcomes import OUTCOMES, WENT_WRONG
from sweeper.errors import counted
from sweeper.report import wording
from sweeper.report.explorer.catalogue import Catalogue
from sweeper.report.explorer.view import explorer_data
from sweeper.report.figures.style import looks
from sweeper.report.finding import finding_of
from sweeper.report.hints import hints
from sweeper.report.page.charts import chart_data, curves_csv
from sweeper.report.section import Section
from sweeper.report.tables.table import ReportTable
from sweeper.report.tables.verdicts import run_notes

_TONES = dict.fromkeys(OUTCOMES, "plain") | dict.fromkeys(WENT_WRONG, "wrong")
_TONES |= {"flagged": "doubtful", "past_peak": "doubtful", "held": "good"}
"""The class in page.css that colours each outcome."""
_AGAINST_BASE = "Numbers in parentheses are changes against the base model."
_PROSE_WIDTH, _GAP = 17, 1.5


def render_page(sections: Sequence[Section], skipped: Sequence[str], live: bool = False) -> str:
    """A `live` page comes from `sweeper serve`, and asks it for news and completions."""
    catalogue = Catalogue([section.study for section in sections])
    views = [_view(section, number, catalogue) for number, section in enumerate(sections, 1)]
    parts = {"views": views, "title": _title(views), "explorer": explorer_data(catalogue, live)}
    return page_template().render(parts, skipped=skipped, live=live)


@cache
def page_template() -> Template:
    loader = PackageLoader("sweeper.report.page")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "zip": zip,
        "counted": counted,
        "characters_across": _characters_across,
        "tones": _TONES,
        "went_wrong": WENT_WRONG,
        "verbatim": lambda name: Markup(loader.get_source(environment, name)[0]),
    }
    environment.filters["base64"] = lambda content: Markup(base64.b64encode(content).decode())
    environment.filters["gzip"] = partial(gzip.compress, compresslevel=5, mtime=0)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # They are compiled now, while a sweep still runs, and not when the page is rendered.
    for name in environment.list_templates(["html"]):
        environment.get_template(name)
    return environment.get_template("page.html")


def _view(section: Section, number: int, catalogue: Catalogue) -> dict[str, Any]:
    study, finding = section.study, finding_of(section.study)
    return {
        **vars(section),
        "anchor": f"study-{number}",
        "subject": f"{study.title} · {counted(len(study.runs), 'run')}",
        "finding": finding,
        "worst": OUTCOMES.index(finding.statements[0].outcome),
        "remarks": wording.caption(study, _AGAINST_BASE if study.spec else ""),
        "caveats": study.caveats["message"][study.caveats["kind"] != LEFT_OUT].tolist(),
        "notes": run_notes(study),
        "hints": hints(study),
        "looks": looks(study),
        "charts": chart_data(study, catalogue),
        "curves_csv": curves_csv(study),
    }


def _title(views: list[dict[str, Any]]) -> str:
    if len(views) == 1:
        return str(views[0]["finding"].headline)
    worst_first = sorted(views, key=lambda view: view["worst"])
    return (
        " ".join(f"{v['study'].title}: {v['finding'].headline}" for v in worst_first) or "No runs"
    )


def _characters_across(table: ReportTable) -> int:
    """About how wide it is in print, where headings and prose wrap."""
    width, rows = 0.0, table.rows
    for i, column in enumerate(table.columns):
        cells = (max(len(row[i].text + row[i].suffix), 0.85 * len(row[i].spread)) for row in rows)
        longest = max(*map(len, column.title.split()), *cells, 0)
        width += _GAP + (_PROSE_WIDTH if column.prose else longest)
    return round(width)
