"""attnc's calls as custom ops, which torch.compile and torch.export record without looking inside."""

from typing import Any

import torch
from torch import Tensor

from attnc._frontend import calls, training
from attnc._frontend.binding import Values
from attnc._frontend.dynamo_tracing import graph_of
from attnc._frontend.op_options import SCHEMA, options_of
from attnc._frontend.variant import key_names, kind_of

_ARGUMENTS = f"Tensor q, Tensor k, Tensor v, {SCHEMA}"


def _values(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> Values:
    arrays, plain = options_of(*options)
    values = dict(zip(("q", *key_names(kind_of(arrays))), (q, k, v), strict=True)) | arrays | plain
    for name in ("score_mod", "mask_mod"):
        values[name] = graph_of(values[name]) if values[name] else None
    return {name: it.detach() if isinstance(it, Tensor) and it.requires_grad else it for name, it in values.items()}


def _rows(q: Tensor, options: dict[str, Any]) -> tuple[int, ...]:
    """The shape of the LSE."""
    if q.dim() == 3:
        return q.shape[1], q.shape[0]
    return (q.shape[0], q.shape[2], q.shape[1]) if options["layout"] == "bshd" else tuple(q.shape[:3])


@torch.library.custom_op(
    "attnc::attention", mutates_args=(), schema=f"({_ARGUMENTS}, bool keeps_state) -> (Tensor, Tensor, Tensor, Tensor)"
)
def _attention(q: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    """The output, the LSE, and the softmax's max and sum for the backward pass. What was not asked for is empty."""
    *arguments, keeps_state = arguments  # type: ignore[assignment]
    values = _values(q, *arguments)
    returns_lse, rows = values["return_lse"], _rows(q, values)
    results = training.forward(values) if keeps_state else calls.DISPATCHERS[kind_of(values)](values)
    out, *rest = results if isinstance(results, tuple) else (results,)
    nothing = [q.new_empty(0, dtype=torch.float32) for _ in range(3 - len(rest))]
    rest = [it.view(rows) for it in rest]
    return (out, *rest, *nothing) if returns_lse else (out, nothing[0], *rest, *nothing[1:])


@_attention.register_fake
def _attention_shapes(q: Tensor, k: Tensor, v: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    _, options = options_of(*arguments[:-1])
    out = q.new_empty((*q.shape[:-1], v.shape[-1]), dtype=torch.bfloat16 if q.element_size() == 1 else q.dtype)
    wanted = (options["return_lse"], arguments[-1], arguments[-1])
    return out, *(q.new_empty(_rows(q, options) if it else (0,), dtype=torch.float32) for it in wanted)


@torch.library.custom_op(
    "attnc::attention_backward",
    mutates_args=(),
    schema=f"(str wrt, Tensor[] incoming, Tensor[] saved, {_ARGUMENTS}) -> Tensor[]",
)
def _backward(wrt: str, incoming: list[Tensor], saved: list[Tensor], *arguments: Any) -> list[Tensor]:
    values, (out, *state) = _values(*arguments), (it.detach() for it in saved)
    if kind_of(values) == "paged":
        raise NotImplementedError("paged_attention has no backward pass")
    if not state:  # The forward pass was recorded under no_grad.
        state = list(training.forward(values)[-2:])
    else:
        kv_heads = values["k"].shape[2 if values["k"].dim() == 4 and values["layout"] == "bshd" else 1]
        state = [it if it.shape[-2] == kv_heads else it.unflatten(-2, (kv_heads, -1)) for it in state]
    gradients = training.backward(values, (out, *state), [it.detach() for it in incoming], wrt.split())
    return [it.to(values[name].dtype).contiguous() for name, it in zip(wrt.split(), gradients, strict=True)]


@_backward.register_fake
def _backward_shapes(
    wrt: str, incoming: Any, saved: Any, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> list[Tensor]:
    tensors = {"q": q, "k": k, "v": v} | options_of(*options)[0]
    return [tensors[name].new_empty(tensors[name].shape) for name in wrt.split()]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    q, k, v, arrays, *ctx.options, keeps_state = inputs
    ctx.saved_count = 3 if keeps_state else 1
    ctx.mark_non_differentiable(*output[2:])
    ctx.save_for_backward(*(output[0], *output[2:])[: ctx.saved_count], q, k, v, *arrays)


def _differentiate(ctx: Any, d_out: Tensor, d_lse: Tensor, *_: Tensor) -> tuple[Any, ...]:
    kept = ctx.saved_tensors  # Checkpointing lets them be unpacked only once.
    saved, (q, k, v, *others) = kept[: ctx.saved_count], kept[ctx.saved_count :]
    arrays, options = options_of(others, *ctx.options)
    needed = zip(("q", "k", "v", *arrays), (*ctx.needs_input_grad[:3], *ctx.needs_input_grad[3]), strict=True)
    wrt = [name for name, is_needed in needed if is_needed and "mask_mod" not in name]
    incoming = [d_out, d_lse] if options["return_lse"] else [d_out]
    found = dict(zip(wrt, _backward(" ".join(wrt), incoming, list(saved), q, k, v, others, *ctx.options), strict=True))
    return *map(found.get, "qkv"), list(map(found.get, arrays)), *[None] * len(ctx.options), None


_attention.register_autograd(_differentiate, setup_context=_save)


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


attention_op = torch.ops.attnc.attention.default
merge_op = torch.ops.attnc.merge.default
snapshot_op = torch.ops.attnc.snapshot.default
