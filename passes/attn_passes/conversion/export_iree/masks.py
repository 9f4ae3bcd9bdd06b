"""Gathers all that depends on position into one mask, which is the only such thing that IREE gets right."""

import math
from functools import reduce
from operator import and_

from xdsl.dialects.builtin import f16, f32, i1, i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.base import name_of
from attn_dialect.types import element_of
from attn_passes.build.linalg import generic, position, sizes_of
from attn_passes.build.tensors import empty, filled, size_along
from attn_passes.build.values import Int, Val, cast, compare, constant, constant_of, elementwise, select
from attn_passes.transforms.tiling.regions import inline

LOWEST_BIAS = -2e38
"""Times log2(e), anything much lower is −inf, and a row of it would see no key instead of all keys equally."""


def score_is_bias(op: BaseAttentionOp) -> bool:
    """Whether the score region gives score + region(0), and is either empty or a function of position."""
    block = op.regions[0].block
    from_score, shifted = {block.args[0]}, {block.args[0]}
    *ops, end = block.ops
    for inner in ops:
        if touched := [operand for operand in inner.operands if operand in from_score]:
            from_score.update(inner.results)  # type: ignore[arg-type]
            if len(touched) == 1 and touched[0] in shifted and _shifts(inner, touched[0]):
                shifted.update(inner.results)  # type: ignore[arg-type]
    by_position = any(isinstance(inner, IndexOp) for inner in ops)
    return end.operands[0] is block.args[0] or (by_position and end.operands[0] in shifted)


def _shifts(op: Operation, score: SSAValue) -> bool:
    match name_of(op):
        case "arith.addf":
            return True
        case "arith.subf":
            return op.operands[0] is score
        case "arith.select":
            return -math.inf in map(constant_of, op.operands[1:])
    return False


def hides_by_value(op: BaseAttentionOp) -> bool:
    """Whether a score region that stays a region in IREE might give −inf. A soft-cap cannot."""
    *_, end = op.regions[0].ops
    return not score_is_bias(op) and _bound(end.operands[0]) > -LOWEST_BIAS


def _bound(value: SSAValue) -> float:
    """A limit on the value's magnitude."""
    if (number := constant_of(value)) is not None:
        return abs(number)
    op = value.owner
    if isinstance(op, Operation) and name_of(op) == "arith.mulf":
        return math.prod(max(_bound(factor), 1) for factor in op.operands)
    return 1 if name_of(op) == "math.tanh" else math.inf


def kept_finite(score: Val) -> Val:
    """Raises a finite score so far that it is still finite in base 2."""
    return select(_shows(score), elementwise("arith.maximumf", score, LOWEST_BIAS), -math.inf)


def combined_mask(op: BaseAttentionOp) -> Indexed | None:
    given, (score, visible, _) = op.indexed().get("mask"), op.regions
    biased = score_is_bias(op) and any(isinstance(inner, IndexOp) for inner in score.ops)
    hides = op.band is not None or bool(visible.blocks)
    boolean = given is None or element_of(given.value.type) == i1
    if not biased and not hides and (given is None or element_of(given.value.type) in (i1, f16)):
        return given

    asked = [it for region in (score, visible) for it in region.walk() if isinstance(it, IndexOp)]
    used = {*(it.dim.value.data for it in asked), *(given.dims if given else ())}
    dims = tuple(dim for dim in op.roles().of_scores() if dim in used or (op.band and dim in op.position_dims()))
    sizes = {dim: size_along(op, dim) for dim in op.roles().of_scores()}
    element = i1 if boolean and not biased else f32

    def index(dim: int) -> Val:
        return cast(position(dims.index(dim)), i32)

    def dimension(asking: DimensionOp) -> Int:
        return index(asking.dim.value.data) if isinstance(asking, IndexOp) else sizes[asking.dim.value.data]

    def body(*elements: Val) -> Val:
        tests = [elements[0]] if given and boolean else []
        terms = [] if boolean else [cast(elements[0], f32)]
        tests += [inline(visible, [], dimension)] if visible.blocks else []
        terms += [inline(score, [constant(0, f32)], dimension)] if biased else []
        if op.band:
            query, key = op.position_dims()
            assert query is not None and key is not None
            band = op.band.data
            ahead = index(key) - index(query) - (sizes[key] - sizes[query] if band.align_end else 0)
            tests += [] if band.left is None else [ahead >= -band.left]
            tests += [] if band.right is None else [ahead <= band.right]
        shown = reduce(and_, tests) if tests else constant(1, i1)
        if not terms:
            return shown
        return select(shown, kept_finite(reduce(Val.__add__, terms)), -math.inf)

    out = Indexed(empty([sizes[dim] for dim in dims], element), dims)
    return Indexed(generic([given] if given else [], out, body), dims)


def _shows(element: Val) -> Val:
    return element if element.type == i1 else compare("ne", element, -math.inf)


def zero_unseen_rows(output: Indexed, mask: Indexed) -> SSAValue:
    """IREE gives NaN for a row that sees no key."""
    rows = tuple(dim for dim in mask.dims if dim in output.dims)
    unseen = Indexed(filled(sizes_of(mask.value, [mask.dims.index(dim) for dim in rows]), 0, i32), rows)
    seen = Indexed(generic([mask], unseen, lambda element, any_: any_ | cast(_shows(element), i32)), rows)
    out = Indexed(empty(sizes_of(output.value), element_of(output.value.type)), output.dims)
    return generic([output, seen], out, lambda value, any_, _: select(any_ > 0, value, 0.0))
