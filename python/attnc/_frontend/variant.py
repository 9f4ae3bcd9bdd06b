"""A description in normal form: the plain data that the IR is built from, and that the cache is keyed on."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from attn_passes.limits import SIZE_BOUND
from attnc._frontend import key_indices
from attnc._frontend.checks import real
from attnc._frontend.options import OPTIONS, TABLES_OF_KIND, Takes, options_taking
from attnc._frontend.signature import Axis, Parameter, Signature
from attnc.description import FP8_TYPES, PER_TOKEN, Attention


class Training(NamedTuple):
    """How `--attn-differentiate` makes a variant from the attention that has the signature `primal`."""

    part: str
    primal: Signature
    wrt: tuple[int, ...] = ()


class Variant(NamedTuple):
    signature: Signature
    kind: str
    """That of `Attention`, or "merge", or "block_table"."""
    constants: tuple[tuple[str, float], ...] = ()
    """The scalars that are compiled in, by the names they would have as parameters."""
    positive_scale: bool = False
    """The caller promises a scale in `description.MODERATE`."""
    softcap: float | None = None
    reach: tuple[int | None, int | None] = (None, None)
    """How many keys a query sees to its left and to its right."""
    align_end: bool = True
    graphs: tuple[tuple[str, str], ...] = ()
    """score_mod and mask_mod, traced, as JSON."""
    training: Training | None = None
    batch_invariant: bool = False
    shared_prefix: bool = False

    @property
    def is_mixed_batch(self) -> bool:
        return self.kind == "paged" and any(parameter.name == "q_offsets" for parameter in self.signature.parameters)


def capture_name(function: str, number: int) -> str:
    return f"{function}_capture_{number}"


def graph_text(graph: Any) -> str:
    return json.dumps(graph.to_json())


def variant_of(attention: Attention, graphs: Mapping[str, Any]) -> Variant:
    """`graphs` holds the traced score_mod and mask_mod, which the description's own are not looked at for."""
    parameters = [*_inputs(attention), *_options(attention)]
    for function, graph in graphs.items():
        for number, (type_, rank) in enumerate(graph.capture_types):
            axes = None if rank is None else (None,) * rank  # A Python number that changes is a scalar.
            parameters.append(Parameter(capture_name(function, number), type_, axes))
    rows = _query_axes(attention.is_packed, attention.layout)
    results = [
        Parameter("out", "bf16" if attention.dtype in FP8_TYPES else attention.dtype, (*rows, attention.v_head_dim))
    ]
    if attention.return_lse:
        results.append(Parameter("lse", "f32", _lse_axes(attention.is_packed)))
    return Variant(
        Signature(tuple(parameters), tuple(results), attention.group_size),
        attention.kind,
        constants=tuple(_constants(attention).items()),
        softcap=attention.softcap,
        reach=_reach(attention),
        align_end=attention.causal != "top_left",
        graphs=tuple((function, graph_text(graph)) for function, graph in graphs.items()),
        batch_invariant=attention.batch_invariant,
        shared_prefix=attention.shared_prefix,
    )


def merge_variant(kind: str, layout: str, dtype: str, v_head_dim: int) -> Variant:
    out = Parameter("out", dtype, (*_query_axes(kind == "varlen", layout), v_head_dim))
    lse = Parameter("lse", "f32", _lse_axes(kind == "varlen"))
    parts = tuple(Parameter(f"{it.name}s", it.type, ("parts", *it.kept_axes())) for it in (out, lse))
    return Variant(Signature(parts, (out, lse)), "merge")


def input_axes(kind: str, layout: str, has_q_offsets: bool = False) -> tuple[tuple[Axis, ...], tuple[Axis, ...]]:
    """The axes of Q and those of K and V, without the last."""
    queries = _query_axes(kind == "varlen" or has_q_offsets, layout)
    if kind == "paged":
        return queries, ("pages", "page_size", "kv_heads")
    return queries, tuple({"heads": "kv_heads", "q_len": "kv_len"}.get(axis, axis) for axis in queries)


def kind_of(names: Collection[str]) -> Literal["dense", "varlen", "paged"]:
    """Of a call that has arguments of these names."""
    return "paged" if "page_table" in names else "varlen" if "q_offsets" in names else "dense"


