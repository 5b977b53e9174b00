"""Ending a reply's reasoning early, and having the model fill in the box."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from sweeper.evaluation.evaluator import Evaluator, Row
from sweeper.evaluation.graders.answers import closing_brace
from sweeper.evaluation.models.completions import Reader
from sweeper.evaluation.sampling.engine import Request, Tokens
from sweeper.evaluation.sampling.settings import Sampling
from sweeper.settings import digest

Started = tuple[str, str]
"""A problem, and a reply that ends in an open box."""


def open_box(closing: str, lead: str) -> str:
    """What follows the cut: the think block's closing tag if there is one, `lead`, and a box."""
    return (f"\n{closing}" if closing else "") + f"{lead}\\boxed{{"


def force_answers(
    evaluator: Evaluator, started: Iterable[Started], max_tokens: int
) -> dict[Started, Row]:
    """Give the likeliest `answer` of each reply, and the `tokens` that it took to close the box."""
    # Prompts of like length share a batch, which saves padding.
    asked = sorted(set(started), key=lambda s: (len(s[0] + s[1]), s))
    greedy, policy = Sampling(max_tokens=max_tokens, temperature=0), evaluator.policy

    def force(part: Sequence[Started]) -> list[Row]:
        prompts = [policy.chat.encode(text, started=reply) for text, reply in part]
        written = policy.generate(Request(prompts, [0] * len(part), greedy, policy.weights))
        return [_rest_of_box(policy.chat.reader, ids) for ids in written]

    # Named by their prompts, so that kept parts never meet traces that were sampled anew.
    rows = evaluator.in_parts(f"early-{digest(asked)}-", asked, force)
    return dict(zip(asked, rows, strict=True))


def _rest_of_box(reader: Reader, ids: Tokens) -> Row:
    text = reader.decode(ids)
    if (end := closing_brace(text, 0)) is None:
        return {"answer": None, "tokens": len(ids)}
    tokens = bisect_left(range(len(ids)), end + 1, key=lambda n: len(reader.decode(ids[:n])))
    return {"answer": text[:end].strip(), "tokens": tokens}
