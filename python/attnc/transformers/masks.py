"""The masks that attnc gives a model: what a tensor of queries by keys would say, as options of `attention`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers import masking_utils
from transformers.utils.import_utils import is_tracing

from attnc._frontend.dynamo_tracing import TracedFunction, graph_of, trace_function
from attnc._frontend.recording import is_recording
from attnc.transformers.bands import Band, band_of

_READS_THE_MASK = "this model computes with its attention mask, which attnc does not build: use another implementation"
_METADATA = (
    *("size", "dim", "__len__", "numel", "stride", "storage_offset"),
    *("element_size", "untyped_storage", "get_device"),
)
"""Methods that tell of a tensor, but not of its elements. So do the predicates, and attributes that are no tensors."""
_COPIES = ("contiguous", "detach", "clone", "cpu", "cuda")
_CAUSAL = Band(None, 0, is_exact=True)


@dataclass
class Structure:
    shape: tuple[int, int, int, int]
    band: dict[str, Any]
    """The options `causal` and `window`."""
    kv_lens: Tensor | None
    """For a static cache, whose last slots are not written yet."""
    padding: Tensor | None
    """[batch, 1, 1, keys]"""
    mask_mod: Callable[..., Any] | None
    """None if the band says it all."""
    traced: TracedFunction | None
    """The `mask_mod`, traced once for all layers."""
    packed: tuple[Tensor, Band] | None = None
    """The offsets that the last layer had, and the band within their sequences."""
    for_indexer: Tensor | None = None
    """The mask as booleans, for a model whose indexer scores every pair of query and key anyway."""


class StructuredMask(Tensor):
    """Has the shape and type of eager attention's mask, and no elements: whatever would read them raises.

    It is a tensor because models test for one, and take anything else for a mask that they need not extend.
    """

    structure: Structure

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = function.__name__, kwargs or {}
        mask = args[0] if args else None
        if isinstance(mask, cls):
            if name in _COPIES or (name == "__getitem__" and _is_whole(args[1], mask.structure.shape)):
                return mask
            if name == "__getitem__" and mask.structure.for_indexer is not None and _drops_heads(args[1]):
                return mask.structure.for_indexer[args[1]]
            if name == "to" and all(_keeps_floats(target) for target in (*args[1:], *kwargs.values())):
                return mask
            if name in ("__get__", "__set__", *_METADATA) or name.startswith(("is_", "_is_", "has_", "_has_")):
                with torch._C.DisableTorchFunctionSubclass():
                    answer = function(*args, **kwargs)
                    if not isinstance(answer, Tensor) or answer is mask._base:  # torch.compile asks for that one.
                        return answer
        raise NotImplementedError(f"{name}: {_READS_THE_MASK}")

    def __repr__(self, **_: Any) -> str:
        return f"StructuredMask({self.structure})"


class _ExportedMask(StructuredMask):
    """For `torch.export`, whose fake tensors cannot be given another class."""

    @classmethod
    def __torch_dispatch__(cls, function: Any, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(f"{function}: {_READS_THE_MASK}")


def _without_elements(shape: tuple[int, ...], dtype: torch.dtype, device: Any) -> StructuredMask:
    tensor = torch.empty_strided(shape, (0, 0, 0, 0), dtype=dtype, device=device)
    if type(tensor) is Tensor:
        return tensor.as_subclass(StructuredMask)
    return Tensor._make_wrapper_subclass(_ExportedMask, shape, dtype=dtype, device=device)


def can_read_values(tensor: Tensor) -> bool:
    """Not in a graph of any kind, which would keep what is decided from them."""
    return not is_recording(torch) and not is_tracing(tensor)


def _is_whole(key: Any, shape: tuple[int, ...]) -> bool:
    """Many models cut the mask to the number of keys, which it has already."""
    parts = key if isinstance(key, tuple) else (key,)
    if parts and parts[0] is Ellipsis:
        parts = (slice(None),) * (len(shape) + 1 - len(parts)) + parts[1:]
    return all(
        isinstance(part, slice) and not part.start and not part.step and (part.stop is None or part.stop >= size)
        for part, size in zip(parts, shape, strict=False)
    )


def _drops_heads(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) > 1 and isinstance(key[0], slice) and isinstance(key[1], int)


def _keeps_floats(target: Any) -> bool:
    dtype = target.dtype if isinstance(target, Tensor) else target
    return not isinstance(dtype, torch.dtype) or dtype.is_floating_point


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = masking_utils.causal_mask_function,
    attention_mask: Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: Any = "cpu",
    allow_is_causal_skip: bool = False,
    allow_is_bidirectional_skip: bool = False,
    config: Any = None,
    **others: Any,
) -> StructuredMask:
    """transformers asks once for each kind of layer, and hands the answer to every such layer's attention."""
    is_causal = mask_function is masking_utils.causal_mask_function
    band = _CAUSAL if is_causal else Band(*_band_in(trace_function("mask_mod", mask_function).text))
    # A band is aligned to the last live key, so that must be the last query's own.
    live_keys = q_offset + q_length - kv_offset
    kv_lens = None
    if isinstance(live_keys, Tensor) or live_keys != kv_length:
        if band.right == 0 and (isinstance(live_keys, Tensor) or 0 <= live_keys < kv_length):
            kv_lens = torch.zeros(batch_size, dtype=torch.int32, device=device) + live_keys
        elif band.options():
            band = Band(None, None, is_exact=False)
    mask_mod = None if band.is_exact else _shifted(mask_function, q_offset, kv_offset, device)
    traced = None if mask_mod is None else trace_function("mask_mod", mask_mod)

    padding = None
    if attention_mask is not None:
        padding = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
        if kv_offset or padding.shape[1] != kv_length:
            padding = padding[:, kv_offset : kv_offset + kv_length]
        # As for SDPA, one wait for the device spares every layer a mask that hides nothing.
        may_skip = (allow_is_causal_skip or allow_is_bidirectional_skip) and can_read_values(padding)
        padding = None if may_skip and padding.all() else padding[:, None, None].bool()

    shape = (batch_size, 1, q_length, kv_length)
    mask = _without_elements(shape, dtype, device)
    mask.structure = Structure(shape, band.options(), kv_lens, padding, mask_mod, traced)
    if getattr(config, "index_topk", None):
        mask.structure.for_indexer = masking_utils.sdpa_mask(
            batch_size=batch_size,
            q_length=q_length,
            kv_length=kv_length,
            q_offset=q_offset,
            kv_offset=kv_offset,
            mask_function=mask_function,
            attention_mask=attention_mask,
            allow_is_causal_skip=False,
            use_vmap=others.get("use_vmap", False),
            device=device,
        )
    return mask


@torch.compiler.assume_constant_result
def _band_in(text: str) -> tuple[Any, ...]:
    return tuple(band_of(graph_of(text)))


def _shifted(function: Callable[..., Any], q_offset: Any, kv_offset: Any, device: Any) -> Callable[..., Any]:
    """The function counts positions from the sequence's start, and a `mask_mod` from the call's first query and key."""
    q_start, kv_start = (_start(offset, device) for offset in (q_offset, kv_offset))

    def mask_mod(b: Any, h: Any, q_idx: Any, kv_idx: Any) -> Any:
        return function(b, h.new_zeros(()), q_idx + q_start, kv_idx + kv_start)  # transformers asks for head 0 only.

    return mask_mod


def _start(offset: int | Tensor, device: Any) -> int | Tensor:
    """A new tensor: a number would compile at each step, and a static cache advances its own tensor in place."""
    if isinstance(offset, Tensor):
        return offset.clone()
    return torch.full((), offset, dtype=torch.int64, device=device) if offset else 0
