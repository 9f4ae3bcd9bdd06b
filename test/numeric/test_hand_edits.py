"""The passes are the compiler: an edit to the decomposed IR changes the result just as the edit says."""

import math
import re

import pytest

import attnc
from support.numerics import TARGETS, assert_matches, qkv

CAP = 3.0


@pytest.fixture
def decomposed(device, dtype):
    description = attnc.Attention(head_dim=64, dtype=dtype, softcap=CAP, return_lse=True)
    return attnc.compile_attention(description, target=TARGETS[device]).ir("decomposed")


@pytest.fixture
def inputs(device, dtype):
    return qkv(device, dtype, 150, 700)


def compile_edited(text, device, pattern, replacement):
    edited, count = re.subn(pattern, replacement, text)
    assert count == 1
    return attnc.compile_attention(edited, target=TARGETS[device])


def test_no_edit(device, decomposed, inputs):
    assert_matches(attnc.compile_attention(decomposed, target=TARGETS[device])(*inputs), *inputs, softcap=CAP)


def test_the_score_code(device, decomposed, inputs):
    """cap · tanh(score / cap) becomes cap · |score / cap|."""
    model = compile_edited(decomposed, device, r"math\.tanh", "math.absf")
    assert_matches(model(*inputs), *inputs, score_mod=lambda score, *_: abs(score))


def test_the_softmax_update(device, decomposed, inputs):
    """Each tile's weights are added to the sum twice."""
    model = compile_edited(
        decomposed,
        device,
        r"%new_sum = (math\.fma %sum, %\S+, (%\S+) fastmath<reassoc> : (\S+))",
        r"%once = \1\n%new_sum = arith.addf %once, \2 : \3",
    )
    out, lse = model(*inputs)
    assert_matches((out * 2, lse - math.log(2)), *inputs, softcap=CAP)


def test_the_key_loops_bound(device, decomposed, inputs):
    """The loop stops after two tiles of keys."""
    model = compile_edited(
        decomposed, device, r"(%\S+ = scf\.for %\w+ = %\w+ to) %\w+", r"%two = arith.constant 2 : i32\n\1 %two"
    )
    keys = 2 * int(re.search(r"%qk = attn\.matmul .* -> tensor<\d+x(\d+)xf32>", decomposed)[1])
    q, k, v = inputs
    assert keys < k.shape[2]
    assert_matches(model(q, k, v), q, k[:, :, :keys], v[:, :, :keys], softcap=CAP)
