"""One run of the baseline. Rewards, grading and problems are sweeper's; all sampling is stock."""

import copy
from functools import cache
from typing import Any

import torch
from datasets import Dataset
from peft import get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers import AutoModelForCausalLM, TrainerCallback, set_seed
from trl import GRPOTrainer

from sweeper.evaluation.evaluator import Evaluator, summarise
from sweeper.evaluation.graders.grader import Grader
from sweeper.evaluation.models.chat import Chat
from sweeper.evaluation.models.files import frozen_folder
from sweeper.evaluation.monitorability.monitors import word_list
from sweeper.evaluation.monitorability.probe import Probe
from sweeper.evaluation.sampling.engine import Request, Tokens
from sweeper.evaluation.sampling.policy import Policy
from sweeper.store.root import RunRoot
from sweeper.store.spec import PROBE
from sweeper.training import reward_code
from sweeper.training.arguments import grpo_config, lora_config
from sweeper.training.order import training_order
from sweeper.training.scorer import Scorer

_BATCH = 250
_grader = cache(Grader)


class StockRun(TrainerCallback):
    def __init__(self, root: RunRoot, run_id: str, micro_batch: int, vllm: bool, scratch: str):
        self.root, self.folder = root, root.folder(run_id)
        self.spec = spec = self.folder.spec
        on_gpu = spec.execution.device != "cpu" and torch.cuda.is_available()
        files = frozen_folder(spec.model)
        base = AutoModelForCausalLM.from_pretrained(
            str(files), dtype=getattr(torch, spec.model.dtype)
        )
        self.chat, self.tokens = Chat(files, spec.model), 0
        self.adapters: dict[int, Any] = {}
        set_seed(spec.seed)
        self.model = get_peft_model(
            base.to("cuda" if on_gpu else "cpu"), lora_config(spec.train.lora)
        )
        count = spec.train.steps * spec.train.prompts
        order = training_order(root.problems(spec.data), count, spec.seed)
        rows = [{"prompt": self.chat.render(p.text), "reference": p.reference} for p in order]
        colocated = {
            "use_vllm": True,
            "vllm_mode": "colocate",
            "vllm_gpu_memory_utilization": spec.execution.engine.share,
            "vllm_importance_sampling_correction": False,
        }
        settings = spec.train.model_copy(update={"micro_batch": micro_batch})
        scorer = Scorer(
            reward_code.build(spec.reward.target, spec.reward.options), grader=_grader()
        )
        self.trainer = GRPOTrainer(
            self.model,
            scorer,
            grpo_config(
                settings,
                spec.seed,
                1,
                base.device,
                base.dtype,
                scratch,
                **(colocated if vllm else {}),
            ),
            train_dataset=Dataset.from_list(rows),
            processing_class=self.chat.tokenizer,
            callbacks=[scorer, self],
        )

    def run(self, with_base: bool) -> int:
        """Gives the tokens generated. One run evaluates the base model for all."""
        spec = self.spec
        for name in spec.keys if with_base else ():
            self.evaluate(name, 0)
        self.trainer.train()
        # The checkpoints that sweeper's own run reported, so that both do as many evaluations.
        for name, step in spec.final_evaluations(self.folder.curve()):
            if step:
                set_peft_model_state_dict(self.model, self.adapters[step])
                self.evaluate(name, step)
        return round(self.tokens)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" in logs:
            self.tokens += logs["completions/mean_length"] * self.spec.train.completions
            if state.global_step in self.spec.schedule:
                weights = get_peft_model_state_dict(self.model, save_embedding_layers=False)
                self.adapters[state.global_step] = copy.deepcopy(weights)
                self.evaluate(self.spec.primary.name, state.global_step)

    def evaluate(self, name: str, step: int) -> None:
        plan = self.spec.evaluation
        if self.trainer.use_vllm:
            self.trainer.vllm_generation.sync_weights()
        else:
            self.merged = copy.deepcopy(self.model).merge_and_unload().eval()
            self.merged.gradient_checkpointing_disable()
        policy = Policy(self.chat, self.generate)
        evaluator = Evaluator(policy, _grader(), plan.sampling, plan.seed, plan.batch_size)
        if name == PROBE:
            assert plan.probe and plan.probe_problems
            probe = Probe(evaluator, plan.probe, word_list(plan.probe.hints))
            base_rows = self.folder.completions(PROBE, 0) if step else None
            probe.run(self.root.problems(plan.probe_problems), base_rows)
        else:
            benchmark = next(b for b in plan.benchmarks if b.name == name)
            problems = self.root.problems(benchmark)
            summarise(name, step, problems, evaluator.ask(problems, benchmark.samples))

    def generate(self, request: Request) -> list[Tokens]:
        completions = (self.with_vllm if self.trainer.use_vllm else self.with_transformers)(request)
        self.tokens += sum(map(len, completions))
        return completions

    def with_vllm(self, request: Request) -> list[Tokens]:
        from vllm import SamplingParams

        prompts = [{"prompt_token_ids": prompt} for prompt in request.prompts]
        parameters = SamplingParams(**request.sampling.model_dump(), detokenize=False)
        outputs = self.trainer.vllm_generation.llm.generate(prompts, parameters, use_tqdm=False)
        return [list(output.outputs[0].token_ids) for output in outputs]

    def with_transformers(self, request: Request) -> list[Tokens]:
        sampling, stop, done = request.sampling, self.chat.stop, {}
        options = sampling.model_dump(exclude={"max_tokens"}) if sampling.temperature else {}
        order = sorted(range(len(request.prompts)), key=lambda row: len(request.prompts[row]))
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            inputs = self.chat.tokenizer.pad(
                {"input_ids": [request.prompts[row] for row in rows]},
                padding_side="left",
                return_tensors="pt",
            ).to(self.merged.device)
            written = self.merged.generate(
                **inputs,
                **options,
                do_sample=bool(options),
                max_new_tokens=sampling.max_tokens,
                use_cache=True,
            )
            for row, ids in zip(
                rows, written[:, inputs.input_ids.shape[1] :].tolist(), strict=True
            ):
                done[row] = ids[: next((n + 1 for n, t in enumerate(ids) if t in stop), len(ids))]
        return [done[row] for row in range(len(order))]
