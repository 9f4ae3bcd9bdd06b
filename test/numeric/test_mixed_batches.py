"""`paged_attention` with `q_offsets`: prompts, chunks and single tokens in one call."""

import numpy as np
import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import assert_matches, check, ints, mixed_batch, normal

SPLITTING = attnc.Schedule(workers=512)
STEPS = {
    "mixed": ([1, 70, 0, 3, 1, 40], [900, 70, 33, 5, 0, 2500]),
    "three sections to sort": (([1, 20] + [0] * 18) * 55 + [300], ([700, 30] + [0] * 18) * 55 + [600]),
    "the totals start a section": ([20] + [0] * 508 + [1], [300] + [5] * 509),
}


def check_mixed(arguments, offsets, **options):
    return check(*arguments, entry="paged_attention", q_offsets=offsets, return_lse=True, **options)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("schedule", [None, SPLITTING], ids=["default", "split"])
def test_sequences_of_any_lengths(device, dtype, step, schedule):
    *arguments, offsets = mixed_batch(device, dtype, *STEPS[step], spare_tokens=200, group=3, dim=32)
    check_mixed(arguments, offsets, causal=True, sinks=normal(device, torch.float32, 6), schedule=schedule)


@pytest.mark.parametrize(
    "target", ["sm_90", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sm_80", "gfx942"))]
)
def test_on_emulated_gpus(monkeypatch, target):
    Device(monkeypatch, target)
    *arguments, offsets = mixed_batch("cpu", torch.float16, [1, 20, 2], [600, 30, 9], heads=1, group=2, dim=32)
    got = attnc.paged_attention(*arguments, q_offsets=offsets, causal=True, return_lse=True)
    assert_matches(got, *arguments, compute=attnc.reference.paged_attention, q_offsets=offsets, causal=True)


def test_a_mask_function_reads_no_list_of_tiles_past_the_last(monkeypatch):
    Device(monkeypatch, "sm_90")
    *arguments, offsets = mixed_batch("cpu", torch.float16, [1, 3], [40, 30], heads=1, dim=32)
    options = {"q_offsets": offsets, "mask_mod": lambda b, h, i, j: j < 20 + b + i}
    assert_matches(
        attnc.paged_attention(*arguments, **options), *arguments, compute=attnc.reference.paged_attention, **options
    )


def test_tiles_that_restart_at_the_blocks_of_a_mask(device, dtype):
    *arguments, offsets = mixed_batch(device, dtype, [1, 200], [40, 300], dim=32)
    keep = torch.rand(10, 15).to(device) < 0.6
    on_host = keep.cpu().numpy()
    got = attnc.paged_attention(*arguments, q_offsets=offsets, mask_mod=lambda b, h, i, j: keep[i // 20, j // 24])
    options = {"q_offsets": offsets, "mask_mod": lambda b, h, i, j: on_host[i // 20, j // 24]}
    assert_matches(got, *arguments, compute=attnc.reference.paged_attention, **options)


def test_pages_that_the_window_has_left_may_be_missing(device, dtype):
    q, k, v, table, lengths, offsets = mixed_batch(device, dtype, [1, 20, 0], [100, 70, 40], dim=32)
    for pages in (k, v):
        pages[table[0, :5].long()] = pages[table[1, :2].long()] = torch.nan
    table[0, :5] = table[1, :2] = table[2] = -1
    check_mixed([q, k, v, table, lengths], offsets, causal=True, window=19)
    table[1, 2] = -1
    with pytest.raises(ValueError, match=r"page_table\[1, 2\]: got -1"):
        attnc.paged_attention(q, k, v, table.cpu(), lengths.cpu(), q_offsets=offsets.cpu(), causal=True, window=19)


def test_caches_of_engines_are_taken_by_their_strides(device, dtype):
    q, k, v, table, lengths, offsets = mixed_batch(device, dtype, [1, 20], [100, 70], dim=32)
    expected = check_mixed([q, k, v, table, lengths], offsets, causal=True, window=19)[0]
    interleaved = torch.stack([k, v], dim=1).unbind(1)
    heads_first = [pages.transpose(1, 2).contiguous().transpose(1, 2) for pages in (k, v)]
    for cache in (interleaved, heads_first):
        got = attnc.paged_attention(
            q, *cache, table, lengths, q_offsets=offsets, causal=True, window=19, return_lse=True
        )
        assert torch.equal(got[0], expected)


@pytest.mark.parametrize(
    ("offsets", "message"),
    [([0, 5, 3], "never decrease"), ([0, 1, 99], "an offset from 0 to 21"), ([0, 21], "page_table: got shape")],
)
def test_bad_offsets_are_refused(offsets, message):
    *arguments, _ = mixed_batch("cpu", torch.float32, [1, 20], [100, 70], dim=32)
    with pytest.raises(ValueError, match=message):
        attnc.paged_attention(
            *arguments, q_offsets=np.array(offsets, np.int32), causal=True, window=19, return_lse=True
        )


@pytest.mark.slow
def test_garbage_tables_stay_in_bounds(monkeypatch):
    """The emulator stops at any access outside the tensors."""
    Device(monkeypatch, "sm_90")
    monkeypatch.setattr("attnc._frontend.binding.check_tables", lambda *_: None)
    q, k, v, table, lengths, _ = mixed_batch("cpu", torch.float16, [1, 2, 2], [600, 30, 9], heads=1, group=2, dim=32)
    table, lengths = table * 1000 - 7, ints("cpu", [2**31 - 1, -5, 2**31 - 1])
    out = attnc.paged_attention(q, k, v, table, lengths, q_offsets=ints("cpu", [-3, 2**31 - 1, 0, 5]), causal=True)
    assert out.shape == q.shape


@pytest.mark.gpu
def test_one_graph_serves_any_lengths():
    steps = [
        ([300, 1, 1, 0], [700, 50, 3000, 0]),
        ([1, 1, 4, 1], [3000, 2999, 17, 1]),
        ([0, 0, 0, 302], [0, 0, 0, 3000]),
    ]
    batches = [mixed_batch("cuda", torch.bfloat16, *step, spare_tokens=302 - sum(step[0]), group=4) for step in steps]
    *captured, offsets = (tensor.clone() for tensor in batches[0])
    attnc.paged_attention(*captured, q_offsets=offsets, causal=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = attnc.paged_attention(*captured, q_offsets=offsets, causal=True)
    for batch in batches:
        for tensor, new in zip((*captured, offsets), batch, strict=True):
            tensor.copy_(new)
        graph.replay()
        assert_matches(out, *captured, compute=attnc.reference.paged_attention, q_offsets=offsets, causal=True)


@pytest.mark.parametrize("group", [5, 6, 7])
def test_a_tile_holds_the_whole_group(group):
    """Otherwise each decoding sequence's keys are read once for each head."""
    description = attnc.Attention(128, "bf16", kind="paged", q_offsets=True, group_size=group)
    assert f"pack = {group} " in attnc.compile_attention(description, "sm_90").ir("scheduled")


def test_the_tile_scheduler_stops_at_the_last_planned_work_tile():
    description = attnc.Attention(32, "f16", kind="paged", q_offsets=True)
    assert " limit(" in attnc.compile_attention(description, "sm_90").ir("gpu")
