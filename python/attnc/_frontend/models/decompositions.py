"""Rewrites the ops of an exported program that IREE lacks in terms of those that it has."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import torch
from iree.compiler import ir
from torch import Tensor
from torch._decomp import get_decompositions
from torch.fx.experimental.symbolic_shapes import has_static_value, statically_known_true

from attnc._frontend.models.widening import widen_operands

_aten = torch.ops.aten
_IN_IREE = {
    torch.sym_max: torch.ops.prim.max.int,
    torch.sym_min: torch.ops.prim.min.int,
    torch.sym_float: _aten.Float.Scalar,
    math.trunc: _aten.Int.float,
}
"""Functions of sizes that IREE's importer knows by another name."""
_BEYOND_ANY_AXIS = 2**62
_KNOWN_BUT_NOT_LOWERED = """
    native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training _native_batch_norm_legit_functional
    _weight_norm_interface upsample_bilinear2d grid_sampler_2d im2col col2im reflection_pad2d
    log_sigmoid_forward logsumexp xlogy nll_loss2d_forward binary_cross_entropy_with_logits
"""
"""IREE has these ops, but fails on them in many cases or in all."""


def decomposed(program: Any) -> Any:
    """A copy that updates nothing in place, and returns the new values instead. Attention stays whole."""
    program = program.run_decompositions(dict(_table()))
    for node in program.graph.nodes:
        node.target = _IN_IREE.get(node.target, node.target)
    widen_operands(program.graph)
    return program


@cache
def _table() -> dict[Any, Callable[..., Any]]:
    """torch's own decompositions, of the ops that are only shorthand for others and of those unknown to IREE."""
    table = torch.export.default_decompositions()
    table.pop(_aten.scaled_dot_product_attention.default)
    context, is_shorthand = ir.Context(), torch._C.DispatchKey.CompositeImplicitAutograd
    context.load_all_available_dialects()
    needed = {
        op: function
        for op, function in table.items()
        if op.has_kernel_for_dispatch_key(is_shorthand)
        or not context.is_registered_operation(f"torch.{op}".removesuffix(".default"))
    }
    needed |= get_decompositions([getattr(_aten, name) for name in _KNOWN_BUT_NOT_LOWERED.split()])
    return needed | {
        _aten.sort.stable: stable_sort,
        _aten.sort.default: _sort,
        _aten.topk.default: _topk,
        _aten.index.Tensor: _index,
        _aten.index_put.default: _index_put,
        _aten.masked_select.default: _masked_select,
        _aten.pow.Tensor_Scalar: _power_of_integers,
        _aten.clamp.default: _clamp,
        _aten.clamp.Tensor: _clamp,
        _aten.clamp_min.default: _clamp,
        _aten.clamp_max.default: lambda x, most: _clamp(x, None, most),
        _aten.hardtanh.default: lambda x, least=-1, most=1: _clamp(x, least, most),
        _aten.maximum.default: _clamp,
        _aten.minimum.default: lambda x, other: _clamp(x, None, other),
        _aten.threshold.default: lambda x, limit, value: x.masked_fill(x <= limit, value),
        _aten.eq.Tensor: _equal,
        _aten.argmax.default: partial(_place_of_extreme, torch.amax),
        _aten.argmin.default: partial(_place_of_extreme, torch.amin),
        _aten.squeeze.dims: _squeeze,
        _aten.masked_scatter.default: _masked_scatter,
        _aten.as_strided.default: _as_strided,
        _aten.constant_pad_nd.default: _pad_that_crops,
        _aten.select_scatter.default: _select_scatter,
        _aten.roll.default: _roll,
        _aten.addmm.default: partial(_without_addend, torch.mm),
        _aten.baddbmm.default: partial(_without_addend, torch.bmm),
        _aten.logcumsumexp.default: _logcumsumexp,
        _aten.log10.default: lambda x: x.log() / math.log(10),
        _aten.fmod.Tensor: _fmod,
        _aten.floor_divide.default: _floor_divide,
        _aten.div.Tensor_mode: _divide,
        _aten.fmod.Scalar: lambda x, divisor: x.fmod(torch.full_like(x, divisor, dtype=torch.result_type(x, divisor))),
    }


