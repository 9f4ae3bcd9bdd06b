"""A misspelt attribute is an error, never a tag that nothing reads."""

from pathlib import Path

import pytest
from xdsl.dialects.builtin import UnitAttr

import attn_dialect
from attn_dialect.base import AttnOp, OpError
from attn_passes.conversion import text
from support.programs import Program, optimized


def attention_with(attributes, op="attn.attention"):
    program = Program()
    q = program.argument([1, 4, 4])
    return program.text(program.attention("bmd,bkd,bkn->bmn", q, q, q, attributes=f"{attributes},", op=op))


@pytest.mark.parametrize("op", ["attn.attention", "iree_linalg_ext.attention"])
@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("bnad = #attn.band<right = 0>", "unknown attribute 'bnad': did you mean 'band'"),
        ("attn.band = #attn.band<right = 0>", "did you mean 'band'"),
        ("atn.band = #attn.band<right = 0>", "has a band in 'atn.band', where nothing reads it"),
        ("decomposition_config = {qk_attrs = {band = #attn.band<right = 0>}}", "qk_attrs has a band in 'band'"),
        ("is_causal = true", "unknown attribute 'is_causal': it takes band, .* dialect prefix"),
        ("split_dim = 0", "unknown attribute 'split_dim'"),
        ("band = #attn.band<rihgt = 0>", "got 'rihgt'"),
        ('decomposition_config = {qk_attrs = {mma_knid = "x"}}', "qk_attrs key 'mma_knid': did you mean 'mma_kind'"),
        ("decomposition_config = {pv_attrs = {block_m = 8}}", "'block_m' belongs beside pv_attrs"),
    ],
)
def test_an_unknown_name_is_refused(op, attributes, message):
    with pytest.raises((text.InvalidIR, OpError), match=message):
        optimized(attention_with(attributes, op), "attn-import-iree")


def test_every_op_refuses_one():
    modules = [text.read(path.read_text()) for path in (Path(__file__).parents[1] / "stored").glob("*.mlir")]
    samples = {op.name: op for module in modules for op in module.walk() if isinstance(op, AttnOp)}
    assert {"attn.grid", "attn.load", "attn.matmul", "attn.merge", "attn.attention_backward"} <= samples.keys()
    for op in samples.values():
        op.attributes["transpose"] = UnitAttr()
        with pytest.raises(OpError, match=f"'{op.name}' op has an unknown attribute 'transpose'"):
            attn_dialect.verify(op)
        del op.attributes["transpose"]


def test_tags_survive_the_passes_and_read_back():
    source = attention_with("my.tag, decomposition_config = {qk_attrs = {first}}")
    assert "my.tag" in optimized(source, "attn-convert-to-online")
    assert "attn.matmul {first, transpose_rhs}" in optimized(
        optimized(source, "attn-convert-to-online,attn-decompose"), "cse"
    )
