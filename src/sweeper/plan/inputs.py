"""Freezing the model and the problems, so that a run is known by their content.

What comes from the Hub is pinned under the run root at its first launch. A later commit on the
Hub thus changes no run id, and jobs need no network.
"""

import random
from collections import ChainMap, Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from sweeper.errors import InputError
from sweeper.evaluation.data.columns import Columns
from sweeper.evaluation.data.corrections import with_correction
from sweeper.evaluation.data.instructions import rival_instruction
from sweeper.evaluation.data.problems import Loaded, Problem, Source
from sweeper.evaluation.data.repeats import merge_repeats
from sweeper.evaluation.data.sources import TableSource
from sweeper.evaluation.graders.kinds import MATH, Function, is_function
from sweeper.evaluation.models import files as model_files
from sweeper.evaluation.models.settings import Weights
from sweeper.plan.graders import TRIAL_PROBLEMS, freeze_function, try_function
from sweeper.settings import digest
from sweeper.store import files
from sweeper.store.checkpoint_files import is_bare_model
from sweeper.store.files import Damaged
from sweeper.store.root import RunRoot
from sweeper.store.spec import ProblemSet
from sweeper.training import reward_code
from sweeper.training.source_code import Files

W = TypeVar("W", bound=Weights)
UNFETCHED = "unfetched"
_PIN_AGAIN = (
    "Restore it, or remove it to pin the Hub's present revision, which may give new run ids."
)


