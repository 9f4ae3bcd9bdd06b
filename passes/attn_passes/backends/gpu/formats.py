"""The types that tensor cores multiply."""

from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.ir import Attribute

from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.types import bytes_of, element_of

FNUZ_NAMES = {"f8E4M3FNUZ": "e4m3fnuz", "f8E5M2FNUZ": "e5m2fnuz"}
"""MI300's own 8-bit floats, which no other chip multiplies."""
SHORT_NAMES = {"f16": "f16", "bf16": "bf16", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2", **FNUZ_NAMES}
"""As in PTX."""


class Format(NamedTuple):
    element: Attribute
    split: int = 1
    """With 3, an f32 is cut into three bf16 parts, which add up to it exactly (bf16x3). Two hold an f16."""

    @staticmethod
    def of(tile: Attribute) -> "Format":
        """Of an operand, or of a tile in shared memory."""
        return Format(element_of(tile), getattr(encoding_of(tile), "split", 1))

    @property
    def name(self) -> str:
        return SHORT_NAMES.get(str(self.element), str(self.element))

    @property
    def size(self) -> int:
        return bytes_of(self.element)


def format_of(matmul: MatmulOp, takes_fnuz: bool = False) -> Format:
    lhs, rhs = (element_of(value.type) for value in matmul.ins)
    if not all(element == f32 or str(element) in SHORT_NAMES for element in (lhs, rhs)):
        raise OpError(
            matmul, f"cannot multiply {lhs} by {rhs} on this target; it takes f32, f16, bf16 and 8-bit floats"
        )
    if rhs == f32:
        return Format(bf16, split=3)
    if not isinstance(matmul.ins[0].owner, LoadOp):
        return Format(rhs if bytes_of(rhs) == 2 else f16)
    if lhs == f32 or {lhs, rhs} == {f16, bf16}:
        return Format(bf16, split=3)
    # 8-bit instructions take both operands with the reduction innermost only.
    if lhs == rhs and (bytes_of(lhs) == 2 or (matmul.transpose_rhs and (takes_fnuz or str(lhs) not in FNUZ_NAMES))):
        return Format(lhs)
    return Format(next((element for element in (lhs, rhs) if bytes_of(element) == 2), f16))


def split_products(split: int) -> list[tuple[int, int]]:
    """The pairs of parts whose products matter to an f32, smallest first."""
    return [(left, order - left) for order in reversed(range(split)) for left in range(order + 1)]
