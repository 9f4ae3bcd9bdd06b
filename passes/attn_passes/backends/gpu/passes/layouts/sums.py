"""Keeps a long sum of f32 products as accurate as f32 arithmetic would."""

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends.gpu.formats import format_of
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.values import Val


def add_outside_tensor_cores(kernel: KernelOp) -> None:
    """Tensor cores round each sum towards zero. In a loop's total, those errors would add up with the length."""
    for op in [op for op in kernel.walk() if isinstance(op, MatmulOp)]:
        if op.plus and not isinstance(op.plus.owner, MatmulOp) and format_of(op).split > 1:
            with before(op):
                own = insert(MatmulOp.of(op.result_types, {**op.attributes}, ins=op.ins, plus=None)).result
                replace(op, [(Val(op.plus) + Val(own)).ssa])
