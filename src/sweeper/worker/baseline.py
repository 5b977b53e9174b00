"""Starting the worker that scores a baseline."""

from peft import LoraConfig

from sweeper.evaluation.models.files import ADAPTER_CONFIG, frozen_folder
from sweeper.evaluation.models.weights import load_checked_adapter
from sweeper.store.baseline import about_baseline
from sweeper.store.root import RunRoot
from sweeper.store.spec import RunSpec
from sweeper.worker.context import WorkerContext


def baseline_context(root: RunRoot, spec: RunSpec, economy: int) -> WorkerContext:
    """Load the baseline's own model and adapter, if they are still the files that were planned."""
    assert spec.baseline
    own = spec.model_copy(update={"model": spec.baseline.model})
    with about_baseline():
        folder = spec.baseline.adapter and frozen_folder(spec.baseline.adapter, ADAPTER_CONFIG)
        lora = LoraConfig.from_pretrained(str(folder)) if folder else None
        context = WorkerContext(root, [own], lora, 1, economy)
        context.has_baseline = True
        context.adapter = load_checked_adapter(context.base, folder) if folder else None
    return context
