"""attnc.flash_attn, against what FlashAttention documents."""

from functools import partial

import pytest
import torch

from attnc import flash_attn
from attnc.flash_attn import kv_cache
from support.torch_checks import assert_close, assert_same_gradients, by_definition, tensors


def expected(q, k, v, left=-1, right=-1, softcap=0.0, slopes=None, chunk=0, return_lse=False):
    """On [batch, length, heads, dim]. The last query is aligned with the last key."""
    shift = k.shape[1] - q.shape[1]

    def score_mod(score, b, h, q_idx, kv_idx):
        score = softcap * (score / softcap).tanh() if softcap else score
        return score if slopes is None else score - slopes[h] * (q_idx + shift - kv_idx).abs()

    def mask_mod(b, h, q_idx, kv_idx):
        behind = q_idx + shift - kv_idx
        is_near = ((left < 0) | (behind <= left)) & ((right < 0) | (-behind <= right))
        return is_near & ((q_idx + shift) // chunk == kv_idx // chunk) if chunk else is_near

    out, lse = by_definition(*(x.transpose(1, 2) for x in (q, k, v)), score_mod, mask_mod, return_lse=True)
    return (out.transpose(1, 2), lse) if return_lse else out.transpose(1, 2)


def ints(device, *values):
    return torch.tensor(values, dtype=torch.int32, device=device)


def test_the_dense_functions_in_their_order_of_arguments(device, dtype):
    q, kv = tensors(device, dtype, (2, 20, 4, 32), (2, 30, 2, 2, 32), grad=True)
    slopes = torch.rand(4, device=device) / 4
    common = 0.0, None, False, (7, 3), 5.0, slopes, True
    reference = partial(expected, left=7, right=3, softcap=5.0, slopes=slopes)
    assert_same_gradients(
        lambda q, kv: flash_attn.flash_attn_kvpacked_func(q, kv, *common),
        lambda q, kv: reference(q, *kv.unbind(2)),
        (q, kv),
    )
    [qkv] = tensors(device, dtype, (2, 20, 3, 4, 32))
    out, lse, weights = flash_attn.flash_attn_qkvpacked_func(qkv, *common, True)
    for pair in zip((out, lse), reference(*qkv.unbind(2), return_lse=True), strict=True):
        assert_close(*pair, dtype)
    assert weights.numel() == 0


def test_packed_sequences_with_keywords_of_version_3(device, dtype):
    q, kv = tensors(device, dtype, (30, 2, 32), (50, 2, 2, 32))
    sequences = ints(device, 0, 10, 30), ints(device, 0, 22, 50), 20, 28
    later = {"seqused_k": ints(device, 19, 25), "attention_chunk": 8, "num_splits": 1, "qv": None}
    out = flash_attn.flash_attn_varlen_kvpacked_func(q, kv, *sequences, causal=True, **later)
    for queries, keys in ((slice(10), slice(19)), (slice(10, 30), slice(22, 47))):
        assert_close(out[None, queries], expected(q[None, queries], *kv[None, keys].unbind(2), right=0, chunk=8))


def test_the_call_that_vllm_makes(device, dtype):
    q, k, v, out = tensors(device, dtype, (9, 4, 32), (5, 16, 2, 32), (5, 16, 2, 32), (9, 4, 32))
    table, descale = ints(device, [3, 1], [4, 0]), torch.full((1, 1), 7.0, device=device).expand(2, 2)
    call = partial(
        flash_attn.flash_attn_varlen_func,
        k=k,
        v=v,
        cu_seqlens_q=ints(device, 0, 1, 9),
        max_seqlen_q=8,
        seqused_k=ints(device, 20, 11),
        max_seqlen_k=20,
        causal=True,
        window_size=[-1, -1],
        block_table=table,
        fa_version=3,
        k_descale=descale,
        s_aux=None,
    )
    assert call(q=q, out=out) is out
    for queries, pages, length in ((slice(1), table[0], 20), (slice(1, 9), table[1], 11)):
        keys = (cache[pages].flatten(0, 1)[None, :length] for cache in (k, v))
        assert_close(out[None, queries], expected(q[None, queries], *keys, right=0))
    with pytest.raises(NotImplementedError, match="no backward pass"):
        call(q=q.requires_grad_()).sum().backward()


def rotated(x, angles, positions, is_interleaved):
    """As complex numbers."""
    half, x = angles.shape[1], x.double()
    order = torch.arange(2 * half).view(half, 2) if is_interleaved else torch.arange(2 * half).view(2, half).T
    turned = torch.view_as_complex(x[..., order].contiguous()) * (1j * angles[positions, None].double()).exp()
    x = x.clone()
    x[..., order] = torch.view_as_real(turned)
    return x


@pytest.mark.parametrize("causal", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("cache", ["plain", "chosen rows", "left padding", "pages", "packed"])
def test_a_cache_is_appended_to_and_rotated(device, dtype, cache, causal):
    q, k, v, both = tensors(device, dtype, (2, 3, 4, 32), (2, 3, 2, 32), (2, 3, 2, 32), (2, 3, 2, 32, 32))
    k_cache, v_cache = both.transpose(2, 3)
    lengths, rows, starts, options = [15, 29], [0, 1], [0, 0], {}
    if cache in ("chosen rows", "left padding"):
        options["cache_batch_idx"] = ints(device, *(rows := [2, 0]))
    if cache == "left padding":
        options["cache_leftpad"] = ints(device, *(starts := [6, 0]))
        both[:, 2, :, :6] = torch.nan
    before = both.transpose(2, 3).double()
    caches, tokens = (k_cache, v_cache), (q, k, v)
    if cache == "pages":
        caches = [whole.reshape(6, 16, 2, 32).flip(0) for whole in caches]
        options["block_table"] = ints(device, [5, 4], [3, 2])
    if cache == "packed":
        tokens = [new.flatten(0, 1) for new in tokens]
        options["cu_seqlens_q"] = options["cu_seqlens_k_new"] = ints(device, 0, 3, 6)
    angles = torch.rand(32, 8, device=device) * 6
    arguments = tokens[0], *caches, *tokens[1:], angles.cos(), angles.sin(), ints(device, *lengths)
    out = flash_attn.flash_attn_with_kvcache(*arguments, causal=causal, rotary_interleaved=causal, **options)

    for b, (row, start, length) in enumerate(zip(rows, starts, lengths, strict=True)):
        positions = torch.arange(length, length + 3)
        before[0, row, positions], before[1, row, positions] = rotated(k[b], angles, positions, causal), v[b].double()
        queries = rotated(q[b], angles, positions if causal else positions[:1], causal)
        wanted = expected(queries[None], *before[:, row, None, start : length + 3], right=0 if causal else -1)
        assert_close(out.view(q.shape)[b], wanted[0])
    after = torch.stack([part.flip(0).view(3, 32, 2, 32) if cache == "pages" else part for part in caches])
    assert_close(after.nan_to_num(), before.nan_to_num())


@pytest.mark.parametrize("tokens", [1, 3])
@pytest.mark.parametrize("table", [None, [[3, 0], [1, 2]]])
def test_both_ways_to_append_agree(device, dtype, tokens, table, monkeypatch):
    """A GPU scatters where it can."""
    q, k, v, before = tensors(device, dtype, *[(2, tokens, 2, 32)] * 3, (2, 4, 16, 2, 32))
    options = {"cache_seqlens": ints(device, 15 if table else 13, 0), "block_table": table and ints(device, *table)}
    afters = before.clone(), before.clone()
    for after, scatters in zip(afters, (False, True), strict=True):
        monkeypatch.setattr(kv_cache, "_can_scatter", lambda *_, scatters=scatters: scatters)
        flash_attn.flash_attn_with_kvcache(q, *after, k, v, **options)
    assert torch.equal(*afters) and (afters[0] != before).flatten(3).any(3).sum() == 2 * 2 * tokens


def test_an_fp8_cache_is_appended_to(device, dtype):
    [q], drawn = tensors(device, dtype, (2, 1, 2, 32)), tensors(device, dtype, (2, 2, 1, 2, 32), (2, 2, 16, 2, 32))
    new, caches = (part.to(torch.float8_e4m3fn) for part in drawn)
    keys_and_values = torch.cat([caches[:, :, :9].double(), new.double()], 2)
    out = flash_attn.flash_attn_with_kvcache(q, *caches, *new, cache_seqlens=ints(device, 9, 9))
    assert_close(out, expected(q, *keys_and_values))


@pytest.mark.slow
def test_as_many_queries_as_the_cache_has_room_for(device, dtype):
    q, k, v = tensors(device, dtype, *[(1, 20, 2, 32)] * 3)
    out = flash_attn.flash_attn_with_kvcache(q, k, v, cache_seqlens=12, window_size=(4, 9))
    assert_close(out, expected(q, k[:, :12], v[:, :12], 4, 9))


@pytest.mark.slow
def test_qv_meets_the_values(device, dtype):
    q, qv, k, v = tensors(device, dtype, (2, 1, 4, 32), (2, 1, 4, 64), (2, 20, 1, 32), (2, 20, 1, 64))
    out = flash_attn.flash_attn_with_kvcache(q, k, v, qv=qv, cache_seqlens=20)
    assert_close(out, expected(torch.cat([q, qv], -1), torch.cat([k, v], -1), v))


@pytest.mark.slow
def test_it_compiles_whole(device, dtype):
    causal = torch.compile(lambda *qkv: flash_attn.flash_attn_func(*qkv, causal=True), fullgraph=True, backend="eager")
    inputs = tensors(device, dtype, *[(2, 20, 2, 32)] * 3)
    assert_close(causal(*inputs), expected(*inputs, right=0))


def test_what_is_lacking_raises_by_name_and_leaves_the_cache():
    q, cache = torch.ones(1, 1, 2, 32), torch.zeros(1, 8, 2, 32)
    for error, later in ((NotImplementedError, {"gather_kv_indices": q}), (TypeError, {"sinks": q})):
        with pytest.raises(error, match=next(iter(later))):
            flash_attn.flash_attn_with_kvcache(q, cache, cache, q, q, cache_seqlens=0, **later)
    with pytest.raises(ValueError, match=r"v: got shape \[1, 1, 1, 32\]"):
        flash_attn.flash_attn_with_kvcache(q, cache, cache, q, q[:, :, :1], cache_seqlens=0)
    with pytest.raises(ValueError, match=r"cache_seqlens: got shape \[7\]"):
        flash_attn.flash_attn_with_kvcache(q, cache, cache, q, q, cache_seqlens=torch.zeros(7, dtype=torch.int32))
    assert not cache.any()


@pytest.mark.parametrize("place", [{"cache_seqlens": [-1]}, {"cache_batch_idx": [-1]}, {"block_table": [[0, -1]]}])
def test_a_negative_place_is_refused_before_anything_is_written(place):
    q, cache = torch.ones(1, 1, 2, 32), torch.zeros(3, 8, 2, 32)
    tables = {"cache_seqlens": [8 if "block_table" in place else 0]} | place
    with pytest.raises(RuntimeError, match="no place in the cache"):
        flash_attn.flash_attn_with_kvcache(q, cache, cache, q, q, **{n: torch.tensor(t) for n, t in tables.items()})
    assert not cache.any()
