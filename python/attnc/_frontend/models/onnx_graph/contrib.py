"""ONNX Runtime's own operators, as its optimiser and its model builder write them, in terms of standard ones.

Each function takes the node's inputs in order and its attributes by name. What it has no parameter for is refused.
"""

import inspect
from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper

from attnc._frontend.models.onnx_graph import contrib_attention
from attnc._frontend.models.onnx_graph.builder import Builder, attributes_of
from attnc._frontend.models.onnx_graph.standard import give, standard_op

_DOMAIN = "com.microsoft"
_MISPLACED = ("SimplifiedLayerNormalization", "LayerNormalization")
"""ONNX Runtime puts these in the standard domain, even of an opset that lacks them."""
_UNUSED = {"k_quant_type": b"NONE", "v_quant_type": b"NONE", "stash_type": 1, "scale": 1.0, "causal": 1}
"""With this value, or else with 0, an attribute asks for nothing."""

Results = list[str | None]


def move_to_their_domain(model: onnx.ModelProto) -> None:
    """onnx's converter would stop at them."""
    versions = {opset.domain: opset.version for opset in model.opset_import}
    for node in model.graph.node:
        if not node.domain and node.op_type in _MISPLACED and not onnx.defs.has(node.op_type, versions.get("", 1)):
            node.domain = _DOMAIN
    if _DOMAIN not in versions:
        model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))


def add_foreign(graph: Builder, node: onnx.NodeProto, used: set[str]) -> None:
    if node.domain != _DOMAIN or node.op_type not in _OPERATORS:
        if onnx.defs.has(node.op_type):  # IREE's importer drops the domain.
            raise ValueError("it is not the standard operator of that name")
        graph.add(node, graph.opset)
        return
    function = _OPERATORS[node.op_type]
    parameters = list(inspect.signature(function).parameters.values())[1:]
    input_count = sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters)
    attributes = {}
    for name, value in attributes_of(node).items():
        if name in (parameter.name for parameter in parameters[input_count:]):
            attributes[name] = value
        elif value != _UNUSED.get(name, 0):
            raise ValueError(f"its attribute {name} = {value!r} is not supported")
    if extra := next(filter(None, node.input[input_count:]), None):
        raise ValueError(f"its input {extra!r} is not supported")
    results = function(graph, *(name or None for name in node.input[:input_count]), **attributes)
    for number, name in enumerate(node.output):
        if name in used and not any(results[number : number + 1]):
            raise ValueError(f"its output {name!r} is not supported")
    give(graph, node, results)


def _sum(graph: Builder, first: str, *others: str | None) -> str:
    for other in filter(None, others):
        first = graph.op("Add", first, other)
    return first


def _layer_norm(
    graph: Builder, x: str, gamma: str, beta: str | None = None, *, axis: int = -1, epsilon: float = 1e-5
) -> Results:
    return [graph.op("LayerNormalization", x, gamma, *filter(None, [beta]), axis=axis, epsilon=epsilon)]


def _rms_norm(graph: Builder, x: str, gamma: str, *, axis: int = -1, epsilon: float = 1e-5) -> Results:
    return [standard_op(graph, "RMSNormalization", x, gamma, axis=axis, epsilon=epsilon)]


def _skip_layer_norm(
    graph: Builder,
    x: str,
    skip: str,
    gamma: str,
    beta: str | None = None,
    bias: str | None = None,
    *,
    epsilon: float = 1e-12,
) -> Results:
    total = _sum(graph, x, skip, bias)
    return [*_layer_norm(graph, total, gamma, beta, epsilon=epsilon), None, None, total]


def _skip_rms_norm(
    graph: Builder, x: str, skip: str, gamma: str, bias: str | None = None, *, epsilon: float = 1e-12
) -> Results:
    total = _sum(graph, x, skip, bias)
    return [*_rms_norm(graph, total, gamma, epsilon=epsilon), None, None, total]


def _embed_layer_norm(
    graph: Builder,
    tokens: str,
    segments: str | None,
    token_table: str,
    position_table: str,
    segment_table: str | None,
    gamma: str,
    beta: str,
    mask: str | None = None,
    positions: str | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Results:
    positions = positions or graph.op("Range", 0, graph.shape(tokens)[1], 1)
    lookups = ((token_table, tokens), (position_table, positions), (segment_table, segments))
    total = _sum(graph, *(graph.op("Gather", table, indices) for table, indices in lookups if table and indices))
    lengths = graph.op("ReduceSum", mask, [1], keepdims=0) if mask else None
    return [*_layer_norm(graph, total, gamma, beta, epsilon=epsilon), lengths, total]


def _gelu(graph: Builder, x: str, bias: str | None = None) -> Results:
    return [standard_op(graph, "Gelu", _sum(graph, x, bias))]


def _fast_gelu(graph: Builder, x: str, bias: str | None = None) -> Results:
    return [standard_op(graph, "Gelu", _sum(graph, x, bias), approximate="tanh")]


def _quick_gelu(graph: Builder, x: str, *, alpha: float = 1.702) -> Results:
    return [standard_op(graph, "Swish", x, alpha=alpha)]


def _fused_matmul(graph: Builder, a: str, b: str, *, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Results:
    def transposed(tensor: str) -> Any:
        *leading, rows, columns = range(len(graph.shape(tensor)))
        return graph.op("Transpose", tensor, perm=[*leading, columns, rows])

    product = standard_op(graph, "MatMul", transposed(a) if transA else a, transposed(b) if transB else b)
    return [graph.op("Mul", product, graph.constant(alpha, like=a))]


_OPERATORS: dict[str, Callable[..., Results]] = {
    "Attention": contrib_attention.attention,
    "BiasGelu": _gelu,
    "EmbedLayerNormalization": _embed_layer_norm,
    "FastGelu": _fast_gelu,
    "FusedMatMul": _fused_matmul,
    "Gelu": _gelu,
    "GroupQueryAttention": contrib_attention.group_query_attention,
    "LayerNormalization": _layer_norm,
    "MultiHeadAttention": contrib_attention.multi_head_attention,
    "QuickGelu": _quick_gelu,
    "RotaryEmbedding": contrib_attention.rotary_embedding,
    "SimplifiedLayerNormalization": _rms_norm,
    "SkipLayerNormalization": _skip_layer_norm,
    "SkipSimplifiedLayerNormalization": _skip_rms_norm,
}
