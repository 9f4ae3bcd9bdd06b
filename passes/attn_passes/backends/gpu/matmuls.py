"""What kernels with matmuls have in common: where the operands come from, and in which form."""

from collections.abc import Sequence
from typing import NamedTuple

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp, GridOp, LoadOp, MatmulOp, WriteOp
from attn_dialect.base import OpError
from attn_dialect.types import bits_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments
from attn_passes.backends.gpu.formats import format_of, to_planes
from attn_passes.backends.gpu.lanes import round_up
from attn_passes.backends.gpu.layouts import Layout
from attn_passes.backends.gpu.slices import Slice, branch_result
from attn_passes.backends.gpu.sums import SummingProgram
from attn_passes.backends.gpu.tiles import MatrixOperand, Tile
from attn_passes.backends.kernel import Kernel


class MatmulLoad(NamedTuple):
    load: LoadOp
    matmuls: list[MatmulOp]
    is_lhs: bool


def matmul_loads(grid: GridOp) -> list[MatmulLoad]:
    """The loads that matmuls read, in order."""
    found = []
    for op in grid.walk():
        if isinstance(op, MatmulOp) and not isinstance(op.ins[1].owner, LoadOp):
            raise OpError(op, "needs its second tile to come straight from an attn.load on this target")
        if not isinstance(op, LoadOp):
            continue
        uses = [
            (it.operation, it.index) for it in op.result.uses if isinstance(it.operation, MatmulOp) and it.index < 2
        ]
        if uses and len(uses) < len(list(op.result.uses)):
            raise OpError(op, "feeds a matmul and something else; load it once for each")
        if len({(format_of(matmul), side) for matmul, side in uses}) > 1:
            raise OpError(op, "feeds matmuls in two different ways; load it once for each")
        if uses:
            found.append(MatmulLoad(op, [matmul for matmul, _ in uses], uses[0][1] == 0))
    return found


def loading_slice(kernel: Kernel, loads: list[LoadOp]) -> Slice:
    """What finds the addresses of those loads."""
    part = Slice(kernel, loads)
    for op in part.ops():
        if isinstance(op, MatmulOp | AnyOp):
            raise OpError(op, "decides what a matmul loads, which this target works out ahead of the matmuls")
    return part


class MatmulProgram(SummingProgram):
    """Runs all but the `loads` and their addresses, and finds the values in `also`. A subclass emits the matmuls."""

    def __init__(
        self, kernel: Kernel, arguments: Arguments, layout: Layout, loads: list[LoadOp], also: Sequence[SSAValue] = ()
    ) -> None:
        roots = [op for op in kernel.grid.walk() if isinstance(op, WriteOp | MatmulOp)]
        part = Slice(kernel, [*roots, *also], is_supplied=set(loads).__contains__)
        super().__init__(
            arguments, layout, part, all(bits_of(it.load.result.type) <= 16 for it in matmul_loads(kernel.grid))
        )

    def operand_length(self, matmul: MatmulOp) -> int:
        """The elements of each row of the first tile that a thread gives to the instructions."""
        return round_up(shape_of(matmul.ins[0].type)[1], 16) // self.layout.lanes.per_row

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        """A tile that only a matmul will read crosses a branch converted, in half the registers."""
        matmul = sole_matmul_of(as_)
        return super().held(value, as_, op) if matmul is None else self.converted(value, matmul)

    def converted(self, value: SSAValue, matmul: MatmulOp) -> Tile:
        """In registers of the instruction's type, padded with zeros to whole instructions."""
        if isinstance(self.tiles[value], MatrixOperand):
            return self.tiles[value]
        single, rows = ir.F32Type.get(), []
        for row in self.without_padding(value, 0.0, matmul).registers:
            values = [it if it.type == single else emit.create("arith.extf", [it], [single]).result for it in row]
            values += [emit.constant(0.0, single)] * (self.operand_length(matmul) - len(values))
            rows.append([word for plane in to_planes(self.isa, values, format_of(matmul)) for word in plane])
        return MatrixOperand(rows)


def sole_matmul_of(value: SSAValue) -> MatmulOp | None:
    """The matmul whose first tile is all that becomes of this value, directly or out of branches."""
    use = value.first_use
    if use is None or not value.has_one_use():
        return None
    if result := branch_result(use):
        return sole_matmul_of(result)
    return use.operation if isinstance(use.operation, MatmulOp) and use.index == 0 else None
