"""`shared_prefix=True` changes the speed, never the meaning."""

import re

import numpy as np
import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import TARGETS, assert_matches, check, ints, mixed_batch, normal

BIAS = np.cos(np.arange(37, dtype=np.float32))


def sharing_batch(device, dtype, q_lengths, kv_lengths, shared_pages, **sizes):
    """A mixed batch. Every sequence starts with as many of the first one's pages as it fills."""
    q, k, v, table, lengths, offsets = mixed_batch(device, dtype, q_lengths, kv_lengths, **{"dim": 32, **sizes})
    for row, length in zip(table, kv_lengths, strict=True):
        count = min(shared_pages, length // 16)
        row[:count] = table[0, :count]
    return q, k, v, table, lengths, offsets


def unpacked(q, sequences):
    return q.unflatten(0, (sequences, -1)).transpose(1, 2)


def position_dependent_options(device, sequences):
    return {
        "causal": True,
        "alibi_slopes": torch.rand(sequences, 4).to(device) / 64,
        "sinks": normal(device, torch.float32, 4),
        "score_mod": lambda score, b, h, i, j: score + BIAS[(b + 2 * i + 3 * j + h) % 37],
        "return_lse": True,
        "shared_prefix": True,
    }


@pytest.mark.parametrize("shared_pages", [0, 3, 20, 99])
def test_decoding(device, dtype, shared_pages):
    q, *cache, _ = sharing_batch(device, dtype, [2] * 6, [700, 400, 0, 640, 513, 385], shared_pages, group=2)
    options = position_dependent_options(device, 6) | {"q_lens": ints(device, [2, 1, 2, 0, 2, 2])}
    check(unpacked(q, 6), *cache, entry="paged_attention", **options)


@pytest.mark.parametrize("q_lengths", [[1, 90, 0, 1, 3], [1, 400, 0, 1, 3]], ids=["chunk", "whole prompt"])
def test_mixed_batches(device, dtype, q_lengths):
    *arguments, offsets = sharing_batch(device, dtype, q_lengths, [2700, 400, 5, 0, 385], 24, group=2, spare_tokens=300)
    check(*arguments, entry="paged_attention", q_offsets=offsets, **position_dependent_options(device, 5))


def test_the_length_that_is_found(device):
    """The split stage, with its result replaced by where each sequence's own keys start."""
    q, k, v, table, lengths, _ = sharing_batch(device, torch.float32, [1] * 4, [300, 290, 0, 280], 13)
    description = attnc.Attention(32, kind="paged", shared_prefix=True)
    text = attnc.compile_attention(description, TARGETS[device], schedule=attnc.Schedule(block_n=32)).ir("split")
    starts = re.search(r"key_starts\((\S+) :", text)[1]
    text = re.sub(r"return .*", f"return {starts} : tensor<?xi32>", text)
    text = re.sub(r"(@main.* -> )tensor<\S+>", r"\1tensor<?xi32>", text)
    found = attnc.compile_attention(text, TARGETS[device])(unpacked(q, 4), k, v, table, lengths)
    assert found.tolist() == [13 * 16 // 32 * 32] * 4


@pytest.mark.slow
def test_it_keeps_the_bits_of_batch_invariant(device, dtype):
    q, *cache, _ = sharing_batch(device, dtype, [1] * 3, [7000, 4400, 6400], 270, group=2)
    plain, sharing = (
        attnc.paged_attention(unpacked(q, 3), *cache, batch_invariant=True, shared_prefix=shares)
        for shares in (False, True)
    )
    assert torch.equal(plain, sharing)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90", "sm_80", "gfx942"])
@pytest.mark.parametrize("batch_invariant", [False, True])
def test_on_emulated_gpus(monkeypatch, target, batch_invariant):
    Device(monkeypatch, target)
    q, *cache, _ = sharing_batch("cpu", torch.float16, [1] * 3, [300, 0, 280], 17, heads=1, group=2)
    got = attnc.paged_attention(
        unpacked(q, 3), *cache, shared_prefix=True, batch_invariant=batch_invariant, return_lse=True
    )
    assert_matches(got, unpacked(q, 3), *cache, compute=attnc.reference.paged_attention)
    if batch_invariant:
        assert torch.equal(
            got[1], attnc.paged_attention(unpacked(q, 3), *cache, batch_invariant=True, return_lse=True)[1]
        )


def test_it_needs_pages():
    q = np.zeros((1, 1, 1, 8), np.float32)
    with pytest.raises(ValueError, match="shared_prefix: got True without pages"):
        attnc.attention(q, q, q, shared_prefix=True)
