"""ONNX's Attention operator, of opsets 23 to 25."""

import math
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, TensorType, f32, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from attn_dialect import AttentionOp, IndexOp
from attn_dialect.attn.indexed import Indexed
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert, upstream
from attn_passes.build.linalg import generic, mapped, position, sizes_of
from attn_passes.build.tensors import empty, extract, filled, size_of
from attn_passes.build.values import Int, Val, cast, compare, constant, elementwise, minimum, select, value_of
from attn_passes.transforms.fold.reshapes import collapsed, expanded
from attnc._frontend.checks import mismatch
from attnc._frontend.models.lowering.attend import attend
from attnc._frontend.models.lowering.torch_attention import take_ops

_BATCH, _HEAD, _QUERY, _KEY = _SCORES = (0, 1, 2, 3)
_SWAPPED = (0, 2, 1, 3)
_ATTRIBUTES = (
    "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
    "softmax_precision"
)


def take_onnx_attention(module: ModuleOp) -> None:
    take_ops(module, {"onnx.Attention": _attention})


@dataclass(frozen=True)
class _Reach:
    """A query sees the keys from `left` before its position to `right` after it. Its position is its number, plus the
    past's length, or plus its sequence's live keys less the number of queries."""

    left: int | None
    right: int | None
    past: Int
    queries: Int
    kv_lens: SSAValue | None

    def as_options(self, keys: Int) -> dict[str, Any] | None:
        """None if no band is known to say the same."""
        window = (self.left, self.right)
        if self.kv_lens is not None or window == (None, None):
            return {"window": window}
        if isinstance(keys, int) and isinstance(self.past, int) and keys - self.past == self.queries:
            return {"window": window}
        if self.past == 0 and self.right == 0:
            return {"window": window, "causal": "top_left"}
        return None

    def sees(self, batch: Val, query: Val, key: Val) -> Val:
        sees, position = constant(True, i1), query + self.past
        if self.kv_lens is not None:
            live = cast(extract(self.kv_lens, [batch]), i32)
            sees, position = key < live, query + live - self.queries
        if self.left is not None:
            sees &= position - key <= self.left
        return sees if self.right is None else sees & (key - position <= self.right)


def _attention(
    op: Operation, q: SSAValue, k: SSAValue, v: SSAValue, *optional: SSAValue | None
) -> list[SSAValue | None]:
    # The sinks are no part of the standard. They come from ONNX Runtime's GroupQueryAttention.
    mask, past_k, past_v, kv_lens, sinks = (*optional, *[None] * 5)[:5]
    settings = _settings(op, _ATTRIBUTES)
    if (past_k is None) != (past_v is None) or (past_k is not None and kv_lens is not None):
        raise ValueError("past_key and past_value come together, and not with nonpad_kv_seqlen")
    is_flat = len(shape_of(q.type)) == 3
    if is_flat:
        q = _heads_first(q, settings.get("q_num_heads"), "q_num_heads")
        k, v = (_heads_first(it, settings.get("kv_num_heads"), "kv_num_heads") for it in (k, v))
    if past_k is not None and past_v is not None:
        k, v = _appended(past_k, k), _appended(past_v, v)
    left, right = (size if (size := settings.get(f"{it}_window_size", -1)) >= 0 else None for it in ("left", "right"))
    past = 0 if past_k is None else size_of(past_k, 2)
    reach = _Reach(
        left and min(left, 2**30),
        0 if settings.get("is_causal") else right and min(right, 2**30),
        past,
        size_of(q, 2),
        kv_lens,
    )
    mask = None if mask is None else _for_all_keys(mask, k)
    scale = settings.get("scale", max(shape_of(q.type)[-1], shape_of(k.type)[-1], 1) ** -0.5)
    softcap = settings.get("softcap") or None

    arrays = {name: it for name, it in (("mask", mask), ("kv_lens", kv_lens), ("sinks", sinks)) if it is not None}
    band = reach.as_options(size_of(k, 2))
    [out] = attend(q, k, v, arrays, {}, scale=scale, softcap=softcap, **band or {})
    if band is None:
        _hide_keys(out, reach)
    scores = None
    if len(op.results) > 3 and op.results[3].first_use is not None:
        scores = _score_matrix(q, k, mask, reach, scale, softcap, settings.get("qk_matmul_output_mode", 0))
    return [collapsed(_swapped(out), [[0], [1], [2, 3]]) if is_flat else out, k, v, scores]


def _settings(op: Operation, known: str) -> dict[str, Any]:
    prefix = "torch.onnx."
    attributes = {name.removeprefix(prefix): it for name, it in op.attributes.items() if name.startswith(prefix)}
    if unknown := attributes.keys() - known.split():
        raise ValueError(f"attnc does not know its attribute {min(unknown)}")
    return {name: attribute.value.data for name, attribute in attributes.items()}  # type: ignore[attr-defined]


def _swapped(tensor: SSAValue) -> SSAValue:
    out = empty(sizes_of(tensor, _SWAPPED), element_of(tensor.type))
    return generic([Indexed(tensor, _SWAPPED)], Indexed(out, _SCORES), lambda value, _: value)


