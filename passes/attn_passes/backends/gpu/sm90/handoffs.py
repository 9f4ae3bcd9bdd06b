"""Registers from one role to another. A stage holds groups of up to four words, each thread's after the last one's."""

from collections.abc import Iterator, Sequence

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.handoffs import ReceiveOp, SendOp, stage_type_for
from attn_dialect.gpu.layouts import Operand, register_shape
from attn_dialect.types import bits_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.control import registers_of
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.pipelines import shared_address

_WORD_BYTES = 4


def _groups(emitter: Emitter, stage: SSAValue, values: Sequence[SSAValue]) -> Iterator[tuple[Word, slice]]:
    """The thread's address for each group, and which of its words go there."""
    words, threads = shape_of(stage_type_for([value.type for value in values], emitter.role.warps))
    first = 0
    start, thread = shared_address(emitter, stage), emitter.thread_id - emitter.role.first_warp * ptx.WARP
    while first < words:
        count = next(count for count in (4, 2, 1) if first + count <= words)
        yield start + thread * (count * _WORD_BYTES) + first * threads * _WORD_BYTES, slice(first, first + count)
        first += count


def _send(emitter: Emitter, op: SendOp) -> None:
    bits = [emit.bitcast(register, emit.integer(register.type.width)) for register in registers_of(emitter, op.values)]
    words = [Word(register).to(32, signed=False).value for register in bits]
    for address, group in _groups(emitter, op.into, op.values):
        ptx.store("shared", address, words[group])


def _receive(emitter: Emitter, op: ReceiveOp) -> list[Tile]:
    words: list[ir.Value] = []
    for address, group in _groups(emitter, op.stage, op.values):
        words += ptx.load_shared(address, group.stop - group.start)
    remaining = iter(words)

    def register_of(value: SSAValue) -> ir.Value:
        word = Word(next(remaining))
        if isinstance(encoding_of(value.type), Operand):
            return word.value
        word = word if shape_of(value.type) else ptx.uniform(word)
        return emit.bitcast(word.to(bits_of(value.type)).value, emit.machine_type(value.type))

    return [Tile.build(*register_shape(value.type), lambda *_: register_of(value)) for value in op.values]  # noqa: B023


LOWERINGS: dict[str, Lowering] = {SendOp.name: _send, ReceiveOp.name: _receive}
