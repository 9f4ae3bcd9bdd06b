"""The elementwise ops after a matmul, such as a bias and an activation, which run on its tile before that is stored."""

from collections.abc import Callable, Mapping

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, bits_of, has_encoding, is_float, shape_of
from attn_passes.build.values import Val
from attn_passes.transforms.decompose.vectorize import vectorize
from attn_passes.transforms.recognise.elements import Loops

_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape")
_NOT_EVERYWHERE = ("math.erfc", "math.cbrt", "math.acosh")
"""The CPU back end lacks them."""
_MOST_INPUTS = 8
"""A dispatch has few bindings."""


class Epilogue:
    """Its tensors all have the matmul's columns as their last axis, and its rows as the axes before."""

    def __init__(self, matmul: Operation, order: Mapping[Operation, int]) -> None:
        """`order` numbers the ops that the program had before any was tiled."""
        self.ops = [matmul]
        """The longest run that leaves one result."""
        chain = [matmul]
        while users := {use.operation for op in chain for use in op.results[0].uses} - set(chain):
            following = min(users, key=lambda op: order.get(op, -1))
            if following not in order or following.parent is not matmul.parent or not _can_follow(following, chain):
                break
            chain.append(following)
            has_one_result = all(use.operation in chain for op in chain[:-1] for use in op.results[0].uses)
            if has_one_result and name_of(following) not in _RESHAPES:
                self.ops = list(chain)

    def inputs(self) -> list[SSAValue]:
        """The other tensors that it reads. Each has a value for each element, or one for each column."""
        loops = [op for op in self.ops[1:] if name_of(op) not in _RESHAPES]
        return [tensor for op in loops for tensor in _reads(op) if tensor.owner not in self.ops]

    def apply(self, product: Val, load: Callable[[SSAValue], Val]) -> Val:
        tiles: dict[SSAValue, Val] = {self.ops[0].results[0]: product}
        for op in self.ops[1:]:
            if name_of(op) in _RESHAPES:
                tiles[op.results[0]] = tiles[op.operands[0]]
            else:
                loaded = {tensor: load(tensor) for tensor in _reads(op) if tensor not in tiles}
                arguments = [(tiles | loaded).get(operand, Val(operand)) for operand in op.operands]
                tiles[op.results[0]] = vectorize(op.regions[0], arguments, product.shape)
        return tiles[self.ops[-1].results[0]]


def _reads(op: Operation) -> list[SSAValue]:
    """The tensors that a loop's body uses."""
    pairs = zip(op.operands, op.regions[0].block.args, strict=True)
    return [tensor for tensor, argument in pairs if argument.first_use and isinstance(tensor.type, TensorType)]


def _can_follow(op: Operation, chain: list[Operation]) -> bool:
    columns = shape_of(chain[0].result_types[0])[-1]
    if len(op.results) != 1 or len(shape := shape_of(op.result_types[0])) < 2 or shape[-1] != columns:
        return False
    if name_of(op) in _RESHAPES:
        return True
    loops = Loops.of(op)
    if not loops or loops.reduces or len(op.regions[0].block.args) != len(op.operands):
        return False
    if op.operands[-1].owner in chain and DYNAMIC in shape:
        return False  # Its sizes come from that operand.
    if sum(len(_reads(other)) - 1 for other in (*chain[1:], op) if other.regions) > _MOST_INPUTS:
        return False
    *body, _ = op.regions[0].block.ops
    types = [*op.operand_types, *(type_ for inner in body for type_ in inner.result_types)]
    if any(has_encoding(type_) or (is_float(type_) and bits_of(type_) not in (16, 32)) for type_ in types):
        return False
    is_scalar = all(_is_arithmetic(inner) for inner in body)
    is_in_line = all(_is_in_line(loops, number, chain) for number in range(len(op.operands)))
    return is_scalar and is_in_line and is_float(op.result_types[0])


def _is_arithmetic(op: Operation) -> bool:
    return name_of(op).startswith(("arith.", "math.")) and name_of(op) not in _NOT_EVERYWHERE and len(op.results) == 1


def _is_in_line(loops: Loops, number: int, chain: list[Operation]) -> bool:
    """Whether that operand is a scalar, has a value for each column, or has one for each element in the same place."""
    tensor, own, result = loops.op.operands[number], loops.maps[number], loops.maps[-1]
    if not isinstance(tensor.type, TensorType):
        return True
    shape, full = shape_of(tensor.type), shape_of(loops.op.result_types[0])
    is_in_place = shape == full and all(size == 1 or a == b for size, a, b in zip(shape, own, result, strict=True))
    is_for_columns = bool(own) and own[-1] == result[-1] and set(shape[:-1]) <= {1} and tensor.owner not in chain
    return is_in_place or is_for_columns
