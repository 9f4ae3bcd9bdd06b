"""attnc's calls as custom ops, which torch.compile and torch.export record without looking inside."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from attnc._frontend import calls, training
from attnc._frontend.binding import Values
from attnc._frontend.dispatch import FUNCTIONS
from attnc._frontend.op_options import IN_SCHEMA, SCHEMA, graph_of, options_of
from attnc._frontend.op_registration import define_op
from attnc._frontend.options import OPTIONS
from attnc._frontend.variant import key_names, kind_of

_ARGUMENTS = f"Tensor q, Tensor k, Tensor v, {SCHEMA}"
_KEEPS_STATE = 13
"""Its place among the arguments that follow Q, K and V."""


def _values(q: Tensor, k: Tensor, v: Tensor, arrays: list[Tensor], names: str, *plain: Any) -> Values:
    array_names, options = _parsed(names, *plain)
    return dict(zip(array_names, _detached(q, k, v, *arrays), strict=True), **options)


@lru_cache(maxsize=1024, typed=True)
def _parsed(names: str, *plain: Any) -> tuple[tuple[str, ...], Values]:
    """The names of all tensors, and the plain options that differ from their defaults: each costs host time."""
    array_names = names.split()
    options = options_of(array_names, names, *plain)[1]
    options |= {name: graph_of(options[name]) if options[name] else None for name in FUNCTIONS}
    given = {name: value for name, value in options.items() if name not in IN_SCHEMA or value != OPTIONS[name].default}
    return ("q", *key_names(kind_of(array_names)), *array_names), given


def _detached(*tensors: Tensor) -> list[Tensor]:
    return [tensor.detach() if tensor.requires_grad else tensor for tensor in tensors]


def _rows(q: Tensor, options: dict[str, Any]) -> tuple[int, ...]:
    """The shape of the LSE."""
    if q.dim() == 3:
        return q.shape[1], q.shape[0]
    return (q.shape[0], q.shape[2], q.shape[1]) if options["layout"] == "bshd" else tuple(q.shape[:3])


def _attention(q: Tensor, k: Tensor, v: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    """The output, the LSE, and the softmax's max and sum for the backward pass. What was not asked for is empty."""
    values = _values(q, k, v, *arguments)
    returns_lse = "return_lse" in values
    if arguments[_KEEPS_STATE]:
        *results, maximum, total = training.forward(values)
        if maximum.dim() == q.dim():  # It has an axis for the group.
            maximum, total = maximum.flatten(-3, -2), total.flatten(-3, -2)
    else:
        results = calls.DISPATCHERS[kind_of(values)](values)
        results = results if returns_lse else [results]
        maximum, total = _nothing_like(q), _nothing_like(q)
    return results[0], results[1] if returns_lse else _nothing_like(q), maximum, total


def _nothing_like(q: Tensor) -> Tensor:
    if q.is_cuda and q.get_device() == torch._C._cuda_getDevice():
        return torch._C._dynamo.guards._empty_strided_cuda((0,), (1,), torch.float32)  # In half the time.
    return q.new_empty(0, dtype=torch.float32)


