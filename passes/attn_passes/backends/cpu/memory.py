"""Moves tiles between a caller's tensors and scratch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from iree.compiler import ir
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.tiles import AccessOp, StoreOp
from attn_dialect.types import bytes_of, shape_of, tile_shape
from attn_passes.backends.cpu.gather import byte_offsets, read_each, write_each
from attn_passes.backends.cpu.numbers import from_memory, held_type, memory_type, to_memory
from attn_passes.backends.cpu.scratch import CACHE_LINE, COLUMNS, ROWS, Point, Tile
from attn_passes.backends.cpu.storage import is_tile
from attn_passes.backends.cpu.values import Source, Values
from attn_passes.backends.cpu.vectors import (
    Index,
    apply,
    as_address,
    as_pointer,
    chunks,
    first_lane,
    first_lanes,
    lane_numbers,
    least,
    read,
    repeat,
    resized,
    select,
    splat,
    transposed,
    wide,
    write,
)
from attn_passes.backends.emit import Word, advance, create, integer


@dataclass(frozen=True)
class Rows:
    """A tile where it lies, as the address of each row."""

    address: Callable[[Index], ir.Value]
    shape: tuple[int, int]
    element: Attribute
    live: Index
    lanes: int
    step: int | None
    """Bytes from one column to the next, if that is a constant."""
    scattered: Callable[[ir.Value, Index], ir.Value] | None = None
    """Otherwise, the addresses of a vector of columns in a row."""
    row_bytes: Index | None = None
    """From one row to the next, where they are evenly spaced."""

    @property
    def is_dense(self) -> bool:
        return self.step == bytes_of(self.element)

    def bits(self, row: ir.Value, column: Index, count: int) -> ir.Value:
        """A vector of columns as memory holds them. The lanes from `count` on are zero."""
        element = memory_type(self.element)
        if self.scattered is not None:
            return select(first_lanes(count, self.lanes), read_each(self.scattered(row, column), element, count), 0)
        return resized(read(self.column(row, column), element, count), self.lanes)

    def read(self, row: ir.Value, column: Index, count: int) -> ir.Value:
        return from_memory(self.bits(row, column, count), self.element)

    def write(self, row: ir.Value, column: Index, count: int, vector: ir.Value) -> None:
        bits = to_memory(vector, self.element)
        if self.scattered is not None:
            write_each(bits, self.scattered(row, column), count)
        else:
            write(resized(bits, count), self.column(row, column))

    def column(self, row: ir.Value, column: Index) -> ir.Value:
        assert self.step is not None
        return advance(row, wide(column) * self.step)

    def prefetch(self, row: Index, column: Index = 0, count: int | None = None) -> None:
        if self.is_dense:
            first = self.column(self.address(row), column)
            for offset in range(0, (count or self.shape[COLUMNS]) * bytes_of(self.element), CACHE_LINE):
                create("llvm.intr.prefetch", [advance(first, offset)], rw="0 : i32", hint="2 : i32", cache="1 : i32")

    def source(self, point: Point) -> ir.Value:
        assert isinstance(point.used, int)
        return self.read(self.address(point.row), point.column, point.used)


def locate(values: Values, op: AccessOp, tensor: SSAValue, shape: tuple[int, int], needed: Index) -> Rows:
    """Writes a table of the `needed` rows' addresses. Dead rows point at zeros, so that readers need no test."""
    buffer, lanes, at = values.buffers[tensor], values.cpu.lanes, op.clause("at")
    rows, columns = shape
    live, nowhere = values.clamped(next(iter(op.clause("live")), None), rows), as_address(values.scratch.zero_row)
    start = as_address(buffer.address([0 if is_tile(it) else Word(values.scalars[it]) for it in at]))

    def addresses(point: Point) -> ir.Value:
        row = apply("arith.addi", lane_numbers(lanes), Word(point.row).to(32).value)
        steps = [apply(f"arith.{name}ui", row, op.pack_size) for name in ("div", "rem")]
        listed = {axis: values.at(it, point) for axis, it in enumerate(at) if is_tile(it)}
        found = byte_offsets(buffer, listed, splat(start.value, lanes))
        found = byte_offsets(buffer, dict(zip(op.row_axes, steps, strict=False)), found)
        return select(first_lanes(wide(live) - point.row, lanes), found, nowhere.value)

    table = values.scratch.tile((rows, 1), integer(64))
    values.sweep(table.shape, needed, addresses, table)

    def address(row: Index) -> ir.Value:
        return as_pointer(table.scalar(row, 0))

    def scattered(row: ir.Value, column: Index) -> ir.Value:
        rest, digits = apply("arith.addi", lane_numbers(lanes), Word(column).to(32).value), {}
        for axis in reversed(op.column_axes[1:]):
            size = max(shape_of(tensor.type)[axis], 1)
            digits[axis], rest = apply("arith.remui", rest, size), apply("arith.divui", rest, size)
        first = splat(as_address(row).value, lanes)
        found = byte_offsets(buffer, digits | dict.fromkeys(op.column_axes[:1], rest), first)
        return select(as_address(row).compare("eq", nowhere).value, first, found)

    sizes = [shape_of(tensor.type)[axis] for axis in op.column_axes]
    is_dense = all(buffer.strides[axis] == math.prod(sizes[i + 1 :]) for i, axis in enumerate(op.column_axes))
    size = bytes_of(buffer.element)
    is_even = len(op.row_axes) == 1 and not any(map(is_tile, at))
    row_bytes = buffer.strides[op.row_axes[0]] * size if is_even else None
    if columns > 1 and not (is_dense and op.column_axes):
        return Rows(address, shape, buffer.element, live, lanes, None, scattered, row_bytes)
    return Rows(address, shape, buffer.element, live, lanes, size, None, row_bytes)


