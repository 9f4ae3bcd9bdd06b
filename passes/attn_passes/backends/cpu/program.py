"""Translates the body of a grid, op by op."""

from collections.abc import Iterable, Sequence

from iree.compiler import ir
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.attn.backward import MatmulAddOp
from attn_dialect.attn.tiles import (
    AnyOp,
    FetchAddOp,
    GatherOp,
    LoadOp,
    MatmulOp,
    ReduceOp,
    ScanOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import OpError, name_of
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.cpu import memory
from attn_passes.backends.cpu.accumulate import matmul_add
from attn_passes.backends.cpu.matmul import Matmul
from attn_passes.backends.cpu.numbers import compute, from_memory, held_type, memory_type, to_memory
from attn_passes.backends.cpu.operands import prepare
from attn_passes.backends.cpu.prefetch import Prefetcher
from attn_passes.backends.cpu.scan import scan
from attn_passes.backends.cpu.scatter import scatter_add
from attn_passes.backends.cpu.scratch import ROWS, Point, Tile
from attn_passes.backends.cpu.storage import fused_reductions, is_tile, runs_along_columns, yielded
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import apply, as_bits, first_lane, first_lanes, fold, read, repeat, wide, write
from attn_passes.backends.elementwise import is_elementwise, require_numbers
from attn_passes.backends.emit import Word, atomic_add, branch, loop, when


def _require_supported(op: Operation) -> None:
    require_numbers(op)
    for type_ in op.result_types:
        if len(shape := shape_of(type_)) > 2 or min(shape, default=1) < 1:
            raise ValueError(f"gives {type_}; a tile is static and has rank 1 or 2")


class Program:
    def __init__(self, values: Values) -> None:
        self.values, self.storage = values, values.storage
        self.loaded: dict[SSAValue, memory.Rows] = {}

    def emit(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            try:
                self._emit(op)
            except ValueError as error:
                raise OpError(op, str(error)) from None

    def _emit(self, op: Operation) -> None:
        values, name = self.values, name_of(op)
        _require_supported(op)
        if isinstance(op, LoadOp | GatherOp) and op.source not in values.buffers:
            raise ValueError("must read a tensor from outside the grid, not a tile")
        if name in ("scf.yield", "attn.yield") or (op.results and all(map(self.storage.is_lazy, op.results))):
            return
        if name == "scf.for":
            self._for(op)
        elif name == "scf.if":
            self._if(op)
        elif isinstance(op, LoadOp):
            self._load(op)
        elif isinstance(op, StoreOp):
            self._store(op)
        elif isinstance(op, ScatterAddOp):
            scatter_add(values, op)
        elif isinstance(op, FetchAddOp):
            address = values.buffers[op.into].address(list(map(Word, self._scalars(op.at))))
            values.scalars[op.result] = atomic_add(values.scalars[op.value], address)
        elif isinstance(op, MatmulOp):
            home = self._home(op.result, op.clause("plus"))
            operands = prepare(values, op, self.loaded.get(op.ins[1]))
            Matmul(values, op, operands, home, Prefetcher(op, self.loaded)).emit()
            values.tiles[op.result] = home
        elif isinstance(op, MatmulAddOp):
            matmul_add(values, op, self.loaded.get(op.ins[1]))
        elif isinstance(op, ReduceOp):
            if op.result not in values.tiles:
                shape, rows = tile_shape(op.source.type), values.rows_needed(op.result)
                values.sweep(shape, rows, lambda point: values.at(op.source, point), None, [op])
        elif isinstance(op, ScanOp):
            scan(values, op)
        elif isinstance(op, AnyOp):
            self._any(op)
        elif isinstance(op, GatherOp) or is_elementwise(op):
            for result in op.results:
                if not is_tile(result):
                    values.scalars[result] = compute(result, self._scalars(op.operands), values.cpu)
                elif not self.storage.is_lazy(result):
                    self._keep(result, op)
        else:
            raise ValueError("cannot run inside a grid, which takes tile ops, arith, math, scf.for and scf.if")

    def _scalars(self, values: Iterable[SSAValue]) -> list[ir.Value]:
        return [self.values.scalars[value] for value in values if not is_tile(value)]

    def _define_scalars(self, values: Iterable[SSAValue], emitted: Iterable[ir.Value]) -> None:
        self.values.scalars.update(zip((value for value in values if not is_tile(value)), emitted, strict=True))

    def _home(self, result: SSAValue, sources: Sequence[SSAValue]) -> Tile:
        dying = self.storage.overwritable(result, list(sources))
        return self.values.tiles[dying] if dying in self.values.tiles else self.values.scratch.tile_for(result.type)

    def _keep(self, value: SSAValue, op: Operation) -> None:
        values, rows = self.values, self.values.rows_needed(value)
        tile = self._home(value, () if isinstance(op, GatherOp) else op.operands)
        if isinstance(op, GatherOp) and runs_along_columns(op):
            memory.fill(values, tile, rows, lambda point: values.at(value, point))
        else:
            values.sweep(tile.shape, rows, lambda point: values.at(value, point), tile, fused_reductions(value))
        values.tiles[value] = tile

    def _load(self, op: LoadOp) -> None:
        values, result, buffer = self.values, op.result, self.values.buffers[op.source]
        if not is_tile(result):
            address = self._scalar_address(op, op.source)
            values.scalars[result] = from_memory(read(address, memory_type(result.type)), buffer.element)
            return
        rows = self.loaded[result] = self._locate(op, op.source, result)
        if not all(isinstance(use.operation, MatmulOp) and use.index == 1 for use in result.uses):
            tile = values.tiles[result] = values.scratch.tile_for(result.type)
            # Transposing reads down the columns, an order that the hardware's own prefetching does not follow.
            if tile.along == ROWS:
                repeat(rows.live, rows.prefetch)
            memory.fill(values, tile, values.rows_needed(result), rows.source)

    def _store(self, op: StoreOp) -> None:
        values = self.values
        if is_tile(op.value):
            memory.store(values, op, self._locate(op, op.into, op.value))
            return
        with when(wide(values.clamped(op.live, 1)).compare("gt", 0)):
            write(to_memory(values.scalars[op.value], op.value.type), self._scalar_address(op, op.into))

    def _locate(self, op: LoadOp | StoreOp, tensor: SSAValue, tile: SSAValue) -> memory.Rows:
        return memory.locate(self.values, op, tensor, tile_shape(tile.type), self.values.rows_needed(tile))

    def _scalar_address(self, op: LoadOp | StoreOp, tensor: SSAValue) -> ir.Value:
        values, point = self.values, Point(0, 0, ROWS, 1)
        at = [first_lane(values.at(it, point)) if is_tile(it) else values.scalars[it] for it in op.at]
        is_live = wide(values.clamped(op.live, 1)).compare("gt", 0)
        return is_live.choose(values.buffers[tensor].address(list(map(Word, at))), values.scratch.zero_row)

    def _any(self, op: AnyOp) -> None:
        values, lanes = self.values, self.values.cpu.lanes
        rows = values.rows_needed(op.source)

        def step(row: Word, found: ir.Value) -> list[ir.Value]:
            count = wide(rows) - row
            flags = apply("arith.andi", values.at(op.source, Point(row, 0, ROWS, count)), first_lanes(count, lanes))
            return [(Word(found) | as_bits(flags).compare("ne", 0)).value]

        [values.scalars[op.result]] = fold(rows, [Word(0, 1).value], step, lanes)

    def _if(self, op: Operation) -> None:
        values, blocks = self.values, [region.first_block for region in op.regions]
        homes: dict[SSAValue, Tile] = {
            result: self._home(result, [yielded(block)[result.index] for block in reversed(blocks) if block])
            for result in filter(is_tile, op.results)
        }

        def arm(block: Block | None) -> list[ir.Value]:
            if block is None:
                return []
            self.emit(block.ops)
            for result in filter(is_tile, op.results):
                values.assign(homes[result], yielded(block)[result.index], values.rows_needed(result))
            return self._scalars(yielded(block))

        types = [held_type(result.type) for result in op.results if not is_tile(result)]
        condition = Word(values.scalars[op.operands[0]])
        self._define_scalars(op.results, branch(condition, types, lambda: arm(blocks[0]), lambda: arm(blocks[1])))
        values.tiles.update(homes)

    def _for(self, op: Operation) -> None:
        values, block = self.values, op.regions[0].block
        (start, stop, step), initial = map(Word, self._scalars(op.operands[:3])), op.operands[3:]
        carried = [(number, it) for number, it in enumerate(block.args[1:]) if is_tile(it)]
        homes = {number: values.scratch.tile_for(it.type) for number, it in carried}
        for number, argument in carried:
            values.assign(homes[number], initial[number], values.rows_needed(argument))
            values.tiles[argument] = homes[number]

        def body(counter: Word, *scalars: ir.Value) -> list[ir.Value]:
            self._define_scalars(block.args, [counter.value, *scalars])
            values.is_first_step[op] = counter.compare("eq", start)
            self.emit(block.ops)
            # A new value may lie in the home of another, so those move out before any moves in.
            moves = []
            for number, argument in carried:
                new, rows = yielded(block)[number], values.rows_needed(argument)
                others = [home for home in homes.values() if home is not homes[number]]
                if new not in values.tiles or any(values.tiles[new] is home for home in others):
                    spare = values.scratch.tile_for(new.type)
                    values.assign(spare, new, rows)
                    moves.append((spare, homes[number], rows))
                elif values.tiles[new] is not homes[number]:
                    moves.append((values.tiles[new], homes[number], rows))
            for source, home, rows in moves:
                values.sweep(home.shape, rows, source.read, home)
            return self._scalars(yielded(block))

        self._define_scalars(op.results, loop(start, stop, self._scalars(initial), body, step).results)
        values.tiles.update({op.results[number]: home for number, home in homes.items()})
