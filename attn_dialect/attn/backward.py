"""The op that `--attn-differentiate` makes, and a tile op that only its grids use."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import ArrayAttr, StringAttr, TensorType, f32, i32
from xdsl.ir import BlockArgument, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    region_def,
    var_operand_def,
)

from attn_dialect.attn.attention import SAVED, BaseAttentionOp
from attn_dialect.attn.config import KEY_CONFIG, verify_config
from attn_dialect.attn.tiles import AccessOp, GridOp
from attn_dialect.base import require
from attn_dialect.types import bits_of, element_of, is_float, shape_of

DIFFERENTIABLE = ("query", "key", "value", "mask", "sinks")


@irdl_op_definition
class AttentionBackwardOp(BaseAttentionOp):
    """The gradients of an `attn.attention` that has these inputs, attributes and regions.

    `saved` holds its output, max and sum, from which the weights are recomputed. `incoming` holds the gradient of its
    output and, optionally, of its LSE. There is a result for each operand that `wrt` names ("query", "key", "value",
    "mask" or "sinks"), and then one for each tensor in `captured`, which the score region may read and which has no
    indexing map.

    `decomposition_config` schedules the grid whose rows are queries, and `key_config` the one whose rows are keys. In
    the latter, `block_m` counts keys and `block_n` queries. `block_v` is the most columns of gradients in one item.
    With `max_splits`, up to that many items share a walk, and one more grid adds up their results.

    With `with_dq` in `key_config`, that grid gives dQ too, if it gives both dK and dV, there are no `key_indices`, and
    no mask or captured tensor has a gradient. Up to `max_splits` items then share a head, each with an f32 copy
    of its dQ.

    With `ds_kib` there, it stores dS, and dQ is one matmul. That takes Q and K of 16 bits with gradients, no offsets,
    `key_indices` or boolean mask, and nothing learned but sinks. The heads go in chunks whose dS fits in `ds_kib`, each
    of at least one group. With `max_splits` over 1, each head of a group has its own items instead. Under a `visible`
    region there are no chunks: dS is kept if the two grids' tiles line up, and all the visible ones fit.
    """

    name = "attn.attention_backward"
    OUTS: ClassVar[tuple[str, ...]] = ("output", *SAVED)

    wrt = attr_def(ArrayAttr[StringAttr])
    ins = var_operand_def()
    query_lengths = opt_operand_def()
    key_lengths = opt_operand_def()
    query_offsets = opt_operand_def()
    key_offsets = opt_operand_def()
    key_indices = opt_operand_def()
    sinks = opt_operand_def()
    saved = var_operand_def()
    incoming = var_operand_def()
    captured = var_operand_def(TensorType)
    score = region_def()
    visible = region_def()
    weight = region_def()
    irdl_options = (AttrSizedOperandSegments(),)

    def names_in(self, clause: str) -> Sequence[str]:
        own = {"saved": self.OUTS, "incoming": ("output_gradient", "lse_gradient"), "captured": ()}
        return own[clause] if clause in own else super().names_in(clause)

    def mapped_operands(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.operands) - len(self.captured)]

    def wanted(self) -> list[str]:
        return [name.data for name in self.wrt]

    def allows_with_dq(self) -> bool:
        """Learned biases need the dQ grid, and `key_indices` gives a tile of keys its queries one by one."""
        return set(self.wanted()) - {"sinks"} == {"query", "key", "value"} and not (self.captured or self.key_indices)

    def allows_keeping_ds(self) -> bool:
        """dS is in 16 bits, and its place must follow from the sizes, the band and the `visible` region."""
        operands, wanted = self.indexed(), set(self.wanted())
        has_boolean_mask = "mask" in operands and not is_float(operands["mask"].value.type)
        is_dense = not (self.key_indices or has_boolean_mask or self.query_offsets) and len(self.roles().k2) == 1
        is_narrow = all(bits_of(operands[name].value.type) == 16 for name in ("query", "key"))
        return {"query", "key"} <= wanted and not self.captured and is_dense and is_narrow

    def differentiated(self) -> list[SSAValue]:
        """The tensor whose gradient each result is."""
        operands = dict(zip(self.operand_names(), self.mapped_operands(), strict=True))
        return [*(operands[name] for name in self.wanted()), *self.captured]

    def verify_results(self) -> None:
        require(len(self.saved) == 3, f"expects the output, max and sum in saved, got {len(self.saved)} operands")
        require(len(self.incoming) in (1, 2), "expects the gradients of the output and optionally the LSE in incoming")
        known = [name for name in DIFFERENTIABLE if name in self.operand_names()]
        valid = set(self.wanted()) <= set(known) and len(set(self.wanted())) == len(self.wrt)
        require(valid, f"wrt must name distinct operands among {', '.join(known)}; got {', '.join(self.wanted())}")
        tensors = self.differentiated()
        require(len(set(self.captured)) == len(self.captured), "captured must hold distinct tensors")
        require(all(is_float(it.type) for it in tensors), "can only give the gradients of floats")
        require([it.type for it in tensors] == list(self.result_types), "each result must have its operand's type")

    def verify_(self) -> None:
        roles, operands = self.verify_attention(), self.indexed()
        verify_config(self, KEY_CONFIG)
        rows = set(roles.of_rows()) - {self.packed_dim()}
        self.verify_dims("sinks", rows, "batch and M")
        self.verify_rows(rows, (*SAVED, "lse_gradient"))
        require(all(element_of(operands[name].value.type) == f32 for name in SAVED), "max and sum must hold f32")
        like_output = set(operands["output_gradient"].dims) == set(operands["output"].dims)
        require(like_output, "output_gradient must have the output's dimensions")

        narrow = [name for name in ("query", "key", "value") if bits_of(operands[name].value.type) < 16]
        require(not narrow, f"cannot differentiate through 8-bit floats, as in its {', '.join(narrow)}")
        simple = len(roles.k1) == len(roles.n) == 1 and roles.m and roles.k2
        require(simple, "needs an M and a K2 dimension, and exactly one K1 and one N dimension")
        for name in ("query", "key", "value"):
            lacking = [f"d{dim}" for dim in rows & set(roles.batch) if dim not in operands[name].dims]
            require(not lacking, f"cannot sum over {', '.join(lacking)}, along which its {name} is broadcast")
        require(("query_offsets" in operands) == ("key_offsets" in operands), "needs both offsets or neither")


@irdl_op_definition
class MatmulAddOp(AccessOp):
    """Adds the first tile in `ins`, transposed, times the second `into` an f32 destination, as `attn.store` finds it.

    Only the first `terms` rows of the two tiles count. The additions are not atomic: the item must have stored these
    elements before, and no other item may touch them. Only CPUs have this op.
    """

    name = "attn.matmul_add"

    ins = var_operand_def(TensorType)
    terms = operand_def(i32)
    into = operand_def(TensorType)
    at = var_operand_def()
    live = opt_operand_def(i32)
    irdl_options = (AttrSizedOperandSegments(),)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the product."""
        lhs, rhs = (shape_of(tile.type) for tile in self.ins)
        return lhs[1], rhs[1]

    def verify_(self) -> None:
        valid = len(self.ins) == 2 and all(is_float(tile.type) and len(shape_of(tile.type)) == 2 for tile in self.ins)
        require(valid, "expects two float tiles of rank 2 in ins")
        require(len({shape_of(tile.type)[0] for tile in self.ins}) == 1, "expects tiles with equally many rows")
        self.verify_access(self.into, TensorType(f32, self.shape))
        is_destination = isinstance(self.into, BlockArgument) and isinstance(self.into.block.parent_op(), GridOp)
        require(is_destination, "into must be a destination")
