"""GPU code generation, which needs no GPU."""

import re
from contextlib import nullcontext
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pytest
from iree.compiler.dialects.iree_gpu import MMAIntrinsic

import attn_passes
import attnc
from attn_passes.targets import TARGETS
from attn_tools.report import instruction_mix
from attn_tools.report.listings import amd_listings
from attnc import Attention, Schedule
from attnc._runtime import machine

MATRIX_INSTRUCTION = {"hopper": "wgmma.mma_async", "nvidia": "mma.sync", "amd": "v_(mfma|wmma)_f32"}
GPUS = [name for name, target in TARGETS.items() if target.backend != "cpu"]
TALL, SHORT = "MFMA_F32_32x32x8_F16", "MFMA_F32_16x16x16_F16"
SAMPLE = {
    "dense": (Attention(128, "f16"), None),
    "sinks": (Attention(64, "bf16", group_size=8, causal=True, window=128, sinks=True, return_lse=True), None),
    "packed": (Attention(256, "bf16", kind="varlen", causal=True, softcap=50.0, alibi_slopes=True), None),
    "masked": (Attention(80, "f16", mask="f32", mask_mod=lambda b, h, i, j: i >= j, dropout_p=0.1), None),
    "paged": (Attention(128, "bf16", kv_dtype="fp8", group_size=4, kind="paged", k_scale=True), 1),
    "latent": (Attention(576, "bf16", v_head_dim=512, group_size=16), 1),
    "fp8": (Attention(128, "fp8", causal=True, q_scale=True, k_scale=True, v_scale=True), None),
}
STATIC = """
!query = tensor<2x2x8x4096x128xf16>
!key = tensor<2x2x4096x128xf16>
func.func @main(%q: !query, %k: !key, %v: !key) -> !query {
  %scale = arith.constant 0.088 : f32
  %empty = tensor.empty() : !query
  %out = attn.attention {
      band = #attn.band<right = 0>, sequence_dims = array<i64: 3, 5>, decomposition_config = {CONFIG},
      indexing_maps = [affine_map<(b, h, g, m, k1, k2, n) -> (b, h, g, m, k1)>,
                       affine_map<(b, h, g, m, k1, k2, n) -> (b, h, k2, k1)>,
                       affine_map<(b, h, g, m, k1, k2, n) -> (b, h, k2, n)>,
                       affine_map<(b, h, g, m, k1, k2, n) -> ()>,
                       affine_map<(b, h, g, m, k1, k2, n) -> (b, h, g, m, n)>]}
      ins(%q, %k, %v, %scale : !query, !key, !key, f32) outs(%empty : !query) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !query
  return %out : !query
}"""


def sample():
    """Every variant for Hopper. The other targets share a back end, so each takes two, in turn."""
    others = [name for name in GPUS if name != "sm_90"]
    return [*(("sm_90", it) for it in SAMPLE), *zip(sorted(2 * others), cycle(SAMPLE))]


@pytest.mark.parametrize(("target", "variant"), sample())
def test_a_variant_compiles_to_matrix_instructions(target, variant):
    description, queries = SAMPLE[variant]
    asm = attnc.compile_attention(description, target=target, queries=queries).asm()
    # Hopper decodes from an FP8 cache with mma.sync.
    family = "nvidia" if (target, variant) == ("sm_90", "paged") else TARGETS[target].backend
    assert re.search(MATRIX_INSTRUCTION[family], asm)


@pytest.mark.parametrize("sizes", [{"head_dim": 128, "kind": "paged"}, {"head_dim": 72}], ids=str)
def test_threads_copy_pages_and_odd_rows_without_a_cache_policy(sizes):
    """With one, the driver may compile an illegal instruction."""
    asm = attnc.compile_attention(Attention(dtype="bf16", **sizes), "sm_90", queries=1).asm()
    copies = re.findall(r"cp\.async\.cg\S*", asm)
    assert copies and not any("cache_hint" in it for it in copies)


@pytest.mark.parametrize(("head_size", "residents"), [(64, 2), (512, 1)])
def test_two_small_workgroups_share_a_multiprocessor_if_they_fit(head_size, residents):
    schedule = Schedule(block_m=64, workers=264, max_splits=1, block_n=32)
    asm = attnc.compile_attention(Attention(head_size, "f16"), "sm_90", schedule=schedule).asm()
    assert f".minnctapersm {residents}" in asm


