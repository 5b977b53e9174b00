"""What the runs in one process share: the base model, the engine and the grader."""

import os
from collections.abc import Sequence
from functools import cache
from heapq import nlargest
from itertools import islice

import torch
from accelerate import PartialState
from peft import LoraConfig, PeftModel

from sweeper.errors import InputError
from sweeper.evaluation.graders.grader import Grader
from sweeper.evaluation.models.chat import Chat
from sweeper.evaluation.models.cpu_bfloat16 import speed_up_cpu_bfloat16
from sweeper.evaluation.models.files import TINY, context_length, frozen_folder
from sweeper.evaluation.models.padding_free import runs_padding_free
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.evaluation.models.weights import load_base
from sweeper.evaluation.sampling.backends import start_engine
from sweeper.evaluation.sampling.scheduler import Scheduler
from sweeper.evaluation.sampling.whole_weights import WholeWeightsEngine
from sweeper.launch.cuda import cuda_problem
from sweeper.launch.gpu_memory import sampling_share
from sweeper.store.root import RunRoot
from sweeper.store.spec import RunSpec
from sweeper.training import reward_code
from sweeper.training.arguments import COLLECTIVE_TIMEOUT
from sweeper.training.ranks import Ranks

_GRADER_TRIALS = 20
_TEMPLATE_TOKENS = 512
"""Room for the chat template, a hint, and a forced answer."""


class WorkerContext:
    def __init__(
        self,
        root: RunRoot,
        specs: Sequence[RunSpec],
        lora: LoraConfig | None,
        pack: int,
        economy: int = 0,
        whole_weights: bool = False,
        trains: bool = True,
    ) -> None:
        """The specs must have the same `pack_key`. `economy` and `trains` go to `sampling_share`.

        With `whole_weights`, requests bring whole models, and `base` lies in host memory.
        """
        model, execution = specs[0].model, specs[0].execution
        on_cpu = execution.device == "cpu" or (
            execution.device == "auto" and not torch.cuda.is_available()
        )
        if not on_cpu and (problem := cuda_problem()):
            raise InputError(problem)
        several = {"backend": "gloo" if on_cpu else "nccl", "timeout": COLLECTIVE_TIMEOUT}
        self.ranks = Ranks(PartialState(cpu=on_cpu, **(several if execution.ranks > 1 else {})))
        self.root, self.problems = root, cache(root.problems)
        folder = self._folder = frozen_folder(model)
        self.chat = Chat(folder, model)
        if on_cpu and model.dtype == "bfloat16":
            speed_up_cpu_bfloat16()
        self.base = load_base(folder, model.dtype, self.ranks.device)
        self.padding_free = runs_padding_free(self.base)
        # On a CPU the cores belong to the workers. Beside a GPU they are idle.
        graders = 1 if on_cpu else min(8, int(os.environ.get("OMP_NUM_THREADS", "1")))
        self.grader = Grader(graders, specs[0].evaluation.grader_timeout, root.code)
        self.economy = economy
        self.has_baseline = False
        """Whether `base`, `chat` and `adapter` are a baseline's, and cannot give step 0."""
        self.adapter: PeftModel | None = None
        # The tiny model's grades and checkpoints take less time than handing them to a thread.
        self.uses_threads = execution.ranks == 1 and model.name != TINY
        memory = (
            None if on_cpu else torch.cuda.get_device_properties(self.ranks.device).total_memory
        )
        share = sampling_share(specs, memory, pack, economy, trains)
        self.engine = start_engine(
            self.base,
            self.chat.stop,
            execution.engine.model_copy(update={"memory_share": share}),
            flat=self.padding_free,
            lora=lora,
            adapters=2 * pack,  # A run trains on while its checkpoint is evaluated.
            context=self._longest_sequence(specs),
            reloads=whole_weights,
        )
        self.scheduler = Scheduler(self._for_whole_weights(model) if whole_weights else self.engine)

    def _for_whole_weights(self, model: ModelSettings) -> WholeWeightsEngine:
        """Spend the device's copy of the base model on the check, and keep one on the host."""
        on_device, self.base = self.base, load_base(self._folder, model.dtype, torch.device("cpu"))
        engine = WholeWeightsEngine(self.engine, self.base)
        engine.check_weights_arrive(on_device)
        return engine

    def check_graders(self, spec: RunSpec) -> None:
        """Refuse to grade with other code than the run's id and keys stand for.

        A function that worked at planning may also fail on this machine.
        """
        sets = [each for each in (spec.data, *spec.evaluation.benchmarks) if each.graders]
        for function in spec.grading_functions:
            target, _, version = function
            reward_code.frozen(target, version, self.root.code(version))
            own = (p for each in sets for p in self.problems(each) if p.grader == str(function))
            self.grader.check_function(list(islice(own, _GRADER_TRIALS)))

    def _longest_sequence(self, specs: Sequence[RunSpec]) -> int:
        """Give a length that no prompt with its completion exceeds, so that none is cut short."""
        reply = max(max(s.train.max_tokens, s.evaluation.sampling.max_tokens) for s in specs)
        sets = {problems for spec in specs for problems in (spec.data, *spec.evaluation.benchmarks)}
        texts = {problem.text for problems in sets for problem in self.problems(problems)}
        longest = max(len(self.chat.encode(text)) for text in nlargest(200, texts, key=len))
        # Twice the longest, since a shorter text than those that were encoded may have more tokens.
        enough = 2 * longest + reply + _TEMPLATE_TOKENS
        return min(enough, context_length(self._folder) or enough)
