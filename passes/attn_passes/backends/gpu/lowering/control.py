"""Loops, branches and barriers."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.gpu.buffers import StageOp, buffer_of
from attn_dialect.gpu.kernel import BarrierOp, SchedulingBarrierOp
from attn_dialect.gpu.layouts import register_shape
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.passes.building import Loop


def registers_of(emitter: Emitter, values: Sequence[SSAValue]) -> list[ir.Value]:
    """All that their types call for, with repeated ones written out."""
    return [
        register
        for value in values
        for register in Tile.build(*register_shape(value.type), emitter.tiles[value].at).flat()
    ]


def _tiles(values: Sequence[SSAValue], registers: Sequence[ir.Value]) -> list[Tile]:
    remaining = iter(registers)
    return [Tile.build(*register_shape(value.type), lambda row, column: next(remaining)) for value in values]


def run_block(emitter: Emitter, block: Block | None) -> list[ir.Value]:
    """Gives the registers that it yields."""
    if block is None:
        return []
    *ops, end = block.ops
    emitter.run(ops)
    return registers_of(emitter, end.operands)


def _loop(emitter: Emitter, op: Operation) -> list[Tile]:
    loop = Loop.of(op)

    def body(counter: Word, *registers: ir.Value) -> list[ir.Value]:
        emitter.assign(loop.body.args, [Tile.of(counter), *_tiles(loop.carried, registers)])
        return run_block(emitter, loop.body)

    start, stop, step = map(emitter.word, op.operands[:3])
    return _tiles(op.results, emit.loop(start, stop, registers_of(emitter, loop.initial), body, step).results)


def _branch(emitter: Emitter, op: Operation) -> list[Tile]:
    then, otherwise = (region.first_block for region in op.regions)
    condition = emitter.word(op.operands[0])
    return _tiles(
        op.results, emit.branch_like(condition, lambda: run_block(emitter, then), lambda: run_block(emitter, otherwise))
    )


def _stage(emitter: Emitter, op: StageOp) -> list[Tile]:
    return [Tile.of(emitter.word(op.turn) % buffer_of(op.buffer).number("stages"))] * len(op.tiles)


LOWERINGS: dict[str, Lowering] = {
    "scf.for": _loop,
    "scf.if": _branch,
    "attn_gpu.buffer": lambda emitter, op: None,
    StageOp.name: _stage,
    BarrierOp.name: lambda emitter, op: emitter.isa.barrier(),
    SchedulingBarrierOp.name: lambda emitter, op: emitter.isa.keep_loads_here(),
}
