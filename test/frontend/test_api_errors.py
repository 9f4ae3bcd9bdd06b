"""A bad argument gets an error that names it, what came and what was expected."""

import re

import numpy as np
import pytest
import torch

import attnc
from support.api_helpers import inputs, mlir, mlir_inputs

Q, K, V = inputs()


def raises(kind, message):
    return pytest.raises(kind, match=re.escape(message))


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"q": Q[0]}, ValueError, "q: got shape [2, 20, 16], expected [batch, heads, q_len, dim]"),
        ({"q": None}, TypeError, "q: got None, expected an array"),
        ({"q": object()}, TypeError, "q: got a value of type object, expected an array"),
        ({"q": Q.astype(np.float64)}, TypeError, "q: got type f64, expected f32 or f16 or bf16"),
        ({"q": Q.astype(">f4")}, TypeError, "q: got type >f4"),
        ({"q": np.zeros((2, 2, 3, 2000), np.float32)}, ValueError, "with dim from 1 to 1024"),
        ({"k": torch.empty(K.shape, device="meta")}, ValueError, "k: got a torch.strided tensor on meta"),
        ({"k": K.astype(np.float16)}, TypeError, "k: got type f16, expected f32"),
        ({"v": V.astype(np.float16)}, TypeError, "v: got type f16, expected f32"),
        ({"k": K[..., :8]}, ValueError, "k: got shape [2, 2, 23, 8], expected [batch = 2, kv_heads, kv_len, 16]"),
        ({"v": V[:, :, :5]}, ValueError, "v: got shape [2, 2, 5, 16], expected [batch = 2, kv_heads = 2, kv_len = 23"),
        ({"q": inputs(heads=3)[0]}, ValueError, "k: got 2 heads, expected a number that divides the 3 heads of q"),
        ({"layout": "sbhd"}, ValueError, "layout: got 'sbhd', expected 'bhsd' or 'bshd'"),
        ({"causal": "yes"}, ValueError, "causal: got 'yes', expected True or False or 'top_left'"),
        ({"causal": np.ones(3)}, TypeError, "causal: got an array"),
        ({"is_causal": True}, TypeError, "unknown option 'is_causal'; in its place, give causal="),
        ({"casual": True}, TypeError, "unknown option 'casual'; the options are alibi_slopes, "),
        ({"causal": True, "window": 0}, ValueError, "window: got 0, expected an integer of at least 1"),
        ({"causal": True, "window": True}, TypeError, "window: got True"),
        ({"window": 4}, ValueError, "window: got 4 without causal"),
        ({"window": (-1, 0)}, ValueError, "window: got -1, expected an integer of at least 0"),
        ({"window": (1, 2, 3)}, ValueError, "window: got 3 values"),
        ({"window": (1.5, 2)}, TypeError, "window: got (1.5, 2)"),
        ({"scale": float("nan")}, ValueError, "scale: got nan"),
        ({"scale": True}, TypeError, "scale: got True"),
        ({"scale": np.ones(2)}, TypeError, "scale: got an array, expected a number; q_scale takes an array"),
        ({"softcap": 0}, ValueError, "softcap: got 0"),
        ({"dropout_p": 1.5}, ValueError, "dropout_p: got 1.5, expected a number from 0 to 1"),
        ({"sinks": True}, TypeError, "sinks: got True, expected an array"),
        ({"sinks": np.zeros(3)}, ValueError, "sinks: got shape [3], expected [heads = 2]"),
        ({"alibi_slopes": np.zeros(3)}, ValueError, "alibi_slopes: got shape [3], expected one that broadcasts to"),
        ({"mask": np.ones((20, 22), bool)}, ValueError, "[batch = 2, heads = 2, q_len = 20, kv_len = 23]"),
        ({"mask": np.ones((20, 23), int)}, TypeError, "mask: got type i64, expected bool or f32"),
        ({"kv_lens": [1.0, 2.0]}, TypeError, "kv_lens: got type f64, expected integers"),
        ({"kv_lens": [1, 24]}, ValueError, "kv_lens[1]: got 24, expected a length from 0 to 23"),
        ({"kv_lens": [-1, 2]}, ValueError, "kv_lens[0]: got -1"),
        ({"k_scale": np.ones((2, 3))}, ValueError, "k_scale: got shape [2, 3]"),
        ({"score_mod": 3}, TypeError, "score_mod: got 3, expected a function"),
        ({"schedule": {"block_m": 8}}, TypeError, "schedule: got a value of type dict, expected an attnc.Schedule"),
        ({"schedule": attnc.Schedule(block_m=5000)}, ValueError, "block_m must be an integer from 1 to 4096"),
        ({"schedule": attnc.Schedule(mma=("a", "b"))}, ValueError, "cpu has no choice of matrix instructions"),
    ],
)
def test_attention_refuses(changes, kind, message):
    with raises(kind, message):
        attnc.attention(**{"q": Q, "k": K, "v": V, **changes})