class Inputs:
    """Reads each input once. Nothing is written before `store`; without `fetch`, nor downloaded."""

    def __init__(
        self, root: RunRoot, fetch: bool, folders: Sequence[Path] = (), timeout: float = 5.0
    ) -> None:
        """Users' grading functions are imported from `folders`, and tried within `timeout`."""
        self._root, self._fetch, self._folders, self._timeout = root, fetch, folders, timeout
        self.code: dict[str, Files] = {}
        """The files of users' grading functions, by version."""
        self._known: dict[str, Any] = {}
        self._pins: dict[Path, object] = {}
        self._sets: dict[ProblemSet, Sequence[Problem]] = {}
        self.notes: list[str] = []

    def once(self, work: Callable[..., Any], *arguments: Any) -> Any:
        key = repr((work.__name__, arguments))
        if key not in self._known:
            self._known[key] = work(*arguments)
        return self._known[key]

    def model(self, model: W, config: str = "config.json") -> tuple[W, Path | None]:
        """Give a model or adapter with its exact revision, and its folder, if that is at hand."""
        if folder := model_files.own_folder(model.name, config):
            if is_bare_model(folder):
                raise InputError(
                    f"{folder} is a checkpoint, which has no tokenizer. Write it as a model with "
                    "`sweeper export`, and name that folder."
                )
            name = model.name if model.name == model_files.TINY else str(folder)
            frozen = {"name": name, "revision": model_files.content_revision(folder)}
            return model.model_copy(update=frozen), folder
        pin = self._pin_path(model.name, model.revision)
        pinned = self._pinned_revision(pin, model)
        revision = pinned or model.revision
        if self._fetch:
            folder = self._hub_model(model.name, revision, pinned=bool(pinned))
            revision = self._pins[pin] = folder.name
            if not pinned:
                self._check_new_revision(pin, model.name, revision)
        else:
            with suppress(InputError):  # A dry run checks the model only if it is in the cache.
                folder = model_files.hub_folder(model.name, revision, fetch=False)
            revision = pinned or self._unfetched(model.name)
        return model.model_copy(update={"revision": revision}), folder

    def problems(
        self, sources: Mapping[str, Source], training: bool = False
    ) -> list[Problem] | None:
        """Give the problems of all the sources in order, or None if one has yet to be fetched."""
        parts = [self.once(self._load, name, source, training) for name, source in sources.items()]
        return None if None in parts else [problem for part in parts for problem in part.problems]

    def repeats(self, name: str, benchmark: Source) -> int:
        """Count the rows that a benchmark has for each problem."""
        loaded = self.once(self._load, name, benchmark, False)
        return loaded.repeats if loaded else 1

    def freeze(self, name: str, problems: Sequence[Problem] | None) -> ProblemSet:
        if problems is None:
            return ProblemSet(name=name, fingerprint=UNFETCHED, size=0)
        frozen = ProblemSet.of(name, problems)
        self._sets[frozen] = problems
        return frozen

    def take_over(self, frozen: ProblemSet, problems: Sequence[Problem], root: RunRoot) -> None:
        """Use problems as a run of `root` froze them, with its copies of their graders' code."""
        self._sets[frozen] = problems
        for target, _, version in map(Function.named, filter(is_function, frozen.graders)):
            self.code[version] = reward_code.own_files(target, [root.code(version)])

    def frozen(self, problems: ProblemSet) -> Sequence[Problem]:
        """Give problems that were frozen here. A dry run may have none yet."""
        return next(
            (each for name, each in self._sets.items() if name.hashes == problems.hashes), ()
        )

    def texts(self, frozen: ProblemSet) -> list[str]:
        return [problem.text for problem in self.frozen(frozen)]

    def with_columns(self, frozen: ProblemSet, sources: Mapping[str, Source]) -> ProblemSet:
        """Read the sources again for their other columns, and freeze those beside the problems."""
        parts = [self.once(self._columns, name, source) for name, source in sources.items()]
        if None in parts or frozen.fingerprint == UNFETCHED:
            return frozen
        return self._freeze_columns(frozen.name, self.frozen(frozen), ChainMap(*parts))

    def store(self) -> None:
        for version, contents in self.code.items():
            self._root.keep_code(version, contents)
        for frozen, problems in self._sets.items():
            self._root.keep_problems(frozen, problems)
        for path, value in self._pins.items():
            if error := files.damage(files.read_json, path):
                self._root.make_way(error)
            files.write(path, files.encode(value))

    def _pinned_revision(self, pin: Path, model: Weights) -> str | None:
        """A damaged pin is known again if the root's runs all have one revision of the model."""
        try:
            return str(files.read_json(pin)) if pin.exists() else None
        except Damaged as error:
            if model.revision:
                used = {each for each in self._revisions(model.name) if each == model.revision}
            else:
                used = self._revisions(model.name)
            if len(used) == 1:
                return used.pop()
            raise error.advising(f"It pinned the revision of {model.name}. {_PIN_AGAIN}") from None

    def _check_new_revision(self, pin: Path, name: str, revision: str) -> None:
        if (used := self._revisions(name)) and revision not in used:
            self.notes.append(
                f"{name} is now pinned at revision {revision}, in {pin}. Earlier runs have "
                f"{', '.join(sorted(used))}, and are not shared. To go on with them, restore that "
                "file or set model.revision."
            )

    def _revisions(self, name: str) -> set[str]:
        """Give the revisions of a model that the root's runs have."""
        models: list[Weights] = []
        for run in self._root.runs():
            with suppress(InputError):
                spec = run.spec
                adapter = spec.baseline.adapter if spec.baseline else None
                models += filter(None, [spec.model, spec.own_model, adapter])
        return {model.revision for model in models if model.name == name and model.revision}

    def _hub_model(self, name: str, revision: str | None, pinned: bool) -> Path:
        if pinned:
            try:
                return model_files.hub_folder(name, revision, fetch=False)
            except InputError:
                pass
        return model_files.hub_folder(name, revision, fetch=True)

    def _load(self, name: str, source: Source, training: bool) -> Loaded | None:
        pin, source = self._source_pin(source), self._with_frozen_grader(source)
        loaded = self._from_hub(name, source, pin, training) if pin else source.load()
        if loaded is None:
            return None
        if not loaded.problems:
            raise InputError(f"'{name}' has no problems.")
        problems = sample(loaded.problems, source.limit or len(loaded.problems))
        if source.grader != MATH:  # A pinned copy may name an earlier version of the function.
            problems = [replace(problem, grader=source.grader) for problem in problems]
        notes = [f"dropped {count:,} with {reason}." for reason, count in loaded.dropped.items()]
        notes += [
            *loaded.notes,
            *filter(None, [rival_instruction(problems), self._try_grader(problems)]),
        ]
        self.notes += [f"{name}: {note}" for note in notes]
        return replace(loaded, problems=problems)

    def _with_frozen_grader(self, source: Source) -> Source:
        if not is_function(source.grader):
            return source
        function, contents = self.once(freeze_function, source.grader, self._folders)
        self.code[function.version] = contents
        return source.model_copy(update={"grader": str(function)})

    def _try_grader(self, problems: Sequence[Problem]) -> str | None:
        if not is_function(grader := problems[0].grader):
            return None
        contents = self.code[Function.named(grader).version]
        return try_function(sample(problems, TRIAL_PROBLEMS), contents, self._timeout)

    def _source_pin(self, source: Source, *part: str) -> Path | None:
        if not (isinstance(source, TableSource) and source.on_hub):
            return None
        identity = source.model_dump(exclude={"limit", "title", "samples"})
        if is_function(source.grader):  # Rows are read alike for all functions of one kind.
            identity["grader"] = Function.named(self._with_frozen_grader(source).grader).reads
        return self._pin_path(identity, *part)

    def _columns(self, name: str, source: Source) -> Mapping[str, Mapping[str, Any]] | None:
        """Give a source's other columns by problem text. Those of the Hub are pinned too."""
        pin, source = self._source_pin(source, "columns"), self._with_frozen_grader(source)
        if not pin:
            return source.other_columns()
        if pin.exists():
            try:
                pinned = ProblemSet(**files.read_json(pin, required=["columns"]))
                return {problem.text: problem.columns for problem in self._root.problems(pinned)}
            except Damaged as error:
                raise error.advising(f"{pin} pins the columns of '{name}'. {_PIN_AGAIN}") from None
        if not self._fetch:
            self._unfetched(name)
            return None
        columns = source.other_columns()
        texts = [Problem(text, "") for text in columns]
        self._pins[pin] = self._freeze_columns(name, texts, columns).model_dump()
        return columns

    def _freeze_columns(
        self, name: str, problems: Sequence[Problem], columns: Mapping[str, Mapping[str, Any]]
    ) -> ProblemSet:
        if any(problem.text not in columns for problem in problems):
            raise InputError(
                f"'{name}' no longer has all the problems that this root pinned, so their columns "
                "cannot be read. Use another root."
            )
        rows = [dict(columns[problem.text]) for problem in problems]
        frozen = ProblemSet.of(name, problems).model_copy(update={"columns": digest(rows)})
        pairs = zip(problems, rows, strict=True)
        self._sets[frozen] = [replace(problem, columns=Columns(row)) for problem, row in pairs]
        return frozen

    def _from_hub(self, name: str, source: Source, pin: Path, training: bool) -> Loaded | None:
        """Give the pinned problems. If there are none or they are damaged, fetch and pin them."""
        lost = None
        if pin.exists():
            try:
                return self._pinned(pin, training)
            except Damaged as error:
                lost = error
        if not self._fetch:
            self.notes += [lost.finding] if lost else []
            self._unfetched(name)
            return None
        loaded = source.load()
        frozen = self.freeze(name, loaded.problems)
        if lost and lost.path == pin:
            is_same = self._root.problems_path(frozen).exists()
        else:
            is_same = not lost or lost.path == self._root.problems_path(frozen)
        if lost and not is_same:
            raise lost.advising(
                f"The Hub's '{name}' is no longer what was pinned. Restore the file, or remove "
                f"{pin} to pin today's problems. Runs with other training problems start anew."
            )
        self._pins[pin] = frozen.model_dump() | {"repeats": loaded.repeats}
        return loaded

    def _pinned(self, pin: Path, training: bool) -> Loaded:
        """Training problems stay as they were pinned, since the runs' ids depend on them."""
        record = files.read_json(pin, required=("name", "fingerprint", "size"))
        repeats = record.pop("repeats", None)
        problems = self._root.problems(ProblemSet(**record))
        if training:
            return Loaded(problems)
        # Format 1 pinned one problem for each row, with the last box as its reference.
        corrected = list(map(with_correction, problems))
        loaded = merge_repeats(Counter(corrected).items())
        if changed := sum(old != new for old, new in zip(problems, corrected, strict=True)):
            loaded.notes.append(f"corrected {changed:,} references of the pinned copy.")
        return replace(loaded, repeats=repeats or loaded.repeats)

    def _unfetched(self, name: str) -> str:
        self.notes.append(f"{name} is fetched and checked at launch; the run ids change then.")
        return UNFETCHED

    def _pin_path(self, *identity: object) -> Path:
        return self._root.shared / "pins" / f"{digest(identity)}.json"


def sample(items: Sequence[Any], count: int) -> list[Any]:
    """Draw a fixed sample in the original order, since a file's first rows are often alike."""
    chosen = random.Random(0).sample(range(len(items)), min(count, len(items)))
    return [items[index] for index in sorted(chosen)]
