"""CDNA 4's `ds_read_b64_tr_b16`, which gives a lane a column of a tile with no shuffling."""

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.gpu.lowering.operand_reads import Block, Reads
from attn_passes.backends.gpu.lowering.words import elements_of, intrinsic

_QUAD = 4
_MOST_INTERLEAVED = 4


class TransposingReads(Reads):
    """Sixteen lanes read four rows of four quads of columns, a quad each. Each gets the four rows of one column."""

    def across_rows(self, part: int, step: int, block: int) -> list[Block]:
        """Where an instruction's columns come in runs of eight, the blocks take those in turn, in different banks."""
        instruction, order, lanes = self.instruction, self.product.order, self.instruction.lanes
        left = self.product.columns // instruction.columns - block
        count = 1 << min(left, _MOST_INTERLEAVED).bit_length() - 1
        register, result_place = instruction.destination(self.lane // 16 * 16 + self.lane % _QUAD * _QUAD)
        row = self.places[0] * order.run + self.lane % 16 // _QUAD
        own = self.address(row, lanes.column(register * count, result_place))
        quad, words = ir.VectorType.get([_QUAD], emit.integer(16)), ir.VectorType.get([2], emit.integer(32))
        blocks = []
        for turn in range(count):
            column, pieces = block * instruction.columns + turn * lanes.period, []
            for element in range(step * instruction.lane_k, (step + 1) * instruction.lane_k, _QUAD):
                address = self.moved(own, part, order.column(element, 0), column)
                pieces += elements_of(emit.bitcast(intrinsic("amdgcn.ds.read.tr16.b64", address, result=quad), words))
            first = block * instruction.lane_columns + turn * _QUAD
            runs = range(first, (block + count) * instruction.lane_columns, count * _QUAD)
            blocks.append(Block(tuple(run + slot for run in runs for slot in range(_QUAD)), [pieces]))
        return blocks
