"""key_indices and index_block, against the same pattern as a dense mask, and against float64."""

import math

import numpy as np
import pytest
import torch

import attnc
from attnc import Schedule
from attnc._frontend.training_variants import backward_variant
from attnc._runtime.compiler.cache import files_for
from attnc.compiled import job_for
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, check, ints, normal, packed, paged, qkv


def picks(device, shape, q_len, kv_len, block, top_k, distinct=False):
    """Random lists in which about a fifth of the entries are none."""
    rows, blocks = math.ceil(q_len / block[0]), math.ceil(kv_len / block[1])
    if distinct:
        indices = torch.rand(*shape, rows, blocks).argsort()[..., :top_k]
    else:
        indices = torch.randint(blocks, (*shape, rows, top_k))
    return {"key_indices": indices.masked_fill(torch.rand(indices.shape) < 0.2, -1).to(device), "index_block": block}


def as_mask(q_len, kv_len, key_indices, index_block):
    queries, keys = (torch.arange(length) // size for length, size in zip((q_len, kv_len), index_block, strict=True))
    return (key_indices.cpu()[:, :, queries, :, None] == keys).any(dim=3)


def test_single_keys_of_an_mla_cache(device, dtype):
    q, k, _ = qkv(device, dtype, 9, 1500, heads=1, group=16, dim=96)
    options = picks(device, (2, 1), 9, 1500, (1, 1), 300, distinct=True)
    mask = as_mask(9, 1500, **options)
    k[~mask.any(dim=2)] = torch.nan  # A key that no query lists is never read.
    assert_matches(attnc.attention(q, k, k[..., :64], **options), q, k, k[..., :64], mask=mask)


def test_a_block_that_is_listed_twice_counts_twice(device, dtype):
    q, k, v = qkv(device, dtype, 1, 5, heads=1, group=16, dim=96, v_dim=64)
    got = attnc.attention(q, k, v, key_indices=torch.tensor([3, -1, 0, 3], device=device))
    assert_matches(got, q, k[:, :, [3, 0, 3]], v[:, :, [3, 0, 3]])


@pytest.mark.parametrize(
    ("block", "heads", "options"),
    [
        ((1, 64), 2, {"causal": True, "return_lse": True}),
        ((100, 7), 4, {"window": (150, 40), "softcap": 5.0}),
        pytest.param((1, 1), 1, {"causal": True}, marks=pytest.mark.slow),
        pytest.param((128, 128), 4, {"dropout_p": 0.2, "seed": 1}, marks=pytest.mark.slow),
        pytest.param((3, 200), 2, {"mask_mod": lambda b, h, q, kv: (q + kv + h) % 3 > 0}, marks=pytest.mark.slow),
    ],
)
def test_both_passes(device, dtype, block, heads, options):
    lengths = {"q_lens": ints(device, [230, 101]), "kv_lens": ints(device, [300, 177])}
    options = options | picks(device, (2, heads), 230, 300, block, top_k=5 if block[1] > 7 else 40) | lengths
    check_gradients(*qkv(device, dtype, 230, 300, group=2), sinks=normal(device, torch.float32, 4), **options)


def test_gradients_have_the_same_bits_in_every_run(device, dtype):
    q, k, v = qkv(device, dtype, 230, 300, group=2)
    options = picks(device, (2, 2), 230, 300, (1, 64), 5)
    out, backward = attnc.attention_vjp(q, k, v, **options)
    first = backward(out).values()
    assert all(all(map(torch.equal, first, backward(out).values())) for _ in range(5))


@pytest.mark.slow
def test_packed_sequences_count_blocks_from_their_starts(device, dtype):
    arguments = packed(device, dtype, [70, 0, 1, 33], [90, 9, 50, 33], group=2)
    check_gradients(*arguments, entry="varlen_attention", causal=True, **picks(device, (4, 2), 70, 90, (4, 16), 4))


@pytest.mark.parametrize("block", [(1, 1), (2, 64)])
def test_pages_and_mixed_batches(device, dtype, block):
    q, k, v = qkv(device, dtype, 5, 900, batch=3, heads=1, group=4)
    cache = paged(k, v, [900, 0, 131], 16)
    options = picks(device, (3, 1), 5, 900, block, 600 if block[1] == 1 else 9) | {"causal": True}
    if block[0] > 1:
        q, options["q_offsets"] = q.transpose(1, 2).flatten(0, 1)[:9], ints(device, [0, 5, 6, 9])
    check(q, *cache, entry="paged_attention", **options)


def test_empty_lists_and_sequences(device, dtype):
    for q_len, kv_len, top_k in ((230, 300, 0), (0, 300, 2), (230, 0, 2)):
        q, k, v = qkv(device, dtype, q_len, kv_len, group=2)
        indices = torch.full((2, 2, q_len, top_k), -1, device=device)
        out, backward = attnc.attention_vjp(q, k, v, key_indices=indices, index_block=(1, 64))
        assert not any(tensor.any() for tensor in (out, *backward(torch.ones_like(out)).values()))


def test_bad_arguments():
    q, k, v = (np.zeros((2, heads, 8, 16), np.float32) for heads in (4, 2, 2))
    good = np.zeros((2, 2, 4, 3), np.int32)
    for indices, block, error in (
        (good + 4, (2, 2), r"key_indices\[0, 0, 0, 0\]: got 4, expected one of the 4 blocks of 2 keys"),
        (good[:, :, :3], (2, 2), "broadcasts to .*query blocks of 2 = 4"),
        (good[:, [0, 0, 0]], (2, 2), "broadcasts to .*heads = 4"),
        (good.astype(np.float32), (2, 2), "expected integers"),
        (good, (0, 2), "index_block"),
        (good, 2, r"\(queries, keys\)"),
        (None, (2, 2), "without key_indices"),
    ):
        with pytest.raises((ValueError, TypeError), match=error):
            attnc.attention(q, k, v, key_indices=indices, index_block=block)


def test_a_saved_module_knows_its_blocks(tmp_path):
    attnc.compile_attention(attnc.Attention(64, key_indices=True, index_block=(32, 48)), "cpu").save(tmp_path / "m")
    q, k, v = qkv("cpu", torch.float32, 70, 200)
    options = picks("cpu", (2, 2), 70, 200, (32, 48), 3)
    assert_matches(attnc.load(tmp_path / "m")(q, k, v, key_indices=options["key_indices"].int()), q, k, v, **options)


@pytest.mark.parametrize(
    ("target", "block", "heads"),
    [
        ("sm_90", (64, 2), 2),
        pytest.param("sm_90", (1, 64), 1, marks=pytest.mark.slow),
        pytest.param("sm_90", (64, 128), 2, marks=pytest.mark.slow),
        pytest.param("sm_80", (1, 64), 1, marks=pytest.mark.slow),
        pytest.param("gfx942", (8, 8), 2, marks=pytest.mark.slow),
    ],
)
def test_in_the_emulator(monkeypatch, target, block, heads):
    """It stops at any access outside a tensor, and nothing checks the indices on a GPU."""
    Device(monkeypatch, target)
    monkeypatch.setattr("attnc._frontend.key_indices.check_on_host", lambda *_: None)
    q_len, kv_len = (6 if block[0] < 64 else 100), (150 if block[1] >= 64 else 16)
    options = picks("cpu", (1, heads), q_len, kv_len, block, 4)
    options["key_indices"][..., 0] = 2**40
    check_gradients(*qkv("cpu", torch.float16, q_len, kv_len, batch=1, heads=1, group=2), causal=True, **options)


@pytest.mark.slow
def test_both_passes_compile_for_amd():
    description = attnc.Attention(64, "f16", group_size=2, causal=True, key_indices=True, index_block=(1, 64))
    job, _ = job_for(description, "gfx942", None, None)
    for program in (job.program, backward_variant(job.program, "qkv")):
        assert b"v_mfma" in files_for(job._replace(program=program))["asm"]


def test_each_head_with_its_own_lists_has_its_own_tiles():
    q, k, v = qkv("cpu", torch.float32, 4, 8, group=2)
    with pytest.raises(ValueError, match="pack = 2, which must be 1"):
        attnc.attention(q, k, v, key_indices=torch.zeros(2, 4, 4, 1).int(), schedule=Schedule(pack=2))
