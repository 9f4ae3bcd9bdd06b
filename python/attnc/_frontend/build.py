"""Builds the IR of a `Variant`: one function, with plain tensors for arguments, around one `attn` op."""

import json
from collections.abc import Sequence
from functools import reduce
from operator import mul

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    TensorType,
    UnitAttr,
    f32,
    i32,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.parser import Parser

from attn_dialect import AttentionOp, BandAttr, ExtentOp, FinalizeOp, IndexOp, MergeOp, new_context
from attn_dialect.attn.band import Band
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.control import attn_region, function
from attn_passes.build.insertion import insert, inside, upstream
from attn_passes.build.tensors import empty, extract, filled, size_of
from attn_passes.build.values import INDEX, Int, Val, cast, compare, constant, elementwise, select, value_of
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.convert_to_online import EMPTY_STATE
from attn_passes.transforms.differentiate import Differentiate
from attn_passes.transforms.differentiate.merge import merge_gradients
from attn_passes.transforms.fold.reshapes import collapsed, groups_for
from attnc._frontend import key_indices
from attnc._frontend.build_block_table import block_table
from attnc._frontend.options import ARRAYS
from attnc._frontend.signature import Axis, Parameter
from attnc._frontend.variant import Variant, capture_name, key_names
from attnc.description import MODERATE

FUNCTION_NAME = "main"
_DIMENSION_OF_AXIS = {"pages": "batch", "batch + 1": "batch", "page_size": "kv_len", "max_pages": "kv_len"}
_AMBIGUOUS_PADDING = (
    "with kv_lens and as many queries as keys, a window or ALiBi that is not causal needs q_lens: "
    "give kv_lens again if the queries are padded like the keys, or else each sequence's number of live queries"
)


def build(variant: Variant) -> ModuleOp:
    if training := variant.training:
        module = build(variant._replace(signature=training.primal, training=None))
        Differentiate(":".join(map(str, training.wrt)), training.part).apply(new_context(), module)
        return module
    parameters, module = variant.signature.parameters, ModuleOp([])

    def body(*values: Val) -> list[Val]:
        arguments = {it.name: value.named(it.name) for it, value in zip(parameters, values, strict=True)}
        if variant.kind == "merge":
            return _merge(variant, *values)
        if variant.kind == "block_table":
            return block_table(*values)
        builder = AttentionBuilder(variant, arguments)
        builder.refuse_ambiguous_padding()
        return builder.build()

    with inside(module.body.block):
        function(FUNCTION_NAME, list(map(_type_of, parameters)), body)
    tidy(module)
    return module


def _element(name: str) -> Attribute:
    return Parser(new_context(), name).parse_type()


def _type_of(parameter: Parameter) -> Attribute:
    shape = [axis if isinstance(axis, int) else DYNAMIC for axis in parameter.kept_axes()]
    return _element(parameter.type) if parameter.axes is None else TensorType(_element(parameter.type), shape)