@pytest.mark.parametrize(
    ("q_offsets", "kv_offsets", "kv_lens", "message"),
    [
        ([0, 9, 4], [0, 2, 4], None, "q_offsets[2]: got 4 after 9, expected offsets that never decrease"),
        ([0, 9, 21], [0, 2, 4], None, "q_offsets[2]: got 21, expected an offset from 0 to 20"),
        ([0, 9, 20], [-1, 2, 4], None, "kv_offsets[0]: got -1"),
        ([0, 9, 20], [0, 2], None, "kv_offsets: got shape [2], expected [batch + 1 = 3]"),
        ([0, 9, 20], [0, 2, 9], [3, 3], "kv_lens[0]: got 3, expected a length from 0 to 2"),
        (np.zeros(0, int), np.zeros(0, int), None, "q_offsets: got no offsets"),
    ],
)
def test_varlen_refuses(q_offsets, kv_offsets, kv_lens, message):
    with raises(ValueError, message):
        attnc.varlen_attention(*(it[0].swapaxes(0, 1) for it in (Q, K, V)), q_offsets, kv_offsets, kv_lens=kv_lens)


def test_tables_are_checked_at_every_call():
    pages = np.ones((3, 4, 2, 16), np.float32)
    table, lengths = np.array([[0, 1], [2, -1]], np.int32), np.array([8, 4], np.int32)
    assert attnc.paged_attention(Q, pages, pages, table, lengths) == pytest.approx(1)
    lengths[1] = 5
    with raises(ValueError, "page_table[1, 1]: got -1, expected a page from 0 to 2"):
        attnc.paged_attention(Q, pages, pages, table, lengths)
    lengths[1] = 9
    with raises(ValueError, "kv_lens[1]: got 9, expected a length from 0 to 8"):
        attnc.paged_attention(Q, pages, pages, table, lengths)


def test_merge_refuses():
    with raises(ValueError, "outs: got no parts"):
        attnc.merge([], [])
    with raises(ValueError, "outs[1]: got f32[2, 2, 23, 16] on the CPU, expected f32[2, 2, 20, 16]"):
        attnc.merge([Q, K], [Q[..., 0], K[..., 0]])
    with raises(ValueError, "lses: got shape [1, 2, 2, 20], expected [parts = 2, batch = 2, heads = 2, q_len = 20]"):
        attnc.merge([Q, Q], [Q[..., 0]])


def test_gradients_are_not_dropped_in_silence():
    q, k, v = map(torch.from_numpy, inputs())
    expected = attnc.attention(q, k, v)
    k.requires_grad_()
    with torch.no_grad():
        assert torch.equal(attnc.attention(q, k, v), expected)
    with raises(NotImplementedError, "requires grad"):
        attnc.attention(q, k, v, out=expected)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: attnc.Attention(0), ValueError, "head_dim: got 0, expected an integer from 1 to 1024"),
        (lambda: attnc.Attention(64, "int8"), TypeError, "dtype: got type i8"),
        (lambda: attnc.Attention(64, "f16", kv_dtype="bf16"), TypeError, "kv_dtype: got type bf16, expected f16 or"),
        (lambda: attnc.Attention(64, sinks=np.zeros(2)), ValueError, "sinks: got a value of type ndarray"),
        (lambda: attnc.Schedule(block_m=0), ValueError, "block_m: got 0"),
        (lambda: attnc.Schedule(mma=("a", "b", "c")), ValueError, "mma: got 3, expected 2 instructions"),
        (lambda: attnc.Schedule(mma="MFMA_F32_32x32x8_F16"), ValueError, "mma: got 1, expected 2 instructions"),
        (lambda: attnc.compile_attention(attnc.Attention(64), "tpu"), ValueError, "target: got 'tpu', expected one of"),
        (lambda: attnc.compile_attention(3, "cpu"), TypeError, "program: got 3"),
        (lambda: attnc.compile_attention("missing.mlir", "cpu"), FileNotFoundError, "missing.mlir"),
        (lambda: attnc.compile_attention("module {}", "cpu"), ValueError, "holds no attention"),
        (lambda: attnc.compile_attention("\nfunc.func @f( {", "cpu"), attnc.InvalidProgram, "<input>:2:"),
    ],
)
def test_descriptions_and_programs_refuse(make, kind, message):
    with raises(kind, message):
        make()


def test_a_compiled_description_refuses():
    kernel = attnc.compile_attention(attnc.Attention(16, causal=True, sinks=True, group_size=2), "cpu")
    q, k, v = inputs(heads=4, kv_heads=2)
    with raises(TypeError, "sinks: got None, expected the argument sinks: f32[heads]"):
        kernel(q, k, v)
    with raises(ValueError, "k: got 2 heads, expected one for each 2 of the 2 heads of q, since group_size is 2"):
        kernel(Q, k, v, np.zeros(2))
    with raises(TypeError, "q: got type f16, expected f32"):
        kernel(q.astype(np.float16), k, v, np.zeros(4))
    with raises(TypeError, "main: got the argument 'causal'"):
        kernel(q, k, v, np.zeros(4), causal=True)
    with raises(TypeError, "main: got 5 arguments"):
        kernel(q, k, v, np.zeros(4), 1)


def test_compiled_mlir_refuses():
    model, (q, k, v) = attnc.compile_attention(mlir(), "cpu"), mlir_inputs()
    with raises(ValueError, "arg1: got shape [2, 7, 4], expected [2, ?, 8]"):
        model(q, k[..., :4], v)
    with raises(ValueError, "got 6, expected 7"):
        model(q, k, v[:, :6])
    with raises(ValueError, "stage: got 'fused', expected 'imported' or"):
        model.ir("fused")
