"""The custom ops under torch.func's `grad` and `vmap`, and so under the transforms that are made of those."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from attnc._frontend.batching import can_join_batch
from attnc._frontend.op_options import options_of
from attnc._frontend.torch_ops import attention_op, backward_op, gradients, save_for_gradients


class _Arguments:
    """Carries an op's arguments into an autograd.Function, which sees only the tensors that it is given one by one."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        leaves, self._structure = pytree.tree_flatten(tuple(arguments))
        self._plain = [Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves]

    def with_tensors(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        leaves = [next(remaining) if leaf is Tensor else leaf for leaf in self._plain]
        return pytree.tree_unflatten(leaves, self._structure)


def _apply(function: Any, *arguments: Any) -> Any:
    tensors = [leaf for leaf in pytree.tree_leaves(arguments) if isinstance(leaf, Tensor)]
    return function.apply(_Arguments(arguments), *tensors)


class _Attention(torch.autograd.Function):
    """torch.func cannot use the gradient that is registered with an op."""

    generate_vmap_rule = True

    @staticmethod
    def forward(arguments: _Arguments, *tensors: Tensor) -> Any:
        return attention_op(*arguments.with_tensors(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        save_for_gradients(ctx, inputs[0].with_tensors(inputs[1:]), output)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor, d_lse: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return None, *gradients(ctx, ctx.needs_input_grad[1:], d_out, d_lse, partial(_apply, _Gradients))


class _Gradients(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(arguments: _Arguments, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(backward_op(*arguments.with_tensors(tensors)))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """Nothing is needed to refuse."""

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError("attnc's attention has no second derivative")


@torch.compiler.allow_in_graph
def transformable_attention(*arguments: Any) -> Any:
    """Takes and gives what attnc::attention does."""
    return _apply(_Attention, *arguments)


def _mapped(op: Callable[..., Any], q_place: int, info: Any, in_dims: Any, *arguments: Any) -> tuple[Any, int]:
    """The op's results for each index of the mapped axis, which comes first in them."""
    count = info.batch_size

    def leading(argument: Any, axis: Any) -> Any:
        if isinstance(argument, list):
            return [leading(*pair) for pair in zip(argument, axis or [None] * len(argument), strict=True)]
        if not isinstance(argument, Tensor):
            return argument
        return argument.expand(count, *argument.shape) if axis is None else argument.movedim(axis, 0)

    stacked = [leading(*pair) for pair in zip(arguments, in_dims, strict=True)]
    q, k, v, *others = stacked[q_place:]
    arrays, options = options_of(*others)
    shapes = {name: array.shape[1:] for name, array in ({"q": q, "k": k, "v": v} | arrays).items()}
    if can_join_batch(shapes, options):
        results = op(*pytree.tree_map_only(Tensor, lambda tensor: tensor.flatten(0, 1), stacked))
        # A result that was not asked for has one empty axis.
        return type(results)(part.unflatten(0, (count, q.shape[1] if part.dim() > 1 else 0)) for part in results), 0
    if not count:  # A call on zeros gives the results' shapes.
        results = op(*pytree.tree_map_only(Tensor, lambda tensor: tensor.new_zeros(tensor.shape[1:]), stacked))
        return type(results)(part.new_empty(0, *part.shape) for part in results), 0
    calls = [op(*pytree.tree_map_only(Tensor, itemgetter(index), stacked)) for index in range(count)]
    return type(calls[0])(map(torch.stack, zip(*calls, strict=True))), 0


torch.library.register_vmap(attention_op, partial(_mapped, attention_op, 0))
torch.library.register_vmap(backward_op, partial(_mapped, backward_op, 3))
