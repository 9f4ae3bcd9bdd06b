"""ONNX Runtime on the CPU: the standard's Attention op, and its own MultiHeadAttention."""

from functools import partial
from typing import Any

import onnxruntime
from onnx import helper

from attn_tools.bench.case import DenseCase, Entry, Unsupported

OPSETS = {"": 23, "com.microsoft": 1}


def standard(case: DenseCase) -> Entry:
    _refuse_what_neither_has(case)
    call = _run("Attention", "", [case.q, case.k, case.v], is_causal=case.workload.causal)
    return Entry(call, lambda results: results[0])


def multi_head(case: DenseCase) -> Entry:
    w = case.workload
    _refuse_what_neither_has(case)
    if w.q_heads != w.kv_heads or w.dtype != "f32":
        raise Unsupported("no grouped heads or f16")
    inputs = [array.reshape(*array.shape[:2], -1) for array in case.by_token()]
    call = _run("MultiHeadAttention", "com.microsoft", inputs, num_heads=w.q_heads, unidirectional=w.causal)
    return Entry(call, lambda results: case.from_tokens(results[0]))


def _refuse_what_neither_has(case: DenseCase) -> None:
    w = case.workload
    case.accept_only()
    if w.dtype == "bf16":
        raise Unsupported("no bf16")
    if w.causal and w.q_len != w.kv_len:
        raise Unsupported("no causal mask aligned at the last key")


def _run(op: str, domain: str, inputs: list[Any], **attributes: int) -> partial[Any]:
    feeds = dict(zip("qkv", inputs, strict=True))
    type_ = helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), ["out"], domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info(name, type_, array.shape) for name, array in feeds.items()],
        [helper.make_tensor_value_info("out", type_, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*it) for it in OPSETS.items()], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return partial(session.run, None, feeds)
