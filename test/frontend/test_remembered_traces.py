"""A function is not traced again while all that it reads stays the same, and nothing that it reads can go stale."""

import functools
import gc
import math
import sys
import types
import weakref

import numpy as np
import pytest
import torch
from torch.nn.attention.flex_attention import and_masks

from attnc._frontend import tracing
from attnc._frontend.tracing.memo import Memo
from attnc._frontend.tracing.recorder import recorded
from attnc._frontend.tracing.tape import graph_of

REACH = 1


class Settings:
    shared = 1

    def __init__(self):
        self.number, self.flag, self.numbers, self.named = 1, True, [1, 2], {"reach": 1}
        self.tensor, self.array, self.function = torch.arange(8.0), np.arange(8.0), torch.tanh
        self.same, self.matrix, self.numpy_number = self.tensor, torch.ones(8, 2), np.float32(1)

    @property
    def doubled(self):
        return 2 * self.number

    def shift(self, index):
        return index + self.number

    def __call__(self, score, b, h, i, j):
        return score + self.shift(i)


class Derived(Settings):
    def shift(self, index):
        return super().shift(index) + REACH


def reach():
    return REACH


def imported_reach():
    import sys

    return sys.modules[__name__].REACH


def setting(name, value):
    return lambda settings, patch: setattr(settings, name, value)


def new_reach(settings, patch):
    patch.setattr(sys.modules[__name__], "REACH", 2)


