"""Hopper's kernels in the emulator, through the CUDA launcher, against float64."""

import pytest
import torch

import attnc
from attn_passes.targets.sm90 import calls
from attnc import Schedule, reference
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import VIEWS, assert_matches, ints, normal, packed, paged, qkv

F16, BF16, F32, FP8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    return Device(monkeypatch, "sm_90")


def inputs(dtype, q_len=200, kv_len=330, heads=1, **sizes):
    return qkv("cpu", dtype, q_len, kv_len, batch=1, heads=heads, **sizes)


def check(*arguments, schedule=None, entry="attention", **options):
    got = getattr(attnc, entry)(*arguments, return_lse=True, schedule=schedule, **options)
    assert_matches(got, *arguments, compute=getattr(reference, entry), **options)


def has_run(gpu, word):
    return any(word in instruction for instruction in gpu.instructions)


@pytest.mark.parametrize(
    ("dtype", "dim", "block_m"), [(F16, 64, None), (BF16, 128, 128), (F16, 80, 192), (BF16, 64, 256), (F16, 256, 128)]
)
def test_causal_with_one_to_four_consumers(gpu, dtype, dim, block_m):
    check(*inputs(dtype, 300, 330, dim=dim), causal=True, schedule=Schedule(block_m=block_m))
    assert gpu.matrix_instructions == {"wgmma.k16.f16" if dtype == F16 else "wgmma.k16.bf16"}
    assert has_run(gpu, "cp.async.bulk.tensor")


@pytest.mark.parametrize("options", [{}, {"causal": True, "window": 90}])
def test_a_short_last_wave_is_cut_into_pieces(gpu, options):
    """Of five tiles for four workers, the last becomes three."""
    schedule = Schedule(block_m=192, last_m=64, workers=4, max_splits=1)
    check(*inputs(F16, 430, 430, dim=32, group=2), schedule=schedule, **options)


def test_consumers_take_turns_at_a_window_in_one_tile(gpu):
    """The first queries' windows are cut short, so they need the whole mask. The later ones need only its margins."""
    schedule = Schedule(block_m=192, max_splits=1, workers=2)
    check(*inputs(BF16, 210, 210, dim=64, group=8), causal=True, window=128, schedule=schedule)
    description = attnc.Attention(64, "bf16", causal=True, window=128, group_size=8)
    text = attnc.compile_attention(description, "sm_90", schedule=schedule).ir("gpu")
    assert "margin = 32" in text and "attn_gpu.ping_pong" in text and "192x152xf32" in text


def test_many_small_windows_take_one_narrow_tile(gpu, monkeypatch):
    monkeypatch.setattr(calls, "MMA_SYNC_WARPS_PER_SM", 0)
    check(*inputs(BF16, 49, 49, heads=3, dim=32), mask=normal("cpu", BF16, 49, 49))
    assert has_run(gpu, "m64n64k16")


def test_a_consumer_without_rows_only_keeps_the_pipelines_going(gpu):
    check(*inputs(F16, 20, 330, dim=64, heads=3), schedule=Schedule(block_m=192, max_splits=1, workers=2))
    text = attnc.compile_attention(attnc.Attention(64, "f16"), "sm_90", schedule=Schedule(block_m=192)).ir("gpu")
    assert "scf.if %has_rows" in text


@pytest.mark.parametrize(("v_dim", "q_len", "options"), [(328, 3, {"max_splits": 2}), (320, 70, {"max_splits": 1})])
def test_two_consumers_divide_the_columns_of_a_wide_head(v_dim, q_len, options):
    schedule = Schedule(block_m=64, block_v=v_dim, **options)
    check(*inputs(BF16, q_len, 300, dim=128, v_dim=v_dim, group=2), causal=True, schedule=schedule)


@pytest.mark.parametrize("max_splits", [1, 3])
def test_latent_values_are_read_from_the_keys_tile(gpu, max_splits):
    q, k, _ = inputs(BF16, 1, 330, dim=576, group=16)
    check(q, k, k[..., :512], schedule=Schedule(max_splits=max_splits))
    description = attnc.Attention(576, "bf16", v_head_dim=512, group_size=16, v_in_k=True)
    text = attnc.compile_attention(description, "sm_90", queries=1).ir("gpu")
    assert text.count("attn_gpu.tma_load") == 2 and text.count("attn_gpu.wgmma {transpose_rhs}") == 1


@pytest.mark.parametrize(
    ("dtype", "cache", "dim", "group"), [(BF16, FP8, 128, 4), (F16, torch.float8_e5m2, 80, 24), (FP8, FP8, 72, 1)]
)
def test_decoding_widens_an_8_bit_cache_in_registers(gpu, dtype, cache, dim, group):
    q, k, v = qkv("cpu", F32, 1, 700, heads=1, group=group, dim=dim)
    # Far outside f16's range, in both directions.
    size = torch.tensor([1e-12, 1e12] * 2)[:, None, None] if dtype == BF16 else 1
    pages = paged(k.to(cache), v.to(cache), [700, 45], 16)
    check((q * size).to(dtype), *pages, entry="paged_attention", scale=1e-13 if dtype == BF16 else None)
    assert has_run(gpu, "ldmatrix") and not has_run(gpu, "wgmma")


def test_a_speculative_step_that_fits_one_warp_widens_in_registers_too(gpu):
    q, k, v = qkv("cpu", F16, 3, 150, heads=1, group=5)
    check(q, *paged(k.to(FP8), v.to(FP8), [150, 45], 1), entry="paged_attention", causal=True)
    assert not has_run(gpu, "wgmma")


