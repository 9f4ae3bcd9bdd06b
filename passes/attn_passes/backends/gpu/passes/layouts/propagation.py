"""Gives every tile in registers a layout.

A matmul's result keeps its instruction's layout through elementwise ops, loops and branches, so that an accumulator
never moves. Every other tile has the kernel's own, and is converted for the ops that need it in another.
"""

from collections.abc import Iterator

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.attn.tiles import BroadcastOp, IotaOp, MatmulOp, ReduceOp, WriteOp
from attn_dialect.base import name_of
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Layout, Mma, Striped
from attn_dialect.gpu.registers import ConvertLayoutOp
from attn_dialect.types import tile_shape
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.gpu.passes.building import broadcast_to, build, in_layout
from attn_passes.backends.gpu.passes.layouts.plan import Plan
from attn_passes.backends.gpu.passes.slices import Slice, copy_op, effects_in
from attn_passes.build.insertion import before


def assign_register_layouts(kernel: KernelOp, plan: Plan) -> None:
    ops = list(kernel.body.walk())
    layouts = _follow_results(ops, plan)
    wanted = [(op, _wanted_layouts(op, layouts, plan)) for op in ops]
    layouts |= _address_layouts(kernel, ops, plan)
    for op in ops:
        values = [
            *op.results,
            *(argument for region in op.regions for block in region.blocks for argument in block.args),
        ]
        for value in values:
            if isinstance(value.type, TensorType):
                Rewriter.replace_value_with_new_type(value, layouts.get(value, plan.layout).tile(value.type))
    for op, of_operands in wanted:
        with before(op):
            for number, layout in of_operands.items():
                op.operands[number] = converted(op.operands[number], layout)


def _address_layouts(kernel: KernelOp, ops: list[Operation], plan: Plan) -> dict[SSAValue, Layout]:
    """For the tiles that only address a matmul's second tile, such as its pages. Those have other rows."""
    others = [
        result
        for op in ops
        if op not in plan.placements
        for result in op.results
        if (rows := tile_shape(result.type)[0]) > 1
        and plan.layout.row_offsets(rows) is None
        and op not in plan.placements
    ]
    if not others:
        return {}
    computed = Slice(kernel, effects_in(kernel), lambda value: value.owner in plan.placements)
    striped = Striped(warps=plan.layout.warps, warp_size=plan.layout.warp_size)
    return {value: striped for value in others if value not in computed and value not in computed.given}


def _follow_results(ops: list[Operation], plan: Plan) -> dict[SSAValue, Layout]:
    """The values whose layout is not the kernel's own."""
    layouts: dict[SSAValue, Layout] = {
        matmul.result: product.operand.mma
        for matmul, product in plan.products.items()
        if product.operand.mma != plan.layout
    }
    flows = [flow for op in ops for flow in _flows(op)] if layouts else []
    while reached := {to: layouts[source] for source, to in flows if source in layouts and to not in layouts}:
        layouts |= reached
    return layouts


def _flows(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """Pairs of values of which the second takes its layout from the first."""
    parent = op.parent_op()
    if is_elementwise(op) or isinstance(op, ReduceOp):
        yield from ((operand, op.results[0]) for operand in op.operands)
    elif name_of(op) == "scf.yield" and parent is not None:
        yield from zip(op.operands, parent.results, strict=True)
    elif name_of(op) == "scf.for":
        for pair in zip(op.results, op.regions[0].block.args[1:], strict=True):
            yield from (pair, pair[::-1])


def _wanted_layouts(op: Operation, layouts: dict[SSAValue, Layout], plan: Plan) -> dict[int, Layout]:
    """By the operand's number. Empty where all tiles have one layout anyway."""
    parent = op.parent_op()
    if not layouts or parent is None or op in plan.placements:
        return {}
    if isinstance(op, MatmulOp):
        is_loaded = op.ins[0].owner in plan.placements
        numbers = [number for number in range(len(op.operands)) if number == 2 or (number == 0 and not is_loaded)]
        return dict.fromkeys(numbers, plan.products[op].operand.mma)
    if name_of(op) == "scf.yield":
        deciding = dict(enumerate(parent.results))
    elif name_of(op) == "scf.for":
        deciding = dict(enumerate(op.results, 3))
    else:
        leader = op.value if isinstance(op, WriteOp) else op.results[0] if op.results else None
        deciding = dict.fromkeys(range(len(op.operands)), leader) if leader else {}  # type: ignore[arg-type]
    return {number: layouts.get(value, plan.layout) for number, value in deciding.items()}


def converted(value: SSAValue, layout: Layout) -> SSAValue:
    """What is cheap to make again is made again instead."""
    owner = value.owner
    if not isinstance(encoding_of(value.type), Mma) or value.type == layout.tile(value.type):
        return value
    if isinstance(owner, BroadcastOp):
        return broadcast_to(layout.tile(value.type), converted(owner.source, layout))
    if isinstance(owner, IotaOp):
        return copy_op(owner, {}, retype=in_layout(layout)).results[0]
    return build(ConvertLayoutOp, layout.tile(value.type), source=value).result
