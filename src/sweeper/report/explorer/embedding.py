"""Chooses the text that the single file holds, and packs it.

A small file is embedded as it is stored, without being unpacked. Of a large one, all grades and
lengths are kept, and the text of a few problems.
"""

import base64
import gzip
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from sweeper.analysis.examples import moments, telling_problems
from sweeper.analysis.labels import grouped
from sweeper.evaluation.results import Result
from sweeper.report.explorer.catalogue import Catalogue, Entry, StoredFile
from sweeper.store import files
from sweeper.store.spec import Benchmark

MOST_BYTES = 3_000_000
"""Compressed. In the page they take a third more."""
MOST_TOKENS_READ = 100_000_000
"""In the files that are unpacked to take excerpts."""
_SMALL_BYTES = 100_000
_BYTES_PER_TOKEN_READ = 0.7 * MOST_BYTES / MOST_TOKENS_READ
"""So that both budgets run out together, with room left for training groups and problems."""
_BYTES_OF_GRADES = 8
_MOST_CHOICES, _TRAINING_STEPS = 500, 24
_SAMPLES_OF_A_GRADE = 2
_GRADES = ("problem", "sample", "correct", "tokens", "truncated")

Rows = list[dict[str, Any]]


def grades_of(row: dict[str, Any]) -> dict[str, Any]:
    """A completion without its text."""
    return {name: row[name] for name in _GRADES if name in row}


def embedded(catalogue: Catalogue) -> dict[str, dict[str, Any]]:
    """By address, each file's `content` in base64, or its `fault`."""
    chooser = _Chooser(catalogue)
    for choose in islice(chooser.choices(), _MOST_CHOICES):
        choose()
    packed: dict[str, dict[str, Any]] = {}
    room = MOST_BYTES
    for address, part in chooser.parts.items():
        try:
            content = part.pack()
        except (files.Damaged, OSError, KeyError, TypeError, ValueError):
            packed[address] = {"fault": "The stored file is missing or damaged."}
            continue
        if len(content) <= room:  # The choice rests on estimates.
            room -= len(content)
            packed[address] = {
                "content": base64.b64encode(content).decode(),
                "is_whole": part.is_whole,
                "is_pushing": part.is_pushing,
            }
    return packed


@dataclass
class _Part:
    file: StoredFile
    excerpt: Callable[["_Part", Rows], Rows]
    problems: set[int] = field(default_factory=set)
    """Those whose text an excerpt keeps."""
    is_pushing: bool = False
    """Whether it is a training step that is known to have pushed up a wrong answer."""

    def __post_init__(self) -> None:
        try:
            self.size = self.file.path.stat().st_size
        except OSError:
            self.size = 0
        self.is_whole = self.size <= _SMALL_BYTES

    def pack(self) -> bytes:
        if self.is_whole:
            return files.read_packed(self.file.path)
        rows = self.excerpt(self, files.read_lines(self.file.path))
        return gzip.compress(b"".join(map(files.encode, rows)), compresslevel=6, mtime=0)


