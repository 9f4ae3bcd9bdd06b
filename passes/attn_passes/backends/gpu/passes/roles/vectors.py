"""Small loads that change with each step of a loop, such as the backward pass's LSE and delta vectors.

From global memory a consumer would have to wait for them, or hold them in registers across its matmuls. So the producer
copies them ahead through a pipeline, and a consumer reads them from there at each use.
Addends come the same way, and wgmmas read them.
"""

from xdsl.dialects.builtin import TensorType, f32
from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.attn.tiles import LoadOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import LoadSharedOp, ReadOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.shared import Addend, Vector
from attn_dialect.types import element_of, shape_of, tile_shape
from attn_passes.backends.gpu.passes.addresses import needs_consumers
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import Slice
from attn_passes.build.insertion import before
from attn_passes.build.values import constant_of

VectorLoad = LoadOp | LoadSharedOp


def is_addend(op: Operation) -> bool:
    return isinstance(op, LoadSharedOp) and isinstance(encoding_of(op.result.type), Addend)


def vector_loads(kernel: KernelOp, tile_loads: list[LoadSharedOp]) -> list[VectorLoad]:
    """Those of the first loop that loads for a matmul: one f32, one for each column, or an addend."""
    loops = (parent for load in tile_loads if (parent := load.parent_op()) and name_of(parent) == "scf.for")
    if (loop := next(loops, None)) is None:
        return []
    body = loop.regions[0].block
    small = [op for op in body.ops if isinstance(op, LoadOp) and _is_small(op) and _is_used_alone(op.result)]
    addresses = {load: Slice(kernel, load.operands) for load in small}
    moving = [
        load for load, part in addresses.items() if body.args[0] in part and not any(map(needs_consumers, part.ops()))
    ]
    return [op for op in body.ops if isinstance(op, VectorLoad) and (op in moving or is_addend(op))]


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


def shared_type(load: VectorLoad) -> Attribute:
    tile = load.result.type
    return tile if is_addend(load) else Vector().tile(TensorType(f32, tile_shape(tile)))


def read_at_each_use(load: VectorLoad, vector: SSAValue) -> None:
    if is_addend(load):
        load.result.replace_all_uses_with(vector)
        return
    for user in dict.fromkeys(use.operation for use in load.result.uses):
        with before(user):
            read = build(ReadOp, load.result.type, vector=vector).result
        user.operands = [read if operand is load.result else operand for operand in user.operands]
