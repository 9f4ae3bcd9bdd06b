"""--attn-export-iree"""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr, f32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.config import CONFIG
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.attn.regions import DimensionOp, YieldOp
from attn_dialect.attn.state import FinalizeOp
from attn_dialect.base import AttnOp, name_of
from attn_dialect.types import shape_of
from attn_passes.build.insertion import before, inside, replace, upstream
from attn_passes.build.linalg import generic, mapped
from attn_passes.build.tensors import filled, size_along
from attn_passes.build.values import Val, compare, constant, select
from attn_passes.conversion.export_iree.masks import (
    combined_mask,
    hides_by_value,
    kept_finite,
    score_is_bias,
    zero_unseen_rows,
)
from attn_passes.conversion.export_iree.refusals import require_exportable
from attn_passes.conversion.export_iree.state import export_finalize, start_from_empty_state
from attn_passes.conversion.import_iree import BASE_CHANGE, OUR_OPS
from attn_passes.conversion.iree_tuning.write import iree_tuning
from attn_passes.targets import Target, target_named
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.convert_to_online import convert_to_online
from attn_passes.transforms.decompose.softmax import LOG2_E
from attn_passes.transforms.tiling.regions import inline

IREE_NAMES = {ours: theirs for theirs, ours in OUR_OPS.items()}
LOWEST = -3.4028234663852886e38
"""The lowest finite f32, which IREE needs as the maximum of a row that has seen no key."""


@dataclass(frozen=True)
class ExportIree(ModulePass):
    """Turns untiled attn ops into iree_linalg_ext ops that give the same numbers under stock IREE, or says why not.

    The band, the `visible` region and a bias by position become a dense mask. The score region and the maximum are
    converted to base 2, and rows that see no key are set to zero. An online op starts from an empty state, and its own
    is merged in afterwards. `for_gpu` lets through the head sizes that IREE gets wrong only on a CPU.

    A schedule for a GPU is written in IREE's terms. `target` names a GPU, whose matrix instructions complete it.
    """

    name = "attn-export-iree"

    for_gpu: bool = False
    target: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = None if self.target is None else target_named(self.target)
        if target and target.cpu:
            raise ValueError(f"{self.name}: target must be a GPU, got {self.target!r}")
        for_gpu = self.for_gpu or target is not None
        for ours in _outer_ops(op):
            require_exportable(ours, for_gpu)
            with before(ours):
                if isinstance(ours, OnlineAttentionOp):
                    start_from_empty_state(ours)
                elif isinstance(ours, AttentionOp) and _needs_state(ours):
                    convert_to_online(ours)
        if exported := _outer_ops(op):
            for ours in exported:
                require_exportable(ours, for_gpu)
                with before(ours):
                    assert isinstance(ours, BaseAttentionOp | FinalizeOp)
                    if isinstance(ours, FinalizeOp):
                        replace(ours, export_finalize(ours))
                    else:
                        replace(ours, _export_attention(ours, target))
            for splat in [it for it in op.walk() if name_of(it) == "tensor.splat" and len(it.operands) > 1]:
                with before(splat):
                    replace(splat, [_as_loop(splat)])
            tidy(op)


def _outer_ops(module: ModuleOp) -> list[AttnOp]:
    return [op for op in module.walk() if isinstance(op, AttnOp) and not isinstance(op, YieldOp | DimensionOp)]


def _needs_state(op: AttentionOp) -> bool:
    """Whether IREE's plain op falls short. Only the sum tells that a score region has hidden a whole row."""
    return bool(op.indexed().keys() & {"sinks", "output_scale", "lse"}) or hides_by_value(op)


def _as_loop(splat: Operation) -> SSAValue:
    """IREE cannot compile a `tensor.splat` with dynamic sizes."""
    (value, *sizes), type_ = splat.operands, splat.results[0].type
    out = Indexed(upstream("tensor.empty", sizes, [type_]).results[0], tuple(range(len(shape_of(type_)))))
    return generic([], out, lambda _: Val(value))


def _export_attention(op: BaseAttentionOp, target: Target | None) -> list[SSAValue]:
    ours, mask = op.indexed(), combined_mask(op)
    inputs = [ours[name] for name in ("query", "key", "value", "scale")] + ([mask] if mask else [])
    outs = [ours[name] for name in op.OUTS if name in ours]
    if isinstance(op, OnlineAttentionOp):
        outs[1] = Indexed(filled([size_along(op, dim) for dim in outs[1].dims], LOWEST, f32), outs[1].dims)

    properties: dict[str, Attribute] = {"indexing_maps": indexing_maps(op.rank, [it.dims for it in (*inputs, *outs)])}
    # IREE obeys use_exp2 on some paths only, so the export leaves it out and always counts on base 2.
    tuning = iree_tuning(op, target)
    if CONFIG in tuning:
        properties[CONFIG] = tuning.pop(CONFIG)
    operands = [it.value for it in (*inputs, *outs)]
    theirs = upstream(IREE_NAMES[type(op)], operands, op.result_types, [_base_2_region(op)], **properties)
    theirs.attributes |= tuning | {key: tag for key, tag in op.attributes.items() if "." in key}

    results: list[SSAValue] = list(theirs.results)
    if isinstance(op, OnlineAttentionOp):
        results[1] = mapped(results[1], _from_base_2)
    elif mask:
        results[0] = zero_unseen_rows(Indexed(results[0], outs[0].dims), mask)
    return results


def _from_base_2(maximum: Val) -> Val:
    return select(compare("eq", maximum, LOWEST), -math.inf, maximum * (1 / LOG2_E))


def _base_2_region(op: BaseAttentionOp) -> Region:
    """IREE hands its region score · log2(e), and takes the result in those units."""

    def rebased(value: Val, factor: float) -> Val:
        product = upstream("arith.mulf", [value.ssa, constant(factor, f32).ssa], [f32])
        product.attributes[BASE_CHANGE] = UnitAttr()
        return Val(product.results[0])

    region, block = op.regions[0], Block(arg_types=[f32])
    score = Val(block.args[0]).named("score")
    sizes = {it.dim.value.data: size_along(op, it.dim.value.data) for it in region.ops if isinstance(it, DimensionOp)}
    with inside(block):
        if not score_is_bias(op):
            natural = inline(region, [rebased(score, 1 / LOG2_E)], lambda extent: sizes[extent.dim.value.data])
            score = rebased(kept_finite(natural) if hides_by_value(op) else natural, LOG2_E)
        upstream("iree_linalg_ext.yield", [score.ssa])
    return Region(block)
