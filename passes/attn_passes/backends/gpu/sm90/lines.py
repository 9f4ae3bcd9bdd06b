"""Small loads that change with each step of a loop: one f32, or one for each column.

From global memory a consumer would have to wait for them, or hold them in registers across its matmuls. So the producer
copies them ahead into a ring, and a consumer reads them from there at each use.
"""

from dataclasses import dataclass

from iree.compiler import ir
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp, LoadOp, MatmulOp
from attn_dialect.base import name_of
from attn_dialect.types import element_of, shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lanes import round_up
from attn_passes.backends.gpu.layouts import Layout
from attn_passes.backends.gpu.memory import Access
from attn_passes.backends.gpu.slices import Slice
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.rings import Ring
from attn_passes.backends.gpu.sm90.streams import Stream
from attn_passes.backends.gpu.tiles import Tile
from attn_passes.backends.kernel import Kernel
from attn_passes.build.values import constant_of

_BYTES = 4
_GROUP = 16
"""Of so many values in a stage, a thread reads four."""


@dataclass
class Lines:
    """Those of one loop. They share a ring, and lie one after another in each stage."""

    body: Block
    loads: list[LoadOp]
    stages: int = 2
    offset: int = 0

    @property
    def stage_bytes(self) -> int:
        return sum(map(_size, self.loads))

    def copy(self, load: LoadOp, access: Access, ring: Ring, shared: Word) -> None:
        """One warp runs this for each load, in order."""
        if load is self.loads[0]:
            ring.wait_until_empty()
        row, lane, columns = access.row_address(0, 0), ptx.opaque(ptx.special("laneid")), _columns(load)
        place = self._place(load, ring, shared)
        for column in (lane + first for first in range(0, columns, ptx.WARP)):
            source = emit.advance(row, access.column_bytes(column))
            for position in _positions(load, column):
                ends = [place + position * _BYTES, source]
                ptx.asm(f"cp.async.ca.shared.global [$0], [$1], {_BYTES};", ends, only_if=column < columns)
        if load is self.loads[-1]:
            ptx.asm("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", [ring.full(ring.stage())])

    def read(self, load: LoadOp, layout: Layout, ring: Ring, shared: Word) -> Tile:
        place, single = self._place(load, ring, shared), ir.F32Type.get()
        if not shape_of(load.result.type):
            return Tile([ptx.asm("ld.shared.f32 $0, [$1];", [place], [single])])
        own, count = place + layout.first_column() * (2 * _BYTES), len(layout.column_offsets(_columns(load)))
        fours = [
            ptx.asm(f"ld.shared.v4.f32 {{$0, $1, $2, $3}}, [$4 + {column * _BYTES}];", [own], [single] * 4)
            for column in range(0, _size(load) // _BYTES, _GROUP)
        ]
        if _starts_matmul(load):
            return Tile([[it for four in fours for it in four[row : row + 2]][:count] for row in (0, 2)])
        return Tile([[register for four in fours for register in four][:count]])

    def _place(self, load: LoadOp, ring: Ring, shared: Word) -> Word:
        within = sum(map(_size, self.loads[: self.loads.index(load)]))
        return shared + (self.offset + within) + ring.stage() * self.stage_bytes


def find_lines(kernel: Kernel, streams: dict[SSAValue, Stream]) -> Lines | None:
    """Of the first loop that loads for a matmul."""
    parents = (it.load.parent_op() for it in streams.values())
    if (loop := next((it for it in parents if it and name_of(it) == "scf.for"), None)) is None:
        return None
    body = loop.regions[0].block
    small = [op for op in body.ops if isinstance(op, LoadOp) and op.result not in streams and _is_small(op)]
    loads = [op for op in small if _follows_from_step(op, body.args[0], kernel) and _is_used_alone(op.result)]
    return Lines(body, loads) if loads else None


def _is_small(op: LoadOp) -> bool:
    is_one_row = len(shape := shape_of(op.result.type)) != 1 and shape[:1] in ((), (1,))
    is_plain = not op.clause("live") and not any(shape_of(position.type) for position in op.at)
    return is_one_row and is_plain and element_of(op.result.type) == f32


def _follows_from_step(load: LoadOp, step: SSAValue, kernel: Kernel) -> bool:
    needs = Slice(kernel, load.operands)
    return step in needs and not any(isinstance(op, MatmulOp | AnyOp) for op in needs.ops())


def _is_used_alone(value: SSAValue) -> bool:
    """An op that reads nothing else is never put off into the next step, when the stage is gone."""

    def is_alone(op: Operation) -> bool:
        return bool(op.results) and all(it is value or constant_of(it) is not None for it in op.operands)

    return value.first_use is not None and all(is_alone(use.operation) for use in value.uses)


def _starts_matmul(load: LoadOp) -> bool:
    """Such a line is read straight into the matmul's registers, and so once for each of a thread's two rows."""
    users = [later.operation for use in load.result.uses for later in use.operation.results[0].uses]
    return all(isinstance(op, MatmulOp) for op in users)


def _positions(load: LoadOp, column: Word) -> list[Word]:
    """In a stage, where the four values that a thread reads at once lie together."""
    if _starts_matmul(load):
        return [column + (column & ~1) + 2 * row for row in (0, 1)]
    return [column & ~0b1110 | (column & 0b0110) << 1 | (column & 0b1000) >> 2]


def _columns(load: LoadOp) -> int:
    return tile_shape(load.result.type)[1]


def _size(load: LoadOp) -> int:
    return round_up(_columns(load), _GROUP) * _BYTES * (1 + _starts_matmul(load))
