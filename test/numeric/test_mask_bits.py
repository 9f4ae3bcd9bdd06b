"""A boolean mask that is packed into bits, as on a GPU by default."""

import pytest
import torch

from attnc import Schedule
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import check, ints, packed, qkv


def mask_of_all_kinds(device, *shape):
    """It has whole, hidden and mixed tiles."""
    mask = torch.rand(shape) < 0.6
    mask[..., :70, :100], mask[..., 70:, 100:] = True, False
    return mask.to(device)


def in_bits(**fields):
    part = Schedule(sort_mask=2, **fields)
    return Schedule(sort_mask=2, dq=part, dkv=part, **fields)


@pytest.mark.parametrize(
    "options", [{"causal": True, "window": 90}, pytest.param({}, marks=pytest.mark.slow)], ids=["window", "no band"]
)
def test_both_passes(device, dtype, options):
    q, k, v = qkv(device, dtype, 150, 197, group=2, dim=32)
    mask, kv_lens = mask_of_all_kinds(device, 2, 1, 150, 197), ints(device, [197, 120])
    check_gradients(q, k, v, mask=mask, kv_lens=kv_lens, schedule=in_bits(block_m=32, block_n=48), **options)


@pytest.mark.slow
def test_packed_sequences_beside_blocks_with_an_offset(device, dtype):
    arguments = packed(device, dtype, [100, 0, 50], [60, 7, 130])
    options = {"mask": mask_of_all_kinds(device, 150, 197), "mask_mod": lambda b, h, q, kv: (kv + 9) // 40 != q // 40}
    check(*arguments, entry="varlen_attention", schedule=in_bits(block_n=40), **options)


@pytest.mark.parametrize("target", ["sm_90", pytest.param("gfx942", marks=pytest.mark.slow)])
def test_in_the_emulator(monkeypatch, target):
    Device(monkeypatch, target)
    q, k, v = qkv("cpu", torch.float16, 90, 140, batch=1, heads=1, group=2, dim=32)
    check_gradients(q, k, v, mask=mask_of_all_kinds("cpu", 90, 140), schedule=in_bits())
