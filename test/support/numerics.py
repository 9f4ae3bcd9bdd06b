"""Makes inputs, and compares attnc with the float64 reference."""

from itertools import accumulate

import ml_dtypes
import numpy as np
import torch

import attnc
from attnc import reference
from attnc._runtime import machine
from support.dropout_reference import keep_mask

NUMPY_TYPES = {
    torch.float32: np.float32,
    torch.float16: np.float16,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float8_e4m3fn: ml_dtypes.float8_e4m3fn,
    torch.float8_e5m2: ml_dtypes.float8_e5m2,
    torch.float8_e4m3fnuz: ml_dtypes.float8_e4m3fnuz,
    torch.float8_e5m2fnuz: ml_dtypes.float8_e5m2fnuz,
}
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
TARGETS = {"cpu": "cpu", "cuda": machine.target_of(0) if torch.cuda.is_available() else None}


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


def counting(device, dtype, q_len, kv_len, dim=16):
    """Q = K = 0 and V[j] = j, so that each output is the mean of the visible keys' positions."""
    q, k = (torch.zeros(1, 1, length, dim, dtype=dtype, device=device) for length in (q_len, kv_len))
    return q, k, k + torch.arange(kv_len, device=device).to(dtype)[:, None]


def paged(k, v, lengths, page_size):
    """K and V as shuffled pages, and their table. Every slot that is not live is NaN, and every unused entry is -1."""
    batch, heads, kv_len, _ = k.shape
    most = -(-kv_len // page_size)
    table = torch.randperm(batch * most + 1)[1:].reshape(batch, most)
    live = torch.arange(kv_len) < torch.tensor(lengths)[:, None]
    slots = (table[:, :, None] * page_size + torch.arange(page_size)).flatten(1)[:, :kv_len]

    def pages_of(tensor):
        pages = torch.full(((batch * most + 1) * page_size, heads, tensor.shape[3]), torch.nan)
        pages[slots[live]] = tensor.cpu().float().transpose(1, 2)[live]
        return pages.unflatten(0, (-1, page_size)).to(tensor.dtype).to(k.device)

    return pages_of(k), pages_of(v), table.where(live[:, ::page_size], -1).int().to(k.device), ints(k.device, lengths)


def packed(device, dtype, q_lengths, kv_lengths, **sizes):
    """The arguments of `varlen_attention`. `sizes` are those of `qkv`."""
    tensors = qkv(device, dtype, sum(q_lengths), sum(kv_lengths), batch=1, **sizes)
    offsets = (ints(device, list(accumulate(lengths, initial=0))) for lengths in (q_lengths, kv_lengths))
    return *(it[0].transpose(0, 1).contiguous() for it in tensors), *offsets


def mixed_batch(device, dtype, q_lengths, kv_lengths, page_size=16, spare_tokens=0, **sizes):
    """The arguments of `paged_attention`, then its `q_offsets`. `spare_tokens` follow the last sequence."""
    q, k, v = qkv(device, dtype, 1, max(kv_lengths), batch=len(kv_lengths), **sizes)
    q = normal(device, dtype, sum(q_lengths) + spare_tokens, q.shape[1], q.shape[3])
    return q, *paged(k, v, kv_lengths, page_size), ints(device, list(accumulate(q_lengths, initial=0)))


def quantised(tensor, fp8, size=1.0):
    """Tokens of sizes around `size`, each with its own scale. Slots that hold NaN get NaN for a scale."""
    tensor = tensor.float() * size * torch.rand_like(tensor[..., :1], dtype=torch.float32) ** 3
    scale = tensor.abs().amax(-1, keepdim=True) / torch.finfo(fp8).max
    return (tensor / scale).clamp(-torch.finfo(fp8).max, torch.finfo(fp8).max).to(fp8), scale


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


def check(*arguments, entry="attention", return_lse=False, inputs=(), formats=None, **options):
    """Runs one of attnc's entry points and compares with the reference's function of the same name.

    attnc alone gets `inputs` in place of the first arguments, and the options in `formats` that go with those.
    """
    given = *inputs, *arguments[len(inputs) :]
    got = call(getattr(attnc, entry), *given, return_lse=return_lse, **options, **formats or {})
    types = [it.dtype for it in (got if return_lse else [got])]
    assert types == [arguments[0].dtype, torch.float32][: len(types)]
    for name in ("schedule", "batch_invariant", "shared_prefix"):
        options.pop(name, None)
    if options.get("dropout_p"):
        sizes = *arguments[0].shape[:3], arguments[1].shape[2]
        options["kept"] = keep_mask(options.pop("seed"), options["dropout_p"], *sizes)
    assert_matches(got, *arguments, compute=getattr(reference, entry), **options)
    return got


def _in_nan(tensor, shape, view):
    return view(tensor.new_full(shape, torch.nan)).copy_(tensor)


def _sliced(tensor):
    """Out of the middle along every axis. The rows stay aligned, so that no back end makes a copy."""
    margins = [1] * (tensor.ndim - 1) + [8]
    shape = [size + 2 * margin for size, margin in zip(tensor.shape, margins, strict=True)]
    return _in_nan(tensor, shape, lambda big: big[tuple(slice(margin, -margin) for margin in margins)])


VIEWS = {
    "contiguous": lambda it: it,
    "by_token": lambda it: it.transpose(-3, -2).contiguous().transpose(-3, -2),
    "sliced": _sliced,
    "odd_rows": lambda it: _in_nan(it, [*it.shape[:-1], it.shape[-1] + 1], lambda big: big[..., :-1]),
    "unaligned": lambda it: _in_nan(it, [it.numel() + 1], lambda big: big[1:].view(it.shape)),
    "transposed": lambda it: it.mT.contiguous().mT,
}
"""Each gives a tensor's values other strides or another alignment."""
