"""A user's own passes, modules and flags for IREE."""

import logging
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, StringAttr, TensorType, UnitAttr, f32, i1
from xdsl.passes import ModulePass

import attnc
from attn_dialect import AttentionOp
from attn_dialect.attn.band import Band
from attn_passes.build.attention import attention
from attn_passes.build.control import function
from attn_passes.build.insertion import inside
from attn_passes.build.values import cast
from attn_passes.conversion import text
from attnc import reference
from support.api_helpers import assert_close, inputs

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = (EXAMPLES / "attention.mlir").read_text()
SoftCap = runpy.run_path(str(EXAMPLES / "soft_cap_pass.py"))["SoftCap"]


@dataclass(frozen=True)
class Edit(ModulePass):
    name = "edit"
    change: object

    def apply(self, ctx, module):
        self.change(module)


def attention_of(module):
    return next(op for op in module.walk() if isinstance(op, AttentionOp))


def test_passes_run_after_their_stages_and_the_cache_follows_them():
    q, k, v = inputs(heads=2, kv_heads=2, dim=8)
    for cap in (0.5, 2.0):
        seen = []
        look = Edit(lambda module, seen=seen: seen.append(text.write(module)))
        passes = {"tiled": look, "imported": [look, SoftCap(cap)]}
        kernel = attnc.compile_attention(attnc.Attention(8, causal=True), "cpu", passes=passes)
        assert [("attn.grid" in ir, "tanh" in ir) for ir in seen] == [(False, False), (True, True)]
        assert_close(kernel(q=q, k=k, v=v), reference.attention(q, k, v, causal=True, softcap=cap).out)
    assert "tanh" in kernel.ir("folded")


@pytest.mark.parametrize(
    ("passes", "error", "message"),
    [
        ([SoftCap()], TypeError, "a dict from stages"),
        ({"fodled": SoftCap()}, ValueError, "'folded'"),
        ({"folded": SoftCap}, TypeError, "an instance of"),
        (
            {"folded": Edit(lambda module: attention_of(module).attributes.update(causal=UnitAttr()))},
            attnc.InvalidProgram,
            "unknown attribute 'causal'.*\nin the pass Edit",
        ),
        (
            {"folded": Edit(lambda module: module.ops.first.properties.update(sym_name=StringAttr("other")))},
            attnc.InvalidProgram,
            "must keep the name and the type",
        ),
    ],
)
def test_bad_passes_are_refused(passes, error, message):
    with pytest.raises(error, match=message):
        attnc.compile_attention(SOURCE, "cpu", passes=passes)


@pytest.mark.parametrize("convert", [lambda module: module, text.to_mlir], ids=["xdsl", "iree"])
def test_a_module_that_was_built_in_python_compiles(convert):
    def body(q, k, v, mask):
        return [
            attention(
                "bhmd,bhkd,bhkn,mk->bhmn",
                *(q, k, v, mask),
                scale=0.3,
                band=Band(right=0, align_end=True),
                score=lambda score, at: score + cast(at("k") * at("h"), f32) * 0.1,
                visible=lambda at: at("k") % 3 > 0,
            )
        ]

    module, tensor = ModuleOp([]), TensorType(f32, [DYNAMIC_INDEX, 2, DYNAMIC_INDEX, 8])
    with inside(module.body.block):
        function("main", [tensor] * 3 + [TensorType(i1, [20, 23])], body)
    q, k, v = inputs(heads=2, kv_heads=2, dim=8)
    mask, keys = np.random.default_rng(0).random((20, 23)) < 0.8, np.arange(23)
    bias = np.where(mask & (keys % 3 > 0), 0.1 * keys * np.arange(2)[:, None, None], -np.inf)
    expected = reference.attention(q, k, v, scale=0.3, causal=True, mask=bias).out
    assert_close(attnc.compile_attention(convert(module), "cpu")(q, k, v, mask), expected)


def test_flags_reach_iree_in_both_ways_to_run(tmp_path):
    kernel = attnc.compile_attention(SOURCE, "cpu", iree_flags=[f"--iree-hal-dump-executable-sources-to={tmp_path}"])
    direct = set(tmp_path.iterdir())
    for path in direct:
        path.unlink()
    kernel.to_bytes()
    assert direct and list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "error", "message"),
    [
        ("--iree-opt-level=O3", TypeError, "a list of strings"),
        (["--iree-no-such-flag"], ValueError, "option not found: iree-no-such-flag"),
        (["--iree-input-demote-f64-to-f32=true"], ValueError, "attnc sets --iree-input-demote-f64-to-f32 itself"),
    ],
)
def test_bad_flags_are_refused(flags, error, message):
    with pytest.raises(error, match=message):
        attnc.compile_attention(SOURCE, "cpu", iree_flags=flags)


def test_remarks_are_logged_and_kept_even_from_the_cache(caplog):
    source = SOURCE.replace("band =", "tuned_config = {block_m = 32}, band =")
    with caplog.at_level(logging.WARNING, "attnc"):
        kernels = [attnc.compile_attention(source, "cpu") for _ in range(2)]
    assert caplog.messages == [*kernels[0].remarks, *kernels[1].remarks]
    assert ["remark: the tuned config is set aside" in message for message in caplog.messages] == [True, True]
    assert "tuned_config" in kernels[0].ir("folded")
