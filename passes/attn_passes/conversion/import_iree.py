"""--attn-import-iree"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BoolAttr,
    DenseArrayBase,
    IntegerType,
    ModuleOp,
    Signedness,
    SymbolRefAttr,
    TensorType,
    f32,
    i1,
    i8,
    i32,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.passes import ModulePass

from attn_dialect import verify
from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.config import entries_of
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.regions import IndexOp
from attn_dialect.attn.roles import Dims
from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import before, insert, replace, upstream
from attn_passes.build.linalg import generic, mapped, position
from attn_passes.build.tensors import empty, extract
from attn_passes.build.values import INDEX, Val, cast, constant, constant_of, elementwise
from attn_passes.conversion.iree_tuning.read import read_iree_tuning

OUR_OPS: dict[str, type[BaseAttentionOp]] = {
    "iree_linalg_ext.attention": AttentionOp,
    "iree_linalg_ext.online_attention": OnlineAttentionOp,
}
BASE_CHANGE = "attn.base_change"
"""Marks a multiplication that --attn-export-iree puts in a score region, because IREE runs that in base 2."""
MAX_CALL_DEPTH = 16


@dataclass(frozen=True)
class ImportIree(ModulePass):
    """Turns iree_linalg_ext.attention and online_attention into the attn ops.

    The score region is taken as written, in natural units, with the functions that it calls inlined.
    `iree_linalg_ext.index` counts the score's batch, M and K2 dimensions, as it does in IREE. The online op's maximum
    is converted from and to base 2, unless its config has `use_exp2 = false`. IREE's `lowering_config` and
    `compilation_info` become a `tuned_config`.
    """

    name = "attn-import-iree"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for theirs in [inner for inner in op.walk() if name_of(inner) in OUR_OPS]:
            with before(theirs):
                replace(theirs, _import(theirs))
        for ours in op.walk():
            if isinstance(ours, BaseAttentionOp):
                read_iree_tuning(ours)


def _import(theirs: Operation) -> list[SSAValue]:
    if not theirs.results or not all(isinstance(type_, TensorType) for type_ in theirs.operand_types[:3]):
        raise OpError(theirs, "works on buffers; import it before bufferization")
    count = len(theirs.results)
    ins, outs = list(theirs.operands[:-count]), list(theirs.operands[-count:])
    ins[:3] = map(_with_known_shape, ins[:3])
    ins[4:] = [_plain_mask(theirs, mask) for mask in ins[4:]]
    attributes = {key: value for key, value in (theirs.properties | theirs.attributes).items() if key != "op_name__"}
    ours = insert(
        OUR_OPS[name_of(theirs)].of(
            theirs.result_types, {**attributes}, ins=ins, outs=outs, score=attn_region([f32], lambda score: [score])
        )
    )
    verify(ours)  # The dimensions' roles, which the real region needs, mean nothing before this.
    ours.regions[0].detach_block(0).erase()
    _score_region(theirs, ours.roles().of_scores()).move_blocks(ours.regions[0])
    verify(ours)

    results: list[SSAValue] = list(ours.results)
    if isinstance(ours, OnlineAttentionOp) and entries_of(ours).get("use_exp2") != BoolAttr.from_bool(False):
        with before(ours):
            ours.operands[len(ins) + 1] = _scaled(outs[1], math.log(2))
        results[1] = _scaled(results[1], 1 / math.log(2))
    return results


def _scaled(tensor: SSAValue, factor: float) -> SSAValue:
    number = constant_of(tensor)
    if number is not None and (number == 0 or math.isinf(number)):
        return tensor
    return mapped(tensor, lambda value: value * factor)


def _with_known_shape(tensor: SSAValue) -> SSAValue:
    """Head sizes are compiled in, and `flow.tensor.dynamic_constant` only hides its shape."""
    op = tensor.owner
    if isinstance(op, Operation) and name_of(op) == "flow.tensor.dynamic_constant":
        known = Parser(Context(), str(op.properties["value"]).rpartition(" : ")[2]).parse_optional_type()
        if isinstance(known, TensorType) and known != tensor.type:
            return upstream("tensor.cast", [tensor], [known]).results[0]
    return tensor


def _plain_mask(theirs: Operation, mask: SSAValue) -> SSAValue:
    """IREE reads the lowest bit of any integer, and may pack booleans."""
    element = element_of(mask.type)
    if not isinstance(mask.type, TensorType) or not isinstance(element, IntegerType):
        return mask
    if element.signedness.data != Signedness.SIGNLESS:
        raise OpError(theirs, f"has a mask of {element}, but arith takes only signless integers")
    if element != i1:
        return mapped(mask, _lowest_bit, i1)
    if str(mask.type.encoding) != "#iree_encoding.packed_storage":
        return mask
    shape = shape_of(mask.type)
    if DYNAMIC in shape:
        raise OpError(theirs, f"has a packed mask, which needs a static shape, but got {mask.type}")
    packed = upstream(
        "flow.tensor.bitcast",
        [mask],
        [TensorType(i8, [math.ceil(math.prod(shape) / 8)])],
        operandSegmentSizes=DenseArrayBase.from_list(i32, [1, 0, 0]),
    )

    def unpack(_: Val) -> Val:
        bit = sum((position(axis) * math.prod(shape[axis + 1 :]) for axis in range(len(shape))), constant(0, INDEX))
        return _lowest_bit(elementwise("arith.shrui", extract(packed.results[0], [bit // 8]), cast(bit % 8, i8)))

    return generic([], Indexed(empty(shape, i1), tuple(range(len(shape)))), unpack)


def _lowest_bit(number: Val) -> Val:
    return elementwise("arith.trunci", number, to=i1)


def _score_region(theirs: Operation, score_dims: Dims) -> Region:
    block = theirs.regions[0].block
    if len(block.args) != 1:
        raise OpError(theirs, f"must take one score in its region, but takes {len(block.args)} arguments")

    def body(score: Val) -> list[Val]:
        argument = block.args[0]
        # A region that does nothing is not to round the score, whatever type it declares.
        unchanged = len(block.ops) == 1
        given = score if unchanged else cast(score, argument.type)
        score.ssa.name_hint = argument.name_hint
        [result] = _inline(block, [given.ssa], score_dims, depth=0)
        if not is_float(result.type) or shape_of(result.type):
            raise OpError(theirs, f"must yield a float from its region, but yields {result.type}")
        return [cast(Val(result), f32)]

    return attn_region([f32], body)


def _inline(block: Block, arguments: Iterable[SSAValue], score_dims: Dims, depth: int) -> list[SSAValue]:
    """Copies a block's code to the insertion point, and returns what it yields."""
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
    *ops, end = block.ops
    for op in ops:
        operands = [values.get(operand, operand) for operand in op.operands]
        results: Sequence[SSAValue]
        if name_of(op) == "iree_linalg_ext.index":
            results = insert(IndexOp.along(_indexed_dim(op, score_dims))).results
            results[0].name_hint = op.results[0].name_hint
        elif name_of(op) in ("func.call", "util.call"):
            if depth == MAX_CALL_DEPTH:
                raise OpError(op, f"cannot be inlined into a score region: calls nest deeper than {MAX_CALL_DEPTH}")
            results = _inline(_callee(op), operands, score_dims, depth + 1)
        elif BASE_CHANGE in op.attributes:
            results = operands[:1]
        else:
            copy = insert(op.clone(values))
            copy.location, results = op.location, copy.results
        values.update(zip(op.results, results, strict=True))
    return [values.get(operand, operand) for operand in end.operands]


def _indexed_dim(op: Operation, score_dims: Dims) -> int:
    """Past the score's dimensions IREE has no answer, and the number can only mean an iteration dimension."""
    number: int = op.properties["dim"].value.data  # type: ignore[attr-defined]
    return score_dims[number] if number < len(score_dims) else number


def _callee(call: Operation) -> Block:
    symbol = call.properties["callee"]
    scope = call.parent_op()
    while scope is not None and name_of(scope) != "builtin.module":
        scope = scope.parent_op()
    if scope is not None and isinstance(symbol, SymbolRefAttr):
        for function in scope.regions[0].ops:
            if function.properties.get("sym_name") == symbol.root_reference and len(function.regions[0].blocks) == 1:
                return function.regions[0].block
    raise OpError(call, f"cannot be inlined into a score region: {symbol} must have a body of one block")
