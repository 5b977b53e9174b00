"""The settings in which runs differ, for reports and for `status` alike. It needs no pandas."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sweeper.analysis.data_names import data_names
from sweeper.analysis.labels import Unabridged, grouped, plain, value_text
from sweeper.store.condition import FINE_TUNING, PROBE_SETTING, fine_tuning, settings_of
from sweeper.store.spec import RunSpec

SettingValues = Mapping[str, object]


@dataclass(frozen=True)
class Differences:
    """What tells some runs apart, besides the reward's name and the seed, which their ids show."""

    values: list[dict[str, object]]
    """For each run, its value of every setting that varies."""
    phrases: list[list[str]]
    """For each run, those values as `key=value`, without the usual ones. Typed ones come first."""
    usual: list[str]
    """The values that two thirds of the conditions share."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.values for name in own))


def shared_phrases(values: Sequence[SettingValues]) -> list[str]:
    """Of some runs' `Differences.values`, give those on which these runs all agree."""
    known = [own for own in values if own]
    mixed, first = varying(known), known[0] if known else {}
    return [f"{name}={value_text(value)}" for name, value in first.items() if name not in mixed]


def differences(specs: Sequence[RunSpec | None], in_ids: bool = True) -> Differences:
    """Compare runs. A damaged one is None. Without `in_ids`, phrases omit what an id shows."""
    known = list(filter(None, specs))
    listed = iter(by_data_name(known, list(map(_listed_settings, known))))
    rows = [next(listed) if spec else {} for spec in specs]
    conditions = list({repr(row): row for row in rows if row}.values())
    common = usual_values(conditions, of_reward=False)
    by_method = {
        method: usual_values(same, of_reward=True) | common
        for method, same in grouped(conditions, _method).items()
    }
    found, texts = Differences([], [], []), dict[str, str]()

    def text_of(value: object) -> str:
        """Many runs have the same few values, and `status` must be quick."""
        key = repr(value)
        return texts.get(key) or texts.setdefault(key, value_text(value))

    for spec, row in zip(specs, rows, strict=True):
        values, phrases = {}, []
        if spec:
            usual = by_method[_method(row)]
            values = {name: row.get(name) for name in usual if applies(name, row)}
            if spec.baseline:  # Its id does not show which model or adapter it is.
                values["baseline"] = row["baseline"]
            defining = {f"reward.{option}" for option in spec.reward.traits.defining_options}
            typed = {word.partition("=")[0].lstrip("+") for word in spec.overrides}
            for name in sorted(values, key=lambda name: name not in typed):
                text = text_of(values[name])
                phrase = f"{name}={text}"
                if name in defining:
                    if in_ids:
                        phrases.append(phrase)
                elif text != usual.get(name):
                    phrases.append(phrase)
                elif phrase not in found.usual:
                    found.usual.append(phrase)
        found.values.append(values)
        found.phrases.append(phrases)
    return found


def _listed_settings(spec: RunSpec) -> dict[str, object]:
    name = {"model.name": spec.model.label}
    if spec.baseline:
        return name | settings_of(spec) | {"baseline": spec.baseline.title}
    return name | by_recipe(spec, settings_of(spec, [PROBE_SETTING]))


def _method(row: SettingValues) -> object:
    return row["reward"], row.get("baseline")


def by_recipe(
    spec: RunSpec, settings: SettingValues, named: Sequence[str] = ()
) -> dict[str, object]:
    """Put the recipe in place of the settings that it stands for, other than the `named` ones.

    The kind of fine-tuning is added, since LoRA's settings cannot show a run that lacks them.
    """
    if spec.baseline:
        return dict(settings)
    changed = {f"train.{name}" for name in spec.recipe.changes} if spec.recipe else set()
    hidden = changed.difference(named)
    kept = {name: value for name, value in settings.items() if name not in hidden}
    return {**fine_tuning(spec), "recipe": Unabridged(spec.recipe_label), **kept}


def by_data_name(
    specs: Sequence[RunSpec], rows: Sequence[SettingValues]
) -> list[dict[str, object]]:
    """Put each training set's name and grader in place of its hashes."""
    names = data_names([spec.data for spec in specs if not spec.baseline])
    return [
        {name: value for name, value in row.items() if name != "reward._columns_"}
        | ({} if spec.baseline else names[spec.data])
        for spec, row in zip(specs, rows, strict=True)
    ]


def varying(rows: Sequence[SettingValues]) -> list[str]:
    """The names of the settings that do not have one value in all rows to which they apply."""

    def varies(name: str) -> bool:
        values = [row.get(name) for row in rows if applies(name, row)]
        return any(value != values[0] for value in values)

    return list(filter(varies, dict.fromkeys(name for row in rows for name in row)))


def usual_values(rows: Sequence[SettingValues], of_reward: bool) -> dict[str, str | None]:
    """Each setting that varies, with the value that two thirds of the rows or more have.

    `of_reward` chooses the options of a reward or a baseline, or else all other settings. The kind
    of fine-tuning has no usual value, so that every label gives it.
    """
    usual = {}
    for name in varying(rows):
        if name != "reward" and name.startswith(("reward.", "baseline.")) == of_reward:
            values = [value_text(row.get(name)) for row in rows if applies(name, row)]
            value, count = Counter(values).most_common(1)[0]
            is_usual = 2 * len(values) <= 3 * count < 3 * len(values) and name != FINE_TUNING
            usual[name] = value if is_usual else None
    return usual


def applies(name: str, row: SettingValues) -> bool:
    """Whether a setting concerns this run, even if the run leaves it at its default.

    A benchmark's or a parent's settings concern the runs that have it, a baseline's concern
    baselines, and those of training concern the other runs. A `train.` setting that a run lacks is
    its recipe's.
    """
    group = name.partition(".")[0]
    if group in ("benchmark", "parent", "train", "recipe", FINE_TUNING):
        return name in row
    return name in row or (group == "baseline") == ("baseline" in row)


def identity_of(row: SettingValues) -> str:
    return json.dumps({name: plain(value) for name, value in row.items()}, sort_keys=True)
