"""The vLLM back end. Adapters are served unmerged, so that small updates reach the sampler."""

import copy
import logging
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import PreTrainedModel
from vllm import LLM, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind

from sweeper.errors import InputError
from sweeper.evaluation.models.weights import (
    dtype_name,
    highest_rank,
    save_adapter,
    shared_weight_copy,
)
from sweeper.evaluation.models.whole import NamedWeights, weight_norms
from sweeper.evaluation.sampling.engine import PendingRequest, Tokens
from sweeper.evaluation.sampling.settings import VLLM_LORA_RANKS, EngineSettings

_PROGRESS_EVERY_TOKENS = 32
_DRAFTS = {
    "method": "ngram_gpu",
    "num_speculative_tokens": 3,
    "prompt_lookup_min": 1,
    "prompt_lookup_max": 4,
}
"""On a GPU the method `ngram` runs the same code, but turns asynchronous scheduling off."""
_CANARY_SIZE = 0.25
"""The norm of the start-up check's update to a layer, relative to the layer's weight."""
_MOST_ROUNDING = 0.15
"""The largest difference in a token's log-probability that is put down to rounding."""

# At every reload, vLLM warns that it "failed to load" these layers, which have no weights to load.
logging.getLogger("vllm.model_executor.model_loader.reload.layerwise").addFilter(
    lambda record: not re.match(r"(\w*RotaryEmbedding|ParallelLMHead): Fail", record.getMessage())
)


class VllmEngine:
    def __init__(
        self,
        base: PreTrainedModel,
        stop: Collection[int],
        settings: EngineSettings,
        *,
        lora: LoraConfig | None,
        adapters: int,
        context: int,
    ) -> None:
        if current_platform.device_type != base.device.type:
            raise InputError(
                f"The installed vLLM cannot run on this run's device, {base.device.type}. "
                "Change run.device, or set run.engine.backend=transformers."
            )
        try:
            with _own_decoder_kept(base):
                self._llm = LLM(**_engine_arguments(base, lora, adapters, context, settings))
        except ValueError as error:
            if not re.search("gpu.memory.utilization", str(error), re.IGNORECASE):
                raise
            raise RuntimeError(
                "vLLM's share of the GPU's memory is run.engine.memory_share="
                f"{settings.share:g}, and it reports: {' '.join(str(error).split())}"
            ) from error
        self._engine, self._stop = self._llm.llm_engine, list(stop)
        self._folder = tempfile.TemporaryDirectory(prefix="sweeper-adapters-")
        self._numbers = count(1)
        self._rows: dict[str, tuple[PendingRequest, int]] = {}
        self._adapters: dict[PendingRequest, LoRARequest | None] = {}
        if lora:
            self._check_adapters_apply(base, lora)

    def submit(self, pending: PendingRequest) -> None:
        request, sampling = pending.request, pending.request.sampling
        if request.weights and not _is_finite(request.weights):
            # vLLM would sample arbitrary tokens from such logits, and report nothing.
            pending.error = FloatingPointError("the adapter's weights are not finite")
            return
        adapter = self._adapters[pending] = self._publish(request.weights)
        for row, (prompt, seed) in enumerate(zip(request.prompts, request.seeds, strict=True)):
            name = str(next(self._numbers))
            self._rows[name] = pending, row
            parameters = SamplingParams(
                **sampling.model_dump(),
                seed=seed,
                stop_token_ids=self._stop,
                ignore_eos=True,  # or vLLM adds the end tokens that it finds to ours
                detokenize=False,
                output_kind=RequestOutputKind.CUMULATIVE,
                stream_interval=_PROGRESS_EVERY_TOKENS,
            )
            self._engine.add_request(
                name,
                {"prompt_token_ids": prompt},
                parameters,
                lora_request=adapter,
                priority=0 if request.urgent else 1,
            )

    def advance(self) -> None:
        for output in self._engine.step():
            if output.request_id not in self._rows:
                continue
            pending, row = self._rows[output.request_id]
            (completion,) = output.outputs
            length, reason = len(completion.token_ids), completion.finish_reason
            if not output.finished:
                pending.written[row] = length
                continue
            del self._rows[output.request_id]
            pending.written.pop(row, None)
            if reason == "stop" or length == pending.request.sampling.max_tokens:
                pending.completions[row] = list(completion.token_ids)
            elif reason == "length":
                pending.error = InputError(
                    f"A prompt of {len(pending.request.prompts[row]):,} tokens left room in the "
                    f"context for only {length:,} more. Lower the max_tokens settings."
                )
            else:
                pending.error = RuntimeError(f"vLLM ended a completion early, as '{reason}'.")

    def release(self, pending: PendingRequest) -> None:
        if unfinished := [name for name, (owner, _) in self._rows.items() if owner is pending]:
            self._engine.abort_request(unfinished)
            for name in unfinished:
                del self._rows[name]
        self._withdraw(self._adapters.pop(pending, None))

    def load_weights(self, weights: NamedWeights) -> None:
        # The engine is in this process, so the weights are passed as they are, without a copy.
        self._llm.collective_rpc("reload_weights", kwargs={"weights_iterator": weights})
        if current_platform.is_cpu():
            self._llm.apply_model(_repack_output_layer)
        if not self._llm.reset_prefix_cache():
            raise RuntimeError("vLLM kept keys and values that it computed with the old weights.")

    def weight_norms(self) -> dict[str, float]:
        (norms,) = self._llm.apply_model(weight_norms)
        return norms

    def log_probabilities(self, tokens: Tokens, adapter: PeftModel | None) -> torch.Tensor:
        """Score each token but the first. The engine must have no open request."""
        published = self._publish(adapter)
        parameters = SamplingParams(max_tokens=1, prompt_logprobs=0, detokenize=False)
        (output,) = self._llm.generate(
            {"prompt_token_ids": tokens}, parameters, lora_request=published, use_tqdm=False
        )
        self._withdraw(published)
        scored = zip(tokens[1:], output.prompt_logprobs[1:], strict=True)
        return torch.tensor([candidates[token].logprob for token, candidates in scored])

    def _publish(self, adapter: PeftModel | None) -> LoRARequest | None:
        """Save the adapter under a new id, name and path, since vLLM's caches go by them."""
        if adapter is None:
            return None
        number = next(self._numbers)
        folder = Path(self._folder.name, str(number))
        save_adapter(adapter, folder)
        return LoRARequest(f"adapter-{number}", number, str(folder))

    def _withdraw(self, adapter: LoRARequest | None) -> None:
        if adapter:
            self._engine.remove_lora(adapter.lora_int_id)
            shutil.rmtree(adapter.lora_path)

    @torch.no_grad()
    def _check_adapters_apply(self, base: PreTrainedModel, lora: LoraConfig) -> None:
        """vLLM silently ignores weights whose names it cannot match, so try a random adapter."""
        generator = torch.Generator().manual_seed(0)
        canary = get_peft_model(shared_weight_copy(base), copy.deepcopy(lora)).eval()
        for layer in canary.modules():
            if isinstance(layer, LoraLayer):
                down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
                for factor in (down, up):
                    factor.copy_(torch.randn(factor.shape, generator=generator))
                size = layer.get_delta_weight("default").norm() / layer.base_layer.weight.norm()
                up *= _CANARY_SIZE / size
        ids = torch.randint(base.config.vocab_size, (32,), generator=generator).tolist()

        def from_transformers(model: Any) -> torch.Tensor:
            tokens = torch.tensor([ids], device=base.device)
            scores = model(input_ids=tokens).logits[0, :-1].float().log_softmax(-1)
            return scores.gather(1, tokens[0, 1:, None])[:, 0].cpu()

        wanted, unadapted = from_transformers(canary), from_transformers(base)
        effect = (wanted - unadapted).abs().mean()
        error = (self.log_probabilities(ids, canary) - wanted).abs().mean()
        # In bfloat16 the two libraries also differ with no adapter, by more than a small one does.
        rounding = (self.log_probabilities(ids, None) - unadapted).abs().mean()
        if not error < 0.3 * effect + 2 * min(float(rounding), _MOST_ROUNDING):
            raise InputError(
                f"vLLM does not apply this model's LoRA adapter as transformers does: they differ "
                f"by {error:.3f} a token, where the adapter's whole effect is {effect:.3f}. "
                "Set run.engine.backend=transformers."
            )


