"""Shows that `h // group` in a region is the same for all heads of a group, which can then share a tile."""

from xdsl.ir import SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.regions import IndexOp
from attn_dialect.base import name_of
from attn_passes.build.values import constant_of, operands_of
from attn_passes.transforms.fold.leftovers import erase_unused


def fold_quotients(op: BaseAttentionOp) -> None:
    """(outer · size + inner) / divisor does not depend on inner, if inner < size and size divides the divisor."""
    for division in [inner for inner in op.walk() if name_of(inner) in ("arith.divui", "arith.divsi")]:
        numerator, divisor = division.operands
        terms = operands_of(numerator, "arith.addi")
        factors = operands_of(terms[0], "arith.muli") if terms else ()
        if not factors or _dim_of(factors[0]) is None or (inner := _dim_of(terms[1])) is None:
            continue
        size = op.static_size(inner)
        if size and constant_of(factors[1]) == size and (constant_of(divisor) or 1) % size == 0:
            division.operands[0] = terms[0]
            erase_unused([numerator])


def _dim_of(position: SSAValue) -> int | None:
    """If it is an attn.index."""
    [index] = operands_of(position, "arith.index_cast") or [position]
    return index.owner.dim.value.data if isinstance(index.owner, IndexOp) else None
