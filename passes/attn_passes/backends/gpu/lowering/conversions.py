"""From what is in memory or in registers to the words that tensor cores take."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.ir import Attribute

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.isa import Isa


def convert(isa: Isa, words: Sequence[ir.Value], source: Attribute, format_: Format) -> list[list[ir.Value]]:
    """For each part of the split, the words that stand for these, which hold `source` elements as memory does."""
    stored = Format(source)
    if source == format_.element:
        return [list(words), *[[Word(0).value] * len(words)] * (format_.split - 1)]
    if stored.size == 1:
        words = [pair for word in words for pair in isa.widen_fp8(Word(word), stored.name)]
        if format_.name == "f16":
            return [words]
    single = ir.F32Type.get()
    if stored.size == 4:
        return pack(isa, [emit.bitcast(word, single) for word in words], format_)
    bits = [half.to(16).value for word in map(Word, words) for half in (word, word >> 16)]
    halves = [emit.bitcast(half, ir.F16Type.get()) for half in bits]
    return pack(isa, [emit.create("arith.extf", [half], [single]).result for half in halves], format_)


def pack(isa: Isa, values: Sequence[ir.Value], format_: Format) -> list[list[ir.Value]]:
    """For each part of the split, a word for each pair of f32 values."""
    parts = []
    for number in range(1, format_.split + 1):
        # Cutting rather than rounding leaves an exact remainder, and cannot overflow.
        leading = values if number == format_.split else list(map(_leading_bits, values))
        parts.append([isa.pack_halves(leading[i], leading[i + 1], format_.name) for i in range(0, len(leading), 2)])
        if number < format_.split:
            pairs = zip(values, leading, strict=True)
            values = [emit.create("arith.subf", pair, [pair[0].type]).result for pair in pairs]
    return parts


def _leading_bits(value: ir.Value) -> ir.Value:
    return emit.bitcast((Word(emit.bitcast(value, emit.integer(32))) & -(2**16)).value, value.type)
