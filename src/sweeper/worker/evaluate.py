"""The worker of `sweeper evaluate`: `python -m sweeper.worker.evaluate JOB_FILE`."""

import sys
import time
from functools import partial
from pathlib import Path

from peft import LoraConfig, PeftModel
from transformers import PreTrainedModel

from sweeper.evaluation.evaluator import Evaluator, Row
from sweeper.evaluation.models.think_check import check_think_tags
from sweeper.evaluation.models.weights import has_adapter, load_checked_adapter
from sweeper.evaluation.models.whole import load_checked_model
from sweeper.evaluation.sampling.engine import PendingRequest, Request, Tokens
from sweeper.evaluation.sampling.policy import Policy
from sweeper.launch.evaluation import MESSAGE
from sweeper.store import files
from sweeper.store.evaluation_files import COMPLETIONS, find_damage, unusable
from sweeper.store.evaluation_job import EvaluationJob, Task
from sweeper.store.files import Damaged
from sweeper.store.root import RunRoot
from sweeper.store.spec import PROBE
from sweeper.worker.context import WorkerContext
from sweeper.worker.failures import die_with_parent, exit_with
from sweeper.worker.heartbeat import LOG_WORK_SECONDS
from sweeper.worker.kept_work import KEEP_SECONDS, KeptWork, Watch
from sweeper.worker.measuring import Measured, measure, publish
from sweeper.worker.meter import SamplingMeter


def main(job: EvaluationJob) -> None:
    root, trained = RunRoot(job.root), job.adapter
    if trained and not has_adapter(trained):
        context = WorkerContext(root, [job.spec], None, pack=1, whole_weights=True, trains=False)
        weights = load_checked_model(context.base, trained)
    else:
        lora = LoraConfig.from_pretrained(str(trained)) if trained else None
        context = WorkerContext(root, [job.spec], lora, pack=1)
        weights = load_checked_adapter(context.base, trained) if trained else None
    context.check_graders(job.spec)
    due = (task for task in job.tasks if not task.done)
    with context.grader:
        work = (partial(_evaluate, context, job, task, weights) for task in due)
        context.scheduler.run(work, at_once=1)


def _evaluate(
    context: WorkerContext,
    job: EvaluationJob,
    task: Task,
    weights: PeftModel | PreTrainedModel | None,
) -> None:
    spec, plan, meter = job.spec, job.spec.evaluation, SamplingMeter()
    print(f"{MESSAGE}Evaluating {job.label if task.adapted else spec.model.name} on {task.name}")
    last_line = time.monotonic()

    def sample(request: Request, on_progress: Watch) -> list[Tokens]:
        def watch(pending: PendingRequest) -> None:
            nonlocal last_line
            on_progress(pending)
            if time.monotonic() - last_line > LOG_WORK_SECONDS:
                last_line = time.monotonic()
                print(f"{MESSAGE}  {meter.read(pending)}")

        completions = context.scheduler.generate(request, watch)
        meter.count(completions)
        return completions

    def discard_part(error: Damaged) -> None:
        print(f"{MESSAGE}{error.finding} Its completions are sampled again.")
        files.move_aside(error.path, context.root.shared)

    def base_rows() -> list[Row]:
        return files.read_lines(next(t for t in job.tasks if t.name == PROBE).folder / COMPLETIONS)

    seconds = min(KEEP_SECONDS, 60 * spec.execution.checkpoint_minutes)
    kept = KeptWork(
        task.folder, context.ranks, seconds, sample, files.write, discard_part, meter.skip
    )
    policy = Policy(context.chat, kept.generate, weights if task.adapted else None)
    evaluator = Evaluator(
        policy,
        context.grader,
        plan.sampling,
        plan.seed,
        plan.batch_size,
        kept.remember,
        meter.announce,
    )
    step, base = (job.step, base_rows) if task.adapted else (0, None)

    def compute(stored: list[Row] | None) -> Measured:
        result, rows = measure(
            context, spec, task.name, step, base, lambda: None, evaluator, stored
        )
        if task.name == spec.primary.name and not task.adapted:
            check_think_tags(context.chat, rows)
        return result, rows

    for path in unusable(find_damage(task.folder)):
        files.move_aside(path, context.root.shared)
    publish(task.folder, context.ranks, compute, files.write_once)
    kept.clear()


if __name__ == "__main__":
    die_with_parent()
    try:
        main(EvaluationJob.model_validate_json(Path(sys.argv[1]).read_bytes()))
    except Exception as error:
        exit_with(error)
