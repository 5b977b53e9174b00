"""Each condition's colour, marker and dashes, the same in every figure and on the page."""

from dataclasses import dataclass
from typing import Any

from sweeper.analysis import StudyAnalysis

# From Okabe and Ito's and Tol's palettes, which readers with colour blindness can tell apart.
_REFERENCE_COLOUR = "#0072B2"
_COLOURS = "#D55E00", "#E69F00", "#CC79A7", "#009E73", "#882255", "#56B4E9", "#332288"
# Markers and dashes tell conditions apart in grey. After ten filled markers come ten hollow ones.
_MARKERS = "s^Dv<>pPXd"
_DASHES = (0, (4, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (8, 1.5))
DISTINCT_LINES, DISTINCT_MARKERS = len(_COLOURS), 2 * len(_MARKERS)


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: Any = "-"
    hollow: bool = False

    @property
    def style(self) -> dict[str, Any]:
        """The arguments for `Axes.plot`."""
        face = "white" if self.hollow else self.colour
        return {"color": self.colour, "marker": self.marker, "mfc": face, "ls": self.dashes}


def looks(study: StudyAnalysis) -> dict[str, Look]:
    """The look of each condition, by its label. The reference method is blue in every report."""
    lora_first = sorted(study.conditions, key=lambda c: c.runs[0].trains_all_weights)
    reference = [c.label for c in lora_first if c.runs[0].traits.reference][:1]
    others = [c.label for c in study.conditions if c.label not in reference]
    return dict.fromkeys(reference, Look(_REFERENCE_COLOUR, "o")) | {
        label: Look(
            _COLOURS[i % len(_COLOURS)],
            _MARKERS[i % len(_MARKERS)],
            _DASHES[i % len(_DASHES)],
            hollow=i % DISTINCT_MARKERS >= len(_MARKERS),
        )
        for i, label in enumerate(others)
    }
