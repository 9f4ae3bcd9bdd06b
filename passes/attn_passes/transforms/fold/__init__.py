"""--attn-fold-broadcast-transpose"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_passes.build.insertion import before
from attn_passes.transforms.fold.leftovers import erase_unused
from attn_passes.transforms.fold.operands import fold_consumer, fold_producer
from attn_passes.transforms.fold.quotients import fold_quotients
from attn_passes.transforms.fold.split import split_repeated_dim
from attn_passes.transforms.tiling.space import is_tiled

FOLDED_OPERANDS = ("query", "key", "value", "mask")


@dataclass(frozen=True)
class FoldBroadcastTranspose(ModulePass):
    """Folds the broadcasts and transposes around each attention into its indexing maps.

    It folds producers of Q, K, V and the mask, and a transpose that alone consumes the output of attn.attention:
    linalg.broadcast, linalg.transpose, and a linalg.generic that only copies. Where a broadcast is collapsed into the
    heads, as by `repeat_kv`, the heads become two dimensions. A broadcast along keys or along a head size stays.

    In a region, a head's number over the size of its group becomes independent of the head within the group.
    """

    name = "attn-fold-broadcast-transpose"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for attention in [
            it for it in op.walk() if isinstance(it, AttentionOp | OnlineAttentionOp) and not is_tiled(it)
        ]:
            with before(attention):
                while True:
                    operands = list(attention.operands)
                    if not _fold_once(attention):
                        break
                    erase_unused(operands)
        for described in [it for it in op.walk() if isinstance(it, BaseAttentionOp) and not is_tiled(it)]:
            fold_quotients(described)


def _fold_once(op: BaseAttentionOp) -> bool:
    """Splitting comes last, because the reshapes that it adds would hide the other operands' producers."""
    names = [name for name in FOLDED_OPERANDS if name in op.operand_names()]
    return (
        any(fold_producer(op, name) for name in names)
        or (isinstance(op, AttentionOp) and fold_consumer(op))
        or any(split_repeated_dim(op, name) for name in names)
    )
