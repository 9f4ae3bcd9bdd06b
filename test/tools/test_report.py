"""attn-compile --emit report, and --emit loop."""

import re
import shutil

import pytest

from attn_tools.compile import main
from attn_tools.report import instruction_mix
from attn_tools.report.listings import amd_listings

CAUSAL = ["--head-dim", "128", "--dtype", "bf16", "--causal"]
NEEDS_PTXAS = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
ASSEMBLY = """
attn_kernel_0:
	v_mfma_before_the_loops
.LBB0_1:
	v_mfma_in_the_outer_loop
.LBB0_2:
	v_add_first
	v_mfma_first
	s_cbranch_vccz .LBB0_4
	v_mask
.LBB0_4:
	s_cbranch_vccz .LBB0_8
.LBB0_5:
	s_waitcnt lgkmcnt(0)
	v_mfma_second
	v_add_last
	s_cbranch_scc1 .LBB0_2
	s_cbranch_scc1 .LBB0_1
	s_endpgm
.LBB0_8:
	v_exp_f32
	s_branch .LBB0_5
	.amdhsa_kernel attn_kernel_0
    .group_segment_fixed_size: 512
    .max_flat_workgroup_size: 128
    .name:           attn_kernel_0
    .private_segment_fixed_size: 16
    .vgpr_count:     40
    .wavefront_size: 64
"""


def test_the_hot_path_is_the_inner_loop_with_its_exponential_and_without_its_mask():
    [listing] = amd_listings(ASSEMBLY)
    vector = [line for line, _ in listing.loop if line.startswith("v_")]
    assert vector == ["v_add_first", "v_mfma_first", "v_exp_f32", "v_mfma_second", "v_add_last"]
    assert instruction_mix(listing) == {"scalar": 4, "VALU": 3, "matrix": 2, "wait": 1, "longest VALU run": 2}
    assert listing[:5] == ("attn_kernel_0", 128, 40, 16, 512)


@pytest.mark.parametrize(
    ("target", "core"),
    [
        ("gfx942", "CU"),
        ("gfx1201", "WGP"),
        *(pytest.param(name, "SM", marks=NEEDS_PTXAS) for name in ("sm_80", "sm_90")),
    ],
)
def test_a_report(target, core, capsys):
    assert main([*CAUSAL, "--target", target, "--emit", "report"]) == 0
    text = capsys.readouterr().out
    figures = {name: int(number) for name, number in re.findall(r"^ +(\D+?) +(\d+)", text, re.MULTILINE)}
    assert text.startswith(f"attn_kernel_0 on {target}\n") and f"on each {core}" in text
    assert 64 < figures["registers"] <= 256 and figures["shared memory"] > 1024 and figures["occupancy"] >= 4
    assert main([*CAUSAL, "--target", target, "--emit", "loop"]) == 0
    _, *loop = capsys.readouterr().out.splitlines()
    assert len(loop) == figures["loop"]
    assert sum(bool(re.match(r"v_mfma|v_wmma|mma|wgmma.mma", line)) for line in loop) == figures["matrix"] > 0


@pytest.mark.parametrize(("target", "message"), [("cpu", "needs a GPU target"), ("sm_80", "needs ptxas on the PATH")])
def test_a_report_that_cannot_be_made_says_why(target, message, capsys, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert main([*CAUSAL, "--target", target, "--emit", "report"]) == 1
    assert message in capsys.readouterr().err
