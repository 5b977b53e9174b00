"""Whether two normalised answers mean the same. Only the grading process imports this."""

import logging

from math_verify import parse, verify

logging.getLogger("math_verify").setLevel(logging.ERROR)


def warm_up() -> None:
    equivalent("x+1", "1+x")


def equivalent(answer: str, reference: str) -> bool:
    expected, given = (parse(f"${text}$", parsing_timeout=0) for text in (reference, answer))
    return bool(verify(expected, given, timeout_seconds=None))
