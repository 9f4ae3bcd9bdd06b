"""Inputs that are views. The memory around each view is NaN."""

import numpy as np
import pytest
import torch

import attnc
from support.numerics import VIEWS, assert_matches, call, check, qkv, to_numpy


@pytest.mark.parametrize("view", VIEWS)
def test_views(device, dtype, view):
    for q_len, kv_len in [(70, 197), (129, 33)]:
        check(*map(VIEWS[view], qkv(device, dtype, q_len, kv_len)), causal=True)


def test_each_input_has_its_own_strides(device, dtype):
    q, k, v = qkv(device, dtype, 70, 197)
    check(VIEWS["by_token"](q), VIEWS["unaligned"](k), VIEWS["sliced"](v), causal=True)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_broadcast_keys_and_values(device, dtype, axis):
    q, k, v = qkv(device, dtype, 70, 197)
    wide_q, wide_k, wide_v = (it.narrow(axis, 0, 1).expand_as(it) for it in (q, k, v))
    for inputs in [(q, wide_k, wide_v), (q, wide_k, v), (wide_q, k, wide_v)]:
        check(*inputs, causal=True)


def test_one_fused_projection_in_bshd(device, dtype):
    fused = torch.randn(2, 150, 6 + 2 + 2, 64).to(device, dtype)
    inputs = fused.split([6, 2, 2], dim=2)
    out, lse = call(attnc.attention, *inputs, layout="bshd", causal=True, return_lse=True)
    assert_matches((out.transpose(1, 2), lse), *(it.transpose(1, 2) for it in inputs), causal=True)


def test_new_addresses_with_the_same_strides(device, dtype):
    """What is cached for a layout must not remember where the last arrays were, nor how they were aligned."""
    shape = 2, 2, 70, 64
    memory = torch.randn(3 * 20_000).to(device, dtype)
    for start in (0, 64, 1, 8, 0):
        check(*(it[start : start + np.prod(shape)].view(shape) for it in memory.chunk(3)), causal=True)


@pytest.mark.parametrize("axes", [(0, 1, 2), (3,)])
def test_negative_strides(axes):
    arrays = [np.flip(to_numpy(it), axes) for it in qkv("cpu", torch.float32, 70, 197)]
    assert_matches(attnc.attention(*arrays, causal=True), *arrays, causal=True)


def test_read_only_arrays_at_an_odd_byte():
    tensors = qkv("cpu", torch.float32, 70, 197)
    arrays = [np.frombuffer(b"?" + to_numpy(it).tobytes(), np.float32, offset=1).reshape(it.shape) for it in tensors]
    assert not any(it.flags.writeable or it.flags.aligned for it in arrays)
    assert_matches(attnc.attention(*arrays, causal=True), *tensors, causal=True)


def test_inputs_are_left_as_they_were(device, dtype):
    inputs = qkv(device, dtype, 70, 197)
    copies = [it.clone() for it in inputs]
    attnc.attention(*inputs, causal=True)
    assert all(map(torch.equal, inputs, copies))