class _Chooser:
    """Spends the budgets from files' sizes and from the scores, which are in memory."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.parts: dict[str, _Part] = {}
        self._bytes, self._tokens = float(MOST_BYTES), float(MOST_TOKENS_READ)
        self._shared: dict[str, int] = {}
        """For each benchmark, one problem that every excerpt has, so that runs can be compared."""

    def choices(self) -> Iterator[Callable[[], None]]:
        """What a reader of a collapse wants, the most wanted first."""
        leading = self._catalogue.leading
        for entry in leading:
            story = list(moments(entry.run))
            yield partial(self._evaluations, entry, next(iter(entry.steps)), story)
            yield partial(self._training, entry, [(story[-2] + story[-1]) / 2], True)
        # The others have no result of their own yet, or not the base model's.
        for entry in {each.key: each for each in (*leading, *self._catalogue.entries)}.values():
            for benchmark, steps in entry.steps.items():
                pairs = [[0, step] for step in steps if step] or [[0]]
                yield from (partial(self._evaluations, entry, benchmark, pair) for pair in pairs)
        for entry in leading:
            last = entry.run.curve[-1].step
            spread = [last * turn / _TRAINING_STEPS for turn in range(_TRAINING_STEPS + 1)]
            yield partial(self._training, entry, spread, False)
            yield partial(self._training, entry, spread[::4], True)

    def _evaluations(self, entry: Entry, benchmark: Benchmark, steps: Sequence[int]) -> None:
        results = [result for step in steps if (result := entry.run.result(benchmark.name, step))]
        stored = (self._catalogue.completions(entry, benchmark, each.step) for each in results)
        parts = [(self._part(f, _completions), r) for f, r in zip(stored, results, strict=True)]
        new = [(part, result) for part, result in parts if part.file.address not in self.parts]
        rows = benchmark.size * benchmark.samples
        size = sum(part.size if part.is_whole else _BYTES_OF_GRADES * rows for part, _ in new)
        tokens = sum(rows * (result.tokens or 0) for part, result in new if not part.is_whole)
        problems = self._part(self._catalogue.problems(entry, benchmark), _problems)
        if problems.file.address not in self.parts:
            size += min(problems.size, _SMALL_BYTES)
        if not new or not self._spend(size, tokens):
            return
        self.parts |= {part.file.address: part for part in (problems, *(p for p, _ in new))}
        large = [(part, result) for part, result in parts if not part.is_whole]
        if large or not problems.is_whole:
            assert entry.run.spec
            ranked = telling_problems(results, entry.run.spec.evaluation.sampling.max_tokens)
            ranked.insert(1, self._shared.setdefault(benchmark.fingerprint, ranked[0]))
            room = max(_SMALL_BYTES, tokens * _BYTES_PER_TOKEN_READ)
            self._add_text(ranked, large, problems, benchmark, room)

    def _add_text(
        self,
        ranked: Sequence[int],
        large: Sequence[tuple[_Part, Result]],
        problems: _Part,
        benchmark: Benchmark,
        room: float,
    ) -> None:
        samples = min(1, 2 * _SAMPLES_OF_A_GRADE / benchmark.samples)
        rates = [samples * part.size / (sum(r.problem_tokens) or 1) for part, r in large]
        for number in ranked:
            size = sum(
                rate * result.problem_tokens[number]
                for (part, result), rate in zip(large, rates, strict=True)
                if number not in part.problems
            )
            if not problems.is_whole and number not in problems.problems:
                size += problems.size / benchmark.size
            if room <= 0 or not self._spend(size):
                return
            room -= size
            for part in (problems, *(part for part, _ in large)):
                part.problems.add(number)

    def _training(self, entry: Entry, wanted: Sequence[float], prefer_pushing: bool) -> None:
        """Takes the kept step that is nearest to each wanted one."""
        kept = entry.kept_steps() if self._bytes > _SMALL_BYTES else {}
        steps = [step for step in kept if kept[step] and prefer_pushing] or list(kept)
        for step in (min(steps, key=lambda step: abs(step - each)) for each in wanted if steps):
            if (file := entry.rollouts(step)).address not in self.parts:
                part = _Part(file, _groups, is_pushing=kept[step])
                # A token takes about a byte of a stored file.
                if self._spend(min(part.size, 2 * _SMALL_BYTES), 0 if part.is_whole else part.size):
                    self.parts[file.address] = part

    def _part(self, file: StoredFile, excerpt: Callable[[_Part, Rows], Rows]) -> _Part:
        return self.parts.get(file.address) or _Part(file, excerpt)

    def _spend(self, size: float, tokens: float = 0) -> bool:
        if size > self._bytes or tokens > self._tokens:
            return False
        self._bytes -= size
        self._tokens -= tokens
        return True


def _completions(part: _Part, rows: Rows) -> Rows:
    chosen = (row for row in rows if row["problem"] in part.problems)
    by_grade = grouped(chosen, lambda row: (row["problem"], row["correct"]))
    kept = {id(row) for same in by_grade.values() for row in same[:_SAMPLES_OF_A_GRADE]}
    return [row if id(row) in kept else grades_of(row) for row in rows]


def _problems(part: _Part, rows: Rows) -> Rows:
    return [row if number in part.problems else {} for number, row in enumerate(rows)]


def _groups(part: _Part, groups: Rows) -> Rows:
    """Those in which a wrong answer was pushed up the most."""

    def push(group: dict[str, Any]) -> float:
        graded = zip(group["advantage"], group["correct"], strict=True)
        return max((advantage for advantage, correct in graded if not correct), default=-1e9)

    fitting = max(1, len(groups) * _SMALL_BYTES // part.size)
    return sorted(sorted(groups, key=push, reverse=True)[:fitting], key=lambda g: g["number"])
