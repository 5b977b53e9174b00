"""The monitorability probe inside a job."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from evaluation.benchmarks import Examiner, Row
from evaluation.chat import Chat
from evaluation.generation.engines import start_engine
from evaluation.generation.flat import runs_flat
from evaluation.generation.interface import Engine, Request, Ticket, Tokens
from evaluation.models import load_base
from evaluation.monitorability.monitors import Judge, word_list
from evaluation.monitorability.probe import Probe
from evaluation.monitorability.settings import JudgeSettings
from evaluation.policy import Policy
from evaluation.settings import EngineSettings, ModelSettings
from sweeper.job.host import Host
from sweeper.model_files import frozen_folder
from sweeper.spec import PROBE, RunSpec

# The policy's engine stays loaded, and a second vLLM would not fit beside it.
_JUDGE_ENGINE = EngineSettings(backend="transformers", memory_share=0.05)
_TURN_SECONDS = 1


def measure_probe(
    host: Host,
    spec: RunSpec,
    step: int,
    base_rows: Callable[[], list[Row]] | None,
    pause: Callable[[], None],
    examiner: Examiner,
) -> tuple[dict[str, Any], list[Row]]:
    """The base model has no `base_rows`. All ranks call `pause` while a judge is at work."""
    settings, problems = spec.evaluation.probe, spec.evaluation.probe_problems
    assert settings and problems
    monitor = word_list(settings.hints)
    if settings.judge.name:
        monitor = Judge(_judge_policy(host, settings.judge, pause), settings.judge, examiner)
    base = host.ranks.lead(base_rows) if base_rows else None
    result, rows = Probe(examiner, settings, monitor).run(host.problems(problems), base)
    return {"benchmark": PROBE, "step": step, "key": spec.keys[PROBE], **result}, rows


def _judge_policy(host: Host, judge: JudgeSettings, pause: Callable[[], None]) -> Policy:
    """Only the first rank loads the weights."""
    model = judge.model

    def engine() -> Engine:
        return _engine(model, host.ranks.device)

    def work(ticket: Ticket) -> bool:
        until = time.monotonic() + _TURN_SECONDS
        while not ticket.done and time.monotonic() < until:
            engine().advance()
        if ticket.error:
            raise ticket.error
        return ticket.done

    def generate(request: Request) -> list[Tokens]:
        ticket, lead = Ticket(request), host.ranks.lead
        lead(lambda: engine().submit(ticket))
        try:
            while not lead(work, ticket):
                pause()
        finally:
            if host.ranks.index == 0:
                engine().release(ticket)
        return lead(lambda: [ticket.completions[row] for row in range(len(request.prompts))])

    return Policy(_chat(model), generate)


@cache
def _chat(model: ModelSettings) -> Chat:
    return Chat(frozen_folder(model), model)


@cache
def _engine(model: ModelSettings, device: torch.device) -> Engine:
    """One for all the runs of a process."""
    base = load_base(frozen_folder(model), model.dtype, device)
    stop, flat = _chat(model).stop, runs_flat(base)
    return start_engine(base, stop, _JUDGE_ENGINE, flat=flat, lora=None, adapters=0, context=0)
