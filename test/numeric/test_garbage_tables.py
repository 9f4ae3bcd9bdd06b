"""Lengths, offsets and page tables on a GPU cannot be checked without a sync. A kernel must stay in bounds anyway."""

import pytest
import torch

import attnc
from support.numerics import ints, packed, paged, qkv

GARBAGE = [-1, -(2**31), 2**31 - 1, 2**30, 100_000, 334, 7, 0]


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    """The clamps are in the shared passes, so with the host's check off a CPU tests them too."""
    monkeypatch.setattr("attnc._frontend.binding.check_tables", lambda *_: None)


def garbage_like(table):
    return ints(table.device, GARBAGE)[torch.randint(len(GARBAGE), table.shape).to(table.device)]


def among_nan(tensor):
    """With NaN before and after it in memory, so that a read just out of bounds shows. One far out faults."""
    moat = tensor.new_full((3, *tensor.shape), torch.nan)
    return moat[1].copy_(tensor)


def test_garbage_lengths_stay_in_bounds(device, dtype):
    q, k, v = map(among_nan, qkv(device, dtype, 70, 333, batch=len(GARBAGE)))
    assert attnc.attention(q, k, v, causal=True, kv_lens=ints(device, GARBAGE)).isfinite().all()


def test_garbage_page_tables_stay_in_bounds(device, dtype):
    q, k, v = qkv(device, dtype, 1, 256, batch=6, group=4)
    *pages, table, lengths = paged(k, v, [256] * 6, 16)
    pages = [among_nan(it.nan_to_num()) for it in pages]
    for _ in range(10):
        for tables in [(garbage_like(table), lengths), (garbage_like(table), garbage_like(lengths))]:
            assert attnc.paged_attention(q, *pages, *tables, causal=True).isfinite().all()


def test_garbage_offsets_stay_in_bounds(device, dtype, monkeypatch):
    """Rows that no sequence covers are never written, so here the outputs start as zeros, with a margin of zeros."""
    *inputs, offsets, _ = packed(device, dtype, [100, 100, 133], [100, 100, 133])
    inputs, moats = list(map(among_nan, inputs)), []

    def empty(size, **options):
        moats.append(torch.zeros((3, *size), **options))
        return moats[-1][1]

    monkeypatch.setattr(torch, "empty", empty)
    if device == "cuda":
        allocator = "attnc._runtime.launch.cuda.empty_on_current_device"
        monkeypatch.setattr(allocator, lambda size, _, dtype: empty(size, dtype=dtype, device=device))
    for _ in range(30):
        out, _ = attnc.varlen_attention(*inputs, garbage_like(offsets), garbage_like(offsets), return_lse=True)
        assert out.isfinite().all()
    assert moats and not any(moat[0].any() or moat[2].any() for moat in moats)


def test_wide_indices_do_not_wrap_on_their_way_into_a_compiled_module():
    q = torch.randn(1, 1, 4, 8)
    kernel = attnc.compile_attention(attnc.Attention(8, key_indices=True), "cpu")
    indices = torch.tensor([3, -(2**32), -(2**63)]).expand(1, 1, 4, 3)
    torch.testing.assert_close(kernel(q, q, q, key_indices=indices), q[:, :, 3:].expand_as(q))


def test_a_score_that_key_indices_hides_may_index_out_of_range():
    q, table = torch.randn(1, 1, 20, 8), torch.zeros(3)
    got = attnc.attention(
        q, q, q, key_indices=torch.arange(20)[:, None], score_mod=lambda s, b, h, i, j: s + table[i - j + 1]
    )
    torch.testing.assert_close(got, q)
