"""Loops whose tiles are copied ahead of the matmuls that read them.

The warps meet at barriers. At each, some tiles have landed, and others are started, into memory that the barrier shows
to be free. With two stages or more there is one meeting, where the tiles of a later iteration start:

    land K(i), V(i) | barrier | start K(i + 1), V(i + 1) | first matmul ... second matmul

With one stage, there is a meeting before each tile's first reader, and a tile starts at the one after its last:

    land K(i) | barrier | start V(i) | first matmul ... | land V(i) | barrier | start K(i + 1) | second matmul
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.ir import Operation

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import operands_within
from attn_passes.backends.gpu.staged.copies import Copier
from attn_passes.backends.gpu.staged.plan import Stream
from attn_passes.backends.gpu.staged.unit import Unit
from attn_passes.backends.gpu.tiles import Tile


@dataclass(eq=False)
class _Flight:
    copier: Copier
    lands: Operation
    starts: Operation
    """The ops before which the warps meet for that."""
    lead: int
    """It starts this many iterations before it lands."""
    registers: Sequence[ir.Value] = ()

    @property
    def is_blocking(self) -> bool:
        """Its memory is free only just before it is needed again, so nothing overlaps the copy."""
        return self.lead == 0 and self.starts is self.lands


def _flights(ops: list[Operation], copiers: Sequence[Copier]) -> list[_Flight]:
    readers = [[at for at, op in enumerate(ops) if it.stream.load.result in operands_within(op)] for it in copiers]
    meetings, flights = sorted({first for first, *_ in readers}), []
    for copier, own in zip(copiers, readers, strict=True):
        if copier.stream.stages > 1:
            flights.append(_Flight(copier, ops[meetings[0]], ops[meetings[0]], copier.stream.stages - 1))
        else:
            starts = next((at for at in meetings if at > own[-1]), meetings[0])
            flights.append(_Flight(copier, ops[own[0]], ops[starts], int(starts > own[0])))
    return flights


class Pipeline:
    def __init__(
        self, program: Program, unit: Unit, op: Operation, copiers: Sequence[Copier], shared: ir.Value
    ) -> None:
        self.program, self.unit, self.op, self.shared = program, unit, op, shared
        self.loop = program.part.loop(op)
        self.ops = [it for it in self.loop.body.ops if it in program.part]
        self.flights = _flights(self.ops, copiers)
        self.start, self.stop, self.step = map(program.word, op.operands[:3])
        self.most_lead = max(it.lead for it in self.flights)

    def fill(self) -> None:
        """Starts the tiles that the first iterations find under way."""

        def start_first() -> list[ir.Value]:
            for ahead in range(self.most_lead):
                for flight in self.flights:
                    if ahead < flight.lead:
                        self._start(flight, self.start, Word(0), ahead)
                self.unit.end_copy_group()
            started.extend(self._under_way())
            return started

        # A loop that never runs may have no valid addresses at all.
        started: list[ir.Value] = []
        self._resume(emit.branch_like(self.start < self.stop, start_first, lambda: [Word(0).value] * len(started)))

    def run(self, show: Callable[[Stream, ir.Value], None]) -> None:
        """`show` tells the program where a stream's present tile is."""
        program, loop = self.program, self.loop
        initial = program.all_held(loop.initial, loop.arguments, self.op)
        count = len(Tile.join(initial))

        def body(index: Word, turn: ir.Value, *registers: ir.Value) -> list[ir.Value]:
            program.bind(loop.index, index)
            program.assign(loop.arguments, Tile.refill(initial, registers[:count]))
            self._resume(registers[count:])
            for flight in self.flights:
                show(flight.copier.stream, self._stage(flight, Word(turn)))
            for op in self.ops:
                if any(flight.lands is op for flight in self.flights):
                    self._meet(op, index, Word(turn))
                program.emit(op)
            yielded = Tile.join(program.all_held(loop.yielded, loop.arguments, self.op))
            return [(Word(turn) + 1).value, *yielded, *self._under_way()]

        carried = [Word(0).value, *Tile.join(initial), *self._under_way()]
        results = list(emit.loop(self.start, self.stop, carried, body, self.step).results)
        program.assign(loop.results, Tile.refill(initial, results[1:]))
        self.unit.await_copies(0)

    def _meet(self, op: Operation, index: Word, turn: Word) -> None:
        isa, landing = self.unit.isa, [it for it in self.flights if it.lands is op]
        if blocking := [it for it in landing if it.is_blocking]:
            isa.barrier()
            self._start_together(blocking, index, turn)
        for flight in landing:
            flight.copier.land(flight.registers, self._stage(flight, turn))
        self.unit.await_copies(max(self.most_lead - 1, 0))
        isa.barrier()
        self._start_together([it for it in self.flights if it.starts is op and not it.is_blocking], index, turn)

    def _start_together(self, flights: Sequence[_Flight], index: Word, turn: Word) -> None:
        for flight in flights:
            self._start(flight, index, turn, flight.lead)
        self.unit.end_copy_group()
        if any(flight.registers for flight in flights):
            self.unit.isa.keep_loads_here()

    def _start(self, flight: _Flight, index: Word, turn: Word, ahead: int) -> None:
        """Past the loop's end it copies a tile with no live rows, which spares a branch."""
        is_real = index + self.step * ahead < self.stop if ahead else None
        if is_real is not None:
            index = Word(is_real.choose((index + self.step * ahead).value, index.value))
        access = flight.copier.access(self.program, index, is_real)
        flight.registers = flight.copier.start(access, self._stage(flight, turn + ahead))

    def _stage(self, flight: _Flight, turn: Word) -> ir.Value:
        stream = flight.copier.stream
        return emit.advance(self.shared, turn % stream.stages * stream.stage_bytes + stream.offset)

    def _under_way(self) -> list[ir.Value]:
        return [register for flight in self.flights if flight.lead for register in flight.registers]

    def _resume(self, registers: Sequence[ir.Value]) -> None:
        remaining = iter(registers)
        for flight in self.flights:
            flight.registers = [next(remaining) for _ in flight.registers] if flight.lead else ()