def _index(x: Tensor, indices: list[Tensor | None]) -> Any:
    """IREE takes no mask, and no two indices whose dynamic axes meet."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    for axis, mask in given.items():
        if mask.dtype in (torch.bool, torch.uint8):
            indices = [*indices[:axis], mask.flatten().nonzero().flatten(), *indices[axis + 1 :]]
            return _aten.index(x.flatten(axis, axis + mask.dim() - 1), indices)
    sizes = [pair for index in given.values() for pair in enumerate(reversed(index.shape))]
    dynamic = [axis for axis, size in sizes if not has_static_value(size)]
    if len(set(dynamic)) == len(dynamic):
        return NotImplemented
    joined: Any = 0
    are_outside = []
    for axis, index in given.items():
        size = x.shape[axis]
        index = torch.where(index < 0, index + size, index).long()
        joined = joined * size + index
        are_outside.append((index < 0) | (index >= size))
    is_outside = reduce(torch.logical_or, are_outside)
    # As in NumPy, indices that are apart give the leading axes.
    first = min(given) if max(given) - min(given) < len(given) else 0
    x = x.movedim(list(given), list(range(first, first + len(given)))).flatten(first, first + len(given) - 1)
    return _aten.index(x, [*[None] * first, joined.masked_fill(is_outside, _BEYOND_ANY_AXIS)])


def _index_put(x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False) -> Any:
    """IREE broadcasts the sizes 0 and 1 to 1, so an index that turns out empty would still write somewhere."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    for axis, mask in given.items():
        if mask.dtype in (torch.bool, torch.uint8):
            trailing = x.dim() - axis - mask.dim()
            if len(given) == 1 and values.dim() <= trailing:
                return torch.where(mask.bool()[(..., *[None] * trailing)], x + values if accumulate else values, x)
            indices = [*indices[:axis], mask.flatten().nonzero().flatten(), *indices[axis + 1 :]]
            flat = x.flatten(axis, axis + mask.dim() - 1)
            return _aten.index_put(flat, indices, values, accumulate).view(x.shape)
    shape = torch.broadcast_shapes(*(index.shape for index in given.values()))
    if all(map(has_static_value, shape)):
        return NotImplemented
    written = _aten.index(x, indices).shape
    if _is_known_shape(values, written) and all(_is_known_shape(index, shape) for index in given.values()):
        return NotImplemented
    indices = [None if index is None else index.expand(shape) for index in indices]
    return _aten.index_put(x, indices, values[(0,) * (values.dim() - len(written))].expand(written), accumulate)


def _is_known_shape(x: Tensor, shape: Sequence[Any]) -> bool:
    return x.dim() == len(shape) and all(statically_known_true(a == b) for a, b in zip(x.shape, shape, strict=True))


def _fmod(x: Tensor, divisor: Tensor) -> Any:
    """IREE's goes through the rounded quotient. Its `remainder` is exact."""
    if not torch.result_type(x, divisor).is_floating_point:
        return NotImplemented
    rest = x.abs().remainder(divisor.abs())
    return torch.where(x < 0, -rest, rest)


def _divide(x: Tensor, divisor: Any, *, rounding_mode: str | None) -> Any:
    return _floor_divide(x, divisor) if rounding_mode == "floor" else NotImplemented


def _floor_divide(x: Any, divisor: Any) -> Any:
    """IREE floors the rounded quotient, which may be a whole number where the true one is less: 1 // 0.1 is 9."""
    dtype = torch.result_type(x, divisor)
    if not dtype.is_floating_point:
        return NotImplemented
    wide, like = torch.promote_types(dtype, torch.float32), x if isinstance(x, Tensor) else divisor
    x, divisor = (it.to(wide) if isinstance(it, Tensor) else like.new_full((), it, dtype=wide) for it in (x, divisor))
    rest = x.fmod(divisor)
    towards_zero = ((x - rest) / divisor).round()
    floor = torch.where(rest * divisor.sign() < 0, towards_zero - 1, towards_zero)
    return torch.where(divisor == 0, x / divisor, floor).to(dtype)


def _power_of_integers(x: Tensor, exponent: Any) -> Any:
    if x.is_floating_point() or x.is_complex():
        return NotImplemented
    if isinstance(exponent, float):
        return x.to(torch.result_type(x, exponent)) ** exponent
    return reduce(torch.mul, [x] * exponent) if exponent in range(2, 64) else NotImplemented


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Any:
    """IREE's would turn a NaN into a bound."""
    if not x.is_floating_point():
        return NotImplemented
    for bound, is_beyond in ((min, torch.lt), (max, torch.gt)):
        if isinstance(bound, Tensor):
            x = torch.where(is_beyond(x, bound) | (bound != bound), bound, x)
        elif bound is not None:
            x = x.masked_fill(is_beyond(x, bound), bound)
    return x


def _equal(x: Tensor, other: Tensor) -> Any:
    """IREE takes `x == x` to be true, even of a NaN."""
    return (x != other).logical_not() if x.is_floating_point() else NotImplemented


