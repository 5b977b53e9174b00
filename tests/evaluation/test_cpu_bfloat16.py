"""The matrix product for CPUs without bfloat16 instructions, whichever kind this one is."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sweeper.evaluation.models import cpu_bfloat16
from sweeper.evaluation.models.cpu_bfloat16 import product, speed_up_cpu_bfloat16

SIZES = st.sampled_from([0, 1, 10, 11, 512, 513])


def whole_numbers(rows, columns, dtype, transposed=False):
    """Their sums are exact in float32, so only the last rounding can differ."""
    generator = torch.Generator().manual_seed(rows + columns)
    values = torch.randint(-9, 10, (rows, columns), generator=generator).to(dtype)
    return values.T.contiguous().T if transposed else values


@given(SIZES, SIZES, SIZES, st.booleans(), st.booleans())
def test_a_product_is_rounded_once(rows, inner, columns, left_transposed, right_transposed):
    for dtype in (torch.bfloat16, torch.float32):
        left = whole_numbers(rows, inner, dtype, left_transposed)
        right = whole_numbers(inner, columns, dtype, right_transposed)
        found = product(left, right)
        assert found.dtype == dtype
        assert torch.equal(found, (left.double() @ right.double()).to(dtype))


@pytest.mark.parametrize("has_instructions", [False, True])
def test_a_layers_passes_use_it_only_where_it_is_needed(has_instructions, monkeypatch):
    states = whole_numbers(20, 30, torch.bfloat16).requires_grad_()
    weight = whole_numbers(40, 30, torch.bfloat16).requires_grad_()

    def passes():
        output = torch.nn.functional.linear(states, weight)
        slope = whole_numbers(20, 40, torch.bfloat16)
        return output, *torch.autograd.grad(output, (states, weight), slope)

    wanted, mm, computed_in = passes(), torch.mm, []
    monkeypatch.setattr(
        torch, "mm", lambda a, b, out: computed_in.append(a.dtype) or mm(a, b, out=out)
    )
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: has_instructions)
    try:
        speed_up_cpu_bfloat16()
        found = passes()
    finally:
        cpu_bfloat16._replacement()._destroy()
        cpu_bfloat16._replacement.cache_clear()
    assert all(map(torch.equal, found, wanted))
    assert computed_in == ([] if has_instructions else [torch.float32] * 3)
