"""A call as a `jax.custom_vjp` around two callbacks, which XLA hands its own buffers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from attnc._frontend import arrays, training
from attnc._frontend.batching import can_join_batch
from attnc._frontend.binding import Binding, Values
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.checks import mismatch
from attnc._frontend.destination import INTO, address_of
from attnc._frontend.dispatch import FUNCTIONS, trace
from attnc._frontend.options import ARRAYS, INTEGERS
from attnc._frontend.signature import Parameter
from attnc._frontend.specialise import variant_for
from attnc._frontend.training_variants import check_differentiable, forward_variant
from attnc._frontend.variant import capture_name, key_names, kind_of
from attnc._runtime.launch.plan import ALIGNMENT

Arrays = dict[str, jax.Array]

_DLPACK_CPU = 1
_INPUTS = ("q", "k", "v")


@dataclass(frozen=True)
class _Call:
    """All of a call but the contents of its arrays."""

    options: tuple[tuple[str, Any], ...]
    types: tuple[tuple[str, jax.ShapeDtypeStruct], ...]


def call(values: Values) -> Any:
    values = {name: _plain(value) for name, value in values.items() if value is not None}
    if "out" in values:
        raise TypeError(mismatch("out", "an array", "none, since JAX's arrays cannot be written to"))
    if values.get("dropout_p") and "seed" not in values:
        raise ValueError(mismatch("seed", None, "one for dropout, such as jax.random.bits(key)"))
    if isinstance(values.get("scale"), jax.Array | np.ndarray):  # Under jit, even 1 / jnp.sqrt(dim) has no value yet.
        values |= {"scale": 1.0, "q_scale": values["scale"] * values.get("q_scale", 1.0)}
    given: Arrays = {}
    for name in FUNCTIONS:
        if name in values:
            values[name], captures = trace(name, values[name], None)
            given |= {capture_name(name, number): _captured(name, array) for number, array in enumerate(captures)}
    for name in ("q", *key_names(kind_of(values)), *ARRAYS):
        if name in values and not isinstance(values[name], int | float):
            given[name] = _argument(name, values.pop(name))
    options = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in values.items())
    types = tuple((name, jax.ShapeDtypeStruct(array.shape, array.dtype)) for name, array in given.items())
    results = _compiled(_Call(options, types), _varying_like(given, given))
    return tuple(results) if len(results) > 1 else results[0]


def _captured(function: str, array: Any) -> jax.Array:
    converted = jnp.asarray(array)
    if isinstance(array, np.ndarray) and converted.dtype != array.dtype:
        loses_digits = array.dtype.kind == "f" or not np.array_equal(array.astype(converted.dtype), array)
        if loses_digits:
            expected = f"{converted.dtype}, or jax_enable_x64"
            raise TypeError(mismatch(function, f"a function that reads an array of {array.dtype}", expected))
        return converted
    return jax.lax.stop_gradient(converted) if function == "mask_mod" else converted


def _plain(value: Any) -> Any:
    """A number of NumPy's as one of Python's, which JAX does not cut to 32 bits."""
    return value.item() if isinstance(value, np.generic) else value


def _argument(name: str, value: Any) -> jax.Array:
    converted = jnp.asarray(value)
    if name in INTEGERS and isinstance(value, np.ndarray) and not np.array_equal(value.astype(converted.dtype), value):
        raise ValueError(mismatch(name, "an integer that JAX would wrap", f"{converted.dtype}, or jax_enable_x64"))
    return converted


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attention(call: _Call, given: Arrays) -> list[jax.Array]:
    return _launch(call, _infer, _result_types(call), given)


def _forward(call: _Call, primals: dict[str, Any]) -> tuple[list[jax.Array], Any]:
    given = {name: primal.value for name, primal in primals.items()}
    wrt = [name for name, primal in primals.items() if primal.perturbed and jnp.issubdtype(given[name], jnp.floating)]
    *results, maximum, total = _launch(call, _train, _result_types(call, wrt), given)
    # The keys of a dictionary are static, as these names must be.
    return results, (given, [results[0], maximum, total], dict.fromkeys(wrt))


def _backward(call: _Call, residuals: Any, incoming: list[Any]) -> tuple[dict[str, Any]]:
    given, saved, perturbed = residuals
    wrt = [*(name for name in _INPUTS if name in perturbed), *(name for name in perturbed if name not in _INPUTS)]
    is_zero = [isinstance(gradient, jax.custom_derivatives.SymbolicZero) for gradient in incoming]
    incoming = [jnp.zeros(d.shape, d.dtype) if zero else d for d, zero in zip(incoming, is_zero, strict=True)]
    types = [dict(call.types)[name] for name in wrt]
    gradients = _launch(call, partial(_differentiate, wrt), types, given, *saved, *incoming)
    return (dict.fromkeys(given) | dict(zip(wrt, gradients, strict=True)),)


_attention.defvjp(_forward, _backward, symbolic_zeros=True)
_compiled = jax.jit(_attention, static_argnums=0)


def _result_types(call: _Call, wrt: Sequence[str] = ()) -> list[jax.ShapeDtypeStruct]:
    """Also checks the call, so that an error comes while JAX traces. With `wrt`, the softmax's max and sum follow."""
    stand_ins = {name: np.broadcast_to(np.zeros((), type_.dtype), type_.shape) for name, type_ in call.types}
    values = dict(call.options) | stand_ins
    variant, fixed = variant_for(kind_of(values), values)
    sizes = Binding(variant.signature, values | fixed, variant).sizes
    if wrt:
        check_differentiable(variant, wrt)
        variant = forward_variant(variant)

    def type_of(result: Parameter) -> jax.ShapeDtypeStruct:
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in result.kept_axes()]
        return jax.ShapeDtypeStruct(shape, arrays.numpy_type(result.type))

    return list(map(type_of, variant.signature.results))


