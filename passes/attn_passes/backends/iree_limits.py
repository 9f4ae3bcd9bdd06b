"""What IREE's runtime takes in one dispatch, and the sizes that a standalone module must refuse by itself."""

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import Block, Operation

from attn_dialect.base import MAX_AXIS, OpError, name_of
from attn_passes.build.insertion import before, upstream
from attn_passes.build.values import Val
from attn_passes.targets import Target

MAX_CONSTANTS = 64
MAX_BINDINGS_ON_CPU = 32
MAX_BINDINGS_ON_GPU = 16


def check_dispatch(grid: Operation, bindings: int, constants: int, target: Target) -> None:
    """IREE's compiler takes any number, and leaves a module that fails when it is loaded or called."""
    most_bindings = MAX_BINDINGS_ON_CPU if target.cpu else MAX_BINDINGS_ON_GPU
    for what, count, most in (("tensors", bindings, most_bindings), ("32-bit scalars", constants, MAX_CONSTANTS)):
        if count > most:
            raise OpError(grid, f"takes {count} {what}; in a module that IREE runs, the limit is {most}")


def assert_sizes_fit(block: Block) -> None:
    """Before each size is cut to 32 bits, as `attnc._runtime.launch.plan` does for direct kernels."""
    for op in list(block.ops):
        is_narrowing = name_of(op) == "arith.index_cast" and op.result_types == (i32,)
        if is_narrowing and name_of(op.operands[0].owner) == "tensor.dim":
            with before(op):
                message = StringAttr(f"an axis is too long: the limit is {MAX_AXIS} elements")
                upstream("cf.assert", [(Val(op.operands[0]) <= MAX_AXIS).ssa], msg=message)