def is_per_token(scale: tuple[int, ...], keys: tuple[int, ...]) -> bool:
    """A scale for each token has the axes of K, with the last of size 1, or left out where that is not ambiguous."""
    if len(scale) < 3 or math.prod(scale) == 1:
        return False
    return scale[-1] == 1 if len(scale) == len(keys) else len(scale) == 3 and (scale[0] != 1 or scale == keys[:-1])


def key_names(kind: str) -> tuple[str, str]:
    return ("k_pages", "v_pages") if kind == "paged" else ("k", "v")


def _query_axes(is_packed: bool, layout: str) -> tuple[str, ...]:
    if is_packed:
        return ("q_len", "heads")
    return ("batch", "heads", "q_len") if layout == "bhsd" else ("batch", "q_len", "heads")


def _lse_axes(is_packed: bool) -> tuple[str, ...]:
    return ("heads", "q_len") if is_packed else ("batch", "heads", "q_len")


def _inputs(attention: Attention) -> Iterator[Parameter]:
    queries, keys = input_axes(attention.kind, attention.layout, attention.q_offsets)
    yield Parameter("q", attention.dtype, (*queries, attention.head_dim))
    for name, size in zip(key_names(attention.kind), (attention.head_dim, attention.v_head_dim), strict=True):
        if not (attention.v_in_k and name.startswith("v")):
            yield Parameter(name, attention.kv_dtype, (*keys, size))
    for name, table in TABLES_OF_KIND[attention.kind].items():
        if name != "q_offsets" or attention.is_packed:
            yield Parameter(name, table.element, table.axes)


def _options(attention: Attention) -> Iterator[Parameter]:
    queries, keys = input_axes(attention.kind, attention.layout, attention.q_offsets)
    for name, option in OPTIONS.items():
        value = getattr(attention, name, None)
        if name == "seed":
            if attention.dropout_p:
                yield Parameter(name, "i64", () if value else None)
        elif name == key_indices.NAME and value:
            yield key_indices.parameter_for(value == "heads", attention.index_block)
        elif value is True and option.takes is Takes.NUMBER:
            yield Parameter(name, "f32", None)
        elif option.takes is Takes.INPUT:
            if attention.rope_head_dim:
                axes, type_ = (queries, attention.dtype) if name == "q_rope" else (keys, attention.kv_dtype)
                yield Parameter(name, type_, (*axes, attention.rope_head_dim))
        elif value == PER_TOKEN:
            yield Parameter(name, "f32", keys)
        elif option.array and _takes_array(attention, name):
            packed_axes = option.array.packed_axes if attention.is_packed else None
            element = attention.mask if name == "mask" else option.array.element
            yield Parameter(name, element, packed_axes or option.array.axes)


def _takes_array(attention: Attention, name: str) -> bool:
    """A description says so with `True`, or with the array's type. Pages always come with their lengths."""
    value = getattr(attention, name)
    return value is True or isinstance(value, str) or (name == "kv_lens" and attention.kind == "paged")


def _constants(attention: Attention) -> dict[str, float]:
    names = options_taking(Takes.NUMBER, Takes.NUMBER_OR_ARRAY)
    numbers = {name: value for name in names if isinstance(value := getattr(attention, name), float)}
    if not attention.dropout_p:
        del numbers["dropout_p"]
    if attention.scale is not True:
        factors = [numbers.pop(name, None) for name in ("scale", "q_scale", "k_scale")]
        numbers["scale"] = total_scale(attention.head_dim + (attention.rope_head_dim or 0), *factors)
    return numbers


def total_scale(head_dim: int, scale: Any, q_scale: Any, k_scale: Any) -> float:
    """The factor on Q Kᵀ, from numbers that may each be None."""
    total = head_dim**-0.5 if scale is None else real("scale", scale)
    for name, factor in (("q_scale", q_scale), ("k_scale", k_scale)):
        total *= 1 if factor is None else real(name, factor)
    return real("scale times q_scale and k_scale", total)


def _reach(attention: Attention) -> tuple[int | None, int | None]:
    window = (attention.window - 1, 0) if isinstance(attention.window, int) else attention.window or (None, None)
    left, right = (None if side is None or side >= SIZE_BOUND else side for side in window)
    return left, 0 if attention.causal else right