def fill(values: Values, into: Tile, rows: Index, source: Source) -> None:
    """Fills a tile from a source that only gives vectors of columns."""
    if into.along == COLUMNS:
        values.sweep(into.shape, rows, source, into)
        return
    lanes = values.cpu.lanes
    square = _square(values, into.element)

    def block(top: Word, left: Word, count: int) -> None:
        def fetch(i: Word) -> None:
            row = least(top + i, wide(rows) - 1)
            square.write(Point(i, 0, COLUMNS, lanes), source(Point(row, left, COLUMNS, count)))

        def put(j: Word) -> None:
            into.write(Point(top, left + j, ROWS, lanes), square.read(Point(j, 0, COLUMNS, lanes)))

        repeat(lanes, fetch)
        _transpose(square)
        repeat(count, put)

    repeat(rows, lambda top: _each_chunk(into.shape, lanes, top, block), lanes)


def widen(values: Values, into: Tile, rows: Index, source: Rows) -> None:
    """Copies a tile that has its columns in the lanes. A tensor that lies the other way is read that way and turned."""
    lanes, scattered = values.cpu.lanes, source.scattered
    if scattered is None or source.row_bytes is None:
        values.sweep(into.shape, rows, source.source, into)
        return
    square, rows_touch = _square(values, into.element), wide(source.row_bytes).compare("eq", bytes_of(source.element))
    turned = wide(source.live) // lanes * lanes * rows_touch.to(64, signed=False)

    def block(top: Word, left: Word, count: int) -> None:
        def fetch(j: Word) -> None:
            column = as_pointer(first_lane(scattered(source.address(top), left + j)))
            bits = read(column, memory_type(source.element), lanes)
            square.write(Point(j, 0, COLUMNS, lanes), from_memory(bits, source.element))

        repeat(count, fetch)
        _transpose(square)
        repeat(
            lanes, lambda i: into.write(Point(top + i, left, COLUMNS, count), square.read(Point(i, 0, COLUMNS, count)))
        )

    repeat(turned, lambda top: _each_chunk(into.shape, lanes, top, block), lanes)
    rest = replace(into, pointer=into.address(turned, 0))
    values.sweep(into.shape, wide(rows) - turned, lambda at: source.source(at._replace(row=turned + at.row)), rest)


def store(values: Values, op: StoreOp, target: Rows) -> None:
    shape, lanes = tile_shape(op.value.type), values.cpu.lanes

    def put(row: Word, left: Word, count: int, vector: ir.Value | None = None) -> None:
        vector = values.at(op.value, Point(row, left, COLUMNS, count)) if vector is None else vector
        target.write(target.address(row), left, count, vector)

    if 1 in shape or values.scratch.along == COLUMNS:
        repeat(target.live, lambda row: _each_chunk(shape, lanes, row, put))
        return
    square = _square(values, held_type(op.value.type))
    repeat(target.live, target.prefetch)

    def block(top: Word, left: Word, count: int) -> None:
        height = least(wide(target.live) - top, lanes)

        def fetch(j: Word) -> None:
            square.write(Point(j, 0, COLUMNS, lanes), values.at(op.value, Point(top, left + j, ROWS, height)))

        repeat(count, fetch)
        _transpose(square)
        repeat(height, lambda i: put(top + i, left, count, square.read(Point(i, 0, COLUMNS, lanes))))

    repeat(target.live, lambda top: _each_chunk(shape, lanes, top, block), lanes)


def _each_chunk(shape: tuple[int, int], lanes: int, row: Word, body: Callable[[Word, Word, int], None]) -> None:
    chunks(shape[COLUMNS], lanes, lambda left, count: body(row, left, count))


def _square(values: Values, element: ir.Type) -> Tile:
    return values.scratch.tile((values.cpu.lanes, values.cpu.lanes), element, COLUMNS, purpose="transposing")


def _transpose(square: Tile) -> None:
    addresses = [square.address(i, 0) for i in range(square.lanes)]
    vectors = transposed([read(address, square.stored_type, square.lanes) for address in addresses])
    for vector, address in zip(vectors, addresses, strict=True):
        write(vector, address)