def test_a_window_with_grouped_heads_and_sinks():
    check(*inputs(BF16, group=3), causal=True, window=100, sinks=normal("cpu", F32, 3))


@pytest.mark.parametrize("workgroups", [1, 3])
def test_each_workgroup_takes_several_work_tiles(gpu, workgroups):
    """The second call finds the work counter as the first left it."""
    gpu.resident_workgroups = workgroups
    for _ in range(2):
        check(*inputs(F16, 130, 130, heads=4), causal=True, schedule=Schedule(block_m=128, block_n=64))


def test_decoding_splits_its_keys(gpu):
    check(*inputs(F16, 1, 1500, group=4, dim=128))
    assert len(gpu.kernels) == 2


@pytest.mark.parametrize("page_size", [1, 16, 256])
def test_paged_decoding(page_size):
    q, k, v = qkv("cpu", F16, 1, 700, batch=3, heads=1, group=4)
    check(q, *paged(k, v, [700, 0, 131], page_size), entry="paged_attention", softcap=30.0)


def test_fp8(gpu):
    small = [tensor.to(FP8) for tensor in inputs(F32, dim=128)]
    assert_matches(attnc.attention(*small, causal=True), *(tensor.float() for tensor in small), causal=True)
    assert "wgmma.k32.e4m3" in gpu.matrix_instructions


def test_f32_with_odd_head_sizes():
    check(*inputs(F32, 70, 150, dim=37, v_dim=19), softcap=5.0)


@pytest.mark.parametrize(("cluster", "block_m"), [(2, 256), (4, 256)])
def test_a_cluster_shares_its_keys(gpu, cluster, block_m):
    check(*inputs(F16, 300, 400, heads=2), causal=True, schedule=Schedule(cluster=cluster, block_m=block_m, stages=2))
    assert has_run(gpu, "multicast")


def test_a_mask():
    check(*inputs(F16), mask=torch.rand(200, 330) < 0.7)


@pytest.mark.parametrize(("dtype", "start", "width"), [(BF16, 0, 336), (BF16, 1, 336), (F16, 0, 334)])
def test_an_additive_mask_is_read_in_vectors_where_it_is_aligned(gpu, dtype, start, width):
    mask = normal("cpu", dtype, 70, width)[:, start : start + 330]
    check(*inputs(dtype, 70), mask=mask, schedule=Schedule(max_splits=1))


def test_a_mask_function_skips_tiles():
    def in_block(b, h, q_idx, kv_idx):
        return q_idx // 100 == kv_idx // 100

    check(*inputs(F16, 300, 300), mask_mod=in_block)


def test_scores_that_grow_make_some_warps_rescale():
    q, k, v = inputs(F16, 128, 400)
    q[:, :, 16:32] *= 8
    check(q, k * torch.linspace(0.1, 2, 400, dtype=F16)[:, None], v, schedule=Schedule(block_m=128, block_n=64))


def test_packed_sequences():
    check(*packed("cpu", BF16, [70, 0, 150], [70, 9, 31], heads=1), entry="varlen_attention", causal=True)


def test_strided_inputs_and_stale_keys():
    q, k, v = inputs(F16)
    k[:, :, 199:] = v[:, :, 199:] = torch.nan
    check(VIEWS["unaligned"](q), VIEWS["sliced"](k), VIEWS["transposed"](v), kv_lens=ints("cpu", [199]))


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_each_number_of_stages(stages):
    check(*inputs(F16, 128, 400), schedule=Schedule(block_m=128, block_n=48, stages=stages))


@pytest.mark.parametrize(
    ("dtype", "dim", "options"),
    [
        (F16, 64, {"causal": True}),
        (BF16, 128, {"causal": True, "window": 150, "return_lse": True}),
        (F16, 256, {"softcap": 10.0}),
        (F32, 32, {}),
    ],
    ids=str,
)
def test_gradients(dtype, dim, options):
    check_gradients(*inputs(dtype, 200, 270, group=2, dim=dim), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "schedule", [Schedule(stages=1), Schedule(stages=3, block_n=32), Schedule(cluster=2, block_m=256)], ids=str
)
def test_gradients_with_other_schedules(schedule):
    check_gradients(*inputs(F16, 300, 300, heads=2), causal=True, schedule=Schedule(dq=schedule, dkv=schedule))


@pytest.mark.slow
def test_gradients_with_dropout_and_a_bias():
    check_gradients(*inputs(F16, 200, 200), mask=normal("cpu", F32, 200, 200), dropout_p=0.2, seed=3)


@pytest.mark.slow
def test_decoding_with_a_large_head():
    check(*inputs(BF16, 1, 500, dim=576, v_dim=512, group=16))


@pytest.mark.slow
def test_a_cluster_with_a_window_and_pages():
    q, k, v = qkv("cpu", F16, 300, 500, heads=1)
    schedule = Schedule(cluster=2, block_m=256)
    check(q, *paged(k, v, [500, 310], 16), entry="paged_attention", causal=True, window=90, schedule=schedule)


def test_gradients_over_more_steps_than_any_pipeline_has_stages():
    check_gradients(*inputs(F16, 400, 64, dim=32), schedule=Schedule(dkv=Schedule(block_n=32, stages=2)))


def test_gradients_of_packed_sequences():
    check_gradients(*packed("cpu", BF16, [70, 0, 150], [170, 9, 31], heads=1), entry="varlen_attention", causal=True)
