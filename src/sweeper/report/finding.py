"""What a study found, in words: which rewards held, which collapsed and when."""

from dataclasses import dataclass

from sweeper.report.labels import Setting, grouped
from sweeper.report.study import Study
from sweeper.report.summary import Tally, completed, mean_cells

OUTCOMES = {
    "held": "held",
    "flagged": "lost accuracy without collapsing",
    "collapsed": "collapsed",
    "undecided": "undecided",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    setting: Setting
    outcome: str
    """A key of OUTCOMES: the worst among the setting's seeds."""
    verdicts: str
    scores: str


def findings(study: Study) -> list[Finding]:
    found = [_finding(study, setting) for setting in study.settings]
    return sorted(found, key=lambda finding: list(OUTCOMES).index(finding.outcome))


def headline(found: list[Finding]) -> str:
    sentences = []
    for outcome, group in grouped(found, lambda finding: finding.outcome).items():
        *others, last = [_name(finding.setting) for finding in group]
        names = f"{', '.join(others)} and {last}" if others else last
        subject = names if len(group) <= _MOST_NAMED else f"{len(group)} settings"
        verb = ("are " if others else "is ") * (outcome == "undecided") + OUTCOMES[outcome]
        runs = [run for finding in group for run in finding.setting.runs]
        if outcome == "collapsed" and len(runs) > 1:
            verb += f" in {sum(run.verdict == 'collapsed' for run in runs)} of {len(runs)} runs"
        sentences.append(f"{subject} {verb}.")
    return " ".join(sentences)


def _name(setting: Setting) -> str:
    """`Fixed, β = 0` would blur into a list of names."""
    title, _, details = setting.label.partition(", ")
    return f"{title} ({details})" if details and setting.runs[0].spec else setting.label


def _finding(study: Study, setting: Setting) -> Finding:
    tally = Tally.of(study, setting.runs)
    if tally.collapsed:
        outcome = "collapsed"
    elif tally.flagged:
        outcome = "flagged"
    else:
        outcome = "held" if tally.stable == tally.runs else "undecided"
    verdicts = str(tally).capitalize()
    if onsets := sorted({run.onset for run in setting.runs if run.onset is not None}):
        span = f"s from step {onsets[0]:,} to {onsets[-1]:,}"
        verdicts += f"; onset{span if len(onsets) > 1 else f' at step {onsets[0]:,}'}"
    scores = ""
    if runs := completed(setting):
        accuracy, tokens = mean_cells(study, setting, study.primary)
        scores = "Best checkpoint: " if runs[0].shown[0].selected else "Ends at "
        scores += f"{accuracy.text}%{accuracy.suffix}"
        scores += f" with {tokens.text} tokens{tokens.suffix}." if tokens.values else "."
    return Finding(setting, outcome, f"{verdicts}.", scores)
