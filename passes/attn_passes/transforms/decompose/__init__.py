"""--attn-decompose"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, bf16, f32
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import ROPE_OPERANDS, OnlineAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.state import FinalizeOp, MergeOp, StateOp
from attn_dialect.base import OpError
from attn_dialect.types import DYNAMIC, bits_of, element_of, shape_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.tiles import matmul
from attn_passes.build.values import Val, constant
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.decompose.backward import decompose_backward
from attn_passes.transforms.decompose.scores import score_tile, tags_of
from attn_passes.transforms.decompose.softmax import State
from attn_passes.transforms.decompose.vectorize import Vectorized, vectorize
from attn_passes.transforms.tiling import Tile
from attn_passes.transforms.tiling.regions import COLUMN, DEPTH, KEY, ROW


@dataclass(frozen=True)
class Decompose(ModulePass):
    """Expands attention on tiles into the QK matmul, the score code, the softmax update and the PV matmul.

    The config's `qk_attrs` and `pv_attrs` land on the two matmuls. What is not tiled yet is tiled first. An
    attn.attention_backward becomes its grids here, tiled and decomposed in one step.
    """

    name = "attn-decompose"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        Tile().apply(ctx, op)
        for backward in [it for it in op.walk() if isinstance(it, AttentionBackwardOp)]:
            with before(backward):
                replace(backward, decompose_backward(backward))
        for inner in [it for it in op.walk() if isinstance(it, OnlineAttentionOp | StateOp)]:
            _require_tile_form(inner)
            with before(inner):
                if isinstance(inner, OnlineAttentionOp):
                    results = _decompose_attention(inner)
                elif isinstance(inner, MergeOp):
                    results = list(State(*map(Val, inner.outs)).merge(State(*map(Val, inner.ins))))
                elif isinstance(inner, FinalizeOp):
                    results = _decompose_finalize(inner)
            replace(inner, [result.ssa for result in results])
        tidy(op)


_ATTENTION_DIMS = {
    **{"query": (ROW, DEPTH), "key": (KEY, DEPTH), "value": (KEY, COLUMN), "accumulator": (ROW, COLUMN)},
    **{"query_rope": (ROW, DEPTH), "key_rope": (KEY, DEPTH)},
    **{"scale": (), "partial": (), "max": (ROW,), "sum": (ROW,)},
}


def _require_tile_form(op: OnlineAttentionOp | StateOp) -> None:
    """Inside a grid, only what --attn-tile leaves has a meaning."""
    is_attention = isinstance(op, OnlineAttentionOp)
    for name, operand in op.indexed().items():
        wide = name.endswith(("accumulator", "output"))
        expected = _ATTENTION_DIMS.get(name) if is_attention else (0, 1) if wide else (0,)
        type_ = operand.value.type
        in_f32 = element_of(type_) == f32 or name in ("query", "key", "value", "partial", *ROPE_OPERANDS)
        if operand.dims != expected or DYNAMIC in shape_of(type_) or not in_f32 or "band" in op.attributes:
            raise OpError(op, f"is inside a grid, but its {name} is not in the form that --attn-tile gives")


def _decompose_attention(op: OnlineAttentionOp) -> list[Val]:
    query, key, value, scale = map(Val, op.ins)
    state = State(*map(Val, op.outs))
    products = matmul(query, key, None, True, tags_of(op, "qk_attrs")).named("qk")
    if op.query_rope and op.key_rope:
        products = matmul(Val(op.query_rope), Val(op.key_rope), products, True, tags_of(op, "qk_attrs")).named("qk")
    scores = score_tile(op, products, scale)
    # The weights may be rounded to V's type, or to f16 if that is narrower.
    slack = min(Tuning.of(op).rescale_slack or 0, 30 if value.element in (f32, bf16) else 15)
    gains = _gains(op, scores.tile.shape) if op.weight.blocks and bits_of(value.type) == 8 else None
    if slack and gains is None:
        state, weights = state.update_lazily(scores, slack)
    else:
        state, weights = state.update(scores, gains, in_order=op.batch_invariant is not None)
    if op.weight.blocks and gains is None:
        weights = vectorize(op.weight, [weights], weights.shape)
    accumulator = None if state.has_no_values else state.accumulator
    return [matmul(weights, value, accumulator, False, tags_of(op, "pv_attrs")).named("pv"), state.max, state.sum]


def _gains(op: OnlineAttentionOp, shape: tuple[int, ...]) -> Val:
    """What the weight region multiplies by. For 8-bit V that may be each token's scale, far below f16's range."""
    *_, end = op.weight.block.ops
    return Vectorized(op.weight, [constant(1, f32)], shape)[end.operands[0]]


def _decompose_finalize(op: FinalizeOp) -> list[Val]:
    state = State(*map(Val, op.ins))
    sinks, output_scale = (None if value is None else Val(value) for value in (op.sinks, op.output_scale))
    return list(state.finalize(sinks, output_scale))[: len(op.outs)]
