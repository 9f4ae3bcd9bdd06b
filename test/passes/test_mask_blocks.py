"""Tiles follow the blocks that a mask_mod shows, whatever their size and offset."""

import re

import numpy as np
import pytest
import torch

import attnc
from attnc import Schedule
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, check, ints, packed, qkv


def block_map(size, offset=0, heads=2, density=0.4):
    keep = torch.from_numpy(np.random.default_rng(size).random((heads, 40, 40)) < density)
    return keep, lambda b, h, q, kv: keep[h, (q - offset) // size + 1, (kv - offset) // size + 1]


def kinds(keep, tiles_per_block):
    return tuple(map("".join, np.where(np.kron(keep, np.ones(tiles_per_block)), "#", ".")))


@pytest.mark.parametrize(
    ("target", "size"),
    [("sm_90", 128), *(pytest.param(*case, marks=pytest.mark.slow) for case in [("sm_80", 32), ("x86-64-v3", 64)])],
)
def test_the_default_tiles_cover_just_the_kept_blocks(target, size):
    keep, mask_mod = block_map(size, heads=12)
    picture = attnc.tile_picture(32 * size, 32 * size, mask_mod=mask_mod, h=1, heads=12, kv_heads=3, target=target)
    assert picture.rows == kinds(keep[1, 1:33, 1:33], [size // side for side in picture.tile])
    assert min(picture.tile) >= min(size, 64)


def test_patches_of_an_image_get_tiles_of_their_own_but_a_run_of_blocks_does_not():
    def tile(mask_mod):
        return attnc.tile_picture(8192, 8192, mask_mod=mask_mod, heads=32, target="sm_90").tile

    assert tile(lambda b, h, q, kv: abs(q // 64 % 8 - kv // 64 % 8) < 2) == (64, 64)
    assert tile(lambda b, h, q, kv: q // 64 >= kv // 64) == (128, 128)


def test_tiles_start_afresh_in_each_block():
    """Blocks of 100 from position 30 on. The second tile of each is short, and so is masked."""
    keep, mask_mod = block_map(100, offset=30)
    rows = attnc.tile_picture(430, 430, mask_mod=mask_mod, block_m=64, block_n=64).rows
    blocks = [0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert [[kind != "." for kind in row] for row in rows] == keep[0, blocks][:, blocks].tolist()


def test_a_tile_is_as_wide_as_an_odd_block_and_needs_no_masking():
    keep, mask_mod = block_map(100, heads=32)
    picture = attnc.tile_picture(3200, 3200, mask_mod=mask_mod, heads=32, target="sm_90")
    assert picture.tile == (128, 100)
    assert picture.rows == kinds(keep[0, 1:33, 1:33], [1, 1])


def test_odd_blocks_of_bf16_on_the_cpu():
    """Some CPUs multiply bf16 in pairs of keys, and each tile's last key has no neighbour."""
    _, mask_mod = block_map(33, density=0.6)
    check(*qkv("cpu", torch.bfloat16, 100, 120, batch=1), mask_mod=mask_mod)


def test_a_tile_that_spans_several_blocks_is_sorted_exactly():
    blocks = np.random.default_rng(0).integers(0, 3, (6, 6))
    keep = np.kron(blocks, np.ones((4, 4))) > 0
    keep[1::4, 2::4] &= blocks == 2
    picture = attnc.tile_picture(384, 384, mask_mod=lambda b, h, q, kv: keep[q // 16, kv // 16], block_m=64, block_n=64)
    assert picture.rows == tuple(map("".join, np.array(list(".+#"))[blocks]))


def test_a_new_block_size_is_compiled_in(device, dtype):
    """0 · NaN is NaN, so the result shows any tile that reaches into a hidden block."""
    for size in (64, 48):
        q, k, v = qkv(device, dtype, 100, 5 * size, batch=1)
        keep = np.array([[True, False, True, False, True]] * 3)
        k[:, :, size : 2 * size] = v[:, :, size : 2 * size] = torch.nan
        check(q, k, v, mask_mod=lambda b, h, q, kv: keep[q // size, kv // size])  # noqa: B023


@pytest.mark.parametrize(
    ("size", "offset", "options"),
    [pytest.param(32, 0, {}, marks=pytest.mark.slow), (100, 17, {"causal": True, "window": 250})],
)
def test_both_passes(device, dtype, size, offset, options):
    keep, _ = block_map(size, heads=4)
    keep = keep.to(device)
    check_gradients(
        *qkv(device, dtype, 330, 350, group=2),
        mask_mod=lambda b, h, q, kv: keep[h, (q - offset) // size + 1, (kv + offset) // size],
        kv_lens=ints(device, [350, 201]),
        **options,
    )


def test_packed_sequences_count_blocks_from_their_starts(device, dtype):
    _, mask_mod = block_map(40, offset=5, density=0.6)
    arguments = packed(device, dtype, [130, 0, 1, 79, 200], [130, 9, 50, 79, 170])
    check(*arguments, entry="varlen_attention", mask_mod=mask_mod, schedule=Schedule(block_m=16, block_n=32))


@pytest.mark.parametrize(
    ("target", "size", "offset"), [("sm_90", 100, 17), pytest.param("gfx942", 32, 0, marks=pytest.mark.slow)]
)
def test_in_the_emulator(monkeypatch, target, size, offset):
    Device(monkeypatch, target)
    _, mask_mod = block_map(size, offset, density=0.6)
    check_gradients(*qkv("cpu", torch.float16, 2 * size + 30, 2 * size + 40, batch=1, heads=1), mask_mod=mask_mod)


@pytest.mark.parametrize(("dim", "size"), [(96, 32), pytest.param(32, 128, marks=pytest.mark.slow)])
def test_three_ctas_to_an_sm_take_wide_matmuls_in_pieces(monkeypatch, dim, size):
    emulator = Device(monkeypatch, "sm_90")
    _, mask_mod = block_map(size, density=0.6)
    q, k, v = qkv("cpu", torch.float16, 70, 3 * size, batch=1, heads=1, dim=dim)
    schedule = Schedule(block_m=64, block_n=size, workers=3 * 132, max_splits=1)
    assert_matches(attnc.attention(q, k, v, mask_mod=mask_mod, schedule=schedule), q, k, v, mask_mod=mask_mod)
    assert {re.search(r"m64n(\d+)", name)[1] for name in emulator.instructions if "mma_async" in name} == {"32", "64"}


def test_a_table_of_distances_in_tiles_with_padding(monkeypatch):
    """The registers of 37 keys hold 40."""
    Device(monkeypatch, "sm_90")
    _, mask_mod = block_map(37, density=0.8)
    q, k, v = qkv("cpu", torch.float16, 80, 80, batch=1, heads=1, dim=32)
    table = torch.randn(160)
    got = attnc.attention(q, k, v, mask_mod=mask_mod, score_mod=lambda score, b, h, q, kv: score + table[q - kv + 79])
    assert_matches(got, q, k, v, mask_mod=mask_mod, mask=table[torch.arange(80)[:, None] - torch.arange(80) + 79])


def test_heads_that_divide_their_number_by_the_group_share_a_tile(device, dtype):
    keep = block_map(32)[0].to(device)

    def mask_mod(b, h, q, kv):
        return keep[h // 4, q // 32, kv // 32]

    description = attnc.Attention(128, "bf16", group_size=4, mask_mod=mask_mod)
    assert "pack = 4" in attnc.compile_attention(description, "sm_90").ir("scheduled")
    check_gradients(*qkv(device, dtype, 100, 130, batch=1, heads=2, group=4), mask_mod=mask_mod)


def test_each_head_of_a_group_walks_only_the_queries_that_it_keeps(device, dtype):
    """0 · NaN is NaN, so the first keys' gradients show any walk over the other head's queries."""
    keep = torch.tensor([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], dtype=torch.bool, device=device)

    def mask_mod(b, h, q, kv):
        return keep[h, q // 128, kv // 128]

    q, k, v = qkv(device, dtype, 256, 256, batch=1, heads=1, group=2)
    check_gradients(q, k, v, mask_mod=mask_mod)
    out = attnc.attention(q.requires_grad_(), k.requires_grad_(), v.requires_grad_(), mask_mod=mask_mod)
    d_out = torch.ones_like(out)
    d_out[0, 0, 128:] = torch.nan
    out.backward(d_out)
    assert v.grad[0, 0, :128].isfinite().all()


@pytest.mark.parametrize("target", ["sm_90", pytest.param("gfx942", marks=pytest.mark.slow)])
def test_a_map_for_each_head_of_a_group_in_the_emulator(monkeypatch, target):
    Device(monkeypatch, target)
    _, mask_mod = block_map(64, density=0.5)
    check_gradients(*qkv("cpu", torch.float16, 150, 130, batch=1, heads=1, group=2, dim=32), mask_mod=mask_mod)
