"""Tidies what the builders leave: repeated values and unused ones."""

from collections import ChainMap
from collections.abc import Hashable

from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, Block, Operation
from xdsl.rewriter import Rewriter

from attn_dialect.base import name_of
from attn_passes.build.insertion import replace
from attn_passes.build.values import INT_PREDICATES

_PURE_TENSOR_OPS = {"dim", "empty", "splat", "extract", "cast", "expand_shape", "collapse_shape"}


def is_pure(op: Operation) -> bool:
    dialect, _, name = name_of(op).partition(".")
    if dialect == "attn":
        return name not in ("store", "scatter_add", "fetch_add", "matmul_add", "yield", "grid")
    return dialect in ("arith", "math", "ub") or (dialect == "tensor" and name in _PURE_TENSOR_OPS)


def tidy(root: Operation) -> None:
    """Works within each block's own scope, so nothing crosses into a region that may be isolated."""
    for region in root.regions:
        for block in region.blocks:
            _share(block, ChainMap())
    for op in list(root.walk(reverse=True, region_first=True)):
        if is_pure(op) and all(result.first_use is None for result in op.results):
            Rewriter.erase_op(op)


def _share(block: Block, known: ChainMap[Hashable, Operation]) -> None:
    for op in list(block.ops):
        name = name_of(op)
        if op.regions:
            sees_outside = name in ("scf.for", "scf.if") or name.startswith("attn.")
            for region in op.regions:
                for inner in region.blocks:
                    _share(inner, known.new_child() if sees_outside else ChainMap())
        elif name == "cf.assert" and _is_trivially_true(op.operands[0].owner):
            Rewriter.erase_op(op)
        elif is_pure(op):
            details = tuple((key, _identity(value)) for key, value in (*op.attributes.items(), *op.properties.items()))
            first = known.setdefault((tuple(op.operands), op.result_types, details, name), op)
            if first is not op:
                replace(op, first.results)


def _identity(attribute: Attribute) -> Hashable:
    """Printing is slow, but 0.0 and -0.0 are equal as attributes."""
    return attribute if isinstance(attribute, IntegerAttr | StringAttr) else str(attribute)


def _is_trivially_true(op: Operation | Block) -> bool:
    if not isinstance(op, Operation) or name_of(op) != "arith.cmpi":
        return False
    return op.operands[0] is op.operands[1] and op.properties["predicate"] == IntegerAttr(INT_PREDICATES["eq"], i64)
