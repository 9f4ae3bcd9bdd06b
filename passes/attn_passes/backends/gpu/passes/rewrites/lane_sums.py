"""Keeps row sums spread over the lanes of their row, so that a loop which only accumulates them needs no shuffles.

The IR allows this with `reassoc` on the `math.fma` that takes a sum, a factor and another sum.
"""

from typing import TypeGuard

from xdsl.dialects.builtin import IntegerAttr, TensorType, f32, i1
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.rewriter import Rewriter

from attn_dialect.attn.tiles import AnyOp, ReduceOp
from attn_dialect.base import name_of
from attn_dialect.gpu.encodings import encoding_as, encoding_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Mma
from attn_dialect.gpu.registers import LaneSumsOp, VoteOp, lane_sums_type
from attn_dialect.types import element_of, shape_of
from attn_passes.backends.gpu.passes.building import broadcast_to, build
from attn_passes.build.insertion import after, before, replace, upstream
from attn_passes.build.values import FLOAT_PREDICATES, constant


def spread_row_sums(kernel: KernelOp) -> None:
    ops = list(kernel.body.walk())
    accumulations = list(filter(_accumulates, ops))
    spread = dict.fromkeys(value for op in ops for value in _spread_values_of(op))
    comparisons = [op for op in ops if _asks_if_any_exceeds(op) and not spread.keys().isdisjoint(op.operands)]
    minima = [limit for op in comparisons if _is_minimum(limit := op.operands[1].owner)]
    spread |= dict.fromkeys(minimum.results[0] for minimum in minima)
    # Each of these operands takes a sum as its parts.
    takers = {(op, number) for op in accumulations for number in (0, 2)}
    takers |= {(op, number) for op in (*comparisons, *minima) for number in (0, 1)}
    takers |= {(op, number) for op in ops for number, to in _passed_on(op).items() if to in spread}
    parts = {_retyped(value) for value in spread}
    for value in [value for op in ops for value in _values_of(op) if value in parts]:
        _add_up_for(value, [use for use in value.uses if (use.operation, use.index) not in takers])
    for op in ops:
        with before(op):
            for number, operand in enumerate(op.operands):
                if (op, number) in takers and operand not in parts:
                    op.operands[number] = _shared_out(operand)
            if op in accumulations:
                op.operands[1] = broadcast_to(op.result_types[0], op.operands[1])
    for op in ops:
        if isinstance(op, ReduceOp) and op.result in parts:
            with before(op):
                replace(op, build(LaneSumsOp, op.result.type, source=op.source).results)
    for comparison in comparisons:
        _vote_on_parts(comparison)


def _values_of(op: Operation) -> list[SSAValue]:
    return [*op.results, *(op.regions[0].block.args[1:] if name_of(op) == "scf.for" else ())]


def _accumulates(op: Operation) -> bool:
    if name_of(op) != "math.fma" or "reassoc" not in str(op.properties.get("fastmath")):
        return False
    type_ = op.result_types[0]
    return len(shape_of(type_)) == 1 and element_of(type_) == f32 and isinstance(encoding_of(type_), Mma)


def _passed_on(op: Operation) -> dict[int, SSAValue]:
    """What each operand becomes, where a loop or a branch only passes it on."""
    parent = op.parent_op()
    if name_of(op) == "scf.yield" and parent is not None:
        return dict(enumerate(parent.results))
    return dict(enumerate(op.results, 3)) if name_of(op) == "scf.for" else {}


def _is_summand(value: SSAValue) -> bool:
    """Whether it goes on to be accumulated, directly or out of branches."""

    def is_summed_by(use: Use) -> bool:
        if name_of(use.operation) == "scf.yield" and name_of(use.operation.parent_op()) == "scf.if":
            return _is_summand(_passed_on(use.operation)[use.index])
        return _accumulates(use.operation) and use.index != 1

    return any(map(is_summed_by, value.uses))


def _spread_values_of(op: Operation) -> list[SSAValue]:
    if name_of(op) == "scf.for":
        pairs = zip(op.regions[0].block.args[1:], op.results, strict=True)
        return [value for pair in pairs if _is_summand(pair[0]) for value in pair]
    is_row_sum = isinstance(op, ReduceOp) and op.kind.data == "add" and len(shape_of(op.source.type)) == 2
    if name_of(op) == "scf.if" or is_row_sum:
        return [result for result in op.results if _is_summand(result)]
    return list(op.results) if _accumulates(op) else []


def _asks_if_any_exceeds(op: Operation) -> bool:
    """A sum can only exceed a limit if one of its parts exceeds its share, and attn.any may say yes too often."""
    predicate = op.properties.get("predicate")
    if name_of(op) != "arith.cmpf" or not isinstance(predicate, IntegerAttr):
        return False
    only_asks = all(isinstance(use.operation, AnyOp) for use in op.results[0].uses)
    return only_asks and predicate.value.data == FLOAT_PREDICATES["gt"]


def _is_minimum(limit: Operation | Block) -> TypeGuard[Operation]:
    """A sum that exceeds the lesser of two limits has a part that exceeds the lesser of their parts."""
    return isinstance(limit, Operation) and name_of(limit) == "arith.minnumf" and limit.results[0].has_one_use()


def _retyped(value: SSAValue) -> SSAValue:
    return Rewriter.replace_value_with_new_type(value, lane_sums_type(value.type))


def _add_up_for(parts: SSAValue, uses: list[Use]) -> None:
    """After a loop that is done once; elsewhere only where it is needed, which may be a rare branch."""
    whole = encoding_as(Mma, parts.type).tile(TensorType(f32, shape_of(parts.type)[:1]))
    loop = parts.owner if isinstance(parts.owner, Operation) and name_of(parts.owner) == "scf.for" else None
    total = None
    for use in uses:
        if total is None or loop is None:
            with before(use.operation) if loop is None else after(loop):
                total = build(ReduceOp, whole, source=parts, kind="add").result
        use.operation.operands[use.index] = total


def _shared_out(total: SSAValue) -> SSAValue:
    type_ = lane_sums_type(total.type)
    share = broadcast_to(type_, constant(1 / shape_of(type_)[1], f32).ssa)
    return upstream("arith.mulf", [broadcast_to(type_, total), share], [type_]).results[0]


def _vote_on_parts(comparison: Operation) -> None:
    parts = comparison.operand_types[0]
    flags = Rewriter.replace_value_with_new_type(comparison.results[0], encoding_as(Mma, parts).tile(parts, i1))
    for question in [use.operation for use in flags.uses]:
        with before(question):
            vote = build(VoteOp, i1, source=flags)
        vote.result.name_hint = question.results[0].name_hint
        replace(question, vote.results)
