"""--attn-recognise"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from attn_dialect.base import name_of
from attn_passes.build.insertion import before, replace
from attn_passes.transforms.recognise.patterns import NotFusable, softmax_at, weighted_sum_of
from attn_passes.transforms.recognise.rewrite import Rewrite


@dataclass(frozen=True)
class Recognise(ModulePass):
    """Turns a matmul, elementwise ops, a softmax and another matmul, spelled out in linalg, into attn.attention.

    A constant factor becomes the scale, a last addition or selection of -inf becomes the mask, and the other
    elementwise ops become the score region. A row that is -inf throughout gives zeros, where the softmax gave NaN.
    The ops that it makes needless are left for --canonicalize.
    """

    name = "attn-recognise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        recognise(op)


def may_hold_softmax(module: ModuleOp) -> bool:
    return any(
        name_of(op) == "linalg.softmax" or (name_of(op) == "math.exp" and name_of(op.parent_op()).startswith("linalg."))
        for op in module.walk()
    )


def recognise(module: ModuleOp) -> list[tuple[Operation, str]]:
    """Returns each softmax that feeds a matmul and was left, with the reason."""
    left = []
    for op in list(module.walk()):
        try:
            if (softmax := softmax_at(op)) and (weighted_sum := weighted_sum_of(softmax)):
                rewrite, matmul = Rewrite(softmax, weighted_sum), weighted_sum.result.tensor.owner
                assert isinstance(matmul, Operation)
                with before(matmul):
                    replace(matmul, [rewrite.build()])
        except NotFusable as reason:
            left.append((op, str(reason)))
    return left