@pytest.mark.parametrize(("options", "kernels"), [({}, 2), ({"kv_lens": True}, 1), ({"causal": True, "window": 64}, 1)])
def test_fp8_values_are_widened_ahead_only_if_all_are_read(options, kernels):
    assert attnc.compile_attention(Attention(128, "fp8", **options), "sm_90").asm().count(".entry") == kernels


def amd_cases():
    variants = [{"causal": True}, {"causal": True, "window": 128}, {"causal": True, "sinks": True, "group_size": 8}]
    targets = [name for name in GPUS if name.startswith("gfx")]
    for number, (target, dim, options) in enumerate(product(targets, (64, 80, 128, 256), variants)):
        marks = [pytest.mark.slow] * (number % 7 != 0)
        description = Attention(dim, "bf16" if number % 2 else "f16", **options)
        yield pytest.param(target, description, marks=marks, id=f"{target}-{dim}-{'-'.join(options)}")


def assert_fits_amd(asm, target):
    figures = {name: int(it) for name, it in re.findall(r"^\s+\.(\w+): +(\d+)$", asm, re.MULTILINE)}
    assert figures["vgpr_spill_count"] == figures["sgpr_spill_count"] == figures["private_segment_fixed_size"] == 0
    assert 0 < figures["group_segment_fixed_size"] <= TARGETS[target].shared_bytes
    assert figures["wavefront_size"] == TARGETS[target].warp
    labels = {it[1]: it.start() for it in re.finditer(r"^(\.LBB\w+):", asm, re.MULTILINE)}
    loops = [asm[labels[it[1]] : it.start()] for it in re.finditer(r"s_c?branch\w* (\.LBB\w+)", asm)]
    assert any(re.search(MATRIX_INSTRUCTION["amd"], loop) for loop in loops)


@pytest.mark.parametrize(("target", "description"), list(amd_cases()))
def test_amd_code_has_matrix_instructions_in_its_loop_and_spills_nothing(target, description):
    assert_fits_amd(attnc.compile_attention(description, target=target).asm(), target)


def test_a_mixed_pair_shows_both_instructions():
    schedule = Schedule(mma=(MMAIntrinsic.MFMA_F32_32x32x8_F16, SHORT))
    asm = attnc.compile_attention(Attention(128, "f16"), "gfx942", schedule=schedule).asm()
    assert set(re.findall(r"v_mfma_f32_(\w+)_f16", asm)) == {"32x32x8", "16x16x16"}
    assert_fits_amd(asm, "gfx942")


@pytest.mark.parametrize(
    ("target", "schedule", "message"),
    [
        ("gfx1100", Schedule(mma=(TALL, TALL)), "gfx1100 has only WMMAR3_F32_16x16x16_F16, WMMAR3_F32_16x16x16_BF16"),
        ("gfx942", Schedule(mma=(TALL, "MFMA_F32_32x32x8_BF16")), f"multiplies f16, for which gfx942 has {TALL}, "),
        ("sm_90", Schedule(mma=(TALL, TALL)), "sm_90 has no choice of matrix instructions"),
        ("sm_80", Schedule(k_pack=2), "k_pack = 2; here NV_MMA_SYNC_F32_16x8x16_F16 takes 1"),
        ("gfx942", Schedule(block_n=256), r"needs 139264 bytes of shared memory \(.*\), but gfx942 has 65536"),
        ("gfx942", Schedule(stages=3), "stages = 3; gfx942 loads one tile ahead, so takes 1 or 2"),
        ("gfx90a", Schedule(warps=17), "17 warps; gfx90a runs at most 16"),
        ("sm_86", Schedule(cluster=2), "sm_86 has no clusters"),
    ],
)
def test_a_schedule_that_the_chip_cannot_run_is_refused(target, schedule, message):
    with pytest.raises(ValueError, match=message):
        attnc.compile_attention(Attention(128, "f16"), target, schedule=schedule)


def with_config(config):
    return STATIC.replace("CONFIG", config)


def test_static_grouped_heads_fit_gfx942():
    assert_fits_amd(attnc.compile_attention(with_config(""), "gfx942").asm(), "gfx942")


