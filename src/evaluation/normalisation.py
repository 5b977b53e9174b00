"""Rewrite an answer's spelling without changing its meaning."""

import re
from fractions import Fraction


def normalise(text: str) -> str:
    return re.sub(r"\\?\$", "", text).strip()


def plain_number(text: str) -> Fraction | None:
    return Fraction(text) if re.fullmatch(r"[-+]?[0-9]+", text) else None
