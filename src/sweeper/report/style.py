"""Each setting's colour and marker, the same in every figure and on the page."""

from dataclasses import dataclass

from sweeper.report.labels import Setting
from sweeper.report.study import Study

# From Okabe and Ito's and Tol's palettes, which readers with colour blindness can tell apart.
_ACOER = "#0072B2"
_COLOURS = "#D55E00", "#E69F00", "#CC79A7", "#009E73", "#882255", "#56B4E9", "#332288"
_MARKERS = "s^Dv<>p"
DISTINCT_LOOKS = len(_COLOURS)


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str


def looks(study: Study) -> dict[Setting, Look]:
    """ACOER is blue in every report. Any DISTINCT_LOOKS settings in a row differ."""
    acoer = [setting for setting in study.settings if setting.runs[0].reward == "acoer"][:1]
    others = [setting for setting in study.settings if setting not in acoer]
    return dict.fromkeys(acoer, Look(_ACOER, "o")) | {
        setting: Look(_COLOURS[i % DISTINCT_LOOKS], _MARKERS[i % DISTINCT_LOOKS])
        for i, setting in enumerate(others)
    }
