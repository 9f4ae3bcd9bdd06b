"""Notices that V is a view of K's leading columns, as in MLA, so that the kernel reads the cache once."""

from collections.abc import Callable
from typing import Any

from attnc._frontend import arrays
from attnc._frontend.binding import Values
from attnc._frontend.destination import address_of
from attnc._frontend.variant import Variant, key_names
from attnc.description import FP8_TYPES


def may_hold_v_in_k(kind: str, values: Values) -> bool:
    """Whether it does in each call like this one where the two start at one address."""
    key, value = key_names(kind)
    if values[value].shape[-1] == values[key].shape[-1] and values.get("k_rope") is None:
        return False
    k, v = arrays.facts_of(key, values[key]), arrays.facts_of(value, values[value])
    # Beside rotary parts V may be all of K. But the two matmuls widen FP8 differently, and cannot share that tile.
    may_be_all = values.get("k_rope") is not None and k.type not in FP8_TYPES
    narrower = v.layout.shape[-1] < k.layout.shape[-1] + may_be_all
    is_alike = (v.type, v.device, v.layout.shape[:-1]) == (k.type, k.device, k.layout.shape[:-1])
    # An axis of one element may have any stride, and a reshape gives K and V different ones.
    axes = zip(k.layout.shape, k.layout.strides, v.layout.strides, strict=False)
    has_same_rows = is_alike and all(size == 1 or k_stride == v_stride for size, k_stride, v_stride in axes)
    return narrower and has_same_rows and all(arrays.has_plain_memory(values[name]) for name in (key, value))


def as_held(variant: Variant, values: Values) -> Variant:
    """Without the argument V, if these values have it in K."""
    key, value = key_names(variant.kind)
    if not may_hold_v_in_k(variant.kind, values) or address_of(values[key]) != address_of(values[value]):
        return variant
    parameters = tuple(parameter for parameter in variant.signature.parameters if parameter.name != value)
    return variant._replace(signature=variant.signature._replace(parameters=parameters))


def bind_by_address(
    bind: Callable[[Variant, Values], Callable[[Values], Any]], variant: Variant
) -> Callable[[Values], Any]:
    """Compiles each of the two ways when it is first taken."""
    key, value = key_names(variant.kind)
    bound: dict[bool, Callable[[Values], Any]] = {}

    def call(values: Values) -> Any:
        is_in_k = address_of(values[key]) == address_of(values[value])
        if is_in_k not in bound:
            bound[is_in_k] = bind(as_held(variant, values), values)
        return bound[is_in_k](values)

    return call