def _place_of_extreme(extreme: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """IREE's passes over a NaN, and cannot be compiled for a GPU if the axis is dynamic."""
    if dim is None or not x.dim():
        return NotImplemented
    rows = x.movedim(dim, -1)
    is_extreme = (rows == extreme(rows, -1, keepdim=True)) | (rows != rows)
    places = torch.arange(rows.shape[-1], dtype=torch.int32, device=x.device)
    first = places.masked_fill(~is_extreme, 2**31 - 1).amin(-1).long()
    return first.unsqueeze(dim) if keepdim else first


def _squeeze(x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted((axis % max(x.dim(), 1) for axis in axes), reverse=True):
        x = _aten.squeeze.dim(x, axis)
    return x if axes else _aten.alias(x)


def _masked_select(x: Tensor, mask: Tensor) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    return _index(x, [mask])


def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    padded = torch.cat([source.new_zeros(1), source.flatten()])  # The source may be empty.
    return torch.where(mask, padded.index_select(0, mask.flatten().long().cumsum(0)).view(x.shape), x)


def _as_strided(x: Tensor, size: list[Any], stride: list[Any], storage_offset: Any = None) -> Any:
    """Pooling uses it to change only the strides of axes of size 1."""
    if storage_offset is not None or len(size) != x.dim():
        return NotImplemented
    for new_size, new_stride, old_size, old_stride in zip(size, stride, x.shape, x.stride(), strict=True):
        if not statically_known_true((new_size == old_size) & ((old_size == 1) | (new_stride == old_stride))):
            return NotImplemented
    return _aten.alias(x)


def _pad_that_crops(x: Tensor, pad: list[Any], value: float = 0) -> Any:
    """IREE takes no negative padding."""
    cuts = [-amount if statically_known_true(amount < 0) else 0 for amount in pad]
    if not any(cuts):
        return NotImplemented
    for axis, (front, back) in enumerate(zip(cuts[::2], cuts[1::2], strict=True), 1):
        x = x.narrow(-axis, front, x.shape[-axis] - front - back)
    return _aten.constant_pad_nd(x, [amount + cut for amount, cut in zip(pad, cuts, strict=True)], value)


def _select_scatter(x: Tensor, source: Tensor, dim: int, index: Any) -> Any:
    """IREE would drop the write in `x[-1] = y`."""
    if index >= 0:
        return NotImplemented
    start = index + x.shape[dim]
    return x.slice_scatter(source.unsqueeze(dim % x.dim()), dim, start, start + 1)


def _roll(x: Tensor, shifts: list[Any], dims: Sequence[int] = ()) -> Any:
    """IREE's does not wrap a shift that is longer than its axis."""
    if not dims:
        return x.flatten().roll(shifts, 0).view(x.shape)
    if all(statically_known_true(abs(shift) <= x.shape[dim]) for shift, dim in zip(shifts, dims, strict=True)):
        return NotImplemented
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        x = x.index_select(dim, (torch.arange(size, device=x.device) - shift) % size)
    return x


def _without_addend(product: Callable[..., Tensor], _: Tensor, *factors: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
    """With a `beta` of 0 the addend may hold anything, and IREE would let a NaN through."""
    return product(*factors) * alpha if beta == 0 else NotImplemented


def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """IREE's overflows, since it subtracts no maximum."""
    x = x.movedim(dim, -1)
    if has_static_value(length := x.shape[-1]):  # Each round doubles the elements that a sum holds.
        for shift in (2**round_ for round_ in range((int(length) - 1).bit_length())):
            earlier = torch.cat([torch.full_like(x[..., :shift], -math.inf), x[..., :-shift]], -1)
            x = torch.stack([x, earlier]).logsumexp(0)
        return x.movedim(-1, dim)
    positions = torch.arange(length, device=x.device)
    return torch.where(positions <= positions.unsqueeze(-1), x.unsqueeze(-2), -math.inf).logsumexp(-1).movedim(-1, dim)


def _sort(x: Tensor, dim: int = -1, descending: bool = False) -> Any:
    return _with_nan_largest(x, dim, lambda keys: keys.sort(dim, descending))


def _topk(x: Tensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return _with_nan_largest(x, dim, lambda keys: keys.topk(k, dim, largest, sorted))


def _with_nan_largest(x: Tensor, dim: int, order: Callable[[Tensor], Any]) -> Any:
    """A NaN upsets IREE's comparisons. A magnitude's bits are in the same order, and leave room above infinity."""
    if not x.is_floating_point() or not x.dim():
        return NotImplemented
    bits = x.abs().view(torch.int64) if x.dtype == torch.float64 else x.float().abs().view(torch.int32)
    limits = torch.iinfo(bits.dtype)
    keys, indices = order(torch.where(x < 0, -bits, bits).masked_fill(x != x, limits.max))
    # No key is that low. But if nothing read them, IREE would sort them on the stack, where they may not fit.
    indices = indices.masked_fill(keys == limits.min, 0)
    return x.gather(dim, indices), indices


def stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """IREE has none. An element's place is the number of those that come before it, and NaN is the largest."""
    x = x.movedim(dim, -1)
    positions = torch.arange(x.shape[-1], device=x.device)
    one, other = x.unsqueeze(-1), x.unsqueeze(-2)
    is_larger, is_smaller = ((a > b) | ((a != a) & (b == b)) for a, b in ((other, one), (one, other)))
    is_tied_and_earlier = ~(is_larger | is_smaller) & (positions < positions.unsqueeze(-1))
    places = ((is_larger if descending else is_smaller) | is_tied_and_earlier).sum(-1)
    order = torch.zeros_like(places).scatter(-1, places, positions.expand_as(places))
    return x.gather(-1, order).movedim(-1, dim), order.movedim(-1, dim)
