"""From one attn.attention to the op that also saves its softmax state, and to the op that gives its gradients."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, f32
from xdsl.ir import Attribute, Region, SSAValue

from attn_dialect.attn.attention import RESULTS, SAVED, AttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import CONFIG, TUNING_KEYS, entries_of
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.attn.regions import IndexOp
from attn_dialect.attn.roles import Dims
from attn_dialect.base import OpError
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert
from attn_passes.build.tensors import empty, extract, size_along
from attn_passes.build.values import Val, cast
from attn_passes.transforms.differentiate.scalar import varying_values
from attn_passes.transforms.tiling.regions import inline


def saved_dims(op: AttentionOp) -> Dims:
    """The dimensions of the saved max and sum: those of the output's rows, with the queries last."""
    query, columns = op.position_dims()[0], op.roles().n
    return tuple(sorted((it for it in op.indexed()["output"].dims if it not in columns), key=lambda it: it == query))


def saving_forward(op: AttentionOp) -> AttentionOp:
    operands, dims = op.indexed(), saved_dims(op)
    added = [
        Indexed(empty([size_along(op, dim) for dim in dims], f32), dims) for name in RESULTS if name not in operands
    ]
    outs = [*op.outs, *(it.value for it in added)]
    maps = indexing_maps(op.rank, [it.dims for it in (*operands.values(), *added)])
    clauses = {name: op.clause(name) for name in op.clause_names()} | {"outs": outs}
    return insert(AttentionOp.of([it.type for it in outs], _kept(op, indexing_maps=maps), **clauses, **_regions(op)))


def backward_of(
    op: AttentionOp, given: Mapping[str, SSAValue], wrt: Sequence[str], captured: Sequence[SSAValue]
) -> AttentionBackwardOp:
    """`given` holds the output, what was saved, and the incoming gradients, by their names in the backward op."""
    if op.page_table:
        raise OpError(op, "cannot be differentiated: its keys are in pages")
    if op.query_rope:
        raise OpError(op, "cannot be differentiated: its query and key are in two parts")
    if op.has_value_in_key():
        raise OpError(op, "cannot be differentiated: its value is a part of its key")
    varying_values(op.score.block, captured)
    own = op.indexed()
    shared = {name: op.clause(name) for name in AttentionBackwardOp.clause_names() if name in op.clause_names()}
    dims = [own[name].dims for clause, values in shared.items() for name in op.names_in(clause)[: len(values)]]
    dims += [own["output"].dims, *[saved_dims(op)] * len(SAVED)]
    incoming = {name: given[f"{name}_gradient"] for name in ("output", "lse") if f"{name}_gradient" in given}
    dims += [own[name].dims for name in incoming]
    # The forward schedule does not suit these grids, but its matmul attributes still apply.
    config = {key: value for key, value in entries_of(op).items() if key not in TUNING_KEYS}
    attributes = _kept(op, indexing_maps=indexing_maps(op.rank, dims), wrt=ArrayAttr(map(StringAttr, wrt)))
    backward = AttentionBackwardOp.of(
        [it.type for it in (*(own[name].value for name in wrt), *captured)],
        attributes | {CONFIG: DictionaryAttr(config) if config else None},
        saved=[given[name] for name in AttentionBackwardOp.OUTS],
        incoming=list(incoming.values()),
        captured=captured,
        **shared,
        **_regions(op) | ({"weight": _scaled_weight(op)} if op.output_scale else {}),
    )
    insert(backward).location = op.location
    backward.verify(verify_nested_ops=False)
    return backward


def _kept(op: AttentionOp, **changed: Attribute) -> dict[str, Attribute | None]:
    return {**{key: value for key, value in op.attributes.items() if key != "operandSegmentSizes"}, **changed}


def _regions(op: AttentionOp) -> dict[str, Region]:
    return {name: region.clone() for name, region in zip(op.region_names(), op.regions, strict=True)}


def _scaled_weight(op: AttentionOp) -> Region:
    """Scaling a row of the output is scaling each of its weights."""
    scale = op.indexed()["output_scale"]

    def body(weight: Val) -> list[Val]:
        if op.weight.blocks:
            weight = inline(op.weight, [weight], lambda asking: Val(insert(asking.clone()).result))
        return [weight * cast(extract(scale.value, [Val(insert(IndexOp.along(it)).result) for it in scale.dims]), f32)]

    return attn_region([f32], body)
