"""On Hopper, TMA copies pages that hold whole runs of 16 keys, and cp.async any others."""

import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import assert_matches, check, paged, qkv

CASES = {
    "two panels": ({"dim": 128}, {}),
    "a short panel": ({"dim": 80}, {}),
    "a window that starts inside a run, or not": ({"dim": 64}, {"window": 31}),
}


def call_of(device, page_size, **sizes):
    """Slots past each sequence's end hold NaN."""
    q, k, v = qkv(device, torch.float16, 2, 200, batch=3, heads=1, group=2, **sizes)
    return q, *paged(k, v, [200, 48, 5], page_size)


@pytest.mark.parametrize("case", ["two panels", *(pytest.param(name, marks=pytest.mark.slow) for name in [*CASES][1:])])
def test_in_the_emulator(monkeypatch, case):
    Device(monkeypatch, "sm_90")
    sizes, options = CASES[case]
    for page_size in (48, 24):
        arguments = call_of("cpu", page_size, **sizes)
        got = attnc.paged_attention(*arguments, causal=True, **options)
        assert_matches(got, *arguments, compute=attnc.reference.paged_attention, causal=True, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_on_a_gpu(case):
    sizes, options = CASES[case]
    for page_size in (1, 16, 24, 48, 256):
        check(*call_of("cuda", page_size, **sizes), entry="paged_attention", causal=True, **options)


def test_both_ways_are_compiled_in():
    kernel = attnc.compile_attention(attnc.Attention(64, "f16", kind="paged"), "sm_90")
    copies = [line for line in kernel.ir("gpu").splitlines() if "attn_gpu.copy" in line]
    assert [" map(" in line for line in copies] == [True, False] * 2
