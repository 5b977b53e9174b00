"""Chooses the condition that a study's other conditions are compared with. Scores play no part."""

from collections.abc import Sequence

from sweeper.analysis.conditions import Condition
from sweeper.analysis.labels import BASE, natural
from sweeper.analysis.names import matching, quoted
from sweeper.analysis.study import StudyRuns
from sweeper.errors import InputError
from sweeper.training.settings import PAPER

BASE_MODEL = Condition(BASE, BASE, [])


def reference_of(study: StudyRuns) -> Condition | None:
    """The condition that was named, or else a search's defaults, ACOER or the base model."""
    if named := _named(study):
        return named[0]
    if len(study.conditions) > 1 and (usual := usual_references(study)):
        return usual[0]
    return BASE_MODEL if study.base else None


def usual_references(study: StudyRuns) -> list[Condition]:
    """In the order of their labels, so ACOER comes before its ablations.

    Other recipes follow, and then full fine-tuning.
    """
    if study.search:
        return [c for c in study.conditions if c.runs[0].id in study.search.default_runs]
    found = [c for c in study.conditions if c.runs[0].traits.reference]
    found.sort(key=lambda c: natural(c.old_label or c.label))
    return sorted(found, key=lambda c: (c.runs[0].trains_all_weights, c.runs[0].recipe != PAPER))


def is_named(study: StudyRuns) -> bool:
    return bool(_named(study))


def check_reference(studies: Sequence[StudyRuns], name: str | None) -> None:
    """Refuse a name that fits no condition of any study, or several of one study."""
    if name is None:
        return
    found = [_named(study) for study in studies]
    if several := next((same for same in found if len(same) > 1), None):
        raise InputError(
            f"{name!r} fits several conditions. Compare against one of them: {_labels(several)}."
        )
    if not any(found):
        known = [condition for study in studies for condition in _candidates(study)]
        raise InputError(
            f"There is no condition {name!r} to compare against. Choose from: {_labels(known)}."
        )


def _candidates(study: StudyRuns) -> list[Condition]:
    return [BASE_MODEL, *study.conditions] if study.base else study.conditions


def _named(study: StudyRuns) -> list[Condition]:
    layout = study.context.layout
    if layout.against is None:
        return []
    name = BASE if layout.against == layout.names.get(BASE) else layout.against
    return matching(name, _candidates(study))


def _labels(conditions: Sequence[Condition]) -> str:
    return quoted(condition.label for condition in conditions)
