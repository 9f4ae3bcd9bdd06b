"""IREE's tuned configs become our schedule, and ours goes back in IREE's terms."""

import re

import iree.compiler
import numpy as np
import pytest

import attnc
from attn_dialect.attn.config import Tuning
from attn_passes.backends.requests import Request, requests_of
from attn_passes.remarks import collected_remarks
from support.programs import Program, attention_in, optimized

WIDE, SHORT = "MFMA_F32_32x32x8_F16", "MFMA_F32_16x16x16_F16"
VIRTUAL = "#iree_gpu.virtual_mma_layout<VMFMA_F32_32x32x16_F16, col_major = true>"
TILES = "workgroup = [1, 64, 0, 0, 32], reduction = [0, 0, 0, 32, 0], promote_operands = [1, 2]"
LAUNCH = "pipeline = #iree_gpu.pipeline<VectorDistribute> workgroup_size = [64, 2] subgroup_size = 64"


def real(name):
    return f"#iree_gpu.mma_layout<{name}>"


def config(entries):
    return f"lowering_config = #iree_gpu.lowering_config<{{{entries}}}>"


def matmuls(qk, pv=None, own=""):
    return f"decomposition_config = {{{own} qk_attrs = {{my_tag, {config(qk)}}}, pv_attrs = {{{config(pv or qk)}}}}},"


def compilation(tiles=TILES, launch=LAUNCH):
    translation = f"translation_info = #iree_codegen.translation_info<{launch}>"
    return f"compilation_info = #iree_codegen.compilation_info<{config(tiles)}, {translation}>,"


def program_with(attributes, maps="bmd,bkd,bkn->bmn", dtype=np.float16, **sizes):
    """By default, the dimensions are the batch, queries, depth, keys and columns."""
    program, sizes = Program(), {"b": 2, "g": 4, "m": 128, "d": 64, "k": 192, "n": 64} | sizes
    inputs = [program.argument([sizes[axis] for axis in axes], dtype=dtype) for axes in maps.split("->")[0].split(",")]
    result = program.attention(maps, *inputs, attributes=attributes, op="iree_linalg_ext.attention")
    return program, program.text(result), result


def scheduled(source, target="gfx942"):
    pipeline = f"attn-import-iree, attn-fold-broadcast-transpose, attn-select-schedule{{target={target}}}"
    with collected_remarks() as remarks:
        op = attention_in(optimized(source, pipeline))
    return Tuning.of(op), list(requests_of(op).values()), "\n".join(remark.message for remark in remarks)


TUNED = compilation() + matmuls(
    f"mma_kind = {VIRTUAL}, subgroup_basis = [[1, 2, 1, 1, 1], [0, 1, 2, 3]], promote_operands = [1]",
    f"mma_kind = {real(WIDE)}, subgroup_basis = [[2, 1, 1, 1, 1], [1, 0, 3, 4]], promote_operands = [1]",
)
OLD_LAUNCH = "pipeline = LLVMGPUVectorDistribute workgroup_size = [128] subgroup_size = 64"
COUNTS = "subgroup_m_count = 2, subgroup_n_count = 1"
OLDER = compilation(launch=OLD_LAUNCH) + matmuls(
    f"mma_kind = #iree_gpu.virtual_mma_layout<intrinsic = VMFMA_F32_32x32x16_F16>, {COUNTS}",
    f"mma_kind = {real(WIDE)}, {COUNTS}",
)
OLDEST = compilation(
    launch=f"{OLD_LAUNCH}, {{mma_schedule = #iree_gpu.mma_schedule<intrinsic = {real(WIDE)}, {COUNTS}>}}"
) + matmuls(f"mma_kind = {real('VMFMA_F32_32x32x16_F16')}", "promote_operands = [1]")


@pytest.mark.parametrize("attributes", [TUNED, OLDER, OLDEST], ids=["today", "older", "oldest"])
def test_each_spelling_gives_the_schedule(attributes):
    tuning, requests, remarks = scheduled(program_with(attributes)[1])
    assert (tuning.block_m, tuning.block_n, tuning.block_v, tuning.warps) == (64, 32, 32, 2)
    assert (requests, remarks) == ([Request(WIDE, 2), Request(WIDE, None)], "")


def test_the_kernel_has_the_instructions_and_the_threads():
    asked = f"mma_kind = {real(SHORT)}, subgroup_m_count = 2"
    kernel = attnc.compile_attention(program_with(f"{config(TILES)}, {matmuls(asked)}")[1], "gfx942")
    assert set(re.findall(r"v_mfma_f32_(\w+)_f16", kernel.asm())) == {"16x16x16"}
    assert ".max_flat_workgroup_size: 128" in kernel.asm()


def test_tuned_ir_gives_the_right_numbers_on_a_cpu():
    program, source, result = program_with(TUNED)
    program.check(source, result)


def test_a_tile_of_several_heads_is_a_pack():
    _, source, _ = program_with(config("workgroup = [1, 2, 32, 0, 0, 0]") + ",", "bgmd,bkd,bkn->bgmn")
    tuning, _, remarks = scheduled(source)
    assert (tuning.block_m, tuning.pack, remarks) == (64, 2, "")


