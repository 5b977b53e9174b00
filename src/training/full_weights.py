"""Training all weights: float32 master copies, which FSDP shards if there are several ranks.

Accelerate applies FSDP only on GPUs, so torch's `fully_shard` is called directly, and the same
code runs on a CPU. A checkpoint holds whole tensors, and so suits any number of ranks.
"""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_state_dict,
    set_model_state_dict,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from transformers import PreTrainedModel
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME
from trl import GRPOTrainer
from trl.trainer.utils import add_fused_lm_head

from sweeper.evaluation.models.whole import load_whole_model, save_whole_model
from sweeper.training.ranks import Ranks


def with_full_weights(trainer_class: type[GRPOTrainer]) -> Any:
    return type(trainer_class.__name__, (FullWeights, trainer_class), {})


class FullWeights(GRPOTrainer):
    """Trains a master copy of `model`, which stays as it is and may lie in host memory."""

    def __init__(self, model: PreTrainedModel, args: Any, ranks: Ranks, **arguments: Any) -> None:
        self._base, self._is_sharded = model, ranks.count > 1
        # With a KL weight, TRL would load a reference of its own, whole on every rank.
        kl, args.beta = args.beta, 0.0
        policy = _master_copy(model, ranks, trained=True)
        super().__init__(model=policy, args=args, **arguments)
        self.beta = args.beta = kl
        if kl:
            # It computes just as the policy does, or their rounding would count as divergence.
            reference = _master_copy(model, ranks, trained=False)
            add_fused_lm_head(reference, self.temperature, outputs=("log_probs", "entropy"))
            self.ref_model = self.accelerator.prepare_model(reference, evaluation_mode=True)

    def gather_state(self) -> Callable[[Path], None]:
        """All ranks must call this. It gives the function with which the first one saves."""
        # With offloading, only the first rank gets the tensors.
        options = StateDictOptions(full_state_dict=True, cpu_offload=self._is_sharded)
        weights, moments = get_state_dict(self.model, self.optimizer.optimizer, options=options)

        def save(folder: Path) -> None:
            save_whole_model(self._base, weights, folder)  # type: ignore[arg-type]
            torch.save(moments, folder / OPTIMIZER_NAME)

        return save

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        saved = load_whole_model(Path(resume_from_checkpoint), torch.float32)
        options = StateDictOptions(full_state_dict=True)
        set_model_state_dict(self.model, saved.state_dict(), options=options)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        """Put only this rank's share of the optimiser on its GPU.

        The trainer's own method puts all of it there, and `set_optimizer_state_dict` holds the
        share twice. A run that fits could then not resume.
        """
        assert checkpoint
        saved = torch.load(Path(checkpoint, OPTIMIZER_NAME), map_location="cpu", mmap=True)
        if self._is_sharded:
            for name, state in saved["state"].items():
                weight = self.model.get_parameter(name)
                state |= {key: _own_shard(x, weight) for key, x in state.items() if x.dim()}
        self.optimizer.optimizer.load_state_dict(saved)
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, SCHEDULER_NAME)))


def _master_copy(base: PreTrainedModel, ranks: Ranks, trained: bool) -> PreTrainedModel:
    """Copy one block at a time and shard it, since the whole model may not fit in float32."""
    views = {id(weight): torch.nn.Parameter(weight.data, trained) for weight in base.parameters()}
    buffers = {id(buffer): buffer.to(ranks.device, copy=True) for buffer in base.buffers()}
    model = copy.deepcopy(base, views | buffers)
    uncopied = {id(weight) for weight in views.values()}
    blocks = [m for m in model.modules() if type(m).__name__ in (base._no_split_modules or ())]
    for module in [*reversed(blocks), model]:
        for weight in module.parameters():
            if id(weight) in uncopied:
                uncopied.remove(id(weight))
                weight.data = weight.data.to(ranks.device, torch.float32, copy=True)
        if ranks.count > 1:
            _shard(module, ranks, base.dtype)
    # Without this mark, the trainer would wrap a sharded model in DistributedDataParallel.
    model._is_distributed_loading_by_transformers = ranks.count > 1
    return model


def _own_shard(whole: torch.Tensor, like: DTensor) -> DTensor:
    return distribute_tensor(whole, like.device_mesh, like.placements, src_data_rank=None)


def _shard(module: torch.nn.Module, ranks: Ranks, dtype: torch.dtype) -> None:
    """Passes use weights of `dtype`, and gradients are averaged in float32."""
    fully_shard(
        module,
        mesh=init_device_mesh(ranks.device.type, (ranks.count,)),
        reshard_after_forward=True,
        mp_policy=MixedPrecisionPolicy(param_dtype=dtype, reduce_dtype=torch.float32),
    )
