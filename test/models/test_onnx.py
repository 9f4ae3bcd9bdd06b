"""ONNX models: the Attention operator's own cases, and a file with weights."""

import importlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as node_cases
from onnx.reference import ReferenceEvaluator

import attnc


def model_of(nodes, inputs, outputs, weights=()):
    graph = helper.make_graph(nodes, "model", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def test_every_node_case_of_attention():
    """They are compiled as one graph, in which those that need the same kernel share it."""
    importlib.import_module("onnx.backend.test.case.node.attention")  # Collecting every operator's takes a minute.
    cases = [it for it in node_cases._NodeTestCases if [node.op_type for node in it.model.graph.node] == ["Attention"]]
    assert len(cases) == 93 or not onnx.__version__.startswith("1.24")
    graphs = [onnx.compose.add_prefix_graph(case.model.graph, f"{case.name}/") for case in cases]
    parts = ([it for graph in graphs for it in getattr(graph, name)] for name in ("node", "input", "output"))
    compiled = attnc.compile_attention(model_of(*parts), "cpu")
    assert compiled.attention == (len(cases), ())
    results = iter(compiled(*(array for case in cases for array in case.data_sets[0][0])))
    for case in cases:
        for expected, got in zip(case.data_sets[0][1], results, strict=False):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), case.name
            # As in ONNX's own runner, which allows bf16 two steps.
            rtol = 2**-6 if got.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(got.astype("f4"), expected.astype("f4"), rtol, case.atol, err_msg=case.name)


def test_a_file_with_external_weights_a_dynamic_cache_and_a_spelled_out_attention(tmp_path):
    random = np.random.default_rng(0)
    weights = [numpy_helper.from_array(random.standard_normal((32, 32), np.float32) / 6, name) for name in "ab"]
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["k"]),
        helper.make_node("Attention", ["x", "k", "x", "", "past", "past"], ["y", "keys", "values"], is_causal=1),
        helper.make_node("MatMul", ["y", "b"], ["q"]),
        helper.make_node("Transpose", ["k"], ["kt"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["q", "kt"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("IsNaN", ["weights"], ["is_nan"]),
        helper.make_node("Constant", [], ["zero"], value=numpy_helper.from_array(np.zeros((), np.float32))),
        helper.make_node("Where", ["is_nan", "zero", "weights"], ["guarded"]),
        helper.make_node("MatMul", ["guarded", "x"], ["out"]),
    ]
    lengths = {"x": "new", "past": "old", "out": "new", "keys": "all"}
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 2, it, 32]) for name, it in lengths.items()]
    model = model_of(nodes, values[:2], values[2:], weights)
    reference = ReferenceEvaluator(model.SerializeToString())
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    compiled = attnc.compile_attention(tmp_path / "model.onnx", "cpu")
    assert compiled.attention == (2, ())
    for new, old in ((1, 70), (9, 3)):
        inputs = {name: random.standard_normal((1, 2, it, 32), np.float32) for name, it in (("x", new), ("past", old))}
        for got, expected in zip(compiled(**inputs), reference.run(None, inputs), strict=True):
            np.testing.assert_allclose(got, expected, atol=2e-5)


def test_unsigned_bytes_padding_that_wraps_and_an_addend_that_is_not_read():
    constants = {"three": np.uint8(3), "most": np.uint8(200), "two": np.array([2]), "pads": np.array([1, 0, 2, 3])}
    nodes = [
        helper.make_node("Attention", ["x", "x", "x"], ["attended"]),
        helper.make_node("Div", ["pixels", "three"], ["thirds"]),
        helper.make_node("Clip", ["pixels", "", "most"], ["clipped"]),
        helper.make_node("TopK", ["pixels", "two"], ["largest", "places"]),
        helper.make_node("Pad", ["matrix", "pads"], ["padded"], mode="wrap"),
        helper.make_node("Mod", ["matrix", "tiny"], ["rest"], fmod=1),
        helper.make_node("Div", ["rest", "tiny"], ["parts"]),
        helper.make_node("Log", ["matrix"], ["nans"]),
        helper.make_node("Gemm", ["matrix", "matrix", "nans"], ["square"], beta=0.0),
    ]
    x, matrix = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((1, 1, 4, 16), (4, 4)))
    pixels = np.array([5, 255, 128, 127], np.uint8)
    expected = {"thirds": pixels // 3, "clipped": pixels.clip(0, 200), "largest": [255, 128], "places": [1, 2]}
    expected |= {"padded": np.pad(matrix, ((1, 2), (0, 3)), "wrap"), "square": matrix.astype("f8") @ matrix}
    constants["tiny"] = np.float32(1e-9)
    expected["parts"] = np.fmod(matrix.astype("f8"), constants["tiny"]) / constants["tiny"]
    given = {"x": x, "pixels": pixels, "matrix": matrix}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape)
        for name, it in given.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in (*expected, "attended")]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    results = attnc.compile_attention(model_of(nodes, inputs, outputs, weights), "cpu")(**given)
    for got, (name, value) in zip(results, expected.items(), strict=False):
        np.testing.assert_allclose(got, value, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(("attribute", "value"), [("causal", 1), ("window", [3, 0]), ("softcap", -2.0)])
def test_an_attribute_that_cannot_be_honoured_is_refused(attribute, value):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 2, 8, 16]) for name in "xy")
    node = helper.make_node("Attention", ["x", "x", "x"], ["y"], **{attribute: value})
    with pytest.raises(ValueError, match=attribute):
        attnc.compile_attention(model_of([node], [x], [y]), "cpu")


@pytest.mark.parametrize(("content", "message"), [(b"", "not an ONNX model"), (b"\x3a\x7fcut", "truncated")])
def test_a_damaged_file_is_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.onnx .*{message}"):
        attnc.compile_attention(tmp_path / "model.onnx", "cpu")