def test_matmul_attributes_reach_the_code():
    irees = f"lowering_config = #iree_gpu.lowering_config<{{mma_kind = #iree_gpu.mma_layout<{SHORT}>}}>"
    text = with_config(f'qk_attrs = {{my_tag, mma_kind = "{SHORT}", k_pack = 1}}, pv_attrs = {{{irees}}}')
    asm = attnc.compile_attention(text, "gfx942").asm()
    assert set(re.findall(r"v_mfma_f32_(\w+)_f16", asm)) == {"16x16x16"}
    assert "ds_read_b128" not in asm


@pytest.mark.parametrize(
    ("target", "attributes", "message"),
    [
        ("gfx942", "k_pack = 2", "k_pack = 2; here .* takes 1"),
        ("cpu", f'mma_kind = "{SHORT}"', "cpu has no choice of matrix instructions"),
    ],
)
def test_matmul_attributes_that_cannot_are_refused(target, attributes, message):
    with pytest.raises(ValueError, match=message):
        attnc.compile_attention(with_config(f"pv_attrs = {{{attributes}}}"), target)


@pytest.mark.parametrize("target", ["sm_80", "gfx1201"])
def test_a_saved_module_keeps_its_target(target, tmp_path):
    attnc.compile_attention(Attention(64, "f16"), target).save(tmp_path / "module.vmfb")
    assert attnc.load(tmp_path / "module.vmfb").target == target


@pytest.mark.parametrize(
    ("chip", "forced", "chosen"),
    [("sm_90", "", "sm_90"), ("sm_90", "sm_80-portable", "sm_80-portable"), ("gfx942", "", "gfx942")]
    + [(*it, None) for it in [("sm_86", "sm_89"), ("sm_100", "sm_90"), ("gfx942", "sm_80"), ("sm_90", "ampere")]],
)
def test_the_environment_may_force_a_target_that_the_card_runs(monkeypatch, chip, forced, chosen):
    monkeypatch.setattr(machine, "chip_of", lambda device: chip)
    monkeypatch.setenv("ATTNC_TARGET", forced)
    with (
        pytest.raises(ValueError, match=f"got '{forced}', expected one that {chip} runs")
        if not chosen
        else nullcontext()
    ):
        assert machine.target_of.__wrapped__(0) == chosen


def test_no_back_end_knows_a_variant():
    """Variants are written once, in the shared passes."""
    variant = re.compile(r"causal|window|sink|soft[-_ ]?cap|alibi", re.IGNORECASE)
    files = sorted((Path(attn_passes.__file__).parent / "backends").rglob("*.py"))
    lines = ((path, *numbered) for path in files for numbered in enumerate(path.read_text("utf-8").splitlines(), 1))
    assert files
    assert [f"{path}:{number}: {line.strip()}" for path, number, line in lines if variant.search(line)] == []


@pytest.mark.parametrize(("target", "most_valu"), [("gfx942", 180), ("gfx950", 150)])
def test_amd_loop_alternates_softmax_with_matmuls(target, most_valu):
    [listing] = amd_listings(attnc.compile_attention(Attention(128, "bf16", causal=True), target).asm())
    mix = instruction_mix(listing)
    assert mix["matrix"] == 32 and mix["VALU"] <= most_valu and mix["longest VALU run"] <= 40 and mix["wait"] <= 10
    assert listing.registers <= 256 and not listing.spilled_bytes


def test_no_negation_meets_an_integer_maximum_in_a_kernel_or_a_saved_module(tmp_path):
    a, b, c = np.zeros((3, 64), np.int32)
    description = Attention(64, "f16", mask_mod=lambda _, h, i, j: np.maximum(np.maximum(a[j], -b[j]), c[j]) < i)
    kernel = attnc.compile_attention(description, "sm_90")
    kernel.save(tmp_path / "saved.vmfb")
    attnc.load(tmp_path / "saved.vmfb")
    for text in (kernel.asm(), (tmp_path / "saved.vmfb").read_bytes().decode("latin-1")):
        assert re.search(r"neg\.s32 (%r\d+),%r\d+; prmt\.b32 \1,\1,0,0x3210;", text)