class AttentionBuilder:
    def __init__(self, variant: Variant, arguments: dict[str, Val]) -> None:
        self.variant, self.arguments, self.group_size = variant, arguments, variant.signature.group_size
        self.parameters = {parameter.name: parameter for parameter in variant.signature.parameters}
        self.constants = dict(variant.constants)
        self.key, self.value = key_names(variant.kind)
        group = ["group"] if self.group_size > 1 else []
        self.dimensions = ["batch", "kv_heads", *group, "q_len", "depth", "kv_len", "width"]
        self._scales_each_value = "v_scale" in self.parameters and self.parameters["v_scale"].is_per_key
        self.kv_heads = self._size(self.key, "kv_heads")

    def build(self) -> list[Val]:
        ins = [self._operand("q"), self._operand(self.key), self._value(), Indexed(self._scale().ssa, ())]
        if "mask" in self.arguments:
            ins.append(self._operand("mask"))
        given = {type_.clause: name for name, type_ in ARRAYS.items() if name in self.arguments}
        extras = {clause: self._operand(given[clause]) for clause in AttentionOp.clause_names() if clause in given}
        if output_scale := self._output_scale():
            extras["output_scale"] = output_scale
        outs = list(map(self._destination, self.variant.signature.results))
        left, right = self.variant.reach
        positions = [self.dimensions.index(name) for name in ("q_len", "kv_len")]
        attributes: dict[str, Attribute | None] = {
            "indexing_maps": indexing_maps(len(self.dimensions), [it.dims for it in (*ins, *extras.values(), *outs)]),
            "band": None if left is right is None else BandAttr(Band(left, right, self.variant.align_end)),
            "sequence_dims": DenseArrayBase.from_list(i64, positions),
            "batch_invariant": UnitAttr() if self.variant.batch_invariant else None,
            "shared_prefix": DictionaryAttr({}) if self.variant.shared_prefix else None,
        }
        if indices := self.parameters.get(key_indices.NAME):
            attributes["index_block"] = DenseArrayBase.from_list(i64, key_indices.index_block_of(indices))
        op = AttentionOp.of(
            [out.value.type for out in outs],
            attributes,
            ins=[it.value for it in ins],
            outs=[it.value for it in outs],
            score=attn_region([f32], lambda score: [self._score(score.named("score"))]),
            visible=self._visible(),
            weight=self._weight(),
            **{clause: operand.value for clause, operand in extras.items()},
        )
        return list(map(self._join_heads, insert(op).results, self.variant.signature.results))

    def refuse_ambiguous_padding(self) -> None:
        """As many queries as keys may be padded like the keys, or be the newest tokens of a cache that is not full.

        A window or ALiBi aligns differently in the two. The check is in the IR, so a saved module makes it too.
        """
        left, right = self.variant.reach
        aligns = left is not None or right is not None or "alibi_slopes" in self.arguments
        is_causal = right == 0
        if is_causal or not aligns or "q_lens" in self.arguments or "kv_lens" not in self.arguments:
            return
        if self.variant.is_mixed_batch:  # Its queries are packed, and its keys are not.
            return
        if self.variant.kind == "paged":
            keys = self._size("page_table", "max_pages") * self._size(self.key, "page_size")
        else:
            keys = self._size(self.key, "kv_len")
        # A single query is in the same place either way.
        is_clear = compare("ne", self._size("q", "q_len"), select(value_of(keys) > 1, keys, -1))
        upstream("cf.assert", [is_clear.ssa], msg=StringAttr(_AMBIGUOUS_PADDING))

    # Operands. Grouped heads are two dimensions inside the op, and one axis outside it.

    def _size(self, name: str, axis: Axis) -> Int:
        return size_of(self.arguments[name].ssa, self.parameters[name].kept_axes().index(axis))

    def _dimensions_of(self, parameter: Parameter) -> list[str]:
        names = []
        for axis in map(key_indices.dimension_of, parameter.kept_axes()):
            if axis == "heads":
                names += ["kv_heads", "group"][: 1 + (self.group_size > 1)]
            elif isinstance(axis, str):
                names.append(_DIMENSION_OF_AXIS.get(axis, axis))
            else:
                names.append("depth" if parameter.name in ("q", "q_rope", self.key, "k_rope") else "width")
        return names

    def _indexed(self, value: SSAValue, parameter: Parameter) -> Indexed:
        return Indexed(value, tuple(map(self.dimensions.index, self._dimensions_of(parameter))))

    def _operand(self, name: str) -> Indexed:
        tensor, parameter = self.arguments[name].ssa, self.parameters[name]
        if self.group_size > 1 and "heads" in parameter.kept_axes():
            axis = parameter.kept_axes().index("heads")
            agree = compare("eq", size_of(tensor, axis), self.kv_heads * self.group_size)
            message = f"{name} must have {self.group_size} heads for each head of {self.key}"
            upstream("cf.assert", [agree.ssa], msg=StringAttr(message))
            tensor = _split_axis(tensor, axis, self.kv_heads, self.group_size)
        return self._indexed(tensor, parameter)

    def _value(self) -> Indexed:
        if self.value in self.arguments:
            return self._operand(self.value)
        key = self._operand(self.key)
        return Indexed(key.value, (*key.dims[:-1], self.dimensions.index("width")))

    def _destination(self, result: Parameter) -> Indexed:
        sizes = {str(axis): self._size("q", axis) for axis in result.kept_axes() if axis in ("batch", "q_len")}
        sizes |= {
            "kv_heads": self.kv_heads,
            "group": self.group_size,
            "width": self.variant.signature.results[0].last_size,
        }
        return self._indexed(empty([sizes[it] for it in self._dimensions_of(result)], _element(result.type)), result)

    def _join_heads(self, tensor: SSAValue, result: Parameter) -> Val:
        if self.group_size == 1:
            return Val(tensor).named(result.name)
        groups = groups_for(range(len(result.kept_axes())), {result.kept_axes().index("heads"): ("kv_heads", "group")})
        return Val(collapsed(tensor, groups)).named(result.name)

    # Scalars

    def _scalar(self, name: str) -> Val | None:
        if name in self.constants:
            return constant(self.constants[name], f32)
        return self.arguments[name] if name in self.arguments and self.parameters[name].axes is None else None

    def _scale(self) -> Val:
        scale = reduce(mul, [it for name in ("scale", "q_scale", "k_scale") if (it := self._scalar(name)) is not None])
        # A scale that the IR shows to be positive folds into the exponent.
        return elementwise("arith.maximumf", scale, MODERATE[0]) if self.variant.positive_scale else scale

    def _output_scale(self) -> Indexed | None:
        if (scalar := self._scalar("v_scale")) is not None:
            return Indexed(upstream("tensor.splat", [scalar.ssa], [TensorType(f32, [])]).results[0], ())
        return self._operand("v_scale") if "v_scale" in self.arguments and not self._scales_each_value else None

    # Regions

    def _index(self, axis: Axis) -> Val:
        if axis == "heads":
            first = self._index("kv_heads") * self.group_size
            return first + self._index("group") if self.group_size > 1 else first
        return cast(Val(insert(IndexOp.along(self.dimensions.index(str(axis)))).result), i32)

    def _indices(self) -> list[Val]:
        return [self._index(axis) for axis in ("batch", "heads", "q_len", "kv_len")]

    def _extent(self, dimension: str) -> Val:
        return cast(Val(insert(ExtentOp.along(self.dimensions.index(dimension))).result), i32)

    def _look_up(self, name: str) -> Val | None:
        if name not in self.arguments or self.parameters[name].axes is None:
            return None
        return cast(extract(self.arguments[name].ssa, list(map(self._place, self.parameters[name].kept_axes()))), f32)

    def _place(self, axis: Axis) -> Val:
        """The index along an argument's axis, where keys may be packed or in pages."""
        if axis in ("pages", "page_size"):
            key, page_size = self._index("kv_len"), self._size(self.key, "page_size")
            if axis == "page_size":
                return key % page_size
            return extract(self.arguments["page_table"].ssa, [self._index("batch"), key // page_size])
        if axis == "kv_len" and "kv_offsets" in self.arguments:
            return self._index(axis) + cast(extract(self.arguments["kv_offsets"].ssa, [self._index("batch")]), i32)
        return self._index(axis)

    def _score(self, score: Val) -> Val:
        if factors := [it for name in ("q_scale", "k_scale") if (it := self._look_up(name)) is not None]:
            score = score * reduce(mul, factors)
        if cap := self.variant.softcap:
            score = elementwise("math.tanh", score * (1 / cap)) * cap
        if (slope := self._look_up("alibi_slopes")) is not None:
            score = score - slope * self._distance()
        if "score_mod" in dict(self.variant.graphs):
            score = self._traced("score_mod", [score, *self._indices()])
        return score

    def _distance(self) -> Val:
        position = self._index("q_len")
        if self.variant.align_end:
            position = position + (self._extent("kv_len") - self._extent("q_len"))
        difference = cast(position - self._index("kv_len"), f32)
        return difference if self.variant.reach[1] == 0 else elementwise("math.absf", difference)

    def _visible(self) -> Region | None:
        if "mask_mod" not in dict(self.variant.graphs):
            return None
        return attn_region([], lambda: [self._traced("mask_mod", self._indices())])

    def _weight(self) -> Region | None:
        if "seed" not in self.arguments and not self._scales_each_value:
            return None

        def body(weight: Val) -> list[Val]:
            if self._scales_each_value and (scale := self._look_up("v_scale")) is not None:
                weight = weight * scale
            return [self._dropped(weight) if "seed" in self.arguments else weight]

        return attn_region([f32], body)

    def _dropped(self, weight: Val) -> Val:
        from attnc._frontend.dropout import dropped

        seed, probability = self.arguments["seed"], self._scalar("dropout_p")
        assert probability is not None
        number = seed if self.parameters["seed"].axes is None else extract(seed.ssa, [])
        return dropped(weight, number, probability, *self._indices())

    def _traced(self, name: str, arguments: Sequence[Val]) -> Val:
        from attnc._frontend.tracing import Graph
        from attnc._frontend.tracing.emit import emit

        graph = Graph.from_json(json.loads(dict(self.variant.graphs)[name]))
        captures = [self.arguments[capture_name(name, number)].ssa for number in range(len(graph.capture_types))]
        return emit(graph, arguments, captures)


def _reassociation(rank: int, split: int) -> Attribute:
    """For the reshape between `rank` axes and those with the axis `split` in two."""
    groups = [[axis] if axis < split else [axis, axis + 1] if axis == split else [axis + 1] for axis in range(rank)]
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in group) for group in groups)