def _heads_first(tensor: SSAValue, heads: int | None, name: str) -> SSAValue:
    hidden = shape_of(tensor.type)[-1]
    if not heads or hidden == DYNAMIC or hidden % heads:
        raise ValueError(mismatch(name, heads, f"a divisor of a static last axis of {tensor.type}"))
    return _swapped(expanded(tensor, {2: [heads, hidden // heads]}))


def _appended(past: SSAValue, new: SSAValue) -> SSAValue:
    pairs = list(zip(shape_of(past.type), shape_of(new.type), strict=True))
    shape = list(map(max, pairs))
    shape[2] = DYNAMIC if DYNAMIC in pairs[2] else sum(pairs[2])
    type_ = TensorType(element_of(new.type), shape)
    return upstream("tensor.concat", [past, new], [type_], dim=IntegerAttr(2, i64)).results[0]


def _for_all_keys(mask: SSAValue, k: SSAValue) -> SSAValue:
    """A mask may stop short of the last keys, which hides them."""
    if element_of(mask.type) != i1 and not is_float(mask.type):
        mask = mapped(mask, lambda it: cast(it, f32), f32)
    shape, element = shape_of(mask.type), element_of(mask.type)
    if not shape or DYNAMIC != shape[-1] == shape_of(k.type)[2]:
        return mask
    dims, length = tuple(range(len(shape))), value_of(size_of(mask, len(shape) - 1))

    def padded(_: Val) -> Val:
        *others, key = (cast(position(dim), i32) for dim in dims)
        return select(
            key < length, extract(mask, [*others, minimum(key, length - 1)]), 0 if element == i1 else -math.inf
        )

    return generic([], Indexed(empty([*sizes_of(mask, dims[:-1]), *sizes_of(k, [2])], element), dims), padded)


def _hide_keys(out: SSAValue, reach: _Reach) -> None:
    op = out.owner if isinstance(out.owner, AttentionOp) else out.owner.operands[0].owner  # type: ignore[union-attr]
    assert isinstance(op, AttentionOp)

    def visible() -> list[Val]:
        return [reach.sees(*(cast(Val(insert(IndexOp.along(it or 0)).result), i32) for it in (0, *op.position_dims())))]

    attn_region([], visible).move_blocks(op.visible)


def _score_matrix(
    q: SSAValue, k: SSAValue, mask: SSAValue | None, reach: _Reach, scale: float, softcap: float | None, mode: int
) -> SSAValue:
    """The fourth output, unfused: the scores after scaling (mode 0), the soft-cap, the masks or the softmax (3)."""
    sizes = [*sizes_of(q, range(3)), *sizes_of(k, [2])]
    kv_heads, heads = shape_of(k.type)[1], shape_of(q.type)[1]
    group = 1 if DYNAMIC in (heads, kv_heads) else heads // kv_heads

    def product(query: Val, total: Val) -> Val:
        key = extract(k, [position(_BATCH), position(_HEAD) // group, position(_KEY), position(4)])
        return total + cast(query, f32) * cast(key, f32)

    def score(value: Val) -> Val:
        value *= scale
        if mode >= 1 and softcap:
            value = elementwise("math.tanh", value / softcap) * softcap
        if mode < 2:
            return value
        sees = reach.sees(*(cast(position(dim), i32) for dim in (_BATCH, _QUERY, _KEY)))
        if mask is not None:
            shape = shape_of(mask.type)
            entry = extract(mask, [0 if size == 1 else position(4 - len(shape) + it) for it, size in enumerate(shape)])
            sees, value = (sees & entry, value) if entry.type == i1 else (sees, value + cast(entry, f32))
        return select(sees, value, -math.inf)

    scores = mapped(generic([Indexed(q, (0, 1, 2, 4))], Indexed(filled(sizes, 0, f32), _SCORES), product), score)
    return mapped(
        _softmax(scores) if mode == 3 else scores, lambda it: cast(it, element_of(q.type)), element_of(q.type)
    )


def _softmax(scores: SSAValue) -> SSAValue:
    """A row that is -inf throughout gives zeros."""
    sizes, rows, each = sizes_of(scores), _SCORES[:3], Indexed(scores, _SCORES)

    def power(score: Val, largest: Val) -> Val:
        return select(compare("eq", largest, -math.inf), 0.0, elementwise("math.exp", score - largest))

    def over_keys(inputs: list[Indexed], start: float, body: Any) -> Indexed:
        return Indexed(generic(inputs, Indexed(filled(sizes[:3], start, f32), rows), body), rows)

    largest = over_keys([each], -math.inf, lambda *pair: elementwise("arith.maximumf", *pair))
    total = over_keys([each, largest], 0, lambda score, most, total: total + power(score, most))
    return generic(
        [each, largest, total],
        Indexed(empty(sizes, f32), _SCORES),
        lambda score, most, total, _: power(score, most) / select(compare("eq", total, 0), 1.0, total),
    )
