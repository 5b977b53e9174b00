"""Matrix products in bfloat16 on a CPU that has no instructions for it, such as many laptops'.

torch's own product then takes about 100 times as long in a backward pass as in float32. This one
computes in float32 and rounds the result, and the weights stay in half the memory.
"""

import warnings
from functools import cache

import torch

_BLOCK = 512
"""The columns that are converted at once, so that they stay in the processor's cache."""
_FEW_ROWS = 10
"""Up to here, torch's own forward pass is faster than converting the weights."""


def speed_up_cpu_bfloat16() -> None:
    """Replace torch's matrix product for this whole process, if this CPU needs it."""
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        _replacement()


def product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    result = left.new_empty(len(left), right.shape[1])
    is_decoding = len(left) <= _FEW_ROWS and left.is_contiguous() and right.T.is_contiguous()
    if is_decoding or not left.dtype == right.dtype == torch.bfloat16:
        return torch.mm(left, right, out=result)  # With `out`, this is torch's own kernel.
    wide = left.float()
    for start in range(0, right.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        result[:, block] = product(wide, right[:, block].float())
    return result


@cache
def _replacement() -> torch.library.Library:
    """It holds for as long as the library is kept."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # torch warns that a kernel is replaced.
        library.impl("mm", product, "CPU")
    return library
