"""Each limit of docs/limits.md that no verifier's test covers."""

import io
import re

import numpy as np
import pytest

import attnc
from attn_dialect.base import OpError
from attn_passes import limits
from attn_passes.conversion import text
from attn_tools import opt
from attnc import reference
from attnc._runtime.compiler.products import produce
from attnc.compiled import job_for, stage_text
from support.api_helpers import assert_close, mlir, mlir_inputs


def lowered(program, target="cpu"):
    job = job_for(program, target, None, None)[0]._replace(product="lowered")
    return produce(job, lambda *_: None)["lowered"].decode()


def nested(opener, core, closer, depth):
    return opener * depth + core + closer * depth


@pytest.mark.parametrize(
    "source",
    [
        nested("module {", "", "}", 10**5),
        f'"a.b"() {{c = {nested("[", "", "]", 10**5)}}} : () -> ()',
        f'"a.b"() : () -> {nested("tuple<", "", ">", 10**5)}',
    ],
    ids=["regions", "attributes", "types"],
)
def test_nesting_that_would_overflow_mlirs_stack(source):
    with pytest.raises(text.InvalidIR, match=r"a.mlir:1:\d+: error: .*nested too deeply: the limit is 100"):
        text.read(source, "a.mlir")


def test_nesting_up_to_the_limit():
    source = "// " + "(" * 1000 + "\n" + nested("module {", "", "}", limits.MAX_NESTING)
    assert text.write(text.read(source)).count("module") == limits.MAX_NESTING


def test_a_file_that_is_too_large_is_not_read(tmp_path, capsys):
    with open(tmp_path / "sparse.mlir", "wb") as file:
        file.truncate(2**40)
    assert opt.main([file.name]) == 1
    assert "sparse.mlir has over 2147483648 bytes" in capsys.readouterr().err


def test_a_pipe_that_never_ends(monkeypatch):
    class Endless(io.RawIOBase):
        def read(self, size):
            return b" " * 1000

    monkeypatch.setattr(limits, "MAX_SOURCE_BYTES", 10**5)
    with pytest.raises(ValueError, match="<stdin> has over"):
        limits.read_source("<stdin>", Endless())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x8x", "x1025x", "a head size of 1025; the limit is 1024"),
        ("2x?x", f"2x{2**30}x", "an axis of 1073741824 elements; the limit is 1073741823"),
        ("<2x", f"<{2**29}x", "at least 2684354560 rows; the limit is 2147483647"),
    ],
)
def test_static_sizes(old, new, message):
    with pytest.raises(attnc.InvalidProgram, match=rf"<input>:5:\d+: error: .*{message}"):
        stage_text(job_for(mlir().replace(old, new), "cpu", None, None)[0], "decomposed")


def test_a_tile_written_by_hand():
    with pytest.raises(text.InvalidIR, match="a tile has at most 4096 rows and columns"):
        text.read("%0 = attn.iota -> tensor<4097xi32>")


def test_a_long_axis_in_a_call():
    q, k, _ = (it[None] for it in mlir_inputs())
    long = np.broadcast_to(k[:, :, :1], (1, 2, 2**30, 8))
    with pytest.raises(ValueError, match="an axis has 1073741824 elements"):
        attnc.attention(q, long, long)


def test_a_long_axis_in_a_module_that_iree_runs():
    """Cut to 32 bits, the number of keys would be 7. An empty batch keeps the arrays small."""
    source = mlir(plus_q=True).replace("<2x", "<?x").replace("empty()", "empty(%batch)")
    size = "%zero = arith.constant 0 : index\n%batch = tensor.dim %q, %zero : tensor<?x5x8xf32>\n"
    module = attnc.compile_attention(source.replace("%init =", f"{size}%init ="), "cpu")
    q, k, v = mlir_inputs()
    assert_close(module(q, k, v), reference.attention(q[None], k[None], v[None], scale=0.5).out[0] + q)
    long = np.empty((0, 2**32 + 7, 8), np.float32)
    with pytest.raises(ValueError, match="an axis is too long"):
        module(q[:0], long, long)


def test_every_option_at_once_fits_a_dispatch():
    documents, bias = np.zeros((2, 9), np.int32), np.zeros((2, 9), np.float32)
    options = dict.fromkeys(("causal", "alibi_slopes", "mask", "sinks", "kv_lens", "scale", "dropout_p"), True)
    described = attnc.Attention(
        8,
        group_size=2,
        return_lse=True,
        score_mod=lambda score, b, h, q, k: score + bias[h, k],
        mask_mod=lambda b, h, q, k: documents[b, q] == documents[b, k],
        **options,
    )
    assert max(map(int, re.findall(r"constants = (\d+)", lowered(described)))) <= 64


def test_more_tensors_than_a_dispatch_takes():
    tables = [np.zeros(9, np.float32) for _ in range(13)]
    described = attnc.Attention(16, dtype="f16", score_mod=lambda s, b, h, q, k: sum((it[k] for it in tables), s))
    with pytest.raises(OpError, match="takes 17 tensors; in a module that IREE runs, the limit is 16"):
        lowered(described, "sm_80")