REMEMBERED = {
    "attribute": (lambda s, i: s.number, setting("number", 2)),
    "type of a number": (lambda s, i: i // s.number, setting("number", 1.0)),
    "sign of zero": (lambda s, i: i / (s.number * 0.0), setting("number", -1)),
    "NumPy number": (lambda s, i: s.numpy_number, setting("numpy_number", np.float32(2))),
    "property": (lambda s, i: s.doubled, setting("number", 2)),
    "method": (lambda s, i: s.shift(i), setting("number", 2)),
    "class attribute": (lambda s, i: Settings.shared, lambda s, patch: patch.setattr(Settings, "shared", 2)),
    "branch": (lambda s, i: i if s.flag else -i, setting("flag", False)),
    "list": (lambda s, i: sum(i * n for n in s.numbers), lambda s, patch: s.numbers.append(3)),
    "dict": (lambda s, i: s.named["reach"], lambda s, patch: s.named.update(reach=2)),
    "missing key": (lambda s, i: s.named.get("other", 0), lambda s, patch: s.named.update(other=2)),
    "global": (lambda s, i: REACH, new_reach),
    "helper's global": (lambda s, i: math.sqrt(reach()), new_reach),
    "helper's code": (lambda s, i: reach(), lambda s, patch: patch.setattr(reach, "__code__", (lambda: 5).__code__)),
    "library function": (lambda s, i: s.function(i), setting("function", torch.exp)),
    "builtin": (lambda s, i: abs(i - 3), lambda s, patch: patch.setitem(globals(), "abs", lambda x: x)),
    "another tensor": (lambda s, i: s.tensor[i], setting("tensor", torch.ones(9))),
    "tensor's type": (lambda s, i: s.tensor[i], setting("tensor", torch.ones(8, dtype=torch.int32))),
    "tensor's length": (lambda s, i: s.tensor.shape[0], setting("tensor", torch.ones(9))),
    "tensor's element": (lambda s, i: int(s.tensor[1]), lambda s, patch: s.tensor.mul_(2)),
    "derived tensor": (lambda s, i: (s.tensor * 2).exp()[i], lambda s, patch: s.tensor.mul_(2)),
    "one tensor twice": (lambda s, i: s.tensor[i] + s.same[i], setting("same", torch.ones(8))),
    "row's length": (lambda s, i: s.matrix[i].sum(-1), setting("matrix", torch.ones(8, 3))),
    "array's element": (lambda s, i: s.array[1] * i, lambda s, patch: s.array.fill(3)),
    "array's maximum": (lambda s, i: float(s.array.max()), lambda s, patch: s.array.fill(3)),
    "gradient mode": (lambda s, i: torch.is_grad_enabled(), lambda s, patch: torch.set_grad_enabled(False)),
    "default type": (lambda s, i: (i * 0.1).floor(), lambda s, patch: torch.set_default_dtype(torch.float64)),
}
TRACED_EACH_TIME = {
    "import": (lambda s, i: imported_reach(), new_reach),
    "globals()": (lambda s, i: globals()["REACH"], new_reach),
    "super()": (lambda s, i: Derived().shift(i), new_reach),
    "missing attribute": (lambda s, i: getattr(s, "other", 0), setting("other", 2)),
}


@pytest.fixture
def traces(monkeypatch):
    """Has an entry for each real trace."""
    log = []
    monkeypatch.setattr("attnc._frontend.tracing.traces._memo", Memo())
    monkeypatch.setattr("attnc._frontend.tracing.traces.recorded", lambda *given: log.append(1) or recorded(*given))
    yield log
    torch.set_grad_enabled(True)
    torch.set_default_dtype(torch.float32)


def contents(graph, captures):
    return graph, [array.tolist() for array in captures]


def settle(function, role="score_mod"):
    return [contents(*tracing.trace(role, function)) for _ in range(4)][-1]


@pytest.mark.parametrize("name", [*REMEMBERED, *TRACED_EACH_TIME])
def test_a_change_shows_in_the_next_call(name, traces, monkeypatch):
    (term, change), settings = (REMEMBERED | TRACED_EACH_TIME)[name], Settings()

    def score_mod(score, b, h, i, j):
        return score + term(settings, i)

    before = settle(score_mod)
    assert len(traces) == (3 if name in REMEMBERED else 4)
    change(settings, monkeypatch)
    record, tape = recorded("score_mod", score_mod, "torch")
    expected = contents(graph_of(tape, tuple(record.constants)), record.captures)
    assert contents(*tracing.trace("score_mod", score_mod)) == settle(score_mod) == expected != before


def shifted(score, b, h, i, j, table, *, by=1):
    return score + table[i] + by


@pytest.mark.parametrize(
    "make",
    [
        lambda table: lambda score, b, h, i, j: score + table[i],
        lambda table: lambda score, b, h, i, j, table=table: score + table[i],
        lambda table: functools.partial(shifted, table=table),
        lambda table: types.MethodType(lambda self, *arguments: shifted(*arguments, self), table),
    ],
)
@pytest.mark.parametrize("library", [np, torch])
def test_a_function_that_is_made_again_is_known(make, library, traces):
    for length in range(8, 14):
        table = library.ones(length)
        [captured] = tracing.trace("score_mod", make(table)).captures
        assert captured.shape == (length,)
    assert len(traces) == 3


def test_combined_masks_objects_and_layers_are_known(traces):
    tables = [torch.ones(8) for _ in range(20)]

    def mask_of(layer):
        return and_masks(lambda b, h, i, j: i >= j, lambda b, h, i, j: tables[layer][j] > 0)

    for _ in range(5):
        tracing.trace("score_mod", Settings())
        for layer, table in enumerate(tables):
            assert tracing.trace("mask_mod", mask_of(layer)).captures[0] is table
    assert len(traces) == 3 * 21


def test_a_derived_tensor_joins_each_calls_own_autograd_graph(traces):
    weights = torch.ones(8, requires_grad=True)
    for step in range(1, 6):
        [derived] = tracing.trace("score_mod", lambda score, b, h, i, j: score + weights.square()[i]).captures
        derived.sum().backward()
        assert weights.grad[0] == 2 * step
    assert len(traces) == 3


def test_nothing_is_kept_alive(traces):
    settings = Settings()
    settle(lambda score, b, h, i, j, settings=settings: score + settings.tensor[i])
    references = weakref.ref(settings), weakref.ref(settings.tensor)
    del settings
    gc.collect()
    assert [reference() for reference in references] == [None, None]
