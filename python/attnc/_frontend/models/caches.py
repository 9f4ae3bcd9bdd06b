"""transformers' caches as arguments and results of a compiled model.

The model is exported inside a module that takes each cache as lists of tensors. A static layer's tensors are updated
in place. A dynamic layer's come back as results, and are put into the caller's cache.
"""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.export import Dim
from torch.nn.functional import pad
from torch.utils import _pytree as pytree
from transformers import cache_utils
from transformers.cache_utils import Cache, DynamicLayer, StaticLayer

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models import Example

_DYNAMIC = (DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
_STATIC = (StaticLayer, cache_utils.StaticSlidingWindowLayer)
_LEAST_EXAMPLE_PAST = 3
"""Export would compile in a length of 0 or 1."""

Arguments = dict[int | str, Any]
"""By position or by name."""


class WithCaches(torch.nn.Module):
    """To be exported with its `example`. Its `calls` then make the compiled module look like the model."""

    def __init__(self, model: torch.nn.Module, example: Example) -> None:
        super().__init__()
        self.model = model
        # With the model's signature, so that `dynamic_shapes` can name its parameters.
        self.forward = functools.wraps(model.forward)(lambda *args, **kwargs: self._traced(_keyed(args, kwargs)))
        arguments = _keyed(example.args or (), example.kwargs or {})
        self._caches = {key: copy.deepcopy(value) for key, value in arguments.items() if isinstance(value, Cache)}
        if self._caches:
            _apply(model, arguments | self._caches)  # An empty cache does not know its heads yet.
        self.calls = CacheCalls({key: _layers_of(cache) for key, cache in self._caches.items()})
        self.example = self._example(arguments, example.dynamic_shapes) if self._caches else example

    def _example(self, arguments: Arguments, dynamic_shapes: Any) -> Example:
        signature = inspect.signature(self.model.forward)
        names = {key: [*signature.parameters][key] if isinstance(key, int) else key for key in arguments}
        if dynamic_shapes is None:  # The tokens lie along axis 1, or along the only one.
            tensors = {key: value for key, value in arguments.items() if isinstance(value, Tensor) and value.dim()}
            sizes: Arguments = {key: _automatic(tensor, min(tensor.dim() - 1, 1)) for key, tensor in tensors.items()}
        else:
            if not isinstance(dynamic_shapes, dict):
                dynamic_shapes = dict(zip(_apply(signature.bind, arguments).arguments, dynamic_shapes, strict=False))
            sizes = {key: dynamic_shapes.get(name) for key, name in names.items()}
        mask = next((key for key in arguments if names[key] == "attention_mask" and arguments[key] is not None), None)
        for key, cache in self._caches.items():
            given = int(arguments[key].get_seq_length())
            past = max(given, _LEAST_EXAMPLE_PAST)
            arguments[key] = [_example_tensors(layer, past) for layer in cache.layers]
            growing = _automatic(cache.layers[0].keys, 0) | {2: Dim.DYNAMIC}
            sizes[key] = [[growing] * 2 if type(layer) in _DYNAMIC else [None] * 3 for layer in cache.layers]
            if mask is not None and type(cache.layers[0]) in _DYNAMIC:  # It covers the past too.
                arguments[mask] = pad(arguments[mask], (past - given, 0), value=1)
                sizes[mask] = _automatic(arguments[mask], 0) | {arguments[mask].dim() - 1: Dim.DYNAMIC}
        shapes = _apply(signature.bind, {key: sizes.get(key) for key in arguments}).arguments
        return _apply(lambda *args, **kwargs: Example(args, kwargs, dict(shapes)), arguments)

    def _traced(self, arguments: Arguments) -> Any:
        caches = {key: _stand_in(cache, arguments[key]) for key, cache in self._caches.items()}
        result = _apply(self.model, arguments | caches)
        layers = [layer for cache in caches.values() for layer in cache.layers if type(layer) is DynamicLayer]
        return self.calls.record_result(result, caches), [(layer.keys, layer.values) for layer in layers]


class _Layer(NamedTuple):
    kind: type
    sliding_window: int | None
    no_keys: Tensor
    no_values: Tensor


class CacheCalls:
    def __init__(self, layers: dict[int | str, list[_Layer]]) -> None:
        self._layers = layers

    def record_result(self, result: Any, caches: Arguments) -> list[Any]:
        """The tensors and sizes in what the model returned. A cache that it made itself is copied for each call."""
        self._leaves, self._structure = pytree.tree_flatten(result, lambda value: isinstance(value, Cache))
        self._passed = {id(cache): key for key, cache in caches.items()}
        self._traced = list(_traced_in([leaf for leaf in self._leaves if id(leaf) not in self._passed]))
        self._stand_ins = caches  # Their ids must stay their own.
        return self._traced

    def __call__(self, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        arguments = _keyed(args, kwargs)
        caches = {key: self._ready(key, arguments) for key in self._layers}
        tensors = {key: list(map(_tensors_of, cache.layers)) for key, cache in caches.items()}
        values, grown = _apply(run, arguments | tensors)
        remaining = iter(grown)
        for layer in (layer for cache in caches.values() for layer in cache.layers):
            if type(layer) in _DYNAMIC:
                _store(layer, *next(remaining))
            elif layer.is_sliding:
                layer.cumulative_length_int = int(layer.cumulative_length)
        known = dict(zip(map(id, self._traced), values, strict=True))
        known |= {stand_in: caches[key] for stand_in, key in self._passed.items()}
        return pytree.tree_unflatten(copy.deepcopy(self._leaves, known), self._structure)

    def _ready(self, key: int | str, arguments: Arguments) -> Cache:
        """The caller's cache, with tensors in every layer."""
        cache, expected = arguments.get(key), self._layers[key]
        name = key if isinstance(key, str) else f"argument {key}"
        if not isinstance(cache, Cache):
            raise TypeError(mismatch(name, shown(cache), "a cache like the example's"))
        kinds = [(type(layer), getattr(layer, "sliding_window", None)) for layer in cache.layers]
        if (kinds or [(cache.layer_class_to_replicate, None)] * len(expected)) != [
            (layer.kind, layer.sliding_window) for layer in expected
        ]:
            raise TypeError(mismatch(name, f"a {type(cache).__name__} with other layers", "those of the example"))
        batch = next(value.shape[0] for value in arguments.values() if isinstance(value, Tensor) and value.dim() > 1)
        for number, layer in enumerate(expected):
            if not kinds or not cache.layers[number].is_initialized or not cache.layers[number].keys.numel():
                cache.update(*(empty.expand(batch, -1, -1, -1) for empty in (layer.no_keys, layer.no_values)), number)
        return cache


def _automatic(example: Tensor, axis: int) -> dict[int, Any]:
    """Dynamic if the model allows it. Export would warn of a size of 1, which never is."""
    return {axis: Dim.AUTO} if example.shape[axis] > 1 else {}


def _keyed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    return dict([*enumerate(args), *kwargs.items()])


def _apply(function: Callable[..., Any], arguments: Arguments) -> Any:
    args = [value for key, value in arguments.items() if isinstance(key, int)]
    return function(*args, **{key: value for key, value in arguments.items() if isinstance(key, str)})


def _layers_of(cache: Cache) -> list[_Layer]:
    layers = []
    for layer in getattr(cache, "layers", [cache]):
        if type(layer) not in (*_DYNAMIC, *_STATIC) or not layer.is_initialized or cache.offloading:
            expected = "the layers of a DynamicCache or a StaticCache, which the model fills and does not offload"
            raise ValueError(mismatch("the cache", type(layer).__name__, expected))
        empty = (tensor[:1, :, :0].clone() for tensor in (layer.keys, layer.values))
        layers.append(_Layer(type(layer), getattr(layer, "sliding_window", None), *empty))
    return layers


# A sliding layer branches on its length, so the model is given a plain one instead. Its mask has the window.


def _stand_in(cache: Cache, tensors: list[list[Tensor]]) -> Cache:
    stand_in = copy.copy(cache)
    stand_in.layers = list(map(copy.copy, cache.layers))
    for layer, own in zip(stand_in.layers, tensors, strict=True):
        layer.is_sliding, layer.__class__ = layer.is_sliding, DynamicLayer if type(layer) in _DYNAMIC else StaticLayer
        vars(layer).update(zip(("keys", "values", "cumulative_length"), own, strict=False))
    return stand_in


def _tensors_of(layer: Any) -> list[Tensor]:
    if type(layer) in _STATIC:
        return [layer.keys, layer.values, layer.cumulative_length]
    forgotten = layer.get_seq_length() - layer.keys.shape[2]
    return [pad(tensor, (0, 0, forgotten, 0)) if forgotten else tensor for tensor in (layer.keys, layer.values)]


def _example_tensors(layer: Any, past: int) -> list[Tensor]:
    if type(layer) in _STATIC:
        return _tensors_of(layer)
    return [tensor.new_zeros(*tensor.shape[:2], past, tensor.shape[3]) for tensor in (layer.keys, layer.values)]


def _store(layer: Any, keys: Tensor, values: Tensor) -> None:
    if layer.is_sliding:  # Its own `update` counts the new keys, and forgets old ones.
        layer.update(keys[:, :, layer.get_seq_length() :], values[:, :, layer.get_seq_length() :])
    else:
        layer.keys, layer.values = keys, values


def _traced_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor | torch.SymInt):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _traced_in(item)
    elif isinstance(value, dict):
        yield from _traced_in(list(value.values()))
    elif hasattr(value, "__dict__") and not callable(value):
        yield from _traced_in(vars(value))
