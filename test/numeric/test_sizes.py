"""Awkward lengths, head sizes and group sizes. A compilation is dear and a call is cheap, so each test makes many."""

import pytest
import torch

import attnc
from support.numerics import TYPES, assert_rounds_to, check, qkv

LENGTHS = [(1, 1), (1, 197), (1, 1021), (197, 197), (197, 1), (64, 65), (129, 128), (197, 1021), (1021, 197)]


@pytest.mark.parametrize(
    ("type_", "dim", "group", "causal"),
    [
        ("f32", 40, 1, False),
        ("f32", 33, 3, True),
        ("f32", 256, 1, True),
        ("f16", 1, 1, True),
        ("f16", 33, 1, False),
        ("f16", 64, 7, False),
        ("f16", 80, 1, True),
        ("f16", 128, 1, False),
        ("f16", 256, 2, False),
        ("bf16", 40, 3, "top_left"),
        ("bf16", 96, 1, False),
        ("bf16", 128, 4, True),
    ],
)
def test_grid(device, type_, dim, group, causal):
    for q_len, kv_len in LENGTHS:
        batch, heads = (2, 2) if q_len * kv_len < 50_000 else (1, 2 if group == 1 else 1)
        check(*qkv(device, TYPES[type_], q_len, kv_len, batch=batch, heads=heads, group=group, dim=dim), causal=causal)


@pytest.mark.parametrize(("dim", "causal"), [(64, False), (128, True), (256, True)])
def test_long_sequences(device, dtype, dim, causal):
    for q_len, kv_len in [(1021, 1021), (1025, 300), (1400, 1531)]:
        check(*qkv(device, dtype, q_len, kv_len, batch=1, heads=1, dim=dim), causal=causal)


def test_more_tiles_than_the_machine_has_workers(device, dtype):
    check(*qkv(device, dtype, 130, 150, batch=9, heads=23), causal=True)


@pytest.mark.parametrize(("window", "block_n"), [(1, 64), (33, 96), (34, 96)])
def test_a_window_that_just_fits_one_tile_or_just_does_not(device, dtype, window, block_n):
    schedule = attnc.Schedule(block_m=64, block_n=block_n, pack=1)
    for lengths in [(400, 400), (300, 70), (70, 300)]:
        check(*qkv(device, dtype, *lengths, batch=5, heads=9), causal=True, window=window, schedule=schedule)


@pytest.mark.parametrize("q_len", [1, 37])
def test_a_group_of_71_heads(device, dtype, q_len):
    check(*qkv(device, dtype, q_len, 197, heads=1, group=71), causal=True)


@pytest.mark.parametrize(("dim", "v_dim", "q_len", "group"), [(192, 128, 197, 1), (576, 512, 1, 16), (32, 24, 16, 1)])
def test_v_has_its_own_head_size(device, dim, v_dim, q_len, group):
    for kv_len in (16, 197, 333):
        check(*qkv(device, torch.bfloat16, q_len, kv_len, heads=1, group=group, dim=dim, v_dim=v_dim), causal=True)


def test_every_size_is_two(device, dtype):
    check(*qkv(device, dtype, 2, 2, dim=2))


def test_f32_with_head_size_128(device):
    check(*qkv(device, torch.float32, 70, 197, dim=128), return_lse=True)


@pytest.mark.parametrize(("batch", "q_len", "kv_len"), [(2, 0, 5), (2, 1, 0), (2, 0, 0), (0, 1, 5), (2, 1, 1)])
def test_empty_sizes(device, dtype, batch, q_len, kv_len):
    check(*qkv(device, dtype, q_len, kv_len, batch=batch), return_lse=True)


def test_padded_keys_are_not_counted(device):
    zeros = torch.zeros(32, 8, 296, 96, dtype=torch.bfloat16, device=device)
    out = attnc.attention(zeros, zeros, zeros + 1)
    assert_rounds_to(torch.stack(out.aminmax()), 1)


def test_new_lengths_and_batch_sizes_need_no_compilation(device, dtype):
    check(*qkv(device, dtype, 320, 320), causal=True)
    before = attnc.cache_info()
    for batch, heads, length in [(2, 2, 256), (2, 2, 192), (2, 2, 128), (1, 3, 101), (5, 1, 401)]:
        check(*qkv(device, dtype, length, length, batch=batch, heads=heads), causal=True)
    assert attnc.cache_info() == before
