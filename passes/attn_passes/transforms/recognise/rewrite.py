"""Builds the attn.attention that stands for a softmax and its two matmuls."""

import math
from collections.abc import Sequence
from itertools import permutations

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from attn_dialect import AttentionOp, IndexOp, verify
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.attn.roles import Roles
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert, upstream
from attn_passes.build.linalg import mapped, sizes_of
from attn_passes.build.tensors import empty, extract
from attn_passes.build.values import INDEX, Int, Val, cast, constant
from attn_passes.transforms.fold.reshapes import cast_to, collapsed, expanded, groups_for, with_unit_axes, without_axes
from attn_passes.transforms.recognise.elements import (
    Axis,
    Dim,
    Element,
    Position,
    Scalar,
    Term,
    opened,
    origin,
)
from attn_passes.transforms.recognise.patterns import Matmul, NotFusable, Softmax, number_of, operands_if, product_in

_TYPES = (f32, f16, bf16)


class Rewrite:
    """Making one checks the attention and changes nothing. `build` inserts the ops."""

    def __init__(self, softmax: Softmax, weighted_sum: Matmul) -> None:
        self.product, self.on_the_way = product_in(softmax)
        self.scores, self.result = softmax.scores, weighted_sum.result
        self.inputs = [origin(it) for it in (self.product.left, self.product.right, weighted_sum.right)]
        self.dims = list(dict.fromkeys(dim for it in (self.result, *self.inputs) for dim in it.dims))
        types = [element_of(it.tensor.type) for it in (*self.inputs, self.result)]
        if len(set(types[:3])) > 1 or not set(types) <= set(_TYPES):
            found = ", ".join(map(str, types[:3]))
            raise NotFusable(f"Q, K and V have the types {found}, where attnc needs one of f32, f16 and bf16")
        if any(isinstance(term, Scalar) and term.name == "arith.truncf" for term in self.on_the_way):
            raise NotFusable("its scores are quantised")
        try:
            roles = Roles.infer(len(self.dims), *(self._numbers(it.dims) for it in (*self.inputs, self.result)))
        except VerifyException as error:
            raise NotFusable(f"its matmuls share their axes in another way than attention's: {error}") from None
        if [self.dims[dim] for dim in roles.k2] != [softmax.key]:
            raise NotFusable("its second matmul sums over more than the softmax's axis")
        if any(self.dims[dim].size == DYNAMIC for dim in (*roles.k1, *roles.n)):
            raise NotFusable("its head size is dynamic")

    def build(self) -> SSAValue:
        scores, mask = self._split_mask(self.scores)
        scaled, scale = self._scaled_product()
        sizes = [self._size(dim) for dim in self.result.dims]
        out = Indexed(empty(sizes, element_of(self.result.tensor.type)), self._numbers(self.result.dims))
        ins = [*map(self._operand, self.inputs), Indexed(constant(scale, f32).ssa, ()), *mask]
        op = AttentionOp.of(
            [out.value.type],
            {"indexing_maps": indexing_maps(len(self.dims), [it.dims for it in (*ins, out)])},
            ins=[it.value for it in ins],
            outs=[out.value],
            score=attn_region([f32], lambda score: [self._emit(scores, {scaled: score.named("score")})]),
        )
        long = [axis for axis in self.result.axes if axis]
        joined: SSAValue = insert(op).results[0]
        verify(op)  # The model's sizes may be past attention's limits.
        if len(long) < len(sizes):
            joined = collapsed(joined, groups_for(range(len(long)), dict(enumerate(long))))
        return cast_to(with_unit_axes(joined, _unit_axes(self.result)), shape_of(self.result.tensor.type))

    def _numbers(self, dims: Sequence[Dim]) -> tuple[int, ...]:
        return tuple(map(self.dims.index, dims))

    def _size(self, dim: Dim) -> Int:
        return sizes_of(dim.tensor, [dim.axis])[0]

    def _operand(self, element: Element) -> Indexed:
        tensor = without_axes(element.tensor, _unit_axes(element))
        long = [axis for axis in element.axes if axis]
        if parts := {number: list(map(self._size, axis)) for number, axis in enumerate(long) if len(axis) > 1}:
            tensor = expanded(tensor, parts)
        return Indexed(cast_to(tensor, [dim.size for dim in element.dims]), self._numbers(element.dims))

    def _is_table(self, term: Term) -> bool:
        return isinstance(term, Element) and opened(term) not in self.on_the_way and number_of(term) is None

    def _split_mask(self, scores: Term) -> tuple[Term, list[Indexed]]:
        """A last step that adds a tensor, or hides scores by one, becomes the mask. Any other stays in the region."""
        for rest, added in permutations(operands_if(scores, "arith.addf"), 2):
            if isinstance(added, Element) and self._is_table(added):
                return rest, [self._operand(origin(added))]
        match operands_if(scores, "arith.select"):
            case Element() as shown, rest, other if self._is_table(shown) and number_of(other) == -math.inf:
                return rest, [self._operand(origin(shown))]
            case Element() as hidden, other, rest if self._is_table(hidden) and number_of(other) == -math.inf:
                mask = self._operand(origin(hidden))
                return rest, [Indexed(mapped(mask.value, lambda it: it ^ True), mask.dims)]
        return scores, []

    def _scaled_product(self) -> tuple[Term, float]:
        """The term that is the product times a constant, if nothing else reads the product, and that constant."""
        product: Term = self.product.result
        readers = [it for it in self.on_the_way if isinstance(it, Scalar) and product in map(opened, it.operands)]
        if len(readers) == 1:
            for scaled, factor in permutations(readers[0].operands, 2):
                if opened(scaled) == product and (number := number_of(factor)) and math.isfinite(number):
                    if readers[0].name == "arith.mulf":
                        return readers[0], number
                    if readers[0].name == "arith.divf" and scaled is readers[0].operands[0]:
                        return readers[0], 1 / number
        return product, 1

    def _emit(self, term: Term, known: dict[Term, Val]) -> Val:
        """The scalar code of the scores, in f32. Tensors that do not follow from the product are read, not computed."""
        inner = opened(term)
        if inner in self.on_the_way or number_of(term) is not None:
            term = inner
        elif isinstance(term, Scalar) and term.only_converts:
            return self._emit(term.operands[0], known)
        if term not in known:
            value = self._computed(term, known)
            known[term] = cast(value, f32) if is_float(value.type) and not value.shape else value
        return known[term]

    def _computed(self, term: Term, known: dict[Term, Val]) -> Val:
        if isinstance(term, SSAValue):
            return Val(term)
        if isinstance(term, Position):
            return self._position(term.axis)
        if isinstance(term, Element):
            if (number := number_of(term)) is not None:
                return constant(number, element_of(term.tensor.type))
            source = origin(term)
            return extract(source.tensor, list(map(self._position, source.axes)))
        operands = [self._emit(it, known).ssa for it in term.operands]
        type_ = term.op.result_types[0]
        keeps_type = term.name in ("arith.constant", "arith.truncf", "tensor.extract") or not is_float(type_)
        return Val(upstream(term.name, operands, [type_ if keeps_type else f32], (), **term.op.properties).results[0])

    def _position(self, axis: Axis) -> Val:
        position = constant(0, INDEX)
        for dim in axis:
            index = Val(insert(IndexOp.along(self.dims.index(dim))).result)
            position = index if dim is axis[0] else position * self._size(dim) + index
        return position


def _unit_axes(element: Element) -> list[int]:
    return [number for number, axis in enumerate(element.axes) if not axis]
