"""Kernels without a matmul wait for memory. They keep several loads in flight, and start before they are needed."""

from functools import partial

from xdsl.dialects.builtin import UnregisteredAttr, i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import GatherOp, LoadOp, ScatterAddOp, StoreOp, WriteOp
from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import GridDependencyOp, KernelOp, SchedulingBarrierOp
from attn_dialect.gpu.layouts import register_shape
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.gpu.passes.building import Loop, build, loop
from attn_passes.backends.gpu.passes.layouts.alignment import is_argument
from attn_passes.backends.gpu.passes.slices import Renaming, copy_op, dependents, end_of, ops_of
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.values import Val, cast, constant, elementwise, maximum, select, value_of

_GROUPS = (8, 4, 2, 1)
_REGISTERS_IN_FLIGHT = 96
_MOST_UNROLLED_OPS = 120
_WARMING_CTAS = 256
_NO_OVERFLOW = UnregisteredAttr.with_name_and_type("arith.overflow", False)("arith.overflow", False, False, "nsw")


def unroll_loops(kernel: KernelOp) -> None:
    """Runs several iterations at once, so that their loads overlap, in groups that shrink to fit the end."""
    for op in [op for op in kernel.walk() if name_of(op) == "scf.for"]:
        old = Loop.of(op)
        ops = ops_of(old.body)
        if len(ops) > _MOST_UNROLLED_OPS or any(inner.regions or isinstance(inner, WriteOp) for inner in ops):
            continue
        if not any(isinstance(inner, LoadOp | GatherOp) for inner in ops):
            continue
        registers = sum(rows * columns for rows, columns in (register_shape(value.type) for value in old.carried))
        start, step, carried = Val(old.start), Val(old.step), old.initial
        with before(op):
            for size in (size for size in _GROUPS if size == 1 or size * registers <= _REGISTERS_IN_FLIGHT):
                span = step * size
                end = start + value_of(maximum(Val(old.stop) - start + (step - 1), 0)) // span * span
                start, carried = end, loop([start.ssa, end.ssa, span.ssa], carried, partial(_group, old, size)).results
        replace(op, carried)


def _group(old: Loop, size: int, first: SSAValue, *carried: SSAValue) -> list[SSAValue]:
    ops = ops_of(old.body)
    chained = dependents(old.carried, ops)
    iterations: list[Renaming] = []
    for ahead in range(size):
        # A sum that does not overflow lets LLVM step from one address to the next.
        counter = elementwise("arith.addi", Val(first), Val(old.step) * ahead, overflowFlags=_NO_OVERFLOW)
        iterations.append({old.counter: counter.ssa})
        for op in ops:
            if op not in chained:
                copy_op(op, iterations[-1])
    build(SchedulingBarrierOp)
    values = list(carried)
    for renaming in iterations:
        renaming.update(zip(old.carried, values, strict=True))
        for op in chained:
            copy_op(op, renaming)
        values = [renaming.get(value, value) for value in old.yielded]
    return values


def launch_early(kernel: KernelOp, warms_up: bool) -> None:
    """Programmatic dependent launch.

    With `warms_up`, the first CTAs fill the instruction cache meanwhile, by running the body once with no live rows.
    """
    block = kernel.body.block
    ops = ops_of(block)
    if not warms_up or kernel.tile_per_thread or kernel.tile_per_warp or not _only_loads_results(kernel):
        with before(ops[0] if ops else end_of(block)):
            build(GridDependencyOp)
        return

    # What needs no memory, such as the divisions that place the work tile, is worked out only once.
    accesses = [op for op in ops if any(isinstance(inner, LoadOp | GatherOp | WriteOp) for inner in op.walk())]
    repeated = {*accesses, *dependents([result for op in accesses for result in op.results], ops)}
    ops = [op for op in ops if op in repeated]

    def run(round_: SSAValue) -> None:
        is_real = (Val(round_) >= 1).named("is_real")
        build(GridDependencyOp, condition=is_real.ssa)
        for op in ops:
            op.detach()
            insert(op)
        for access in [inner for op in ops for inner in op.walk() if isinstance(inner, LoadOp | StoreOp)]:
            _only_if(is_real, access)

    with before(end_of(block)):
        first_round = cast(Val(block.args[0]) >= _WARMING_CTAS, i32)
        loop([first_round.ssa, constant(2, i32).ssa, constant(1, i32).ssa], [], run)


def _only_loads_results(kernel: KernelOp) -> bool:
    """Such a kernel follows another, and can be kept from reading that one's results and from writing its own."""
    ops = list(kernel.walk())
    readers = [op for op in ops if isinstance(op, LoadOp | GatherOp) and not is_argument(op.source)]
    have_live_rows = all(isinstance(op, LoadOp) and shape_of(op.result.type) for op in readers)
    return bool(readers) and have_live_rows and not any(isinstance(op, ScatterAddOp) for op in ops)


def _only_if(condition: Val, access: LoadOp | StoreOp) -> None:
    tile = access.result if isinstance(access, LoadOp) else access.value
    operands = {name: access.clause(name) for name in access.clause_names()}
    attributes = {name: it for name, it in access.attributes.items() if name != "operandSegmentSizes"}
    with before(access):
        live = select(condition, Val(access.live) if access.live else tile_shape(tile.type)[0], 0)
        guarded: Operation = build(type(access), *access.result_types, **operands | {"live": live.ssa}, **attributes)
    replace(access, guarded.results)
