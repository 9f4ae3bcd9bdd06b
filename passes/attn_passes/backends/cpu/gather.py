"""Reads and writes of elements that lie apart."""

from collections.abc import Sequence
from functools import reduce

from iree.compiler import ir

from attn_dialect.attn.tiles import GatherOp
from attn_dialect.types import bytes_of
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.cpu.numbers import from_memory, memory_type
from attn_passes.backends.cpu.scratch import Point
from attn_passes.backends.cpu.storage import varies
from attn_passes.backends.cpu.vectors import (
    apply,
    as_address,
    as_bits,
    as_pointer,
    compare,
    first_lane,
    first_lanes,
    lane_numbers,
    lanes_of,
    read,
    select,
    splat,
    vector_of,
    wide,
)
from attn_passes.backends.emit import Word, branch, create, integer


def byte_offsets(buffer: Buffer, positions: dict[int, ir.Value], start: ir.Value) -> ir.Value:
    """Adds to `start` what a vector of i32 positions along each of some axes comes to."""
    for axis, position in positions.items():
        stride = wide(buffer.strides[axis]) * bytes_of(buffer.element)
        start = apply(
            "arith.addi", start, apply("arith.muli", apply("arith.extsi", position, to=integer(64)), stride.value)
        )
    return start


def read_each(addresses: ir.Value, element: ir.Type, count: Word | int) -> ir.Value:
    """Lanes from `count` on repeat the first, which costs no branches where the machine has no such instruction."""
    lanes = lanes_of(addresses)
    pointers = as_pointer(select(first_lanes(count, lanes), addresses, first_lane(addresses)))
    operands = [pointers, first_lanes(lanes, lanes)]
    return create("llvm.intr.masked.gather", operands, [vector_of(lanes, element)], alignment="1 : i64").result


def write_each(vector: ir.Value, addresses: ir.Value, count: int) -> None:
    operands = [vector, as_pointer(addresses), first_lanes(count, lanes_of(vector))]
    create("llvm.intr.masked.scatter", operands, alignment="1 : i64")


def gather(op: GatherOp, buffer: Buffer, positions: Sequence[ir.Value], point: Point, lanes: int) -> ir.Value:
    """A vector of attn.gather. Where its elements turn out to be neighbours, as they mostly are, that is one load."""
    element, last = memory_type(buffer.element), len(positions) - 1
    first = buffer.address([Word(first_lane(position)) for position in positions])
    apart = {
        axis: apply("arith.subi", position, first_lane(position))
        for axis, position in enumerate(positions)
        if varies(op.at[axis], point.along)
    }

    def one_by_one() -> list[ir.Value]:
        addresses = byte_offsets(buffer, apart, splat(as_address(first).value, lanes))
        return [read_each(addresses, element, point.used)]

    if not apart:
        bits = splat(read(first, element), lanes)
    elif last in apart and buffer.strides[last] == 1:
        tests = [compare("eq", step, lane_numbers(lanes) if axis == last else 0) for axis, step in apart.items()]
        in_line = reduce(lambda a, b: apply("arith.andi", a, b), tests, first_lanes(point.used, lanes))
        types = [vector_of(lanes, element)]
        [bits] = branch(as_bits(in_line).compare("eq", -1), types, lambda: [read(first, element, lanes)], one_by_one)
    else:
        [bits] = one_by_one()
    return from_memory(bits, buffer.element)
