"""Problems from a table: a file, a data-set folder or a Hub data set."""

import math
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import Field

from evaluation.answers import last_boxed
from evaluation.errors import InputError
from evaluation.problems import Loaded, Problem, Source
from evaluation.tabular import SUFFIXES, Table, from_records, read_table, table_suffix

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (*SUFFIXES, ".xlsx", ".xls", ".ods", ".zip", ".arrow")


class TableSource(Source):
    kind: Literal["table"] = "table"
    path: str = Field(min_length=1)
    """A file, a data-set folder, or a Hub id such as `openai/gsm8k`."""
    configs: list[str] = Field(default_factory=list)
    """The data set's configurations, joined in this order. A file has none."""
    split: str = "train"
    revision: str | None = None
    problem: str = "problem"
    answer: str = "answer"
    level: str | None = None
    answer_format: Literal["plain", "boxed", "gsm8k"] = "plain"
    """The answer column holds the answer, a solution with a box, or one that ends in `#### 42`."""

    @property
    def on_hub(self) -> bool:
        path = Path(self.path)
        looks_local = path.exists() or table_suffix(path) in _FILE_SUFFIXES
        return bool(_HUB_ID.fullmatch(self.path)) and not looks_local

    def load(self) -> Loaded:
        problems: list[Problem] = []
        dropped: Counter[str] = Counter()
        for table in self._tables():
            levels = table.column(self.level) if self.level else [None] * len(table.rows)
            cells = zip(table.column(self.problem), table.column(self.answer), levels, strict=True)
            for text, answer, level in cells:
                if not (text := _as_text(text)):
                    dropped["no problem text"] += 1
                elif not (reference := self._reference(_as_text(answer))):
                    dropped["no reference answer"] += 1
                else:
                    problems.append(Problem(text, reference, _as_text(level) or None))
        if not problems:
            raise InputError(f"{self.path} has no row with both a problem and an answer.")
        return Loaded(problems, dict(dropped))

    def _reference(self, cell: str) -> str | None:
        if self.answer_format == "gsm8k":
            _, mark, answer = cell.rpartition("####")
            return answer.strip().replace(",", "") if mark else None
        return last_boxed(cell) if self.answer_format == "boxed" or "\\boxed" in cell else cell

    def _tables(self) -> list[Table]:
        path = Path(self.path).expanduser()
        columns = [self.problem, self.answer, *filter(None, [self.level])]
        if self.on_hub or path.is_dir():
            name = self.path if self.on_hub else str(path)
            return [self._data_set(name, config) for config in self.configs or [None]]
        return [read_table(path, columns)]

    def _data_set(self, name: str, config: str | None) -> Table:
        import datasets

        try:
            rows = datasets.load_dataset(name, config, split=self.split, revision=self.revision)
        except Exception as error:
            raise InputError(f"Cannot load the data set {name}: {error}") from error
        return from_records(name, enumerate(rows.to_list(), 1))


def _as_text(cell: object) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_as_text, cell))
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{Decimal(repr(cell)).normalize():f}"
    return "" if cell is None else str(cell).strip()