def _engine_arguments(
    base: PreTrainedModel,
    lora: LoraConfig | None,
    adapters: int,
    context: int,
    settings: EngineSettings,
) -> dict[str, Any]:
    arguments = {
        "model": base.name_or_path,
        "dtype": dtype_name(base),
        "max_model_len": context,
        "generation_config": "vllm",  # or the model's own sampling defaults apply
        "scheduling_policy": "priority",  # the lower number comes first
        "enable_flashinfer_autotune": False,  # it may compile kernels with nvcc
    }
    if base.device.type == "cuda":
        arguments["gpu_memory_utilization"] = settings.share
    else:
        arguments["enforce_eager"] = True
    if torch.distributed.is_initialized() and torch.distributed.get_world_size() > 1:
        arguments["distributed_executor_backend"] = "external_launcher"
    if settings.drafts is True:
        arguments["speculative_config"] = dict(_DRAFTS)
    if lora:
        # With every slot taken, vLLM on a CPU gives the last one's adapter to base-model requests.
        rank = next(size for size in VLLM_LORA_RANKS if size >= highest_rank(lora))
        arguments |= {"enable_lora": True, "max_loras": adapters + 1, "max_lora_rank": rank}
    return arguments


@contextmanager
def _own_decoder_kept(base: PreTrainedModel) -> Iterator[None]:
    """Keep transformers' decoder class usable, for training and for judges, once vLLM starts.

    For a model that it has no code for, such as SmolLM3, vLLM patches that class to compile itself.
    The instance that vLLM builds has its own `do_not_compile`, and so is not affected by this.
    """
    decoder: Any = type(base.get_decoder())
    constructor = decoder.__init__
    yield
    if decoder.__init__ is not constructor:
        decoder.__init__, decoder.do_not_compile = constructor, True


def _repack_output_layer(model: Any) -> None:
    """On a CPU it has a packed copy of its weight, which a reload leaves stale if it is tied."""
    model.lm_head.quant_method.process_weights_after_loading(model.lm_head)


def _is_finite(adapter: PeftModel) -> bool:
    weights = [weight.detach() for name, weight in adapter.named_parameters() if "lora_" in name]
    return bool(torch.nn.utils.get_total_norm(weights).isfinite())