def _infer(values: Values, destinations: list[Any]) -> None:
    results = DISPATCHERS[kind_of(values)](values | _into(("out", "lse"), destinations))
    _fill(destinations, results if isinstance(results, tuple) else [results])


def _train(values: Values, destinations: list[Any]) -> None:
    names = ("out", "lse", "max", "sum") if values.get("return_lse") else ("out", "max", "sum")
    _fill(destinations, training.forward(values | _into(names, destinations)))


def _differentiate(wrt: list[str], values: Values, destinations: list[Any], *others: Any) -> None:
    """`others` are the three saved arrays, and the incoming gradients."""
    names = [f"d_{name}" for name in wrt if name in _INPUTS]  # Any other may need another shape or type.
    _fill(destinations, training.backward(values | _into(names, destinations), others[:3], others[3:], wrt))


def _into(names: Sequence[str], destinations: list[Any]) -> Values:
    """The options that have kernels write straight into XLA's buffers."""
    if any(address_of(destination) % ALIGNMENT for destination in destinations):
        return {}
    return {INTO + name: destination for name, destination in zip(names, destinations, strict=False)}


def _fill(destinations: list[Any], results: Sequence[Any]) -> None:
    for destination, result in zip(destinations, results, strict=True):
        if result is not None and result is not destination:
            destination[...] = result


def _launch(call: _Call, run: Callable[..., None], types: list[Any], given: Arrays, *others: Any) -> list[jax.Array]:
    """`run` gets the call's values, the arrays to fill, and `others`."""
    options, names = dict(call.options), list(given)
    joins_batch = can_join_batch({name: array.shape for name, array in given.items()}, options)
    q_place, rank = names.index("q"), given["q"].ndim

    def callback(context: Any, outputs: list[Any], *inputs: Any) -> None:
        mapped_axes = inputs[q_place].ndim - rank
        with _viewing(context, inputs[q_place]) as view:
            views = [*map(view, inputs), *map(view, outputs)]
            if mapped_axes:
                views = [_joined(array, mapped_axes + 1) for array in views]
            values = options | dict(zip(names, views, strict=False))
            run(values, views[len(inputs) :], *views[len(names) : len(inputs)])

    vmap_method = "broadcast_all" if joins_batch else "sequential"
    results = buffer_callback(callback, types, vmap_method=vmap_method)(*given.values(), *others)
    return list(_varying_like(results, given))


def _joined(array: Any, leading_axes: int) -> Any:
    return array.reshape(math.prod(array.shape[:leading_axes]), *array.shape[leading_axes:])


def _varying_like(tree: Any, given: Arrays) -> Any:
    """Within `shard_map`, marks arrays as differing between devices wherever any of `given` does."""
    axes = frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in given.values()))

    def marked(array: jax.Array) -> jax.Array:
        return jax.lax.pcast(array, tuple(sorted(axes - jax.typeof(array).manual_axis_type.varying)), to="varying")

    return jax.tree.map(marked, tree)


@contextmanager
def _viewing(context: Any, buffer: Any) -> Iterator[Callable[[Any], Any]]:
    """Gives a function that makes an array of a buffer. On a GPU, work goes to XLA's stream meanwhile."""
    device_type, index = buffer.__dlpack_device__()
    if device_type == _DLPACK_CPU:
        yield np.asarray
        return
    import torch

    # `torch.cuda.stream` does the same, but takes longer than the launch.
    device, own = torch._C._cuda_exchangeDevice(index), torch._C._cuda_getCurrentStream(index)
    try:
        torch.cuda.set_stream(_stream(context.stream, index))
        yield _as_tensor
    finally:
        torch._C._cuda_setStream(stream_id=own[0], device_index=own[1], device_type=own[2])
        torch._C._cuda_maybeExchangeDevice(device)


@cache
def _stream(address: int, device: int) -> Any:
    import torch

    return torch.cuda.ExternalStream(address, device)


def _as_tensor(buffer: Any) -> Any:
    import torch

    if 0 in buffer.shape:  # It has no address.
        return torch.empty(buffer.shape, dtype=getattr(torch, buffer.dtype.name), device="cuda")
    return torch.from_dlpack(buffer.__dlpack__())
