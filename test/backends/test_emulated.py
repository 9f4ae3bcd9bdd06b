"""The GPU kernels' numbers, from the lane-level emulator. For AMD this is all the evidence there is without a card."""

import re

import pytest
import torch

import attnc
from attnc import Schedule, reference
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import VIEWS, assert_matches, ints, normal, packed, paged, qkv

F16, BF16, F32, FP8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn
FNUZ, WIDE_FNUZ = torch.float8_e4m3fnuz, torch.float8_e5m2fnuz
TALL, SHORT = "MFMA_F32_32x32x8_F16", "MFMA_F32_16x16x16_F16"


@pytest.fixture
def gpu(target, monkeypatch):
    return Device(monkeypatch, target)


def inputs(dtype, q_len=150, kv_len=170, **sizes):
    return qkv("cpu", dtype, q_len, kv_len, batch=1, heads=1, **sizes)


def check(*arguments, schedule=None, entry="attention", **options):
    got = getattr(attnc, entry)(*arguments, return_lse=True, schedule=schedule, **options)
    assert_matches(got, *arguments, compute=getattr(reference, entry), **options)


@pytest.mark.parametrize(
    ("target", "dtype", "q_len", "dim", "instruction"),
    [
        ("sm_80", F16, 150, 128, "mma.m16n8k16.f16"),
        ("sm_80", BF16, 5, 80, "mma.m16n8k16.bf16"),
        ("sm_80-portable", BF16, 150, 80, "mma.m16n8k16.bf16"),
        ("gfx90a", BF16, 150, 80, "mfma.f32.32x32x8bf16.1k"),
        ("gfx90a", F16, 5, 64, "mfma.f32.16x16x16bf16.1k"),
        ("gfx942", F16, 150, 256, "mfma.f32.32x32x8f16"),
        ("gfx942", BF16, 5, 112, "mfma.f32.16x16x16bf16.1k"),
        ("gfx950", BF16, 150, 128, "mfma.f32.32x32x16.bf16"),
        ("gfx950", F16, 5, 80, "mfma.f32.16x16x32.f16"),
        ("gfx1100", F16, 150, 80, "wmma.f32.16x16x16.f16"),
        ("gfx1100", BF16, 150, 256, "wmma.f32.16x16x16.bf16"),
        ("gfx1201", BF16, 150, 112, "wmma.f32.16x16x16.bf16"),
    ],
    ids=str,
)
def test_each_instruction(gpu, dtype, q_len, dim, instruction):
    check(*inputs(dtype, q_len, dim=dim, group=2), causal=True, window=100, sinks=normal("cpu", F32, 2))
    assert gpu.matrix_instructions == {instruction}


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        ("sm_80", FP8, "mma.m16n8k16.f16"),
        ("sm_89", FP8, "mma.m16n8k32.e4m3"),
        ("sm_89", FNUZ, "mma.m16n8k16.f16"),
        ("gfx942", FP8, "mfma.f32.32x32x8f16"),
        ("gfx942", FNUZ, "mfma.f32.32x32x16.fp8.fp8"),
        ("gfx942", WIDE_FNUZ, "mfma.f32.32x32x16.bf8.bf8"),
        ("gfx950", FP8, "mfma.f32.32x32x16.fp8.fp8"),
        ("gfx1201", FP8, "wmma.f32.16x16x16.fp8.fp8"),
    ],
)
def test_fp8_is_multiplied_as_it_is_where_the_chip_can(gpu, dtype, instruction):
    small = [tensor.to(dtype) for tensor in inputs(F32, dim=80)]
    assert_matches(attnc.attention(*small, causal=True), *(it.float() for it in small), causal=True)
    assert instruction in gpu.matrix_instructions


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", FP8), ("gfx942", WIDE_FNUZ), ("gfx950", WIDE_FNUZ)], ids=str)
def test_every_fp8_value_is_widened_exactly(gpu, dtype):
    v = torch.arange(256, dtype=torch.uint8).view(dtype).view(2, 1, 1, 128)
    out = attnc.attention(torch.zeros(v.shape, dtype=F16), torch.zeros(v.shape).to(dtype), v)
    torch.testing.assert_close(out.float(), v.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(("target", "expected"), [("gfx90a", 0), ("gfx942", 2**-20)])
def test_the_emulator_flushes_subnormals_where_the_chip_does(gpu, expected):
    q, k, v = inputs(F16, 1, 1)
    assert (attnc.attention(q, k, v.fill_(2**-20), schedule=Schedule(mma=(SHORT, SHORT))) == expected).all()


@pytest.mark.parametrize("target", ["sm_86", "gfx942", "gfx1100"])
def test_f32_with_odd_head_sizes_and_a_mask(gpu):
    check(*inputs(F32, 70, 90, dim=37, v_dim=19), mask=torch.rand(70, 90) < 0.7, softcap=5.0)


@pytest.mark.parametrize("target", ["sm_80", "gfx90a", "gfx1201"])
def test_paged_decoding_splits_its_keys(gpu):
    q, k, v = qkv("cpu", F16, 1, 700, heads=1, group=4)
    check(q, *paged(k, v, [700, 0], 16), entry="paged_attention", softcap=30.0)
    assert len(gpu.kernels) == 2


@pytest.mark.parametrize("target", ["sm_80", "gfx950"])
def test_packed_sequences(gpu):
    check(*packed("cpu", BF16, [70, 0, 150], [70, 9, 31], heads=1), entry="varlen_attention", causal=True)


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_strided_inputs_and_stale_keys(gpu):
    q, k, v = inputs(F16)
    k[:, :, 99:] = v[:, :, 99:] = torch.nan
    check(VIEWS["unaligned"](q), VIEWS["sliced"](k), VIEWS["transposed"](v), kv_lens=ints("cpu", [99]))


@pytest.mark.parametrize("target", ["gfx942"])
def test_rows_that_a_buffer_descriptor_cannot_span(gpu):
    """K's rows are so far apart that offsets wrap, and V's lie on each other, so that a range would hold none."""
    q, k, v = inputs(F16, 20, 3)
    far = torch.empty_strided(k.shape, (0, 0, 2**27, 1), dtype=F16).copy_(k)
    check(q, far, v[:, :, :1].expand(v.shape))


@pytest.mark.parametrize("target", ["gfx942"])
def test_weights_are_rounded_to_the_nearest_bf16(gpu):
    """The second key's weight, against the first one's 1, is all that reaches the result."""
    q, k, v = (torch.zeros(1, 1, rows, 64, dtype=BF16) for rows in (128, 2, 2))
    v[:, :, 1] = 1
    mask = torch.stack([torch.zeros(128), torch.linspace(-20, -30, 128)], 1)
    assert torch.equal(attnc.attention(q, k, v, mask=mask)[0, 0, :, 0], mask[:, 1].double().exp().to(BF16))


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_mask_function_skips_tiles(gpu):
    def in_block(b, h, q_idx, kv_idx):
        return q_idx // 100 == kv_idx // 100

    check(*inputs(F16, 300, 300), mask_mod=in_block)


@pytest.mark.parametrize(
    ("target", "schedule"),
    [
        ("sm_80", Schedule(block_m=100, warps=3, block_n=40, stages=3)),
        ("sm_80", Schedule(block_m=7, warps=2, block_n=16, block_v=24, stages=2, rescale_slack=0)),
        ("gfx942", Schedule(block_m=100, warps=3, block_n=40, stages=2, k_pack=1)),
        ("gfx950", Schedule(block_m=40, warps=2, block_n=48, stages=2, rescale_slack=0)),
        ("gfx90a", Schedule(block_m=20, warps=2, k_pack=2)),
        ("gfx1201", Schedule(block_m=50, warps=5, block_n=7, stages=2)),
    ],
)
def test_tiles_that_no_instruction_or_warp_divides(gpu, schedule):
    check(*inputs(F16, dim=80), causal=True, schedule=schedule)


@pytest.mark.parametrize("target", ["gfx942"])
@pytest.mark.parametrize(("mma", "slack"), [((TALL, SHORT), 8), ((SHORT, TALL), 0)])
def test_a_mixed_pair(gpu, mma, slack):
    check(*inputs(F16, dim=80), causal=True, schedule=Schedule(mma=mma, rescale_slack=slack))
    assert gpu.matrix_instructions == {"mfma.f32.32x32x8f16", "mfma.f32.16x16x16f16"}


@pytest.mark.parametrize("target", ["sm_86"])
def test_queries_go_to_registers_when_shared_memory_is_short(gpu):
    check(*inputs(BF16, 1, 70, dim=576, v_dim=512, group=16))


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_loads_that_cannot_run_ahead(gpu, monkeypatch):
    """Such as those in a branch of hand-written IR."""
    monkeypatch.setattr("attn_passes.backends.gpu.passes.pipelining.copies.runs_ahead", lambda load: False)
    check(*inputs(F16), causal=True)


@pytest.mark.parametrize(("target", "stages"), [("sm_80", None), ("sm_80", 1), ("gfx942", 1), ("gfx1100", None)])
def test_gradients(gpu, stages):
    schedule = Schedule(dq=Schedule(stages=stages), dkv=Schedule(stages=stages))
    check_gradients(*inputs(F16, 100, 130, group=2), causal=True, schedule=schedule)


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_the_emulator_notices_a_missing_barrier(gpu):
    gpu.edit = lambda text: re.sub(r"rocdl\.s\.barrier|bar(rier)?\.sync[^;]*;", "", text)
    with pytest.raises(AssertionError, match="no barrier between"):
        attnc.attention(*inputs(F16))


@pytest.mark.parametrize("causal", [False, True])
def test_heads_that_the_dies_do_not_divide(causal):
    q, k, v = qkv("cpu", F32, 40, 40, batch=1, heads=11)
    check(q, k, v, causal=causal, schedule=Schedule(block_m=16, dies=4, cache_kib=1, workers=1))
