"""Lets a matmul read part of a tile that is loaded anyway. In MLA, V is the leading columns of K."""

from xdsl.rewriter import Rewriter

from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.shared import Swizzled
from attn_dialect.types import element_of, shape_of
from attn_passes.backends.gpu.passes.building import addressing_of, set_attributes


def share_tiles(kernel: KernelOp) -> None:
    loads = [op for op in kernel.walk() if isinstance(op, LoadSharedOp)]
    for number, part in enumerate(loads):
        whole = next((load for load in loads[:number] if load.parent is part.parent and _holds(load, part)), None)
        uses = list(part.result.uses)
        if whole and all(isinstance(use.operation, MmaOp) and not use.operation.transpose_rhs for use in uses):
            for use in uses:
                set_attributes(use.operation, first_column=0)
            part.result.replace_all_uses_with(whole.result)
            Rewriter.erase_op(part)


def _holds(whole: LoadSharedOp, part: LoadSharedOp) -> bool:
    outer, inner = whole.result.type, part.result.type
    is_alike = encoding_of(outer) == encoding_of(inner) and element_of(outer) == element_of(inner)
    (rows, columns), (own_rows, own_columns) = shape_of(outer), shape_of(inner)
    fits = rows == own_rows and own_columns <= columns and isinstance(encoding_of(outer), Swizzled)
    is_second_tile = all(use.index == 1 for use in part.result.uses)
    return is_alike and fits and is_second_tile and addressing_of(whole) == addressing_of(part)
