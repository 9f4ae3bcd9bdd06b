"""The scalar code that places an item. One warp runs it ahead of the others, which then only read its results."""

from collections.abc import Iterable

from xdsl.dialects.builtin import f32, i1, i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp, WriteOp
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.memory import from_memory
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import dependents, operands_within
from attn_passes.backends.kernel import Kernel

_MOST_WORDS = 32


class Header:
    def __init__(self, kernel: Kernel) -> None:
        block = kernel.grid.body.block
        self.item, self.prelude, ops = block.args[0], kernel.prelude, list(block.ops)
        tiled = [op for op in ops if not _is_scalar(op)]
        behind_tiles = {*tiled, *dependents([it for op in tiled for it in op.results], ops)}
        self.ops = [op for op in ops if op not in behind_tiles]
        self.values: list[SSAValue] = [self.item]
        """What is sent, a word each."""
        varying, needed = set(dependents([self.item], self.ops)), _operands(behind_tiles)
        spared = set()
        for op in reversed([it for it in self.ops if it in varying]):
            wanted = [result for result in op.results if result in needed]
            if all(it.type in (i1, i32, f32) for it in wanted) and len(self.values) + len(wanted) <= _MOST_WORDS:
                self.values += wanted
                spared.add(op)
            else:
                needed |= _operands([op])
        self.rest = [op for op in ops if op not in spared]
        """What every warp runs."""

    def words(self, program: Program, item: Word) -> list[Word]:
        """Those that follow the item's own number."""
        program.bind(self.item, item)
        program.run([*self.prelude, *self.ops])
        values = [program.word(value).value for value in self.values[1:]]
        return [Word(emit.bitcast(it, emit.integer(it.type.width))).to(32, signed=False) for it in values]


def from_word(word: Word, value: SSAValue) -> Word:
    return Word(from_memory(word.value, value.type))


def _is_scalar(op: Operation) -> bool:
    return bool(op.results) and not any(
        isinstance(inner, WriteOp | AnyOp) or any(shape_of(it.type) for it in inner.results) for inner in op.walk()
    )


def _operands(ops: Iterable[Operation]) -> set[SSAValue]:
    return {operand for op in ops for operand in operands_within(op)}
