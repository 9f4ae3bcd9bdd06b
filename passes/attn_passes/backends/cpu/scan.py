"""attn.scan."""

from iree.compiler import ir

from attn_dialect.attn.tiles import ScanOp
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu.scratch import ROWS, Point
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import apply, chunks, first_lane, first_lanes, like, select, shuffle
from attn_passes.backends.emit import Word


def scan(values: Values, op: ScanOp) -> None:
    name, identity, lanes = f"arith.{op.combiner}", op.IDENTITIES[op.kind.data], values.cpu.lanes
    before = values.scratch.tile_for(op.before.type)

    def moved_up(vector: ir.Value, by: int) -> ir.Value:
        return shuffle(like(vector, identity), vector, range(lanes - by, 2 * lanes - by))

    def add_vector(row: Word, count: int, total: ir.Value) -> list[ir.Value]:
        point = Point(row, 0, ROWS, count)
        sums = select(first_lanes(count, lanes), values.at(op.source, point), identity)
        for step in range(lanes.bit_length() - 1):
            sums = apply(name, sums, moved_up(sums, 1 << step))
        before.write(point, apply(name, moved_up(sums, 1), total))
        return [apply(name, first_lane(shuffle(sums, sums, [lanes - 1])), total)]

    [values.scalars[op.total]] = chunks(tile_shape(op.source.type)[ROWS], lanes, add_vector, [Word(identity).value])
    values.tiles[op.before] = before
