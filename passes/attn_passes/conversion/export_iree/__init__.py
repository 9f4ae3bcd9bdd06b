"""--attn-export-iree"""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, UnitAttr, f32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.config import CONFIG, MATMUL_KEYS, entries_of
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.attn.regions import DimensionOp, YieldOp
from attn_dialect.attn.state import FinalizeOp
from attn_dialect.base import AttnOp, name_of
from attn_dialect.types import element_of, shape_of
from attn_passes.build.insertion import before, inside, replace, upstream
from attn_passes.build.linalg import generic, mapped
from attn_passes.build.tensors import size_along
from attn_passes.build.values import Val, cast, compare, constant, elementwise, select
from attn_passes.conversion.export_iree.masks import combined_mask, score_is_bias, zero_unseen_rows
from attn_passes.conversion.export_iree.refusals import require_exportable
from attn_passes.conversion.import_iree import BASE_CHANGE, OUR_OPS
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.convert_to_online import convert_to_online
from attn_passes.transforms.decompose.softmax import LOG2_E, State
from attn_passes.transforms.tiling.regions import inline

IREE_NAMES = {ours: theirs for theirs, ours in OUR_OPS.items()}
LOWEST = -3.4028234663852886e38
"""The lowest finite f32, which IREE needs as the maximum of a row that has seen no key."""
_OWN_ATTRIBUTES = ("indexing_maps", CONFIG, "band", "sequence_dims", "operandSegmentSizes")


@dataclass(frozen=True)
class ExportIree(ModulePass):
    """Turns untiled attn ops into iree_linalg_ext ops that give the same numbers under stock IREE, or says why not.

    The band, the `visible` region and a bias by position become a dense mask. The score region and the maximum are
    converted to base 2, and rows that see no key are set to zero. `for_gpu` lets through the head sizes that IREE gets
    wrong only on a CPU.
    """

    name = "attn-export-iree"

    for_gpu: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for ours in _outer_ops(op):
            require_exportable(ours, self.for_gpu)
            if isinstance(ours, AttentionOp) and ours.indexed().keys() & {"sinks", "output_scale", "lse"}:
                with before(ours):
                    convert_to_online(ours)
        if exported := _outer_ops(op):
            for ours in exported:
                require_exportable(ours, self.for_gpu)
                with before(ours):
                    assert isinstance(ours, BaseAttentionOp | FinalizeOp)
                    replace(ours, _export_finalize(ours) if isinstance(ours, FinalizeOp) else _export_attention(ours))
            for splat in [it for it in op.walk() if name_of(it) == "tensor.splat" and len(it.operands) > 1]:
                with before(splat):
                    replace(splat, [_as_loop(splat)])
            tidy(op)


def _outer_ops(module: ModuleOp) -> list[AttnOp]:
    return [op for op in module.walk() if isinstance(op, AttnOp) and not isinstance(op, YieldOp | DimensionOp)]


def _as_loop(splat: Operation) -> SSAValue:
    """IREE cannot compile a `tensor.splat` with dynamic sizes."""
    (value, *sizes), type_ = splat.operands, splat.results[0].type
    out = Indexed(upstream("tensor.empty", sizes, [type_]).results[0], tuple(range(len(shape_of(type_)))))
    return generic([], out, lambda _: Val(value))


def _export_attention(op: BaseAttentionOp) -> list[SSAValue]:
    ours, mask = op.indexed(), combined_mask(op)
    inputs = [ours[name] for name in ("query", "key", "value", "scale")] + ([mask] if mask else [])
    outs = [ours[name] for name in op.OUTS if name in ours]
    if isinstance(op, OnlineAttentionOp):
        outs[1] = Indexed(mapped(outs[1].value, _to_base_2), outs[1].dims)

    properties: dict[str, Attribute] = {"indexing_maps": indexing_maps(op.rank, [it.dims for it in (*inputs, *outs)])}
    # IREE obeys use_exp2 on some paths only, so the export leaves it out and always counts on base 2.
    if config := {key: value for key, value in entries_of(op).items() if key in MATMUL_KEYS}:
        properties[CONFIG] = DictionaryAttr(config)
    operands = [it.value for it in (*inputs, *outs)]
    theirs = upstream(IREE_NAMES[type(op)], operands, op.result_types, [_base_2_region(op)], **properties)
    theirs.attributes |= {key: value for key, value in op.attributes.items() if key not in _OWN_ATTRIBUTES}

    results: list[SSAValue] = list(theirs.results)
    if isinstance(op, OnlineAttentionOp):
        results[1] = mapped(results[1], _from_base_2)
    elif mask:
        results[0] = zero_unseen_rows(Indexed(results[0], outs[0].dims), mask)
    return results


def _to_base_2(maximum: Val) -> Val:
    return cast(elementwise("arith.maximumf", cast(maximum, f32) * LOG2_E, LOWEST), maximum.element)


def _from_base_2(maximum: Val) -> Val:
    wide = cast(maximum, f32)
    return cast(select(compare("eq", wide, LOWEST), -math.inf, wide * (1 / LOG2_E)), maximum.element)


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
            score = rebased(natural, LOG2_E)
        upstream("iree_linalg_ext.yield", [score.ssa])
    return Region(block)


def _export_finalize(op: FinalizeOp) -> list[SSAValue]:
    operands = op.indexed()

    def result(position: int, name: str) -> SSAValue:
        read = ["max", "sum", "sinks"] if name == "lse" else ["accumulator", "max", "sum", "sinks", "output_scale"]
        names = [it for it in read if it in operands]

        def body(*elements: Val) -> Val:
            given = {it: cast(element, f32) for it, element in zip(names, elements, strict=False)}
            state = State(given.get("accumulator", given["sum"]), given["max"], given["sum"])
            final = state.finalize(given.get("sinks"), given.get("output_scale"))[position]
            return cast(final, element_of(operands[name].value.type))

        return generic([operands[it] for it in names], operands[name], body)

    return [result(position, name) for position, name in enumerate(("output", "lse")[: len(op.outs)])]
