"""What attnc does with an array, for NumPy and for torch. torch is imported only once a caller has shown it."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from attnc._frontend.checks import library_name, mismatch, shown, type_name
from attnc._runtime.launch.plan import Layout

Array = Any

KEYS: dict[type, Callable[[Array], tuple[Any, ...]]] = {np.ndarray: lambda it: (it.shape, it.strides, it.dtype)}
"""For each class of array that launchers take: all about an array but its address and contents."""

_DLPACK_HOSTS = (1, 3, 11)
"""Ordinary memory, and the pinned memory of CUDA and of ROCm."""
_ABOVE_ANY_OFFSET = 2**42
"""A tensor that has no memory gives its offset as its address."""
_NOT_IN_NUMPY = ("bf16", "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
_type_name = cache(type_name)


class Facts(NamedTuple):
    type: str
    layout: Layout
    device: int | None
    """A GPU's index, or None for the host."""


def device_name(device: int | None) -> str:
    return "the CPU" if device is None else f"cuda:{device}"


def is_array(value: object) -> bool:
    return type(value) in KEYS


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_causal_bias(value: object) -> bool:
    """As from torch's `causal_lower_right`: a tensor by its class, but its memory holds nothing."""
    module = sys.modules.get("torch.nn.attention.bias")
    return module is not None and isinstance(value, module.CausalBias)


@cache
def _tensor_key() -> Callable[[Array], tuple[Any, ...]]:
    forward_ad = sys.modules["torch"].autograd.forward_ad

    def key(it: Array) -> tuple[Any, ...]:
        # Nothing else shows that a tensor carries a tangent, which would otherwise be dropped in silence.
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(it).tangent is not None:
            raise NotImplementedError("attnc has no forward-mode derivative")
        memory = "own" if _has_memory(it) else "zeros" if it._is_zerotensor() else "none"
        return it.shape, it.stride(), it.dtype, it.device, it.requires_grad, it.is_neg(), memory

    return key


def _has_memory(tensor: Array) -> bool:
    try:
        return (address := tensor.data_ptr()) > _ABOVE_ANY_OFFSET or address > tensor.storage_offset() * tensor.itemsize  # type: ignore[no-any-return]
    except RuntimeError:  # It has no storage at all.
        return False


def matcher_of(tensors: Sequence[Array]) -> Callable[[Sequence[Array]], bool]:
    """Tells whether as many others have the keys of these, in a third of the time that keys take. It may miss some."""
    if not tensors:
        return lambda _: True
    if not all(map(_has_memory, tensors)):
        return lambda _: False
    torch = sys.modules["torch"]
    forward_ad = torch.autograd.forward_ad
    # torch.compile's check of types, dispatch keys, shapes and strides. It holds no tensor.
    check = torch._C._dynamo.guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check

    def matches(others: Sequence[Array]) -> bool:
        # `check` comes last, since it ends the process on a nested tensor, and on some that have no storage.
        try:
            for other in others:
                if other.is_nested or not (other.data_ptr() > _ABOVE_ANY_OFFSET or _has_memory(other)):
                    return False
        except RuntimeError:
            return False
        return forward_ad._current_level < 0 and check(*others)

    return matches


def _memory_of(tensor: Array) -> Literal["own", "zeros", "none"]:
    return _tensor_key()(tensor)[-1]


def adopt(name: str, value: Any) -> Array:
    """Any array as one of NumPy or torch, without a copy. A list or a number becomes an array."""
    if is_array(value):
        return value
    if _is_tensor(value):
        if type(value).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
            raise TypeError(mismatch(name, shown(value), "a tensor that holds its own data"))
        if is_causal_bias(value):
            raise TypeError(mismatch(name, "a CausalBias", "a tensor that holds its own data, or causal= in its place"))
        KEYS[type(value)] = _tensor_key()
        return value
    if isinstance(value, np.ndarray | np.generic | list | tuple | range | int | float):
        try:
            return np.asarray(value)
        except ValueError:
            raise ValueError(mismatch(name, "rows of different lengths", "an array")) from None
    if not hasattr(value, "__dlpack_device__"):  # JAX's tracers have only the other half of DLPack.
        raise TypeError(mismatch(name, shown(value), "an array"))
    # NumPy's DLPack has neither bf16 nor fp8.
    if value.__dlpack_device__()[0] in _DLPACK_HOSTS and type_name(getattr(value, "dtype", "")) not in _NOT_IN_NUMPY:
        return np.from_dlpack(value)
    import torch

    # DLPack allows a negative stride, as a flipped CuPy array has, but torch aborts the process on one.
    if min(getattr(value, "strides", None) or [0]) < 0:
        value = value.copy()
    tensor = torch.from_dlpack(value)
    if tensor.is_cuda:
        from attnc._runtime.launch import foreign

        tensor = foreign.borrowed(tensor)
    return adopt(name, tensor)


