"""Scatters of single elements as grids, with an item for each. On a GPU, IREE has one thread write 64 in a row.

Such a grid updates any tensor in place. That is for a standalone module only, where IREE first copies one that is
still needed.
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.base import name_of
from attn_dialect.types import bits_of, element_of, has_encoding, is_float, shape_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.tensors import size_of
from attn_passes.build.tiles import Access, clamped_positions, grid
from attn_passes.build.values import Val


def scatters_to_grids(module: ModuleOp) -> None:
    for op in list(module.walk()):
        if name_of(op) == "iree_linalg_ext.scatter" and _overwrites_elements(op):
            with before(op):
                replace(op, [_grid_for(*op.operands)])


def _overwrites_elements(op: Operation) -> bool:
    """Whether each row of its indices is the position of one float, which the update replaces."""
    if len(op.operands) != 3 or not op.results or any(map(has_encoding, op.operand_types)):
        return False
    updates, indices, target = map(shape_of, op.operand_types)
    body, element = op.regions[0].block, element_of(op.operand_types[0])
    replaces = body.last_op is not None and list(body.last_op.operands) == [body.args[0]]
    is_in_order = list(op.properties["dimension_map"].get_values()) == list(range(len(target)))  # type: ignore[attr-defined]
    is_single = len(updates) == 1 and indices[1:] == (len(target),) and 0 not in (*updates, *target)
    is_unique = bool(op.properties.get("unique_indices"))
    return replaces and is_in_order and is_single and is_unique and is_float(element) and bits_of(element) in (16, 32)


def _grid_for(updates: SSAValue, indices: SSAValue, target: SSAValue) -> SSAValue:
    def write(item: Val, destination: SSAValue) -> None:
        at = [Access([item, axis]).load(indices) for axis in range(len(shape_of(target.type)))]
        Access(clamped_positions(target, at)).store(Access([item]).load(updates), destination)

    return grid(size_of(updates, 0), [target], Tuning(), write, in_place=True).results[0]
