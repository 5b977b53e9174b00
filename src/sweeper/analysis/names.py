"""Finds the conditions that a user's name stands for."""

import re
from collections.abc import Iterable, Sequence

from sweeper.analysis.conditions import Condition
from sweeper.analysis.data_names import data_names
from sweeper.analysis.labels import value_text
from sweeper.errors import InputError
from sweeper.store.condition import fine_tuning, settings_of

_MOST_LISTED = 100


def matching(name: str, conditions: Sequence[Condition]) -> list[Condition]:
    """The condition with this label, or else all with this method, reward, run or settings.

    Case, spaces, commas and parentheses matter only where two labels differ in nothing else.
    """
    if not (simple := _simple(name)):
        return []
    return (
        [c for c in conditions if name in (c.label, c.old_label)]
        or [c for c in conditions if simple in (_simple(c.label), _simple(c.old_label))]
        or [c for c in conditions if simple in map(_simple, _other_names(c))]
        or [c for c in conditions if _has_settings(c, name.replace("β", "beta").split())]
    )


def quoted(names: Iterable[str]) -> str:
    """A list of the names for an error message."""
    texts = list(map(repr, dict.fromkeys(names)))
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> InputError:
    return InputError(f"No {kind} is named {name!r}. Choose from: {quoted(known)}. {hint}".strip())


def _simple(name: str) -> str:
    return re.sub(r"[\s,()]", "", name.casefold().replace("β", "beta"))


def _other_names(condition: Condition) -> list[str]:
    names = [condition.method, *(run.id for run in condition.runs)]
    names += [run.id.rpartition("-")[0] for run in condition.runs if run.spec]  # without its hash
    if condition.runs and (spec := condition.runs[0].spec):
        names += [spec.baseline.name] if spec.baseline else [spec.reward.name, spec.reward.label]
    return names


def _has_settings(condition: Condition, words: list[str]) -> bool:
    spec = condition.runs[0].spec if condition.runs else None
    if not spec or not all("=" in word for word in words):
        return False
    # A reward's option is also known by its short name, as in a sweep's `beta=0.05`.
    settings = spec.reward.options | settings_of(spec) | {"recipe": condition.runs[0].recipe}
    settings |= fine_tuning(spec)
    settings["baseline"] = spec.baseline.name if spec.baseline else "none"
    named = {} if spec.baseline else data_names([spec.data])[spec.data]
    return all(
        any(key in values and _is_value(text, values[key]) for values in (settings, named))
        for key, text in (word.split("=", 1) for word in words)
    )


def _is_value(text: str, value: object) -> bool:
    try:
        return float(text) == value or text == value
    except ValueError:
        return text.casefold() == value_text(value).casefold()
