"""What a vendor supplies beyond its `Isa`: the matrix instructions, and any faster ways to feed them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from iree.compiler import ir

from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.isa import Isa
from attn_passes.backends.gpu.staged.instructions import Instruction
from attn_passes.backends.gpu.staged.reads import Reads

Registers = Sequence[ir.Value]


class Unit(ABC):
    reads = Reads

    def __init__(self, isa: Isa) -> None:
        self.isa = isa

    @abstractmethod
    def pack(self, rows: Sequence[Registers]) -> Registers:
        """A lane's part of an operand or of a result, given row by row, in the form that `multiply` takes."""

    @abstractmethod
    def unpack(self, sums: Registers) -> list[Registers]: ...

    @abstractmethod
    def multiply(self, instruction: Instruction, lhs: Registers, rhs: Registers, sums: Registers) -> Registers: ...

    def copy_chunk(self, to: ir.Value, source: ir.Value, exists: Word) -> None:
        """Starts to copy 16 bytes, or zeros, from global to shared memory. A portable target never asks for this."""
        raise NotImplementedError

    def end_copy_group(self) -> None:  # noqa: B027
        pass

    def await_copies(self, groups_left: int) -> None:  # noqa: B027
        """Waits for this thread's copies, but for its latest groups."""
