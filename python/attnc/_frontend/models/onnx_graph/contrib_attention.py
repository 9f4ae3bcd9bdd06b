"""ONNX Runtime's attention operators, in terms of the standard one. See `contrib.py`."""

from itertools import accumulate, pairwise
from typing import Any

from onnx import TensorProto

from attnc._frontend.models.onnx_graph.builder import Builder
from attnc._frontend.models.onnx_graph.standard import standard_op, tensor_scatter

Optional = str | None


def attention(
    graph: Builder,
    x: str,
    weights: str,
    bias: Optional = None,
    mask: Optional = None,
    past: Optional = None,
    attention_bias: Optional = None,
    *,
    qkv_hidden_sizes: list[int] | None = None,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
) -> list[Optional]:
    projected = standard_op(graph, "MatMul", x, weights)
    q, k, v = _split(graph, projected, qkv_hidden_sizes or [graph.shape(weights)[1] // 3] * 3)
    pasts = [graph.op("Gather", past, number) for number in range(2)] if past else []
    options: dict[str, Any] = {"unidirectional": unidirectional, "scale": scale, "mask_filter_value": mask_filter_value}
    out, *present = multi_head_attention(
        graph, q, k, v, bias, mask, attention_bias, *pasts, num_heads=num_heads, **options
    )
    if graph.shape(k) != graph.shape(v):
        return [out]
    return [out, graph.op("Concat", *(graph.op("Unsqueeze", tensor, [0]) for tensor in present), axis=0)]


def multi_head_attention(
    graph: Builder,
    q: str,
    k: Optional = None,
    v: Optional = None,
    bias: Optional = None,
    mask: Optional = None,
    attention_bias: Optional = None,
    past_keys: Optional = None,
    past_values: Optional = None,
    *,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
) -> list[Any]:
    if not k:  # Q, K and V are packed, as [batch, length, heads, 3, head size].
        q, k, v = _unpacked(graph, q)
    elif not v:
        k, v = _unpacked(graph, k)
    assert k and v
    inputs = [q, k, v]
    if bias:  # Keys and values that come with their heads apart have had theirs.
        hidden = graph.shape(q)[2]
        biases = _split(graph, bias, [hidden, hidden, graph.shape(bias)[0] - 2 * hidden])
        inputs = [
            graph.op("Add", *pair) if len(graph.shape(pair[0])) == 3 else pair[0]
            for pair in zip(inputs, biases, strict=True)
        ]
    q, k, v = (_heads_first(graph, tensor, num_heads) for tensor in inputs)
    if unidirectional:  # For other lengths, ONNX Runtime's kernels for the CPU and the GPU disagree.
        graph.sizes.same(graph.shape(q)[2], graph.shape(k)[2])
    if mask:
        keys = graph.shape(k)[2] + (graph.shape(past_keys)[2] if past_keys else 0)
        hidden, shown = (graph.constant(number, like=q) for number in (mask_filter_value, 0))
        added = graph.op("Where", _is_visible(graph, mask, graph.shape(q)[0], keys), shown, hidden)
        attention_bias = graph.op("Add", added, attention_bias) if attention_bias else added
    operands = (q, k, v, attention_bias, past_keys, past_values)
    out, *present = graph.op("Attention", *operands, outputs=3, is_causal=unidirectional, scale=scale or None)
    return [_heads_joined(graph, out), *present]


def group_query_attention(
    graph: Builder,
    q: str,
    k: Optional,
    v: Optional,
    past_keys: Optional,
    past_values: Optional,
    last_positions: str,
    longest: str,
    cos: Optional = None,
    sin: Optional = None,
    positions: Optional = None,
    attention_bias: Optional = None,
    sinks: Optional = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = 0,
) -> list[Any]:
    """The past may be a preallocated cache or just long enough. Each sequence's new keys follow its own old ones."""
    heads = (num_heads, kv_num_heads, kv_num_heads)
    inputs = [q, k, v] if k else _split(graph, q, [graph.shape(q)[2] * count // sum(heads) for count in heads])
    q, k, v = (_heads_first(graph, tensor, count) for tensor, count in zip(inputs, heads, strict=True))
    batch, _, queries, _ = graph.shape(q)
    lengths = graph.op("Add", graph.op("Reshape", _as_int64(graph, last_positions), [batch]), 1)
    starts = graph.op("Max", graph.op("Sub", lengths, queries), 0)  # A first prompt may be padded on the right.
    if do_rotary:
        steps = graph.op("Range", 0, queries, 1)
        positions = positions or graph.op("Add", graph.op("Unsqueeze", starts, [1]), steps)
        q, k = (_rotated(graph, tensor, positions, cos, sin, rotary_interleaved) for tensor in (q, k))
    if past_keys and past_values:
        total = graph.op("Reshape", _as_int64(graph, longest), [1])
        k, v = (
            tensor_scatter(graph, _grown(graph, past, total), new, starts)
            for past, new in ((past_keys, k), (past_values, v))
        )
    if smooth_softmax == 1 and not sinks:
        sinks = graph.constant([0] * num_heads, like=q)
    window = {"left_window_size": local_window_size - 1} if local_window_size > 0 else {}
    operands = (q, k, v, attention_bias, None, None, graph.op("Add", starts, queries), sinks)
    out = graph.op("Attention", *operands, is_causal=1, scale=scale or None, softcap=softcap, **window)
    return [_heads_joined(graph, out), k, v]


def rotary_embedding(
    graph: Builder,
    x: str,
    positions: str,
    cos: str,
    sin: str,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> list[Optional]:
    shape, rotated_size = graph.shape(x), 2 * graph.shape(cos)[1]
    if rotary_embedding_dim not in (0, rotated_size):  # ONNX Runtime would then misread the rows of its caches.
        raise ValueError(f"its rotary_embedding_dim is {rotary_embedding_dim}, but its caches are for {rotated_size}")
    split = _heads_first(graph, x, num_heads or shape[-1] // rotated_size)
    batch, _, length, _ = graph.shape(split)
    if len(graph.shape(positions)) < 2:  # It is where every sequence starts.
        positions = graph.op("Expand", graph.op("Add", positions, graph.op("Range", 0, length, 1)), [batch, length])
    rotated = _rotated(graph, split, positions, cos, sin, interleaved)
    return [rotated if len(shape) == 4 else _heads_joined(graph, rotated)]


def _rotated(graph: Builder, x: str, positions: Any, cos: Any, sin: Any, interleaved: int) -> str:
    size = int(2 * graph.shape(cos)[1])
    return standard_op(
        graph, "RotaryEmbedding", x, cos, sin, positions, interleaved=interleaved, rotary_embedding_dim=size
    )


def _as_int64(graph: Builder, tensor: str) -> Any:
    return graph.op("Cast", tensor, to=TensorProto.INT64)


def _split(graph: Builder, tensor: str, sizes: list[Any]) -> list[Any]:
    return [graph.op("Slice", tensor, [start], [end], [-1]) for start, end in pairwise([0, *accumulate(sizes)])]


def _unpacked(graph: Builder, packed: str) -> list[Any]:
    batch, length, heads, parts, size = graph.shape(packed)
    return [
        graph.op("Reshape", graph.op("Gather", packed, part, axis=3), [batch, length, heads * size])
        for part in range(parts)
    ]


def _heads_first(graph: Builder, tensor: Any, heads: int) -> Any:
    if len(shape := graph.shape(tensor)) == 4:
        return tensor
    return graph.op("Transpose", graph.op("Reshape", tensor, [*shape[:2], heads, shape[2] // heads]), perm=[0, 2, 1, 3])


def _heads_joined(graph: Builder, tensor: str) -> Any:
    batch, heads, length, size = graph.shape(tensor)
    return graph.op("Reshape", graph.op("Transpose", tensor, perm=[0, 2, 1, 3]), [batch, length, heads * size])


def _is_visible(graph: Builder, mask: str, batch: Any, keys: Any) -> Any:
    """From a length for each sequence, or from ones and zeros for each key or for each score."""
    shape, mask = graph.shape(mask), _as_int64(graph, mask)
    if len(shape) > 3:
        raise ValueError("its mask has four axes, which is not supported")
    graph.sizes.same(shape[0], batch)
    if len(shape) == 1:
        return graph.op("Less", graph.op("Range", 0, keys, 1), graph.op("Unsqueeze", mask, [1, 2, 3]))
    graph.sizes.same(shape[-1], keys)
    return graph.op("Greater", graph.op("Unsqueeze", mask, [1, 2][: 4 - len(shape)]), 0)


def _grown(graph: Builder, cache: str, total: str) -> Any:
    """With zeros after it, if it is shorter than `total`."""
    batch, heads, length, size = graph.shape(cache)
    missing = graph.op("Max", graph.op("Sub", total, length), 0)
    shape = graph.op("Concat", [batch, heads], missing, [size], axis=0)
    return graph.op("Concat", cache, graph.op("Expand", graph.constant(0, like=cache), shape), axis=2)
