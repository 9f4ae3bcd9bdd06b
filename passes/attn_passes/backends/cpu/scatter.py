"""attn.scatter_add."""

from iree.compiler import ir

from attn_dialect.attn.tiles import ScatterAddOp
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu.gather import byte_offsets
from attn_passes.backends.cpu.scratch import Point
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import as_address, as_pointer, least, repeat, splat
from attn_passes.backends.emit import Word, atomic_add, create, integer, when


def scatter_add(values: Values, op: ScatterAddOp) -> None:
    buffer, lanes = values.buffers[op.into], values.cpu.lanes

    def add_vector(point: Point) -> ir.Value:
        terms, positions = values.at(op.value, point), {axis: values.at(it, point) for axis, it in enumerate(op.at)}
        addresses = byte_offsets(buffer, positions, splat(as_address(buffer.pointer).value, lanes))

        def add_lane(lane: Word) -> None:
            term, address = (
                create("llvm.extractelement", [vector, lane.value], [integer(64)]).result
                for vector in (terms, addresses)
            )
            with when(Word(term).compare("ne", 0)):
                atomic_add(term, as_pointer(address))

        repeat(least(point.used, lanes), add_lane)
        return terms

    values.sweep(tile_shape(op.value.type), values.rows_needed(op.value), add_vector, None)