def like(original: Any, result: Any) -> Any:
    """Results in the library of an array that came by DLPack, if it says which that is."""
    if isinstance(original, np.ndarray) or _is_tensor(original):
        return result
    if hasattr(original, "__array_namespace__"):
        library = original.__array_namespace__()
    else:  # As CuPy.
        library = sys.modules.get(type(original).__module__.partition(".")[0])
    if (convert := getattr(library, "from_dlpack", None)) is None:
        return result
    return _handed_over(result, convert)


def _handed_over(result: Any, from_dlpack: Callable[[Any], Any]) -> Any:
    if isinstance(result, tuple | list):
        return type(result)(_handed_over(part, from_dlpack) for part in result)
    if getattr(result, "is_cuda", False):
        from attnc._runtime.launch import foreign

        return foreign.handed_over(result, from_dlpack)
    return from_dlpack(result)


def facts_of(name: str, array: Array) -> Facts:
    if type(array) is np.ndarray:
        strides = tuple([stride // (array.itemsize or 1) for stride in array.strides])
        return Facts(_type_name(array.dtype), Layout(array.shape, strides), None)
    if not is_array(array):
        raise TypeError(mismatch(name, shown(array), "an array"))
    if not (array.is_cuda or array.is_cpu) or array.layout is not sys.modules["torch"].strided:
        raise ValueError(mismatch(name, f"a {array.layout} tensor on {array.device}", "a dense one on a CPU or a GPU"))
    if array.numel() and _memory_of(array) == "none":
        got = "a tensor with no memory, as under torch.func's transforms or once its storage is freed"
        raise ValueError(mismatch(name, got, "one that holds its own data"))
    device = array.get_device() if array.is_cuda else None
    return Facts(_type_name(array.dtype), Layout(tuple(array.shape), array.stride()), device)


def has_plain_memory(array: Array) -> bool:
    """Whether an address and strides in elements say all there is to say."""
    if type(array) is np.ndarray:
        return not any(stride % array.itemsize for stride in array.strides)
    return not (array.requires_grad or array.is_neg() or array._is_zerotensor())


def with_plain_memory(name: str, array: Array) -> Array:
    if type(array) is np.ndarray:
        return array.copy()
    if array.requires_grad and sys.modules["torch"].is_grad_enabled() and "mask_mod" not in name:
        joined = "only attention, varlen_attention and merge have a backward pass in autograd"
        raise NotImplementedError(f"{name} requires grad, but {joined}: call this under torch.no_grad()")
    # Autograd gives some gradients, such as sgn's, as zeros with no memory behind them.
    return array.clone() if array._is_zerotensor() else array.resolve_neg()


def numpy_type(type_: str) -> np.dtype:
    if type_ in _NOT_IN_NUMPY:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, library_name(type_)))
    return np.dtype(library_name(type_))


def converted(array: Array, type_: str) -> Array:
    if type(array) is np.ndarray:
        return array.astype(numpy_type(type_))
    return array.to(getattr(sys.modules["torch"], library_name(type_)))


def contiguous(array: Array) -> Array:
    return np.asarray(array, order="C") if type(array) is np.ndarray else array.contiguous()


def viewed(array: Array, layout: Layout) -> Array:
    if type(array) is np.ndarray:
        return np.lib.stride_tricks.as_strided(array, layout.shape, [it * array.itemsize for it in layout.strides])
    return array.as_strided(*layout)


def zeros_like(array: Array, shape: Sequence[int]) -> Array:
    return np.zeros(shape, array.dtype) if type(array) is np.ndarray else array.new_zeros(shape)


def stacked(arrays: Sequence[Array]) -> Array:
    if all(type(array) is np.ndarray for array in arrays):
        return np.stack(arrays)
    return sys.modules["torch"].stack(list(map(to_torch, arrays)))


def to_torch(array: Array, device: int | None = None, copy: bool = True) -> Array:
    """A tensor, on that GPU if one is given. `copy` is about a NumPy array."""
    import torch

    if type(array) is np.ndarray:
        bits = torch.from_numpy((array.copy() if copy else array).view(f"i{array.itemsize}"))
        array = bits.view(getattr(torch, array.dtype.name))
    return array if device is None else array.to(torch.device("cuda", device))


def to_numpy(array: Array) -> np.ndarray:
    """A tensor on a GPU is copied, once its stream has finished."""
    if type(array) is np.ndarray:
        return array
    bits = array.cpu().view(getattr(sys.modules["torch"], f"int{8 * array.itemsize}"))
    return bits.numpy().view(numpy_type(_type_name(array.dtype)))
