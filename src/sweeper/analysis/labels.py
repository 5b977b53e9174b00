"""Turns settings into short labels, and sorts and numbers them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from sweeper.analysis.privacy import without_paths
from sweeper.settings import digest
from sweeper.store.condition import FINE_TUNING, FULL_FINE_TUNING

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

BASE = "Base"
_LONGEST_VALUE = 40


class Unabridged(str):
    """A value that labels write in full, however long it is."""


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def natural(text: str) -> list[tuple[float, str]]:
    """A sort key under which 0.05 comes before 0.1, and Level 2 before Level 10."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?)", text)
    return [(float(part), "") if i % 2 else (0, part.casefold()) for i, part in enumerate(parts)]


def distinct(labels: Sequence[str]) -> list[str]:
    """The labels, with a number after each one that would occur twice."""
    counts, taken = Counter(labels), set(labels)
    numbers: Counter[str] = Counter()
    result = []
    for label in labels:
        name = label
        while counts[label] > 1 and name in taken:
            numbers[label] += 1
            name = f"{label} ({numbers[label]})"
        taken.add(name)
        result.append(name)
    return result


def listed(names: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]


def describe(
    settings: Mapping[str, object], names: Sequence[str], symbols: Mapping[str, str]
) -> dict[str, str]:
    """A phrase such as `β = 0.05` for each name. `symbols` renames the reward's options.

    A prefix such as `reward.` or `train.` is dropped, unless two names would then be the same.
    """
    short = {name: re.sub(r"^(reward|train|baseline\.model)\.", "", name) for name in names}
    counts = Counter(short.values())
    written = {name: text if counts[text] == 1 else name for name, text in short.items()}
    written |= {f"reward.{option}": symbol for option, symbol in symbols.items()}
    phrases = {name: f"{written[name]} = {value_text(settings.get(name))}" for name in names}
    if FINE_TUNING in names:
        phrases[FINE_TUNING] = "LoRA" if settings[FINE_TUNING] == "LoRA" else FULL_FINE_TUNING
    return phrases


def value_text(value: object) -> str:
    """A setting's value as a label writes it. A long value is replaced by its hash."""
    if isinstance(value, Unabridged):
        return str(value)
    text = value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False)
    text = without_paths(text)
    return text if len(text) <= _LONGEST_VALUE else f"#{digest(text)[:6]}"


def plain(value: object) -> object:
    """Makes 0.0 and 0 the same value."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
