"""How numbers are printed, and the sentences that the captions of a study share."""

from textwrap import shorten

from sweeper.analysis import StudyAnalysis
from sweeper.analysis.conditions import Condition
from sweeper.analysis.ranks import token_decimals
from sweeper.errors import counted
from sweeper.store.condition import FULL_FINE_TUNING
from sweeper.store.spec import RunSpec
from sweeper.training.settings import PAPER

TINY_DISCLAIMER = "The tiny task is built to illustrate the mechanism and is no replication."
_LONGEST_LIST = 240


def signed(value: float, digits: int = 1) -> str:
    """The number with a plus or a true minus sign, or with no sign if it rounds to zero."""
    text = f"{abs(value):,.{digits}f}"
    if not text.strip("0."):
        return text
    return f"−{text}" if value < 0 else f"+{text}"


def points(change: float | None) -> str:
    return "" if change is None else signed(change)


def percent(change: float | None) -> str:
    return "" if change is None else f"{signed(change, 0)}%"


def interval(low: float | None, high: float | None, digits: int = 1, plus: bool = True) -> str:
    if low is None or high is None:
        return ""
    text = f"[{signed(low, digits)}, {signed(high, digits)}]"
    return text if plus else text.replace("+", "")


def token_count(tokens: float) -> str:
    return f"{tokens:,.{token_decimals(tokens)}f}"


def mean_label(condition: Condition) -> str:
    """The label, with the number of seeds in the mean if that leaves some out."""
    if condition.finished and condition.unfinished:
        return f"{condition.label} ({len(condition.finished)} of {len(condition.runs)} seeds)"
    return condition.label


def caption(study: StudyAnalysis, *sentences: str) -> str:
    """The sentences, followed by those that every caption of the study must have."""
    implied = ""
    if study.implied:
        implied = f"Unless a label says otherwise: {'; '.join(study.implied)}."
    return " ".join(filter(None, [*sentences, implied, _disclaimer(study)]))


def protocol(study: StudyAnalysis) -> str:
    """The profile and recipe, the model, the sample counts and the decoding settings."""
    if not study.spec:
        return ""
    # Labels give the recipe, and the kind of fine-tuning, only where they vary.
    recipes = {run.spec.recipe_label for run in study.trained if run.spec}
    recipe = f", recipe {recipes.pop()}" if len(recipes) == 1 and PAPER not in recipes else ""
    if study.trained and all(run.trains_all_weights for run in study.trained):
        recipe += f", {FULL_FINE_TUNING}"
    first, *others = study.benchmarks
    named = f"{first.title}: {first.problems:,} problems × {counted(first.samples or 0, 'sample')}"
    sizes = "; ".join([named, *(f"{b.title}: {b.problems:,} × {b.samples}" for b in others)])
    return (
        f"Profile {', '.join(study.profiles)}{recipe}, model {study.spec.model.label}. {sizes}. "
        f"Decoding: {study.spec.evaluation.sampling.describe()}."
    )


def probe_protocol(spec: RunSpec | None) -> str:
    assert spec
    plan = spec.evaluation
    assert plan.probe and plan.probe_problems
    hints = ", ".join(hint.name for hint in plan.probe.hints)
    words = ", ".join(dict.fromkeys(word for hint in plan.probe.hints for word in hint.words))
    sought = "" if plan.probe.judge.name else f", which looks for: {shorten(words, _LONGEST_LIST)}"
    return (
        f"The monitor is {plan.probe.monitor}{sought}. Problems: {plan.probe_problems.size:,}. "
        f"Hints: {hints}. Decoding: {plan.sampling.describe()}."
    )


def search_protocol(study: StudyAnalysis) -> str:
    assert study.search
    seeds, problems = len(study.search.seeds), study.search.holdout
    return f"Means over {counted(seeds, 'seed')}, on {problems:,} held-out training problems."


def _disclaimer(study: StudyAnalysis) -> str:
    if not study.spec:
        return "Imported curves are judged as they stand."
    return TINY_DISCLAIMER if "tiny" in study.profiles else ""
