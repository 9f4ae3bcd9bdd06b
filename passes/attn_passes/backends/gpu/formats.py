"""What the matrix instructions multiply, and the way there from what is in memory or in registers."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.ir import Attribute

from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.types import bytes_of, element_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.isa import Isa


@dataclass(frozen=True)
class Format:
    """What the matrix instruction multiplies. An f32 is cut into three bf16 `planes`, which add up to it exactly."""

    name: str
    planes: int = 1

    @property
    def size(self) -> int:
        return 1 if self.name.startswith("e") else 2


FORMATS = {"f16": Format("f16"), "bf16": Format("bf16"), "f8E4M3FN": Format("e4m3"), "f8E5M2": Format("e5m2")}
_SPLIT = Format("bf16", planes=3)


def format_of(matmul: MatmulOp) -> Format:
    lhs, rhs = (str(element_of(value.type)) for value in matmul.ins)
    if not {lhs, rhs} <= {*FORMATS, "f32"}:
        raise OpError(
            matmul, f"cannot multiply {lhs} by {rhs} on this target; it takes f32, f16, bf16 and 8-bit floats"
        )
    left, right = FORMATS.get(lhs), FORMATS.get(rhs)
    if right is None:
        return _SPLIT
    if not isinstance(matmul.ins[0].owner, LoadOp):
        return right if right.size == 2 else FORMATS["f16"]
    if left is None or (left != right and left.size == right.size == 2):
        return _SPLIT
    # 8-bit instructions take both operands with the reduction innermost only.
    if left == right and (left.size == 2 or matmul.transpose_rhs):
        return left
    return next((it for it in (left, right) if it.size == 2), FORMATS["f16"])


def convert(isa: Isa, words: Sequence[ir.Value], source: Attribute, format_: Format) -> list[list[ir.Value]]:
    """For each plane, the words that stand for these, which hold elements of `source` as they are in memory."""
    name = FORMATS.get(str(source), Format(str(source))).name
    if name == format_.name:
        return [list(words), *[[Word(0).value] * len(words)] * (format_.planes - 1)]
    if bytes_of(source) == 1:
        words = [pair for word in words for pair in isa.widen_fp8(Word(word), name)]
        if format_.name == "f16":
            return [words]
    single = ir.F32Type.get()
    if bytes_of(source) == 4:
        return to_planes(isa, [emit.bitcast(word, single) for word in words], format_)
    halves = [emit.bitcast(half.to(16).value, ir.F16Type.get()) for it in map(Word, words) for half in (it, it >> 16)]
    return to_planes(isa, [emit.create("arith.extf", [half], [single]).result for half in halves], format_)


def to_planes(isa: Isa, values: Sequence[ir.Value], format_: Format) -> list[list[ir.Value]]:
    """For each plane, a word for each pair of values."""
    planes = []
    for plane in range(format_.planes):
        # Cutting rather than rounding leaves an exact remainder, and cannot overflow.
        parts = values if plane == format_.planes - 1 else list(map(_leading_bits, values))
        planes.append([isa.pack_halves(parts[i], parts[i + 1], format_.name) for i in range(0, len(parts), 2)])
        if plane < format_.planes - 1:
            values = [
                emit.create("arith.subf", pair, [pair[0].type]).result for pair in zip(values, parts, strict=True)
            ]
    return planes


def _leading_bits(value: ir.Value) -> ir.Value:
    return emit.bitcast((Word(emit.bitcast(value, emit.integer(32))) & -(2**16)).value, value.type)


def plane_pairs(planes: int) -> list[tuple[int, int]]:
    """The products that matter to an f32, smallest first."""
    return [(left, order - left) for order in reversed(range(planes)) for left in range(order + 1)]
