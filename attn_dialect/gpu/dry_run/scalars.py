"""Works out a kernel's scalars on demand. What comes from the host or from memory is made up."""

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from random import Random
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, IntegerType, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.gpu.copies import is_shared
from attn_dialect.gpu.encodings import encoding_of

_MOST_ITERATIONS = 1500
"""Of all loops in all warps of one sample."""
_COMPARISONS = [operator.eq, operator.ne, *[operator.lt, operator.le, operator.gt, operator.ge] * 2]
"""By MLIR's number for the predicate."""
_FIRST_UNSIGNED_COMPARISON = 6
_SIGNED: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.divsi": lambda a, b: int(a / (b or 1)),
    "arith.remsi": lambda a, b: a - b * int(a / (b or 1)),
    "arith.shrsi": lambda a, b: a >> b % 64,
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.index_cast"), int),
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    "arith.minui": min,
    "arith.maxui": max,
    "arith.divui": lambda a, b: a // (b or 1),
    "arith.remui": lambda a, b: a % (b or 1),
    "arith.shli": lambda a, b: a << b % 64,
    "arith.shrui": lambda a, b: a >> b % 64,
    **dict.fromkeys(("arith.extui", "arith.index_castui"), int),
}


class TooLong(Exception):
    """The made-up sizes would take too long to run to the end."""


class Sample:
    """One choice of all that a kernel cannot know by itself. The same question always gets the same answer."""

    def __init__(self, seed: int, largest: int) -> None:
        self._random, self._largest = Random(seed), largest
        self._answers: dict[Hashable, int] = {}
        self._iterations = 0

    def answer(self, question: Hashable, largest: int | None = None) -> int:
        if question not in self._answers:
            self._answers[question] = self._random.randint(0, largest or self._largest)
        return self._answers[question]

    def count_iteration(self) -> None:
        self._iterations += 1
        if self._iterations > _MOST_ITERATIONS:
            raise TooLong


def _bits(type_: Attribute) -> int:
    return type_.bitwidth if isinstance(type_, IntegerType) else 64


def signed(number: int, type_: Attribute) -> int:
    half = 2 ** (_bits(type_) - 1)
    return (number + half) % (2 * half) - half


class Values:
    """One warp's. A tile in shared memory has whatever value the op that took it was given."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._known: dict[Block | None, dict[SSAValue, Any]] = {}

    def enter(self, block: Block, arguments: Sequence[Any] = ()) -> None:
        self._known[block] = dict(zip(block.args, arguments, strict=False))

    def assign(self, op: Operation, results: Sequence[Any]) -> None:
        self._known.setdefault(op.parent, {}).update(zip(op.results, results, strict=True))

    def __getitem__(self, value: SSAValue) -> Any:
        if isinstance(value.type, TensorType) and not is_shared(value):
            return value if encoding_of(value.type) is None else None
        owner = value.owner
        known = self._known.setdefault(owner if isinstance(owner, Block) else owner.parent, {})
        if value not in known:
            if isinstance(owner, Block):
                known[value] = signed(self._sample.answer(value), value.type)
            elif name_of(owner) in ("scf.for", "scf.if"):
                list(self.blocks_of(owner))
            else:
                known[value] = signed(self._compute(owner, value), value.type)
        return known[value]

    def blocks_of(self, op: Operation) -> Iterator[Block]:
        """Enters each block that a loop or a branch runs. At the end, the op has its results."""
        if name_of(op) == "scf.if":
            block = op.regions[0 if self[op.operands[0]] else 1].first_block
            if block is not None:
                self.enter(block)
                yield block
                self.assign(op, self._yielded(block))
            return
        counter, stop, step, *carried = (self[operand] for operand in op.operands)
        while counter < stop:
            self._sample.count_iteration()
            self.enter(body := op.regions[0].block, [counter, *carried])
            yield body
            counter, carried = counter + step, self._yielded(body)
        self.assign(op, carried)

    def _yielded(self, block: Block) -> list[Any]:
        assert block.last_op is not None
        return [self[operand] for operand in block.last_op.operands]

    def _compute(self, op: Operation, result: SSAValue) -> int:
        name, details = name_of(op), op.properties | op.attributes
        if name == "arith.constant" and isinstance(constant := details.get("value"), IntegerAttr):
            return constant.value.data
        if any(encoding_of(type_) is not None for type_ in op.operand_types):
            return self._sample.answer(object())  # It follows from a tile, so each warp has its own.
        operands = [self[operand] for operand in op.operands]
        if name == "arith.select":
            return operands[1 if operands[0] else 2]
        if name in _SIGNED:
            return _SIGNED[name](*operands)
        if name in _UNSIGNED or name == "arith.cmpi":
            unsigned = [number % 2 ** _bits(op.operand_types[0]) for number in operands]
            if isinstance(predicate := details.get("predicate"), IntegerAttr):
                number = predicate.value.data
                return _COMPARISONS[number](*(unsigned if number >= _FIRST_UNSIGNED_COMPARISON else operands))
            return _UNSIGNED[name](*unsigned)
        return self._sample.answer((name, op.results.index(result), *details.values(), *operands))
