"""The two ways in which a kernel receives its buffers and scalars.

Standalone: a pointer for each buffer, then 32-bit words: each buffer's dynamic sizes past its first axis, then each
scalar (two words, low first, if it has 64 bits). Buffers are contiguous.

Direct: 64-bit words: each buffer's address, then each scalar in its word's low bytes, then each buffer's strides in
elements.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.tiles import BaseGridOp
from attn_dialect.types import DYNAMIC, bits_of, bytes_of, element_of, shape_of
from attn_passes.backends.emit import Word, advance, bitcast, create, integer, machine_type
from attn_passes.backends.kernel import Convention, Kernel


@dataclass(frozen=True)
class Buffer:
    pointer: ir.Value
    strides: Sequence[Word | int]
    """In elements, 64 bits wide; an int where it is known."""
    element: Attribute

    def offset(self, positions: Sequence[Word | int]) -> Word:
        """In bytes. Positions are 32-bit, their products are not."""
        total = Word(0, 64)
        for position, stride in zip(positions, self.strides, strict=True):
            if not isinstance(position, int) or position:
                total += Word(position).to(64) * (stride * bytes_of(self.element))
        return total

    def address(self, positions: Sequence[Word | int]) -> ir.Value:
        return advance(self.pointer, self.offset(positions))


@dataclass(frozen=True)
class Arguments:
    buffers: dict[SSAValue, Buffer]
    scalars: dict[SSAValue, ir.Value]


def word_count(kernel: Kernel, convention: Convention) -> int:
    shapes = [shape_of(buffer.type) for buffer in kernel.buffers]
    if convention.direct:
        return len(shapes) + len(kernel.scalars) + sum(map(len, shapes))
    return sum(it[1:].count(DYNAMIC) for it in shapes) + sum(1 + (bits_of(it.type) > 32) for it in kernel.scalars)


def read_standalone(kernel: Kernel, pointers: Sequence[ir.Value], words: Iterator[ir.Value]) -> Arguments:
    buffers = {}
    for tensor, pointer in zip(kernel.buffers, pointers, strict=True):
        shape = shape_of(tensor.type)
        inner_sizes: list[Word | int] = [Word(next(words)).to(64) if it == DYNAMIC else it for it in shape[1:]]
        strides: list[Word | int] = [1] * len(shape)
        for axis in reversed(range(len(inner_sizes))):
            strides[axis] = strides[axis + 1] * inner_sizes[axis]
        buffers[tensor] = Buffer(pointer, strides, element_of(tensor.type))
    scalars = {}
    for scalar in kernel.scalars:
        word = Word(next(words))
        if bits_of(scalar.type) > 32:
            word = word.to(64, signed=False) | Word(next(words)).to(64) << 32
        scalars[scalar] = _from_low_bits(word, scalar.type)
    return Arguments(buffers, scalars)


def read_direct(kernel: Kernel, convention: Convention, pointer_type: ir.Type, words: Iterator[ir.Value]) -> Arguments:
    pointers = [create("llvm.inttoptr", [next(words)], [pointer_type]).result for _ in kernel.buffers]
    scalars = {scalar: _from_low_bits(Word(next(words)), scalar.type) for scalar in kernel.scalars}
    buffers = {}
    for tensor, pointer in zip(kernel.buffers, pointers, strict=True):
        strides: list[Word | int] = [Word(next(words)) for _ in shape_of(tensor.type)]
        if strides and tensor not in convention.strided:
            strides[-1] = 1
        # Another grid's result is contiguous.
        if isinstance(tensor.owner, BaseGridOp) and len(strides) > 1 and shape_of(tensor.type)[-1] != DYNAMIC:
            strides[-2] = shape_of(tensor.type)[-1]
        buffers[tensor] = Buffer(pointer, strides, element_of(tensor.type))
    return Arguments(buffers, scalars)


def _from_low_bits(word: Word, type_: Attribute) -> ir.Value:
    bits = word.to(bits_of(type_)).value
    return bits if machine_type(type_) == integer(bits_of(type_)) else bitcast(bits, machine_type(type_))
