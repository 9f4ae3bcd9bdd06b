"""Writes MLIR functions, and works out what each value holds with NumPy in float64."""

import string
from dataclasses import dataclass

import numpy as np

import attn_dialect
import attnc
from attn_passes.conversion import text
from attn_tools.opt.steps import parse_pipeline

ELEMENTS = {"float32": "f32", "float16": "f16", "bool": "i1", "int8": "i8"}


@dataclass
class Tensor:
    name: str
    data: np.ndarray
    dynamic: tuple[bool, ...]

    @property
    def type(self):
        sizes = ("?x" if dynamic else f"{size}x" for size, dynamic in zip(self.data.shape, self.dynamic, strict=True))
        return f"tensor<{''.join(sizes)}{self.element}>"

    @property
    def element(self):
        return ELEMENTS[self.data.dtype.name]


def affine_map(letters, results):
    return f"affine_map<({', '.join(letters)}) -> ({', '.join(results)})>"


def aligned(array, own, wanted):
    """An array whose axes are the letters `own`, with its axes in the order `wanted` and size 1 where it has none."""
    ordered = np.einsum(f"{own}->{''.join(it for it in wanted if it in own)}", array)
    return np.expand_dims(ordered, [axis for axis, it in enumerate(wanted) if it not in own])


class Program:
    def __init__(self, seed=0):
        self.random, self.arguments, self.lines = np.random.default_rng(seed), [], []

    def argument(self, shape, dynamic=None, dtype=np.float32, data=None):
        if data is None:
            data = self.random.standard_normal(shape)
            data = data > -0.5 if dtype is bool else data
        data = np.asarray(data).astype(dtype)
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", data, tuple(dynamic or [False] * len(shape))))
        return self.arguments[-1]

    def emit(self, op):
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def size(self, tensor, axis):
        return self.emit(f"tensor.dim {tensor.name}, {self.emit(f'arith.constant {axis} : index')} : {tensor.type}")

    def given_size(self, size):
        """A size that only a call reveals."""
        return self.size(self.argument([size], [True]), 0)

    def empty(self, like, sizes):
        """`sizes(axis)` gives each dynamic size."""
        dynamic = [sizes(axis) for axis, flag in enumerate(like.dynamic) if flag]
        return self.emit(f"tensor.empty({', '.join(dynamic)}) : {like.type}")

    def copy(self, source, axes, shape, dynamic=None, generic=False):
        """Axis i of the source becomes axis `axes[i]`, or is read at 0 if that is None. The other axes repeat."""
        letters, kept = string.ascii_lowercase[: len(shape)], [axis for axis in axes if axis is not None]
        squeezed = source.data.squeeze(tuple(i for i, axis in enumerate(axes) if axis is None))
        data = np.broadcast_to(aligned(squeezed, "".join(letters[axis] for axis in kept), letters), shape)
        flags = [
            source.dynamic[axes.index(i)] if i in axes else bool(dynamic and dynamic[i]) for i in range(len(shape))
        ]
        result = Tensor("", data, tuple(flags))
        init = self.empty(
            result, lambda i: self.size(source, axes.index(i)) if i in axes else self.given_size(shape[i])
        )
        operands = f"ins({source.name} : {source.type}) outs({init} : {result.type})"
        if not generic and sorted(kept) == list(range(len(shape))) and None not in axes:
            op = f"linalg.transpose {operands} permutation = {[axes.index(i) for i in range(len(shape))]}"
        elif not generic and sorted(kept) == list(axes):
            op = f"linalg.broadcast {operands} dimensions = {[i for i in range(len(shape)) if i not in axes]}"
        else:
            read = affine_map(letters, ["0" if axis is None else letters[axis] for axis in axes])
            kinds = ", ".join(['"parallel"'] * len(shape))
            op = f"""linalg.generic {{indexing_maps = [{read}, {affine_map(letters, letters)}],
                iterator_types = [{kinds}]}} {operands} {{
              ^bb0(%in: {source.element}, %out: {source.element}): linalg.yield %in : {source.element}
            }} -> {result.type}"""
        result.name = self.emit(op)
        return result

    def transpose(self, source, order, generic=False):
        order = list(order)
        shape = [source.data.shape[axis] for axis in order]
        return self.copy(source, [order.index(axis) for axis in range(len(order))], shape, generic=generic)

    def collapse(self, source, groups):
        shape = [int(np.prod([source.data.shape[axis] for axis in group])) for group in groups]
        result = Tensor("", source.data.reshape(shape), tuple(any(source.dynamic[it] for it in g) for g in groups))
        result.name = self.emit(f"tensor.collapse_shape {source.name} {groups} : {source.type} into {result.type}")
        return result

    def unsqueeze(self, source, axis):
        """Adds an axis of size 1 after `axis`."""
        flags = source.dynamic
        result = Tensor("", np.expand_dims(source.data, axis + 1), (*flags[: axis + 1], False, *flags[axis + 1 :]))
        sizes = [self.size(source, i) if flags[i] else str(size) for i, size in enumerate(source.data.shape)]
        sizes.insert(axis + 1, "1")
        groups = [[i] if i < axis else [i, i + 1] if i == axis else [i + 1] for i in range(len(flags))]
        result.name = self.emit(
            f"tensor.expand_shape {source.name} {groups} output_shape [{', '.join(sizes)}]"
            f" : {source.type} into {result.type}"
        )
        return result

    def attention(
        self, maps, q, k, v, mask=None, *, letters=None, attributes="", region="", score=None, op="attn.attention"
    ):
        """`maps` is "q,k,v[,mask]->out" in letters. `region` computes %new from %score, as `score(scores, index)` does.

        `index(letter)` gives the positions along that dimension, shaped to broadcast.
        """
        inputs, out = maps.split("->")
        own, operands = inputs.split(","), [it for it in (q, k, v, mask) if it is not None]
        letters = letters or "".join(dict.fromkeys("".join(own)))
        holders = {it: (t, axis) for axes, t in zip(own, operands, strict=True) for axis, it in enumerate(axes)}
        sizes = {it: tensor.data.shape[axis] for it, (tensor, axis) in holders.items()}
        keys = [it for it in own[1] if it in own[2] and it not in out]
        scored = "".join(it for it in letters if (it in own[0] + own[1] and it in out) or it in keys)
        key_axes = tuple(map(scored.index, keys))

        scores = 0.25 * np.einsum(f"{own[0]},{own[1]}->{scored}", q.data.astype(float), k.data.astype(float))
        if score:
            scores = score(scores, lambda it: aligned(np.arange(sizes[it]), it, scored))
        if mask is not None:
            bias = np.where(mask.data, 0, -np.inf) if mask.element[0] == "i" else mask.data.astype(float)
            scores = scores + aligned(bias, own[3], scored)
        top = scores.max(key_axes, keepdims=True)
        weights = np.exp(scores - np.where(np.isinf(top), 0, top))
        weights /= np.maximum(weights.sum(key_axes, keepdims=True), 1e-300)
        data = np.einsum(f"{scored},{own[2]}->{out}", weights, v.data.astype(float)).astype(q.data.dtype)

        result = Tensor("", data, tuple(holders[it][0].dynamic[holders[it][1]] for it in out))
        init = self.empty(result, lambda axis: self.size(*holders[out[axis]]))
        names, types = [it.name for it in operands], [it.type for it in operands]
        names.insert(3, self.emit("arith.constant 0.25 : f32"))
        types.insert(3, "f32")
        all_maps = ", ".join(affine_map(letters, it) for it in (*own[:3], "", *own[3:], out))
        result.name = self.emit(f"""{op} {{{attributes} indexing_maps = [{all_maps}]}}
            ins({", ".join(names)} : {", ".join(types)}) outs({init} : {result.type}) {{
          ^bb0(%score: f32):
            {region}
            {op.partition(".")[0]}.yield {"%new" if region else "%score"} : f32
          }} -> {result.type}""")
        return result

    def text(self, *results):
        names, types = (", ".join(getattr(it, part) for it in results) for part in ("name", "type"))
        signature = ", ".join(f"{it.name}: {it.type}" for it in self.arguments)
        return "\n".join(
            [f"func.func @main({signature}) -> ({types}) {{", *self.lines, f"return {names} : {types}", "}"]
        )

    def inputs(self):
        return [it.data for it in self.arguments]

    def check(self, source, *results):
        """Compiles some form of this program, and compares its results."""
        assert_holds(attnc.compile_attention(source, target="cpu")(*self.inputs()), results)


def assert_holds(got, results):
    for array, result in zip(got if isinstance(got, tuple | list) else [got], results, strict=True):
        array = np.asarray(array)
        assert (array.shape, array.dtype) == (result.data.shape, result.data.dtype)
        np.testing.assert_allclose(
            array, result.data, atol=4e-3 if array.dtype == np.float16 else 2e-5, equal_nan=False
        )


def optimized(source, pipeline, generic=False):
    module = text.read(source)
    for step in parse_pipeline(pipeline):
        module = step.run(module)
    return text.write(module, generic)


def attention_in(source):
    [op] = [it for it in text.read(source).walk() if isinstance(it, attn_dialect.AttentionOp)]
    return op
