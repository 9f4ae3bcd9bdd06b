"""Changes to a module for a GPU between the phases of IREE's compiler, for what only shows there."""

from collections.abc import Callable, Iterator

from iree.compiler import ir

Edit = Callable[[ir.Operation], None]

_ON_SIZES = ("arith.", "affine.", "util.assume.int", "hal.buffer_view.dim", "cf.assert")


def check_sizes_first(module: ir.Operation) -> None:
    """After "flow". An assertion between two kernels would end a submission to the device, and make the host wait.

    A CPU loses by this: all results then share one allocation, too large for malloc to keep from call to call.
    """
    for function in _children(module, "util.func"):
        for block in function.regions[0].blocks:
            late: set[ir.Value] = set()
            first_late = None
            for op in [op.operation for op in block.operations]:
                if not op.name.startswith(_ON_SIZES) or not late.isdisjoint(op.operands):
                    late.update(op.results)
                    first_late = first_late or op
                elif first_late:
                    op.move_before(first_late)


def skip_empty_launches(module: ir.Operation) -> None:
    """After "executable-targets". A GPU's driver refuses an empty grid, which IREE skips only if it is 0 by 0 by 0."""
    for executable in _children(module, "hal.executable"):
        for variant in _children(executable, "hal.executable.variant"):
            for export in _children(variant, "hal.executable.export"):
                for block in export.regions[0].blocks:
                    _zero_all_counts_or_none(list(block.operations)[-1].operation)


def _zero_all_counts_or_none(end: ir.Operation) -> None:
    def index(name: str, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
        return ir.Operation.create(f"arith.{name}", [ir.IndexType.get()], operands, attributes).result

    with end.context, end.location, ir.InsertionPoint(end):
        has_work = index("constant", value=ir.IntegerAttr.get(ir.IndexType.get(), 1))
        for count in end.operands:
            has_work = index("minui", has_work, count)
        for axis, count in enumerate(list(end.operands)):
            end.operands[axis] = index("muli", count, has_work)


def _children(op: ir.Operation, name: str) -> Iterator[ir.Operation]:
    return (child.operation for child in op.regions[0].blocks[0].operations if child.operation.name == name)
