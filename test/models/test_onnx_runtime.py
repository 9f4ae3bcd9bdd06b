"""ONNX files as people have them: of old opsets, from torch's exporters, and with ONNX Runtime's own operators.

ONNX Runtime gives the expected results.
"""

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

import attnc
from support.architectures import CONFIGS, HiddenStates

onnxruntime = pytest.importorskip("onnxruntime")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def parsed(graph, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def assert_matches_its_runtime(model, attentions, *calls):
    compiled = attnc.compile_attention(model, "cpu")
    assert compiled.attention == (attentions, ())
    session = onnxruntime.InferenceSession(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    for arguments in calls:
        inputs = {value.name: np.asarray(it) for value, it in zip(session.get_inputs(), arguments, strict=False)}
        results = compiled(**inputs)
        results = results if isinstance(results, tuple) else (results,)
        for value, got, expected in zip(session.get_outputs(), results, session.run(None, inputs), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-4, err_msg=value.name, strict=True)
    return compiled


def test_opset_11_with_shapes_that_are_worked_out_at_run_time():
    graph = """g (float[B, S, 32] x, float[B, S] bias) => (float[B, 2, S, 16] out, float[B, S, 32] flat) {
      all = Shape(x)
      leading = Gather(all, first_two)
      shape = Concat<axis = 0>(leading, heads)
      split = Reshape(x, shape)
      q = Transpose<perm = [0, 2, 1, 3]>(split)
      k = Transpose<perm = [0, 2, 3, 1]>(split)
      product = MatMul(q, k)
      row = Unsqueeze<axes = [1, 2]>(bias)
      sizes = Shape(product)
      expanded = Expand(row, sizes)
      scores = Add(product, expanded)
      weights = Softmax<axis = 3>(scores)
      out = MatMul(weights, q)
      flat = Softmax<axis = 1>(x)
    }"""
    model = parsed(graph, 11, first_two=np.array([0, 1]), heads=np.array([-1, 16]))
    compiled = assert_matches_its_runtime(model, 1, *((normal(*size, 32), normal(*size)) for size in ((3, 9), (1, 1))))
    with pytest.raises(ValueError, match=r"the model needs bias.shape\[1\] == x.shape\[1\]: got the shapes"):
        compiled(normal(3, 9, 32), normal(3, 8))


@pytest.mark.slow
def test_norms_and_sums_in_16_bits_are_computed_in_f32():
    graph = """g (float16[1, 2, 8, 16] q, float16[1, 2, 600] x)
        => (float16[1, 2, 8, 16] out, float16[1, 2, 600] normed, float16[1, 2, 1] mean, float16[1, 2, 1] pooled) {
      out = Attention(q, q, q)
      normed = InstanceNormalization<epsilon = 0.0>(x, ones, ones)
      mean = ReduceMean(x, last)
      pooled = GlobalAveragePool(x)
    }"""
    compiled = attnc.compile_attention(parsed(graph, 23, ones=np.ones(2, np.float16), last=np.array([2])), "cpu")
    x = (normal(1, 2, 600) * 300 + 400).astype(np.float16)
    _, *results = compiled(normal(1, 2, 8, 16).astype(np.float16), x)
    mean, deviation = (function(x, -1, np.float64, keepdims=True) for function in (np.mean, np.std))
    for got, expected in zip(results, ((x - mean) / deviation + 1, mean, mean), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-3)


def test_operators_that_are_newer_than_iree():
    graph = """g (float[B, 2, S, 16] x, int64[B, S] positions, float[B, 2, 9, 16] cache, int64[B] starts)
        => (float[B, 2, S, 16] out) {
      normed = RMSNormalization(x, gamma)
      q = RotaryEmbedding(normed, cos, sin, positions)
      k = TensorScatter(cache, q, starts)
      out = Attention(q, k, k)
    }"""
    call = (normal(2, 2, 3, 16), RANDOM.integers(9, size=(2, 3)), normal(2, 2, 9, 16), [6, 1])
    assert_matches_its_runtime(parsed(graph, 24, gamma=normal(16), cos=normal(9, 8), sin=normal(9, 8)), 1, call)


def test_attention_and_multi_head_attention_of_onnx_runtime():
    graph = """g (float[B, S, 32] x, int32[B] lengths, int32[B, T] mask, float[2, B, 2, P, 16] past,
                  float[1, 2, S, T] bias)
        => (float[B, S, 32] padded, float[B, S, 32] causal, float[2, B, 2, T, 16] present,
            float[B, S, 32] out, float[B, 2, T, 16] keys) {
      padded = com.microsoft.Attention<num_heads = 2, scale = 0.1>(x, w, b, lengths)
      causal, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, b, mask, past)
      old = Gather(past, zero)
      out, keys, values = com.microsoft.MultiHeadAttention<num_heads = 2, mask_filter_value = -2.0>(
          x, padded, causal, b, mask, bias, old, old)
    }"""
    mask = (np.arange(9) >= [[0], [2]]).astype(np.int32)
    call = (normal(2, 5, 32), np.array([5, 3], np.int32), mask, normal(2, 2, 2, 4, 16), normal(1, 2, 5, 9))
    assert_matches_its_runtime(parsed(graph, w=normal(32, 96) / 6, b=normal(96), zero=np.array(0)), 3, call)


@pytest.mark.parametrize(
    "options",
    [
        "do_rotary = 1, local_window_size = 4",
        pytest.param(
            "do_rotary = 1, rotary_interleaved = 1, softcap = 2.0, smooth_softmax = 1", marks=pytest.mark.slow
        ),
    ],
)
def test_group_query_attention_with_a_preallocated_or_a_growing_cache(options):
    graph = f"""g (float[B, S, 128] qkv, float[B, 2, P, 16] past_k, float[B, 2, P, 16] past_v,
                   int32[B] last, int32 total)
        => (float[B, S, 64] out, float[B, 2, T, 16] k, float[B, 2, T, 16] v) {{
      out, k, v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, {options}>(
          qkv, , , past_k, past_v, last, total, cos, sin)
    }}"""

    def call(new, capacity, lengths):
        lengths = np.array(lengths, np.int32)
        is_filled = np.arange(capacity)[:, None] < (lengths - new)[:, None, None, None]
        pasts = [normal(len(lengths), 2, capacity, 16) * is_filled for _ in "kv"]
        return normal(len(lengths), new, 128), *pasts, lengths - 1, lengths.max()

    calls = (call(6, 12, [6, 6]), call(1, 12, [9, 3]), call(3, 12, [10]), call(6, 0, [6]), call(1, 6, [7, 7]))
    assert_matches_its_runtime(parsed(graph, cos=normal(12, 8), sin=normal(12, 8)), 1, *calls)


@pytest.mark.slow
def test_the_operators_around_attention_in_an_optimised_file():
    graph = """g (int32[B, S] tokens, int32[B, S] mask, int64[1] start)
        => (float[B, S, 32] out, float[B, S, 32] total) {
      x, lengths = com.microsoft.EmbedLayerNormalization(tokens, tokens, table, table, table, gamma, beta, mask)
      q = com.microsoft.RotaryEmbedding(x, start, cos, sin)
      k = SimplifiedLayerNormalization<epsilon = 0.1>(x, gamma)
      v = com.microsoft.FusedMatMul<alpha = 0.2, transB = 1>(x, table)
      a = com.microsoft.MultiHeadAttention<num_heads = 2>(q, k, v, , lengths)
      b = com.microsoft.SkipLayerNormalization(a, x, gamma, beta, beta)
      c = com.microsoft.BiasGelu(b, beta)
      d = com.microsoft.FastGelu(c, beta)
      e = com.microsoft.QuickGelu(d)
      out, "", "", total = com.microsoft.SkipSimplifiedLayerNormalization(e, x, gamma)
    }"""
    weights = {
        "table": normal(32, 32),
        "gamma": normal(32),
        "beta": normal(32),
        "cos": normal(9, 8),
        "sin": normal(9, 8),
    }
    call = (RANDOM.integers(32, size=(2, 6), dtype=np.int32), (np.arange(6) < [[6], [4]]).astype(np.int32), [2])
    assert_matches_its_runtime(parsed(graph, **weights), 1, call)


def test_operators_that_iree_gets_wrong_with_dynamic_sizes():
    results = ", ".join(f"float[{name}0, {name}1, {name}2, {name}3] {name}" for name in "abcdemr")
    graph = f"""g (float[1, 1, 4, 16] q, float[B, 8, H, W] x, float[B, 3, 5, 2] grid)
        => ({results}, int64[B, 8, 1, W] f) {{
      attended = Attention(q, q, q)
      largest = ReduceMax(attended)
      shifted = Add(x, largest)
      a = InstanceNormalization(shifted, scale, scale)
      b = DepthToSpace<blocksize = 2, mode = "CRD">(x)
      c = GridSample(x, grid)
      d = AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, count_include_pad = 1>(x)
      e = CenterCropPad<axes = [2, 3]>(x, crop)
      m = MaxPool<kernel_shape = [2, 3], auto_pad = "SAME_LOWER">(x)
      r = Pad<mode = "reflect">(x, pads)
      rounded = Round(x)
      f = ArgMax<axis = 2, select_last_index = 1>(rounded)
    }}"""
    model = parsed(graph, 23, scale=normal(8), crop=np.array([2, 3]), pads=np.array([0, 0, 1, 2, 0, 0, 3, 0]))
    assert_matches_its_runtime(model, 1, (normal(1, 1, 4, 16), normal(2, 8, 7, 6), normal(2, 3, 5, 2)))


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (
            "com.microsoft.Attention<num_heads = 2, do_rotary = 1>(x, x, x)",
            "its attribute do_rotary = 1 is not supported",
        ),
        ("com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, , , , , , x)", "its input 'x' is not supported"),
        ("com.microsoft.RotaryEmbedding<rotary_embedding_dim = 4>(x, x, x, x)", "its caches are for 16"),
        ("com.microsoft.Pad(x, x)", "it is not the standard operator of that name"),
        ("com.microsoft.Irfft(x)", "IREE cannot compile this: it has no lowering"),
        ("Add(x, nothing)", "no earlier node gives its input 'nothing'"),
    ],
)
def test_what_cannot_be_compiled_is_named(node, reason):
    model = parsed(f"g (float[2, 8, 32] x) => (float[2, 8, 32] y) {{ [culprit] y = {node} }}")
    op = node.partition("(")[0].partition("<")[0]
    with pytest.raises(ValueError, match=rf"^{op} \(node culprit\) in <input>: error: [^%]*{reason}[^%]*$"):
        attnc.compile_attention(model, "cpu")