def test_our_own_keys_take_precedence():
    own = matmuls(f"mma_kind = {real(SHORT)}", own="block_n = 16,").replace("my_tag", f'mma_kind = "{WIDE}"')
    tuning, requests, _ = scheduled(program_with(compilation() + own)[1])
    assert (tuning.block_m, tuning.block_n) == (64, 16)
    assert requests == [Request(WIDE, None), Request(SHORT, None)]


@pytest.mark.parametrize(
    ("attributes", "target", "reason"),
    [
        (TUNED, "cpu", "which cpu is not"),
        (TUNED, "sm_90", "which sm_90 is not"),
        (TUNED, "sm_80", f"it asks for {WIDE}"),
        (compilation(), "gfx1100", "subgroups of 64, and gfx1100 has 32"),
        (compilation() + matmuls("lane_basis = [[1, 64], [0, 1]]"), "gfx942", "without matrix instructions"),
        ("lowering_config = #iree_cpu.lowering_config<distribution = [1, 8]>,", "cpu", "only #iree_gpu"),
    ],
    ids=["cpu", "hopper", "vendor", "warp", "lanes", "not-gpu"],
)
def test_a_config_for_another_target_is_set_aside(attributes, target, reason):
    *chosen, remarks = scheduled(program_with(attributes)[1], target)
    assert chosen == list(scheduled(program_with("")[1], target)[:2])
    assert "set aside" in remarks and reason in remarks


@pytest.mark.parametrize(
    ("attributes", "part"),
    [
        (compilation("workgroup = [2, 64, 0, 0, 0]"), "the workgroup tile of 2 along d0"),
        (compilation("reduction = [0, 0, 16, 0, 0]"), "the reduction tile of 16 along d2"),
        (compilation("workgroup = [1, 1, 64, 0, 0, 0]"), "workgroup = [1, 1, 64, 0, 0, 0]"),
        (compilation('workgroup = "large"'), 'workgroup = "large"'),
        (compilation("wrokgroup = [1]"), "wrokgroup = [1]"),
        (compilation("workgroup = [1, 8192]"), "block_m = 8192"),
        (compilation("reduction = [0, 0, 0, 1024, 0]"), "more shared memory than gfx942 has"),
        (compilation(launch=LAUNCH + ', {llvm_func_attrs = {"amdgpu-waves-per-eu" = "2"}}'), "amdgpu-waves-per-eu"),
        (compilation() + matmuls("subgroup_m_count = 4"), "a workgroup_size of 2 subgroups"),
        (matmuls("subgroup_m_count = 2, subgroup_n_count = 2"), "subgroup_n_count = 2 : i64 in pv_attrs"),
        (matmuls("subgroup_basis = [[1, 2, 1, 4, 1], [0, 1, 2, 3]]"), "4 subgroups along d3 in qk_attrs"),
        (matmuls("subgroup_basis = [[1, 2], [0, 7]]"), "subgroup_basis = [[1, 2], [0, 7]]"),
        (matmuls("subgroup_m_count = 2", "subgroup_m_count = 4"), "4 subgroups in pv_attrs"),
        (matmuls(f"mma_kind = {VIRTUAL}"), "the wide read of VMFMA_F32_32x32x16_F16 in pv_attrs"),
        (matmuls(f"mma_kind = {real('MFMA_F32_32x32x8_BF16')}"), "MFMA_F32_32x32x8_BF16 in qk_attrs"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_part_that_is_not_honoured_is_named(attributes, part):
    assert part in scheduled(program_with(attributes)[1])[2]


@pytest.mark.parametrize("attributes", [TUNED, config(TILES) + ","], ids=["complete", "tiles"])
def test_a_tuned_config_survives_the_way_there_and_back(attributes):
    source = program_with(attributes)[1]
    assert scheduled(optimized(source, "attn-import-iree, attn-export-iree")) == scheduled(source)


OURS = "attn-import-iree, attn-select-schedule{target=gfx942}, attn-export-iree{target=gfx942}"


def configured_by_stock_iree(source):
    flags = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-to=executable-targets"]
    return iree.compiler.compile_str(source, extra_args=flags).decode()


def test_stock_iree_obeys_our_schedule():
    exported = optimized(program_with("decomposition_config = {block_m = 64, block_n = 32, warps = 2},")[1], OURS)
    assert "reduction = [0, 0, 0, 32, 0], workgroup = [1, 64, 0, 0, 64]" in exported
    lowered = configured_by_stock_iree(exported)
    assert set(re.findall(r"mfma\.f32\.(\w+)f16", lowered)) == {"32x32x8"}
    assert "array<i32: 128, 1, 1>" in lowered


@pytest.mark.parametrize(
    ("shape", "reason"),
    [({"b": 1}, "size 1"), ({"maps": "bgmd,bgkd,bgkn->bgmn"}, "joins"), ({"k": 200}, "not known to divide d3")],
)
def test_a_schedule_that_iree_would_misread_is_not_forced_on_it(shape, reason):
    with collected_remarks() as remarks:
        exported = optimized(program_with("", **shape)[1], OURS)
    assert "compilation_info" not in exported and "workgroup = [" in exported
    assert reason in remarks[0].message
