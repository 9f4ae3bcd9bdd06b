"""Tiles that a mask_mod or a boolean mask hides are skipped, and no others."""

import numpy as np
import pytest
import torch

import attnc
from attn_passes.transforms.tiling import visits
from attn_passes.transforms.tiling.lists import lists_for
from attn_passes.transforms.tiling.space import Space
from attnc import reference
from attnc._frontend.dispatch import trace
from attnc._frontend.variant import variant_of
from attnc.picture import _visits_program
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, check, ints, normal, qkv

LENGTH, BLOCK = 203, 16
RNG = np.random.default_rng(0)
DOC = np.repeat(np.arange(5), [40, 8, 64, 1, 90])
STARTS = np.array([0, 40, 48, 112, 113])
HASHES = np.array([-(2**62) - 1, -(2**62), 5, 2**62 + 2**22, 2**62 + 2**22 + 1])
TIMES = 1.7e9 + np.arange(LENGTH) / 8
BLOCKS = RNG.random((13, 13)) < 0.3
PADDING = np.arange(LENGTH) > 70
NOISE = RNG.integers(-50, 50, LENGTH).astype(np.int32)
ROUGH = np.where(np.arange(LENGTH) % 61 == 7, np.nan, np.linspace(-5, 5, LENGTH)).astype(np.float32)
ROUGH[[30, 100]] = np.inf, -np.inf