def exported(name, exporter, *marks, **options):
    return pytest.param(
        name, exporter, options, id="-".join([name, exporter, *map(str, options.values())]), marks=marks
    )


@pytest.mark.parametrize(
    ("name", "exporter", "options"),
    [
        exported("bert", "torchscript", opset_version=14),
        exported("qwen3", "dynamo", pytest.mark.slow, opset_version=23),
        *(exported(name, it, pytest.mark.slow) for name in CONFIGS for it in ("torch.export", "torchscript", "dynamo")),
    ],
)
def test_an_architecture_of_transformers(name, exporter, options, tmp_path):
    module = HiddenStates(name)
    compiled = attnc.compile_attention(module.export(exporter, tmp_path / "model.onnx", **options), "cpu")
    assert compiled.attention == ({"modernbert": 2, "t5": 3, "bart": 3}.get(name, 1), ())
    inputs = module.inputs(3, 17)
    torch.testing.assert_close(compiled(*inputs), module(*inputs).detach(), rtol=0, atol=1e-4)


@pytest.mark.slow
def test_a_pretrained_file_of_opset_11():
    path = pytest.importorskip("huggingface_hub").hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokens = RANDOM.integers(1000, 9000, (2, 12))
    assert_matches_its_runtime(path, 6, (tokens, (np.arange(12) < [[12], [7]]).astype(np.int64), 0 * tokens))
