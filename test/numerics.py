"""Makes inputs, and compares attnc with the float64 reference."""

import ml_dtypes
import numpy as np
import torch

import attnc
from attnc import reference

NUMPY_TYPES = {
    torch.float32: np.float32,
    torch.float16: np.float16,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float8_e4m3fn: ml_dtypes.float8_e4m3fn,
}
TYPE_NAMES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
TARGETS = {"cpu": "cpu", "cuda": "sm_90"}


def normal(device, dtype, *shape):
    """Drawn on the CPU, so that every device gets the same numbers."""
    return torch.randn(shape).to(dtype).to(device)


def qkv(device, dtype, q_len, kv_len, *, batch=2, heads=2, group=1, dim=64, v_dim=None):
    """`heads` counts K's heads; Q has `group` times as many."""
    return (
        normal(device, dtype, batch, heads * group, q_len, dim),
        normal(device, dtype, batch, heads, kv_len, dim),
        normal(device, dtype, batch, heads, kv_len, v_dim or dim),
    )


def ints(device, values):
    return torch.tensor(values, dtype=torch.int32, device=device)


def to_numpy(value):
    """A tensor as an array of the same type and strides, and on the CPU the same memory. Anything else as it is."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype not in NUMPY_TYPES:
        return value.cpu().numpy()
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32}[value.element_size()]
    return value.cpu().view(bits).numpy().view(NUMPY_TYPES[value.dtype])


def assert_within(got, expected, allowed):
    """An infinity must match exactly, and a NaN never passes."""
    got = np.asarray(to_numpy(got)).astype(np.float64)
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=0, atol=allowed, equal_nan=False)


def assert_rounds_to(got, expected):
    """For values worked out by hand: one rounding step at most. `expected` broadcasts."""
    got = to_numpy(got)
    expected = np.broadcast_to(np.asarray(expected, np.float64), got.shape)
    assert_within(got, expected, reference.allowed_error(expected, expected, got.dtype))


def assert_matches(got, *arguments, compute=reference.attention, **options):
    """`got` is an output, or an output and its LSE. The other arguments go to the reference, `compute`."""
    results = [to_numpy(it) for it in (got if isinstance(got, tuple | list) else [got])]
    arguments = [to_numpy(it) for it in arguments]
    options = {name: to_numpy(value) for name, value in options.items()}
    exact, unfused = (compute(*arguments, **options, stored_as=type_) for type_ in (np.float64, results[0].dtype))
    for result, its_exact, its_unfused in zip(results, exact, unfused, strict=False):
        assert_within(result, its_exact, reference.allowed_error(its_exact, its_unfused, result.dtype))


def call(function, *arguments, **options):
    """Calls attnc on tensors. On the CPU, NumPy arrays over the same memory must then give the same bits."""
    got = function(*arguments, **options)
    results = got if options.get("return_lse") else [got]
    assert all(isinstance(it, torch.Tensor) and it.device == arguments[0].device for it in results)
    if arguments[0].device.type == "cpu":
        again = function(*map(to_numpy, arguments), **{name: to_numpy(value) for name, value in options.items()})
        for result, array in zip(results, again if options.get("return_lse") else [again], strict=True):
            assert isinstance(array, np.ndarray) and array.dtype == to_numpy(result).dtype
            assert array.tobytes() == to_numpy(result).tobytes()
    return got


def check(*arguments, entry="attention", return_lse=False, **options):
    """Runs one of attnc's entry points and compares with the reference's function of the same name."""
    got = call(getattr(attnc, entry), *arguments, return_lse=return_lse, **options)
    types = [it.dtype for it in (got if return_lse else [got])]
    assert types == [arguments[0].dtype, torch.float32][: len(types)]
    options.pop("schedule", None)
    assert_matches(got, *arguments, compute=getattr(reference, entry), **options)
    return got
