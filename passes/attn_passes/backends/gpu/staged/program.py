"""The one program that all of a workgroup's warps run."""

from dataclasses import replace

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import GridOp, LoadOp, MatmulOp
from attn_dialect.types import element_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.entry import Entry
from attn_passes.backends.gpu.formats import convert
from attn_passes.backends.gpu.layouts import MatrixLayout
from attn_passes.backends.gpu.matmuls import MatmulProgram
from attn_passes.backends.gpu.slices import operands_within
from attn_passes.backends.gpu.staged.copies import Addressing, Copier
from attn_passes.backends.gpu.staged.multiply import Multiplication
from attn_passes.backends.gpu.staged.pipeline import Pipeline
from attn_passes.backends.gpu.staged.plan import Plan, Stream, is_aligned
from attn_passes.backends.gpu.staged.unit import Unit
from attn_passes.backends.gpu.tiles import MatrixOperand, Tile


class _Layout(MatrixLayout):
    def first_row(self) -> Word:
        """Worked out anew each time, or each row's position would hold a register for the whole loop."""
        return MatrixLayout.first_row(replace(self, thread=self.isa.opaque(self.thread)))


class StagedProgram(MatmulProgram):
    layout: MatrixLayout

    def __init__(self, entry: Entry, plan: Plan, unit: Unit) -> None:
        self.plan, self.unit, self.shared = plan, unit, entry.shared()
        self.copiers = {
            value: Copier(unit, stream, Addressing.of(entry.kernel, stream.load), plan.threads)
            for value, stream in plan.streams.items()
        }
        self.stage_of: dict[SSAValue, ir.Value] = {}
        self.unsettled: set[SSAValue] = set()
        """Tiles that have been copied, but that the warps have not met for yet."""
        lanes = next(iter(plan.products.values())).instruction.lanes
        layout = _Layout(unit.isa, unit.isa.thread(), lanes, plan.rows, plan.warps, plan.warp_rows)
        scalars = [scalar for copier in self.copiers.values() for scalar in copier.addressing.scalars]
        super().__init__(entry.kernel, entry.arguments(), layout, [it.load for it in plan.streams.values()], scalars)

    def emit(self, op: Operation) -> None:
        if isinstance(op, LoadOp) and op.result in self.copiers:
            return self._copy(self.copiers[op.result])
        ahead = [it for it in self.copiers.values() if it.addressing.can_run_ahead and it.stream.load.parent_op() is op]
        pipeline = Pipeline(self, self.unit, op, ahead, self.shared) if ahead else None
        if pipeline is not None:
            self._await_readers(op)
            pipeline.fill()
        if self.unsettled and not self.unsettled.isdisjoint(operands_within(op)):
            self._settle()
        if pipeline is not None:
            pipeline.run(self._show)
        elif isinstance(op, MatmulOp):
            self.tiles[op.result] = self._multiply(op)
        elif isinstance(op, LoadOp) and op.result in self.plan.held:
            self.tiles[op.result] = self._hold(op)
        else:
            super().emit(op)

    def _show(self, stream: Stream, stage: ir.Value) -> None:
        self.stage_of[stream.load.result] = stage

    def _await_readers(self, op: Operation) -> None:
        """Before an op that may run again overwrites what its last run left."""
        if not isinstance(op.parent_op(), GridOp):
            self.isa.barrier()

    def _copy(self, copier: Copier) -> None:
        if copier.addressing.can_run_ahead:
            return
        stream, stage = copier.stream, emit.advance(self.shared, copier.stream.offset)
        self._await_readers(stream.load)
        copier.land(copier.start(copier.access(self), stage), stage)
        self._show(stream, stage)
        self.unsettled.add(stream.load.result)
        if not isinstance(stream.load.parent_op(), GridOp):
            self._settle({stream.load.result})

    def _settle(self, values: set[SSAValue] | None = None) -> None:
        self.unit.end_copy_group()
        self.unit.await_copies(0)
        self.isa.barrier()
        self.unsettled -= values or self.unsettled

    def _hold(self, load: LoadOp) -> MatrixOperand:
        """Each lane reads its own part of the instructions' operands from global memory."""
        product, access = self.plan.held[load.result], self.access(load, load.source, load.result)
        order, format_ = product.order, product.format
        first, aligned, rows = order.place(self.layout.thread) * order.run, is_aligned(load, format_), []
        for address, is_live in access.rows():
            columns = (first + start for start in range(0, product.depth, order.period))
            words = [word for column in columns for word in access.read(address, column, order.run, is_live, aligned)]
            rows.append(
                [it for plane in convert(self.isa, words, element_of(load.result.type), format_) for it in plane]
            )
        return MatrixOperand(rows)

    def operand_length(self, matmul: MatmulOp) -> int:
        return self.plan.products[matmul].depth // self.layout.lanes.per_row

    def _multiply(self, op: MatmulOp) -> Tile:
        product, (lhs, rhs) = self.plan.products[op], op.ins
        reads = {
            value: self.unit.reads(product, self.layout, self.plan.streams[value], self.stage_of[value])
            for value in op.ins
            if value in self.plan.streams
        }
        plus = None if op.plus is None else self.tiles[op.plus]
        return Multiplication(self.unit, reads.get(lhs) or self.converted(lhs, op), reads[rhs], plus).emit()
