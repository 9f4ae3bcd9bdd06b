"""What each kind of kernel decides about its tiles, before their types are rewritten."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, Use

from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.gpu.layouts import Layout, Operand
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.formats import Format, format_of
from attn_passes.backends.gpu.passes.slices import copy_op
from attn_passes.build.insertion import before


class Product(NamedTuple):
    """How a matmul is done."""

    instruction: str
    format: Format
    operand: Operand
    """Its first tile, if that is in registers."""


class Placement(NamedTuple):
    """Where a tile that is loaded for matmuls goes."""

    tile: Attribute
    is_aligned: bool
    engine: str | None = None
    """None for a first tile that goes straight to registers."""


@dataclass
class Plan:
    layout: Layout
    """Of every tile in registers that does not follow from a matmul's result."""
    products: dict[MatmulOp, Product] = field(default_factory=dict)
    placements: dict[LoadOp, Placement] = field(default_factory=dict)
    vector_loads: list[LoadOp] = field(default_factory=list)
    """Those that read a whole run of the layout in one access."""


class MatmulLoad(NamedTuple):
    load: LoadOp
    matmuls: list[MatmulOp]
    is_lhs: bool


def separate_loads(kernel: Operation) -> None:
    """A tile goes where its user needs it, so a load that is used in several ways is repeated for each."""
    for load in [op for op in kernel.walk() if isinstance(op, LoadOp)]:
        ways: dict[object, list[Use]] = {}
        for use in load.result.uses:
            user = use.operation
            way = (format_of(user), use.index) if isinstance(user, MatmulOp) and use.index < 2 else None
            ways.setdefault(way, []).append(use)
        for uses in list(ways.values())[1:]:
            with before(load):
                copy = copy_op(load, {})
            for use in uses:
                use.operation.operands[use.index] = copy.results[0]


def matmul_loads(kernel: Operation) -> list[MatmulLoad]:
    """The loads that matmuls read, in order."""
    found = []
    for op in kernel.walk():
        if isinstance(op, MatmulOp) and not isinstance(op.ins[1].owner, LoadOp):
            raise OpError(op, "needs its second tile to come straight from an attn.load on this target")
        if not isinstance(op, LoadOp):
            continue
        uses = [use for use in op.result.uses if isinstance(use.operation, MatmulOp) and use.index < 2]
        matmuls = [use.operation for use in uses if isinstance(use.operation, MatmulOp)]
        if uses:
            found.append(MatmulLoad(op, matmuls, is_lhs=uses[0].index == 0))
    return found


def has_narrow_lhs(matmul: MatmulOp) -> bool:
    """Whether its first tile is loaded for it alone, and multiplied in 16 bits. Such a tile can be read transposed."""
    lhs = matmul.ins[0]
    return isinstance(lhs.owner, LoadOp) and lhs.has_one_use() and format_of(matmul).size == 2


def common_rows(matmuls: list[MatmulOp], target: str) -> int:
    rows = shape_of(matmuls[0].result.type)[0]
    for matmul in matmuls:
        if (own := shape_of(matmul.result.type)[0]) != rows:
            raise OpError(matmul, f"gives {own} rows; {target} needs {rows}, like the first matmul")
    return rows
