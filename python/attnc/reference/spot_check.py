"""Checks a few rows of a result against the reference, which would take too long on all of them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from attnc import reference
from attnc._frontend import arrays
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.options import Takes, options_taking
from attnc._frontend.tracing import Graph
from attnc._frontend.tracing.evaluate import evaluate
from attnc._frontend.variant import capture_name, is_per_token, key_names, kind_of
from attnc.reference import Floats, Result
from attnc.reference import dropout as reference_dropout

_PLAIN_OPTIONS = set(options_taking(Takes.CONSTANT, Takes.NUMBER)) - {
    "layout",
    "return_lse",
    "batch_invariant",
    "shared_prefix",
}
_SMALL_SCORES = 2**16
"""A head with this many scores or fewer has all of its rows checked."""


class WrongResult(RuntimeError):
    """A kernel's result is further from the reference than rounding explains."""


class _Spot(NamedTuple):
    sequence: int
    head: int
    rows: np.ndarray
    """Counted from the sequence's start."""


class SpotCheck:
    """For the arguments of one call, of any kind. Works out the expected rows of up to three heads once."""

    def __init__(self, values: Values, rows: int) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._kind = kind_of(self._values)
        self._is_packed = "q_offsets" in self._values
        self._heads = self._by_head(values["q"]).shape[1]
        sequences = len(values["q_offsets"]) - 1 if self._is_packed else len(values["q"])
        live = [number for number in range(sequences) if len(self._queries(values["q"], number, 0))]
        self._expected: list[tuple[_Spot, Result, Result]] = []
        for sequence, head in dict.fromkeys(
            [(live[0], 0), (live[len(live) // 2], self._heads // 3), (live[-1], self._heads - 1)]
        ):
            q = np.hstack([_on_host(self._queries(array, sequence, head)) for array in self._given("q", "q_rope")])
            key, value = key_names(self._kind)
            k = np.hstack([self._keys(array, sequence, head) for array in self._given(key, "k_rope")])
            v = self._keys(values[value], sequence, head)
            count = len(q) if len(q) * len(k) <= _SMALL_SCORES else rows
            spot = _Spot(sequence, head, np.unique(np.linspace(0, len(q) - 1, count).round().astype(int)))
            exact, unfused = self._reference(spot, q, k, v)
            self._expected.append((spot, exact, unfused))

    def check(self, out: Array, lse: Array = None, *, leeway: float = 1) -> None:
        """Holds each row to `leeway` times the error that the tests allow."""
        for spot, exact, unfused in self._expected:
            got = _on_host(self._queries(out, spot.sequence, spot.head)[spot.rows.tolist()])
            for row, *its_values in zip(spot.rows, got, exact.out[0, 0], unfused.out[0, 0], strict=True):
                _compare(f"the output at [{spot.sequence}, {spot.head}, {row}]", leeway, *its_values)
            if lse is not None:
                row = lse[spot.head, self._span("q_offsets", spot.sequence)] if lse.ndim == 2 else lse[spot[:2]]
                where = f"the LSE at [{spot.sequence}, {spot.head}]"
                _compare(where, leeway, _on_host(row)[spot.rows], exact.lse[0, 0], unfused.lse[0, 0])

    def _by_head(self, array: Array) -> Array:
        """Q, K, V or the output as [batch, heads, length, dim]. A pack is a batch of one."""
        if self._is_packed:
            return array.swapaxes(0, 1)[None]
        return array.swapaxes(1, 2) if self._values.get("layout") == "bshd" else array

    def _span(self, offsets: str, sequence: int) -> slice:
        if offsets not in self._values:
            return slice(None)
        return slice(*self._values[offsets][sequence : sequence + 2].tolist())

    def _queries(self, array: Array, sequence: int, head: int) -> Array:
        return self._by_head(array)[0 if self._is_packed else sequence, head, self._span("q_offsets", sequence)]

    def _kv_head(self, head: int) -> int:
        count = self._values["k_pages"].shape[2] if self._kind == "paged" else self._by_head(self._values["k"]).shape[1]
        return head * count // self._heads

    def _given(self, *names: str) -> list[Array]:
        return [self._values[name] for name in names if name in self._values]

    def _scale(self, name: str, spot: _Spot) -> Any:
        """A number, or a column with one for each key."""
        scale, keys = self._values.get(name, 1), self._values[key_names(self._kind)[0]]
        if name == "q_scale" or not is_per_token(np.shape(scale), tuple(keys.shape)):
            return _element(scale, spot.sequence, self._kv_head(spot.head))
        scale = _on_host(scale if scale.ndim == keys.ndim else scale[..., None]).astype(np.float64)
        return self._keys(np.broadcast_to(scale, (*keys.shape[:-1], 1)), spot.sequence, spot.head)

    def _keys(self, array: Array, sequence: int, head: int) -> np.ndarray:
        kv_head = self._kv_head(head)
        if self._kind == "paged":
            table = _on_host(self._values["page_table"][sequence])
            return _on_host(array[:, :, kv_head]).take(table, axis=0, mode="clip").reshape(-1, array.shape[-1])
        of_head = self._by_head(array)[0 if self._is_packed else sequence, kv_head]
        return _on_host(of_head[self._span("kv_offsets", sequence)])

    def _reference(self, spot: _Spot, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> list[Result]:
        """Exactly, and as unfused code gives it."""
        unfused_type = q.dtype if q.itemsize > 1 else arrays.numpy_type("bf16")
        scales = (self._scale(f"{name}_scale", spot) for name in "qkv")
        inputs = [scale * it.astype(np.float64)[None, None] for scale, it in zip(scales, (q, k, v), strict=True)]
        options = self._options(spot, len(q), len(k))
        return [
            reference.attention(*inputs, rows=spot.rows, stored_as=it, **options) for it in (np.float64, unfused_type)
        ]

    def _options(self, spot: _Spot, q_len: int, kv_len: int) -> dict[str, Any]:
        """The call's, for one head of one sequence."""
        values, (sequence, head, rows) = self._values, spot
        options: dict[str, Any] = {name: values[name] for name in _PLAIN_OPTIONS if name in values}
        options |= {
            name: [_element(values[name], sequence, head)] for name in ("alibi_slopes", "sinks") if name in values
        }
        options |= {name: [int(values[name][sequence])] for name in ("q_lens", "kv_lens") if name in values}
        if "mask" in values:
            options["mask"] = self._mask(spot)
        if "key_indices" in values:
            lists = values["key_indices"][(None,) * (4 - values["key_indices"].ndim)]
            options["key_indices"] = _on_host(lists[sequence % len(lists), head * lists.shape[1] // self._heads])
        if options.get("dropout_p"):
            options["kept"] = kept = np.zeros((1, 1, q_len, kv_len), bool)
            indices = [sequence], [head], rows, np.arange(kv_len)
            kept[:, :, rows] = reference_dropout.kept(int(values["seed"]), values["dropout_p"], *indices)
        score_mod, mask_mod = self._function("score_mod"), self._function("mask_mod")
        if score_mod:
            options["score_mod"] = lambda score, b, h, i, j: score_mod(score, b + sequence, h + head, i, j)
        if mask_mod:
            options["mask_mod"] = lambda b, h, i, j: mask_mod(b + sequence, h + head, i, j)
        return options

    def _mask(self, spot: _Spot) -> np.ndarray:
        mask = self._values["mask"]
        mask = mask[(None,) * (4 - mask.ndim)]
        places = spot.sequence, spot.head, *(self._span(it, spot.sequence) for it in ("q_offsets", "kv_offsets"))
        broadcast = 0, 0, slice(None), slice(None)
        return _on_host(mask[tuple((places if size > 1 else broadcast)[axis] for axis, size in enumerate(mask.shape))])

    def _function(self, name: str) -> Callable[..., Any] | None:
        function = self._values.get(name)
        if not isinstance(function, Graph):
            return function
        captures = (self._values[capture_name(name, number)] for number in range(len(function.capture_types)))
        return partial(evaluate, function, [_on_host(value) if arrays.is_array(value) else value for value in captures])


def _on_host(array: Array) -> np.ndarray:
    return np.asarray(array) if isinstance(array, np.ndarray | np.generic) else arrays.to_numpy(array.detach())


def _element(value: Any, sequence: int, head: int) -> float:
    """Of a number, or of an array that broadcasts to [batch, heads]."""
    table = np.atleast_2d(_on_host(value) if hasattr(value, "shape") else value)
    return float(table[sequence % table.shape[0], head % table.shape[1]])


def _compare(where: str, leeway: float, got: np.ndarray, exact: Floats, unfused: Floats) -> None:
    allowed = leeway * reference.allowed_error(exact, unfused, got.dtype)
    got = got.astype(np.float64)
    if (wrong := ~np.isclose(got, exact, rtol=0, atol=allowed, equal_nan=True)).any():
        raise WrongResult(
            f"{where} is off by {np.abs(got[wrong] - exact[wrong]).max():.2g}, where {allowed:.2g} is allowed"
        )