def _split_axis(tensor: SSAValue, axis: int, outer: Int, inner: int) -> SSAValue:
    sizes = [size_of(tensor, it) for it in range(len(shape_of(tensor.type)))]
    groups = _reassociation(len(sizes), axis)
    sizes[axis : axis + 1] = outer, inner
    shape = [size if isinstance(size, int) else DYNAMIC for size in sizes]
    return upstream(
        "tensor.expand_shape",
        [tensor, *(cast(size, INDEX).ssa for size in sizes if isinstance(size, Val))],
        [TensorType(element_of(tensor.type), shape)],
        reassociation=groups,
        static_output_shape=DenseArrayBase.from_list(i64, shape),
    ).results[0]


def _merge(variant: Variant, outs: Val, lses: Val, *incoming: Val) -> list[Val]:
    """A finished attention is the state (out, lse, 1). With `incoming` gradients, this gives the parts' gradients."""
    out, lse = variant.signature.parameters[2:] or variant.signature.results
    axes = out.kept_axes()
    wide, rows = tuple(range(len(axes))), tuple(map(axes.index, lse.kept_axes()))
    parts, *sizes = (size_of(outs.ssa, axis) for axis in range(len(outs.shape)))
    state_dims, part = (wide, rows, rows), len(axes)

    def shape(dims: Sequence[int]) -> list[Int]:
        return [sizes[dim] for dim in dims]

    state = [filled(shape(dims), number, f32) for dims, number in zip(state_dims, EMPTY_STATE, strict=True)]
    merge = MergeOp.of(
        [it.type for it in state],
        {"indexing_maps": indexing_maps(part + 1, [*((part, *dims) for dims in state_dims), *state_dims])},
        ins=[outs.ssa, lses.ssa, filled([parts, *shape(rows)], 1, f32)],
        outs=state,
    )
    if incoming:
        d_out, d_lse = (Indexed(gradient.ssa, dims) for gradient, dims in zip(incoming, (wide, rows), strict=True))
        return list(map(Val, merge_gradients(insert(merge), d_out, d_lse)))
    finalize = FinalizeOp.of(
        [_type_of(out), _type_of(lse)],
        {"indexing_maps": indexing_maps(part, [*state_dims, wide, rows])},
        ins=insert(merge).results,
        outs=[empty(shape(wide), outs.element), empty(shape(rows), f32)],
    )
    return list(map(Val, insert(finalize).results))
