"""--attn-convert-to-online"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import Region, SSAValue
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import RESULTS, AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.indexed import indexing_maps
from attn_dialect.attn.roles import Dims
from attn_dialect.attn.state import FinalizeOp
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.tensors import filled, size_along
from attn_passes.build.values import Int, constant_of
from attn_passes.transforms.cleanup import tidy

EMPTY_STATE = (0.0, -math.inf, 0.0)
"""The accumulator, max and sum before any key."""


@dataclass(frozen=True)
class ConvertToOnline(ModulePass):
    """Rewrites attn.attention as attn.online_attention from an empty state, followed by attn.finalize."""

    name = "attn-convert-to-online"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if plain := [inner for inner in op.walk() if isinstance(inner, AttentionOp)]:
            for attention in plain:
                with before(attention):
                    convert_to_online(attention)
            tidy(op)


def starts_empty(op: BaseAttentionOp) -> bool:
    """Whether the IR shows that an online op's state has no keys in it yet."""
    return tuple(map(constant_of, op.clause("outs"))) == EMPTY_STATE


def convert_to_online(op: AttentionOp) -> None:
    operands, columns = op.indexed(), op.roles().n
    out_dims = operands["output"].dims
    row_dims = tuple(dim for dim in out_dims if dim not in columns)
    state_dims = [out_dims, row_dims, row_dims]
    online = restart_online(op, op.rank, state_dims, {dim: size_along(op, dim) for dim in out_dims})

    rest = [operands[name].dims for name in ("sinks", "output_scale", *RESULTS) if name in operands]
    maps = indexing_maps(len(out_dims), [tuple(map(out_dims.index, dims)) for dims in (*state_dims, *rest)])
    finalize = FinalizeOp.of(
        op.result_types,
        {"indexing_maps": maps},
        ins=online.results,
        sinks=op.sinks,
        output_scale=op.output_scale,
        outs=op.outs,
    )
    replace(op, insert(finalize).results)


def restart_online(
    op: BaseAttentionOp, rank: int, state_dims: Sequence[Dims], sizes: dict[int, Int]
) -> OnlineAttentionOp:
    """An online op with `op`'s inputs, attributes and regions, that starts from an empty state."""
    state: list[SSAValue] = [
        filled([sizes[dim] for dim in dims], number, f32) for dims, number in zip(state_dims, EMPTY_STATE, strict=True)
    ]
    inputs = {name: op.clause(name) for name in op.clause_names() if name not in ("sinks", "output_scale", "outs")}
    input_dims = [operand.dims for operand in op.indexed().values()][: sum(map(len, inputs.values()))]
    attributes = {key: value for key, value in op.attributes.items() if key != "operandSegmentSizes"}
    regions = {name: Region() for name in op.region_names()}
    for old, new in zip(op.regions, regions.values(), strict=True):
        old.move_blocks(new)
    online = OnlineAttentionOp.of(
        [value.type for value in state],
        {**attributes, "indexing_maps": indexing_maps(rank, [*input_dims, *state_dims])},
        outs=state,
        **inputs,
        **regions,
    )
    return insert(online)
