"""Takes scaled_dot_product_attention, and attnc's own custom op, out of the torch dialect."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from attn_dialect import verify
from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import OpError
from attn_dialect.types import element_of, shape_of
from attn_passes.build.insertion import before
from attn_passes.build.linalg import generic, sizes_of
from attn_passes.build.tensors import empty
from attn_passes.build.values import Int
from attn_passes.transforms.fold.reshapes import collapsed, expanded, with_unit_axes, without_axes
from attnc._frontend.models.lowering.attend import attend
from attnc._frontend.models.lowering.torch_values import operator_name, plain, replace_with_builtin
from attnc._frontend.op_options import options_of
from attnc._frontend.tracing import Graph

Taker = Callable[..., Sequence[SSAValue | None]]


def take_torch_attention(module: ModuleOp) -> None:
    takers: dict[str, Taker] = {"torch.aten.scaled_dot_product_attention": _sdpa, "torch.attnc.attention": _custom_op}
    take_ops(module, takers)


def take_ops(module: ModuleOp, takers: Mapping[str, Taker]) -> None:
    """A taker gets the op and its operands, and returns the results. Stock IREE would get these ops wrong or fail, so
    one that attnc cannot take is an error."""
    for op in [op for op in module.walk() if operator_name(op) in takers]:
        with before(op):
            try:
                results = takers[operator_name(op)](op, *(plain(it, op) for it in op.operands))
            except (ValueError, TypeError) as error:
                raise OpError(op, f"cannot be compiled: {error}") from None
            replace_with_builtin(op, results)
    verify(module)


def _custom_op(_: Operation, q: SSAValue, k: SSAValue, v: SSAValue, *arguments: Any) -> list[SSAValue]:
    arrays, options = options_of(*arguments)
    options.pop("schedule", None)  # A model has one, from compile_attention.
    if options.pop("dropout_p"):
        raise ValueError("it has dropout; put the model in eval mode")
    graphs = {name: Graph.from_json(json.loads(it)) for name in ("score_mod", "mask_mod") if (it := options.pop(name))}
    return attend(q, k, v, arrays, graphs, is_attnc_call=True, **options)


def _sdpa(
    _: Operation,
    q: SSAValue,
    k: SSAValue,
    v: SSAValue,
    mask: SSAValue | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool = False,
) -> list[SSAValue]:
    """Any number of axes may come before the heads, and they broadcast. They become one."""
    if dropout_p:
        raise ValueError("it has dropout; put the model in eval mode")
    given = max(len(shape_of(it.type)) for it in (q, k, v))
    rank = max(given, 4)
    q, k, v = (_with_rank(it, rank) for it in (q, k, v))
    leading = [_longest([q, k, v], axis) for axis in range(rank - 3)]
    kv_heads = _longest([k, v], rank - 3)
    q = _batched(q, [*leading, _longest([q, k, v], rank - 3)])
    k, v = (_batched(it, [*leading, kv_heads]) for it in (k, v))
    arrays = {}
    if mask is not None:
        mask = _with_rank(mask, rank)
        shared = set(shape_of(mask.type)[:-3]) == {1}
        arrays["mask"] = _batched(mask, [*([1] * len(leading) if shared else leading), 1])
    [out] = attend(q, k, v, arrays, {}, scale=scale, causal="top_left" if is_causal else False)
    return [expanded(out, {0: leading}) if given > 4 else without_axes(out, range(4 - given))]


def _with_rank(tensor: SSAValue, rank: int) -> SSAValue:
    return with_unit_axes(tensor, range(rank - len(shape_of(tensor.type))))


def _longest(tensors: Sequence[SSAValue], axis: int) -> Int:
    return next((sizes_of(it, [axis])[0] for it in tensors if shape_of(it.type)[axis] != 1), 1)


def _batched(tensor: SSAValue, leading: Sequence[Int]) -> SSAValue:
    """Repeats the first axes that have size 1 to these sizes, and joins all but the last three."""
    shape = shape_of(tensor.type)
    dims = tuple(range(len(shape)))
    if repeated := [axis for axis, size in enumerate(leading) if shape[axis] == 1 != size]:
        sizes = [leading[axis] if axis in repeated else size for axis, size in enumerate(sizes_of(tensor))]
        source = Indexed(without_axes(tensor, repeated), tuple(dim for dim in dims if dim not in repeated))
        tensor = generic([source], Indexed(empty(sizes, element_of(tensor.type)), dims), lambda value, _: value)
    return collapsed(tensor, [list(dims[:-3]), *([dim] for dim in dims[-3:])]) if len(dims) > 4 else tensor
