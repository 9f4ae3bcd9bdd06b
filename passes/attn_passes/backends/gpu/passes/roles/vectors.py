"""Small loads that change with each step of a loop, such as the backward pass's LSE and delta vectors.

From global memory a consumer would have to wait for them, or hold them in registers across its matmuls. So the producer
copies them ahead through a pipeline, and a consumer reads them from there at each use.
"""

from xdsl.dialects.builtin import TensorType, f32
from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, LoadOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import LoadSharedOp, ReadOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.shared import Vector
from attn_dialect.types import element_of, shape_of, tile_shape
from attn_passes.backends.gpu.passes.addresses import needs_consumers
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import Slice
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import constant_of


def vector_loads(kernel: KernelOp, tile_loads: list[LoadSharedOp]) -> list[LoadOp]:
    """Those of the first loop that loads for a matmul: one f32, or one for each column."""
    loops = (parent for load in tile_loads if (parent := load.parent_op()) and name_of(parent) == "scf.for")
    if (loop := next(loops, None)) is None:
        return []
    body = loop.regions[0].block
    small = [op for op in body.ops if isinstance(op, LoadOp) and _is_small(op) and _is_used_alone(op.result)]
    addresses = {load: Slice(kernel, load.operands) for load in small}
    return [
        load for load, part in addresses.items() if body.args[0] in part and not any(map(needs_consumers, part.ops()))
    ]


def _is_small(load: LoadOp) -> bool:
    shape = shape_of(load.result.type)
    is_one_row = not shape or (len(shape) == 2 and shape[0] == 1)
    is_plain = load.live is None and not any(shape_of(position.type) for position in load.at)
    return is_one_row and is_plain and element_of(load.result.type) == f32


def _is_used_alone(value: SSAValue) -> bool:
    """An op that reads nothing else is never put off into the next step, when the stage is gone."""

    def is_alone(op: Operation) -> bool:
        return bool(op.results) and all(other is value or constant_of(other) is not None for other in op.operands)

    return all(is_alone(use.operation) for use in value.uses)


def shared_type(load: LoadOp) -> Attribute:
    users = [use.operation for use in load.result.uses]
    starts_matmuls = bool(shape_of(load.result.type)) and all(
        isinstance(user, BroadcastOp) and all(isinstance(use.operation, MmaOp) for use in user.result.uses)
        for user in users
    )
    return Vector(copies=2 if starts_matmuls else 1).tile(TensorType(f32, tile_shape(load.result.type)))


def read_at_each_use(load: LoadOp, vector: SSAValue) -> None:
    for user in dict.fromkeys(use.operation for use in load.result.uses):
        with before(user):
            if encoding_as(Vector, vector.type).copies > 1:
                replace(user, build(ReadOp, user.result_types[0], vector=vector).results)
            else:
                read = build(ReadOp, load.result.type, vector=vector).result
                user.operands = [read if operand is load.result else operand for operand in user.operands]