EXACT = [
    lambda q, kv: q >= kv,
    lambda q, kv: abs(q - kv) < 37,
    lambda q, kv: (kv < 50) | ~(q < kv),
    lambda q, kv: q // 48 == kv // 48,
    lambda q, kv: (kv - q) // 50 > -2,
    lambda q, kv: (q * 10**9 + kv > 100 * 10**9) & (kv % 64 < 32),
    lambda q, kv: kv * 0.5 <= q - 3.25,
    lambda q, kv: np.where(q < 96, kv < 32, kv >= q),
    lambda q, kv: DOC[q] == DOC[kv],
    lambda q, kv: kv >= STARTS[DOC[q]],
    lambda q, kv: HASHES[DOC[q]] == HASHES[DOC[kv]],
    lambda q, kv: TIMES[q] - TIMES[kv] > 5,
    lambda q, kv: BLOCKS[q // 16, kv // 16],
    lambda q, kv: PADDING[kv],
    lambda q, kv: (q & 32) == (kv & 32),
]
"""Interval analysis finds every hidden and every whole tile of these."""

AWKWARD = [
    lambda q, kv: (q * 6364136223846793005 + kv) > 0,
    lambda q, kv: q.astype(np.int32) * 20_000_000 + kv.astype(np.int32) > 0,
    lambda q, kv: (q - kv).astype(np.int8) > 0,
    lambda q, kv: abs((q - kv) * 2**57) >= 0,
    lambda q, kv: (q - kv) % 70 < 40,
    lambda q, kv: (q - 100) // (2 * kv - 201) == 0,
    lambda q, kv: (q - 100) * (kv - 100) > 300,
    lambda q, kv: (q + 1) % (kv + 1) < 20,
    lambda q, kv: (q - 100) >> (kv // 40) > -3,
    lambda q, kv: (q ^ kv) < 32,
    lambda q, kv: (q > 90) ^ (kv > 120),
    lambda q, kv: NOISE[q - kv] + NOISE[kv] > -60,
    lambda q, kv: ROUGH[q] < ROUGH[kv],
    lambda q, kv: ~(ROUGH[q] - ROUGH[kv] >= -100),
    lambda q, kv: ROUGH[q] * (kv - 100) != 0,
    lambda q, kv: np.minimum(ROUGH[q], ROUGH[kv]) < 9,
    lambda q, kv: abs(q / (kv - 100.5)) < 50,
    lambda q, kv: np.sin((q - kv) / 3) < 0.9,
    lambda q, kv: np.floor((q - kv) / 32).astype(int) == 1,
]
"""Overflow, NaN, infinities, poles and ops without a rule: the analysis may give up, but must not be wrong."""


def in_turn(masks):
    """A mask for each head, so that one compilation serves them all."""

    def mask_mod(b, h, q, kv):
        result = False
        for head, mask in enumerate(masks):
            result = np.where(h == head, mask(q, kv), result)
        return result

    return mask_mod


def true_tiles(mask, length=LENGTH):
    with np.errstate(all="ignore"):
        shown = np.broadcast_to(mask(*np.ogrid[:length, :length]), (length, length))
    starts = range(0, length, BLOCK)
    tiles = [[shown[i : i + BLOCK, j : j + BLOCK] for j in starts] for i in starts]
    kinds = np.array([["#" if it.all() else "+" if it.any() else "." for it in row] for row in tiles])
    kinds[kinds[:, -1] == "#", -1] = "+"  # The last tile of keys is cut short.
    return kinds


def found_tiles(mask_mod, h):
    picture = attnc.tile_picture(LENGTH, LENGTH, mask_mod=mask_mod, h=h, block_m=BLOCK, block_n=BLOCK)
    return np.array(list(map(list, picture.rows)))


def test_common_masks_are_classified_exactly():
    for head, mask in enumerate(EXACT):
        np.testing.assert_array_equal(found_tiles(in_turn(EXACT), head), true_tiles(mask), f"mask {head}")


def test_awkward_masks_are_classified_soundly():
    for head, mask in enumerate(AWKWARD):
        found = found_tiles(in_turn(AWKWARD), head)
        assert ((found == true_tiles(mask)) | (found == "+")).all(), f"mask {head}"


def test_those_masks_give_the_right_attention(device, dtype):
    masks = EXACT + AWKWARD
    q, k, v = qkv(device, dtype, LENGTH, LENGTH, batch=1, heads=len(masks), dim=16)
    with np.errstate(all="ignore"):
        dense = np.stack([np.broadcast_to(mask(*np.ogrid[:LENGTH, :LENGTH]), (LENGTH, LENGTH)) for mask in masks])
    got = attnc.attention(q, k, v, mask_mod=in_turn(masks), schedule=attnc.Schedule(block_n=BLOCK))
    assert_matches(got, q, k, v, mask=dense)


def test_the_picture():
    square = {"block_m": 128, "block_n": 128}
    picture = attnc.tile_picture(
        384, 512, causal=True, window=256, mask_mod=lambda b, h, q, kv: kv // 128 != 1, **square
    )
    assert str(picture) == "#...\n+.+.\n..#+\n. 7 skipped   + 3 partial   # 2 whole   tiles of 128 x 128"
    assert attnc.tile_picture(256, 256, causal=True, **square).rows == ("+.", "#+")
    assert attnc.tile_picture(65, 65, causal=True, block_m=64, block_n=48).rows == ("+.", "++")


def test_a_long_list_is_exact_unless_it_keeps_too_many_tiles():
    """It has room for 1,024 of these 2,500 tiles, or else for groups of four."""
    is_kept = np.ones((2, 2500 * BLOCK), bool)
    is_kept[0, 70:39_930] = is_kept[1, :20] = is_kept[1, 100:200] = is_kept[1, 39_950:] = False

    def row(h):
        options = {"mask_mod": lambda b, h, q, kv: is_kept[h, kv], "block_m": BLOCK, "block_n": BLOCK}
        return attnc.tile_picture(1, 2500 * BLOCK, h=h, **options).rows[0]

    assert row(0) == "####+" + "." * 2490 + "+####"
    assert row(1) == ".+++++++....++++" + "#" * 2480 + "+..."


@pytest.mark.parametrize("target", ["cpu", "sm_90", "gfx942", "gfx1100"])
def test_long_lists_pass_over_hidden_spans_and_runs(monkeypatch, target):
    """The heads keep nothing, scattered tiles, and so many that they are listed in groups of four."""
    tiles, random = 2100, np.random.default_rng(2)
    kinds = np.stack([np.zeros(tiles, int), *(random.choice(3, tiles, p=[1 - 2 * p, p, p]) for p in (0.01, 0.45))])
    kinds[:, :70] = kinds[:, 1000:1300] = kinds[:, -3:] = 0
    is_kept = np.arange(tiles * BLOCK) % BLOCK < np.repeat(kinds, BLOCK, 1) * (BLOCK // 2)

    def mask_mod(b, h, q, kv):
        return is_kept[h, kv]

    graph, _ = trace("mask_mod", mask_mod)
    variant = variant_of(attnc.Attention(1, "f32", mask_mod=mask_mod), {"mask_mod": graph})
    monkeypatch.setattr(visits, "record_visits", lambda op: lists_for(Space(op)).lists)
    program = _visits_program.__wrapped__(variant, attnc.Schedule(block_m=BLOCK, block_n=BLOCK))
    if target != "cpu":
        Device(monkeypatch, target)
    q, k = torch.zeros(1, 3, 1, 1), torch.zeros(1, 3, tiles * BLOCK, 1)
    lists = attnc.compile_attention(program, target)(q, k, k, torch.from_numpy(is_kept)).tolist()
    for (first_step, stop, shift, *entries), of_head, size in zip(lists, kinds, (1, 1, 4), strict=True):
        groups, kept = of_head.reshape(-1, size), np.flatnonzero(of_head)
        expected = [2 * number + (group.min() < 2) for number, group in enumerate(groups) if group.any()]
        assert (2**shift, entries[: len(expected)]) == (size, expected)
        ends = (kept[0] % size, (len(expected) - 1) * size + kept[-1] % size + 1) if expected else (0, 0)
        assert (first_step, stop) == ends


@pytest.mark.parametrize("target", ["cpu", "sm_90", "gfx942"])
def test_the_longest_lists_start_first(monkeypatch, target):
    """In batches of 256, from the last tile of queries back. Equal ones stay in that order."""
    tiles, reach = 300, np.random.default_rng(1).integers(0, 9, (2, 300))

    def mask_mod(b, h, q, kv):
        return kv < reach[h, q // BLOCK] * BLOCK

    graph, captures = trace("mask_mod", mask_mod)
    variant = variant_of(attnc.Attention(1, "f32", mask_mod=mask_mod), {"mask_mod": graph})
    monkeypatch.setattr(visits, "record_visits", lambda op: lists_for(Space(op)).order.slots)
    program = _visits_program.__wrapped__(variant, attnc.Schedule(block_m=BLOCK, block_n=BLOCK, cache_kib=1))
    if target != "cpu":
        Device(monkeypatch, target)
    q, k = torch.zeros(1, 2, tiles * BLOCK, 1), torch.zeros(1, 2, 8 * BLOCK, 1)
    slots = attnc.compile_attention(program, target)(q, k, k, *map(torch.from_numpy, captures)).numpy()
    for order, lengths in zip(slots[:, ::-1].tolist(), reach, strict=True):
        batches = np.split(np.arange(tiles)[::-1], [256])
        assert order == [slot for batch in batches for slot in sorted(batch, key=lambda slot: -lengths[slot])]


def test_work_tiles_in_the_order_of_their_lengths(device, dtype):
    order = {"cache_kib": 1, "workers": 2}
    schedule = attnc.Schedule(**order, max_splits=1, dq=attnc.Schedule(**order), dkv=attnc.Schedule(**order))
    check_gradients(
        *qkv(device, dtype, 500, 450, group=2),
        mask_mod=lambda b, h, q, kv: (abs(q - kv) < 30 + 50 * h) | (abs(q - 200) < 5),
        schedule=schedule,
    )


@pytest.mark.parametrize("keys", [17_000, 40_003])
def test_groups_of_tiles_never_reach_outside_the_band(device, dtype, keys):
    q, k, v = qkv(device, dtype, 3, keys + 99, batch=2, heads=1, dim=16)
    marks, window = np.arange(keys + 99) // 1000 % 3, keys - 150
    lengths = [keys, keys - 77]
    for sequence, length in enumerate(lengths):
        for array in (k, v):
            array[sequence, :, : length - 2 - window] = array[sequence, :, length:] = torch.nan
    options = {"causal": True, "window": window, "kv_lens": ints(device, lengths)}
    check(q, k, v, mask_mod=lambda b, h, q, kv: marks[kv] != 2 - b, schedule=attnc.Schedule(block_n=BLOCK), **options)


def hide_with_nan(k, v, keys):
    """0 · NaN is NaN, so a tile of these keys shows in the output unless it is skipped."""
    k[..., keys, :] = v[..., keys, :] = torch.nan


def test_hidden_tiles_are_not_read_by_packed_heads(device, dtype):
    q, k, v = qkv(device, dtype, 150, 900, group=4)
    hide_with_nan(k, v, slice(256, 768))
    reach = RNG.integers(0, 256, (2, 8))
    check(q, k, v, mask_mod=lambda b, h, q, kv: (kv < reach[b, h]) | (kv > 768 + q - h // 8), return_lse=True)


def test_with_split_keys_and_pages(device, dtype):
    q, k_pages, v_pages = (normal(device, dtype, *it) for it in ((1, 4, 2, 64), (70, 48, 1, 64), (70, 48, 1, 64)))
    table = torch.randperm(70)[None].int().to(device)
    hide_with_nan(k_pages.transpose(0, 2), v_pages.transpose(0, 2), table[0, 6:20].long())
    kept = (np.arange(70 * 48) < 100) | (np.arange(70 * 48) > 1100)
    arguments = q, k_pages, v_pages, table, ints(device, [3333])
    check(*arguments, entry="paged_attention", causal=True, mask_mod=lambda b, h, q, kv: kept[kv])


def test_with_packed_sequences(device, dtype):
    offsets = ints(device, [3, 3, 300, 301, 700]), ints(device, [0, 9, 309, 309, 800])
    q, k, v = (normal(device, dtype, length, 2, 64) for length in (710, 800, 800))
    prefix, kind, starts = np.array([1, 70, 5, 200]), np.arange(900) // 130, np.array([0, 9, 309, 309])

    def mask_mod(b, h, q, kv):
        return (kv < prefix[b]) | ((kind[q] == kind[kv]) & (kind[starts[b] + kv] != 4))

    check(q, k, v, *offsets, entry="varlen_attention", mask_mod=mask_mod, window=(250, 90), return_lse=True)


@pytest.mark.parametrize("length", [LENGTH, 193, 192])
def test_with_a_short_first_tile(device, dtype, length):
    """Tiles of queries end at the last query here, so each spans two of the blocks that start at the first."""
    q, k, v = qkv(device, dtype, length, LENGTH)
    schedule = attnc.Schedule(block_m=64, block_n=48)
    check(q, k, v, mask_mod=lambda b, h, q, kv: DOC[q] == DOC[kv], schedule=schedule)


def test_without_queries_or_keys(device, dtype):
    for q_len, kv_len in ((0, 40), (40, 0)):
        q, k, v = qkv(device, dtype, q_len, kv_len)
        out = attnc.attention(q, k, v, mask_mod=lambda b, h, q, kv: DOC[q] == DOC[kv])
        assert out.shape == q.shape and not out.any()


# By default a GPU sorts no mask in calls as small as these.
SORTED = attnc.Schedule(sort_mask=1)


@pytest.mark.parametrize("rows", [1, 300])
def test_a_boolean_mask_that_heads_share_skips_tiles_too(device, dtype, rows):
    q, k, v = qkv(device, dtype, 300, 1000, group=2)
    mask = torch.ones(2, 1, rows, 1000, dtype=torch.bool, device=device)
    mask[..., 256:768] = mask[0, :, -1, 5] = mask[1, :, :, 768:] = False
    mask[1, :, -1, 999] = True
    hide_with_nan(k, v, slice(256, 768))
    check(q, k, v, mask=mask, mask_mod=None if rows == 1 else lambda b, h, q, kv: kv + 100 > q, schedule=SORTED)


def test_a_boolean_mask_for_each_head_skips_tiles_too(device, dtype):
    """Its first row does not decide, unless it already shows a tile to be partial."""
    q, k, v = qkv(device, dtype, 100, 1000)
    mask = torch.rand(2, 2, 100, 1000, device=device) < 0.5
    mask[:, 0, :, 256:768] = mask[:, 1, :50] = False
    hide_with_nan(k[:, 0], v[:, 0], slice(256, 768))
    check(q, k, v, mask=mask, schedule=SORTED)


@pytest.mark.parametrize("sort_mask", [1, 2])
def test_hopper_skips_the_tiles_that_a_boolean_mask_hides(monkeypatch, sort_mask):
    Device(monkeypatch, "sm_90")
    q, k, v = qkv("cpu", torch.float16, 70, 600, batch=1, heads=1, group=2, dim=32)
    mask = torch.rand(70, 600) < 0.5
    mask[:, 256:512] = False
    hide_with_nan(k, v, slice(256, 512))
    out = attnc.attention(q, k, v, mask=mask, schedule=attnc.Schedule(sort_mask=sort_mask, block_n=128))
    assert_matches(out, q, k, v, mask=mask)


def test_documents_at_262144_tokens():
    length, doc = 262_144, np.arange(262_144) // 100
    q = np.random.default_rng(0).normal(size=(1, 1, length, 8)).astype(np.float32)
    out = attnc.attention(q, q, q, mask_mod=lambda b, h, q, kv: doc[q] == doc[kv])
    for document in (slice(0, 100), slice(131_000, 131_100), slice(262_100, None)):
        own = q[:, :, document]
        np.testing.assert_allclose(out[:, :, document], reference.attention(own, own, own).out, atol=1e-5)


STATIC = """
#q = affine_map<(m, k1, k2, n) -> (m, k1)>
#k = affine_map<(m, k1, k2, n) -> (k2, k1)>
#v = affine_map<(m, k1, k2, n) -> (k2, n)>
#scale = affine_map<(m, k1, k2, n) -> ()>
#out = affine_map<(m, k1, k2, n) -> (m, n)>
!queries = tensor<200x64xTYPE>
!keys = tensor<768x64xTYPE>
func.func @main(%q: !queries, %k: !keys, %v: !keys, %times: tensor<768xf16>, %limit: f16) -> !queries {
  %scale = arith.constant 0.125 : f32
  %out = attn.attention {indexing_maps = [#q, #k, #v, #scale, #out]}
      ins(%q, %k, %v, %scale : !queries, !keys, !keys, f32) outs(%q : !queries) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } visible {
    %i = attn.index 0 : index
    %j = attn.index 2 : index
    %length = attn.extent 2 : index
    %time = tensor.extract %times[%j] : tensor<768xf16>
    %early = arith.cmpf olt, %time, %limit : f16
    %sum = arith.addi %i, %j : index
    %late = arith.cmpi sge, %sum, %length : index
    %either = arith.ori %early, %late : i1
    attn.yield %either : i1
  } -> !queries
  return %out : !queries
}
"""


def test_a_region_written_in_mlir_with_static_sizes(device, dtype):
    q, k, v = qkv(device, dtype, 200, 768, batch=1, heads=1)
    hide_with_nan(k, v, slice(256, 512))
    model = attnc.compile_attention(STATIC.replace("TYPE", f"f{8 * q.element_size()}"))
    got = model(q[0, 0], k[0, 0], v[0, 0], torch.arange(768, device=device).half(), 99.5)
    assert_matches(got[None, None], q, k, v, mask_mod=lambda b, h, i, j: (j < 100) | (i + j >= 768))