def _attention_shapes(q: Tensor, k: Tensor, v: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    _, options = options_of(*arguments)
    out = q.new_empty((*q.shape[:-1], v.shape[-1]), dtype=torch.bfloat16 if q.element_size() == 1 else q.dtype)
    wanted = (options["return_lse"], arguments[_KEEPS_STATE], arguments[_KEEPS_STATE])
    return out, *(q.new_empty(_rows(q, options) if it else (0,), dtype=torch.float32) for it in wanted)


def _backward(wrt: str, incoming: list[Tensor], saved: list[Tensor], *arguments: Any) -> list[Tensor]:
    values, (out, *state) = _values(*arguments), _detached(*saved)
    if kind_of(values) == "paged":
        raise NotImplementedError("paged_attention has no backward pass")
    if not state:  # The forward pass was recorded under no_grad.
        state = list(training.forward(values)[-2:])
    else:
        kv_heads = values["k"].shape[2 if values["k"].dim() == 4 and values.get("layout") == "bshd" else 1]
        state = [it if it.shape[-2] == kv_heads else it.unflatten(-2, (kv_heads, -1)) for it in state]
    names = wrt.split()
    found = zip(names, training.backward(values, (out, *state), _detached(*incoming), names), strict=True)
    return [own if name in ("q", "k", "v") else own.to(values[name].dtype).contiguous() for name, own in found]


def _backward_shapes(
    wrt: str, incoming: Any, saved: Any, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> list[Tensor]:
    tensors = {"q": q, "k": k, "v": v} | options_of(*options)[0]
    return [tensors[name].new_empty(tensors[name].shape) for name in wrt.split()]


def save_for_gradients(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    q, k, v, arrays, *ctx.options = inputs
    ctx.saved_count = 3 if inputs[3 + _KEEPS_STATE] else 1
    ctx.mark_non_differentiable(*output[2:])
    ctx.save_for_backward(*(output[0], *output[2:])[: ctx.saved_count], q, k, v, *arrays)


def gradients(
    ctx: Any, are_needed: Sequence[bool], d_out: Tensor, d_lse: Tensor, backward: Callable[..., Sequence[Tensor]]
) -> list[Tensor | None]:
    """Of Q, K, V and then each of the other arrays. `backward` takes the arguments of attnc::attention_backward."""
    kept = ctx.saved_tensors  # Checkpointing lets them be unpacked only once.
    saved, (q, k, v, *others) = kept[: ctx.saved_count], kept[ctx.saved_count :]
    arrays, options = options_of(others, *ctx.options)
    names = ["q", "k", "v", *arrays]
    wrt = [name for name, is_needed in zip(names, are_needed, strict=True) if is_needed and "mask_mod" not in name]
    incoming = [d_out, d_lse] if options["return_lse"] else [d_out]
    found = backward(" ".join(wrt), incoming, list(saved), q, k, v, others, *ctx.options) if wrt else []
    return list(map(dict(zip(wrt, found, strict=True)).get, names))


def _differentiate(ctx: Any, d_out: Tensor, d_lse: Tensor, *_: Tensor) -> tuple[Any, ...]:
    needed = ctx.needs_input_grad
    d_q, d_k, d_v, *d_arrays = gradients(ctx, (*needed[:3], *needed[3]), d_out, d_lse, backward_op)
    return d_q, d_k, d_v, d_arrays, *[None] * len(needed[4:])


attention_op = define_op(
    "attention",
    f"({_ARGUMENTS}) -> (Tensor, Tensor, Tensor, Tensor)",
    _attention,
    _attention_shapes,
    _differentiate,
    save_for_gradients,
)
backward_op = define_op(
    "attention_backward",
    f"(str wrt, Tensor[] incoming, Tensor[] saved, {_ARGUMENTS}) -> Tensor[]",
    _backward,
    _backward_shapes,
)


@torch.library.custom_op("attnc::snapshot", mutates_args=())
def _snapshot(tensor: Tensor) -> Tensor:
    """A copy that torch.compile neither drops nor puts off until the backward pass, as it may a clone."""
    return tensor.clone()


_snapshot.register_fake(torch.empty_like)


@torch.library.custom_op("attnc::merge", mutates_args=())
def _merge(outs: Tensor, lses: Tensor, layout: str) -> tuple[Tensor, Tensor]:
    return calls.merge_stacked({"outs": outs.detach(), "lses": lses.detach(), "layout": layout})  # type: ignore[no-any-return]


@_merge.register_fake
def _merge_shapes(outs: Tensor, lses: Tensor, layout: str) -> tuple[Tensor, Tensor]:
    return outs.new_empty(outs.shape[1:]), lses.new_empty(lses.shape[1:])


@torch.library.custom_op("attnc::merge_backward", mutates_args=())
def _merge_backward(outs: Tensor, lses: Tensor, d_out: Tensor, d_lse: Tensor, layout: str) -> tuple[Tensor, Tensor]:
    incoming = d_out.detach().contiguous(), d_lse.detach().contiguous()
    return training.merge_backward(outs.detach(), lses.detach(), *incoming, layout)


@_merge_backward.register_fake
def _merge_backward_shapes(outs: Tensor, lses: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return outs.new_empty(outs.shape), lses.new_empty(lses.shape)


def _save_parts(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    *parts, ctx.layout = inputs
    ctx.save_for_backward(*parts)


def _differentiate_merge(ctx: Any, d_out: Tensor, d_lse: Tensor) -> tuple[Any, ...]:
    return *_merge_backward(*ctx.saved_tensors, d_out, d_lse, ctx.layout), None


_merge.register_autograd(_differentiate_merge, setup_context=_save_parts)

merge_op = torch.ops.attnc.merge.default
snapshot_op = torch.ops.attnc.snapshot.default
