"""A table in the terminal. Prose wraps and a wide table is split; a number is never cut."""

import math
import textwrap
from collections.abc import Iterable
from functools import partial

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from sweeper.report.tables.table import ReportTable, TableCell, one_line

_GAP, _NARROWEST_PROSE = 2, 16
_STYLES = {"": "", "best": "bold", "second": "underline", "alert": "red"}


def print_table(console: Console, table: ReportTable) -> None:
    console.print()
    console.print(Text(one_line(table.title), "bold"))
    print_grid(console, table.visible())
    for text in (table.caption, *table.notes):
        print_prose(console, [text], "dim")
    print_prose(console, table.warnings, "yellow")


def print_grid(console: Console, table: ReportTable) -> None:
    """Print the header and the rows alone."""

    def fits(positions: list[int]) -> bool:
        return _total(_widths(table.with_columns(positions), True, console.width)) <= console.width

    for part in map(table.with_columns, table.parts(fits)):
        stacked = _needs_stacking(part, console.width)
        console.print(_grid(part, stacked, _widths(part, stacked, console.width)), crop=False)


def natural_width(table: ReportTable) -> int:
    """The width at which every row takes one line."""
    return _total(_widths(table, False, None))


def wrapped_width(table: ReportTable, room: int) -> int:
    """Its width with prose wrapped to fit `room`, if it can, and spreads beside their numbers."""
    return _total(_widths(table, False, room))


def print_prose(console: Console, paragraphs: Iterable[str], style: str = "") -> None:
    """Lines break only at spaces, so that a path or a run's id can be copied."""
    wrapper = textwrap.TextWrapper(console.width, break_long_words=False, break_on_hyphens=False)
    for paragraph in paragraphs:
        console.print(Text(wrapper.fill(one_line(paragraph)), style), soft_wrap=True)


def _needs_stacking(table: ReportTable, room: int) -> bool:
    """Spreads move below their numbers if that makes the table fit, or takes fewer lines."""

    def lines(stacked: bool) -> int:
        widths = _widths(table, stacked, room)
        return sum(max(map(partial(_height, stacked), row, widths)) for row in table.rows)

    if natural_width(table) <= room:
        return False
    return wrapped_width(table, room) > room or lines(True) <= lines(False)


def _height(stacked: bool, cell: TableCell, width: int) -> int:
    lines = "".join(_pieces(cell, stacked)).split("\n")
    return sum(math.ceil(cell_len(line) / max(width, 1)) for line in lines)


def _grid(table: ReportTable, stacked: bool, widths: list[int]) -> Grid:
    grid = Grid(
        box=box.HORIZONTALS,
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
        width=_total(widths),
    )
    for column, header, width in zip(table.columns, _headers(table), widths, strict=True):
        justify = "left" if column.prose else "right"
        grid.add_column(Text(header), justify=justify, width=width, overflow="fold")  # type: ignore[arg-type]
    for row_group in table.row_groups:
        if row_group.heading:
            grid.add_row(Text(one_line(row_group.heading), "italic"))
        for row in row_group.rows:
            grid.add_row(*(_text(cell, stacked) for cell in row))
        grid.add_section()
    return grid


def _headers(table: ReportTable) -> list[str]:
    """A group's heading stands over its first column."""
    firsts = {positions[0]: group for group, positions in table.groups() if group}
    titles = (one_line(column.title) for column in table.columns)
    return [f"{one_line(firsts[i])}\n{t}" if i in firsts else t for i, t in enumerate(titles)]


def _pieces(cell: TableCell, stacked: bool) -> tuple[str, str, str]:
    spread = ("\n" if stacked else " ") + cell.spread if cell.spread else ""
    return one_line(cell.text), cell.suffix, spread


def _text(cell: TableCell, stacked: bool) -> Text:
    text, suffix, spread = _pieces(cell, stacked)
    return Text.assemble((text, _STYLES[cell.mark]), suffix, (spread, "dim"))


def _widths(table: ReportTable, stacked: bool, room: int | None) -> list[int]:
    """Each column's natural width, with the widest prose narrowed until all fit in `room`."""
    rows = table.rows
    widths = []
    for i, header in enumerate(_headers(table)):
        texts = {header, *("".join(_pieces(row[i], stacked)) for row in rows)}
        widths.append(max(cell_len(line) for text in texts for line in text.split("\n")))
    headings = [word for row_group in table.row_groups for word in row_group.heading.split()]
    widths[0] = max([widths[0], *map(cell_len, headings)])
    if room is None:
        return widths
    prose = [i for i, column in enumerate(table.columns) if column.prose]
    for i in prose:
        widths[i] = min(widths[i], max(room, _NARROWEST_PROSE))
    while prose and _total(widths) > room:
        widest = max(prose, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST_PROSE:
            break
        widths[widest] -= 1
    return widths


def _total(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
