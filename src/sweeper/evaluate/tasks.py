"""The results that an evaluation needs, and where each is stored or is to be stored."""

from collections.abc import Callable, Iterator

from sweeper.evaluate.source import ModelSource
from sweeper.store.checkpoint_files import weights_revision
from sweeper.store.evaluation_files import find_damage
from sweeper.store.evaluation_job import Task
from sweeper.store.root import RunRoot
from sweeper.store.spec import RunSpec


def find_tasks(
    root: RunRoot,
    spec: RunSpec,
    source: ModelSource,
    on_message: Callable[[str], None] = lambda line: None,
) -> Iterator[Task]:
    """List the base model's tasks and then the adapter's. What the root already holds is used."""
    for adapter in dict.fromkeys([None, source.adapter]):
        content = weights_revision(adapter) if adapter else "base"
        for name, key in spec.keys.items():
            places = [root.shared / "evaluated" / f"{name}-{key}" / content]
            if not adapter:
                places.insert(0, root.base_evaluation(name, key))
            if source.run and source.step:
                step = source.step if adapter else 0
                places.insert(0, source.run.evaluation(name, step, key))
            tasks = [Task(name=name, adapted=bool(adapter), folder=place) for place in places]
            chosen = next((task for task in tasks if task.done), tasks[-1])
            for place in places[: places.index(chosen.folder) + (not chosen.done)]:
                for error in find_damage(place):
                    on_message(f"{error.finding} This evaluation does not use it.")
            yield chosen
