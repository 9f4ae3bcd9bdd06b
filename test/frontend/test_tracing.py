"""score_mod and mask_mod: what a traced function computes, what it may capture, and what is refused."""

import enum
import functools
import json
import math
import types

import numpy as np
import pytest
import torch
from torch.nn.attention.flex_attention import and_masks, noop_mask, or_masks

import attnc
from attnc._frontend.tracing import Graph, trace_mask_mod, trace_score_mod
from support.numerics import assert_matches, qkv, to_numpy

LENGTH = 32
Q, KV = torch.meshgrid(torch.arange(LENGTH), torch.arange(LENGTH), indexing="ij")
SMALL_TILES = attnc.Schedule(block_n=16)
"""Dozens of functions in one kernel make for many live values."""


def disagreements(device, dtype, functions, tolerance=None, indices=(Q, KV)):
    """Runs each function of (q, kv) eagerly, and in a head of its own in the kernel, which compares the two."""
    expected = [torch.as_tensor(function(*indices)).expand(LENGTH, LENGTH).to(device) for function in functions]

    def score_mod(score, b, h, q, kv):
        for head, (function, values) in enumerate(zip(functions, expected, strict=True)):
            got, wanted = function(q, kv), values[q, kv]
            agree = got == wanted
            if tolerance:
                agree = agree | (abs(got - wanted) <= tolerance * (1 + abs(wanted))) | (got.isnan() & wanted.isnan())
            score = torch.where((h == head) & ~agree, -math.inf, score)
        return score

    v = torch.eye(LENGTH, device=device, dtype=dtype).expand(1, len(functions), LENGTH, LENGTH)
    agreed = attnc.attention(torch.zeros_like(v), v, v, score_mod=score_mod, schedule=SMALL_TILES)[0] > 0
    return [(number, *(~it).nonzero()[0].tolist()) for number, it in enumerate(agreed) if not it.all()]


def test_the_comparison_can_fail(device, dtype):
    functions = [lambda q, kv: q + kv + isinstance(q, torch.Tensor)]
    assert disagreements(device, dtype, functions) == [(0, 0, 0)]


def test_integers_behave_as_int64(device, dtype):
    functions = [
        lambda q, kv: q * 100_000_000 + kv,
        lambda q, kv: (q * 1_000_000_007 + kv * 998_244_353) % 1009,
        lambda q, kv: (q + 3) * 6364136223846793005 + kv,
        lambda q, kv: (q - kv) // 3,
        lambda q, kv: (q - kv) % 5,
        lambda q, kv: (q - kv) // -3,
        lambda q, kv: (q - kv) % -4,
        lambda q, kv: (q - 16) // (2 * kv - 33),
        lambda q, kv: (q - 16) % (2 * kv - 33),
        lambda q, kv: 100 // (kv + 1) - 100 % (q + 1),
        lambda q, kv: torch.div(q - kv, 4, rounding_mode="trunc") + torch.fmod(q - kv, 7) * 100,
        lambda q, kv: (q << 40 | kv) >> 3,
        lambda q, kv: (-q >> kv * 3) + (1 << kv * 3),
        lambda q, kv: (q ^ kv) & ~(kv - 9),
        lambda q, kv: (q - kv) ** 7 + 2**kv,
        lambda q, kv: abs(q - kv) + (q - kv).clamp(min=-3, max=7) * torch.sign(kv - 4),
        lambda q, kv: torch.minimum(q, kv) - torch.maximum(q * 2**40, kv),
        lambda q, kv: (q * 100_000_000).int() + kv,
        lambda q, kv: q.int() * 100_000_000 + kv.to(torch.int32),
        lambda q, kv: (q.to(torch.uint8) - kv.to(torch.uint8)) // 2,
        lambda q, kv: (q > kv) + (q > 5).long() * 2 + (kv == 3) * 7,
        lambda q, kv: (q > kv) + (q == 1),
        lambda q, kv: torch.logical_or(q % 2, torch.logical_not(kv % 3)) ^ (q < 7),
        lambda q, kv: ((q - kv) * 0.75).long(),
    ]
    assert disagreements(device, dtype, functions) == []


def test_float_functions(device, dtype):
    def of_distance(function):
        return lambda q, kv: function((q - kv) / 4)

    unary = [torch.tanh, torch.exp, torch.exp2, torch.expm1, torch.log, torch.log2, torch.log10, torch.log1p]
    unary += [torch.sqrt, torch.rsqrt, torch.sin, torch.cos, torch.erf, torch.sigmoid, torch.relu, torch.reciprocal]
    unary += [torch.floor, torch.ceil, torch.round, torch.trunc, torch.neg, torch.square, torch.sign]
    unary += [torch.nn.functional.softplus, torch.nn.functional.silu, torch.nn.functional.logsigmoid]
    unary += [lambda x: x // 0.75, lambda x: x % -1.5, lambda x: x**-2, lambda x: 0.9**x, lambda x: x**1.5]
    unary += [lambda x: (x * 1.001).to(torch.bfloat16).float(), lambda x: x.masked_fill(x > 1, -float("inf"))]
    unary += [lambda x: x.where(x < 2, 1e300 * x), lambda x: torch.clamp(x, -1, 2.5)]
    assert (
        disagreements(device, dtype, list(map(of_distance, unary)), tolerance=2e-3 if device == "cuda" else 2e-5) == []
    )


def test_numpy_spelling_and_every_type_of_array(device, dtype):
    rng = np.random.default_rng(0)
    table = rng.integers(-(2**62), 2**62, (3, LENGTH, LENGTH))
    doc, flags = rng.integers(0, 3, LENGTH).astype(np.int32), rng.random(LENGTH) < 0.5
    small = {name: rng.integers(0, 2**32, LENGTH).astype(name) for name in ("u1", "i1", "i2", "u2", "u4")}
    times, halves = 1.7e9 + np.arange(LENGTH) / 8, rng.normal(size=LENGTH).astype(np.float16)
    functions = [
        lambda q, kv: table[1, q, kv] + table[-1][kv, q] + table[:, 0][doc[q], kv],
        lambda q, kv: table[doc[q], -1 - kv, q - kv],
        lambda q, kv: table.T[::-1][q, kv, 2],
        lambda q, kv: np.where(flags[q] & ~flags[kv], np.abs(q - kv), np.clip(q, 3, 9)),
        lambda q, kv: np.maximum(q, kv).astype(np.float32) * np.float32(0.5) + halves[kv].astype("f4"),
        lambda q, kv: np.logical_and(doc[q] == doc[kv], np.less(kv, doc[3] + 9)),
        lambda q, kv: np.array([5, 7, 9])[doc[q]] + (doc * 2)[kv],
        lambda q, kv: times[q] - times[kv],
        lambda q, kv: (small["u1"][q] - small["u1"][kv]).astype(int) + small["i1"][q] * small["i2"][kv],
        lambda q, kv: small["u4"][q].astype(np.int64) - small["u2"][kv],
    ]
    assert disagreements(device, dtype, functions, indices=(Q.numpy(), KV.numpy())) == []


def test_functions_written_for_flex_attention(device, dtype):
    q, k, v = qkv(device, dtype, 70, 150, group=2)
    arrays = {"bias": torch.randn(4, 70, 150), "prefix": torch.tensor([20, 99]), "offset": torch.tensor(80)}

    def functions(bias, prefix, offset):
        def score_mod(score, b, h, q_idx, kv_idx):
            slope = torch.exp2(-((h + 1) * 8.0 / 4))
            score = 20 * torch.tanh(score / 20) + (kv_idx - q_idx).to(score.dtype) * slope + bias[h][q_idx, kv_idx]
            return torch.where(kv_idx % 7 != 3, score, torch.tensor(-float("inf"), device=score.device))

        causal = and_masks(noop_mask, lambda b, h, q_idx, kv_idx: q_idx + offset >= kv_idx)
        return score_mod, or_masks(causal, lambda b, h, q_idx, kv_idx: kv_idx < prefix[b])

    def eagerly(function):
        return lambda *arguments: function(*map(torch.tensor, np.broadcast_arrays(*arguments))).numpy()

    score_mod, mask_mod = functions(**{name: array.to(device) for name, array in arrays.items()})
    got = attnc.attention(q, k, v, score_mod=score_mod, mask_mod=mask_mod)
    arrays["bias"] = AllAtOnce(arrays["bias"])
    score_mod, mask_mod = map(eagerly, functions(**arrays))
    assert_matches(got, q, k, v, score_mod=score_mod, mask_mod=mask_mod)


class AllAtOnce:
    """Gives `bias[h][q, kv]` its elementwise meaning when the indices are whole tensors."""

    def __init__(self, tensor, first=None):
        self.tensor, self.first = tensor, first

    def __getitem__(self, key):
        return AllAtOnce(self.tensor, key) if self.first is None else self.tensor[self.first, *key]


@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_captured_values_are_never_stale(device, dtype, library):
    q, k, v = qkv(device, dtype, 200, 200)
    make = (lambda array: torch.tensor(array, device=device)) if library == "torch" else np.array
    doc, reach, shift = make(np.arange(200) // 70), make([150, 0]), 0

    def mask_mod(b, h, q_idx, kv_idx):
        return (doc[q_idx] == doc[kv_idx]) & (q_idx - kv_idx < reach[0] + shift * q_idx)

    def check():
        got = attnc.attention(q, k, v, mask_mod=mask_mod)
        ids, i, j = to_numpy(doc)[:200], *np.ogrid[:200, :200]
        assert_matches(got, q, k, v, mask=(ids[i] == ids[j]) & (i - j < int(reach[0]) + shift * i))
        return attnc.cache_info()

    before = check()
    doc[:], reach[0] = 0, 9
    assert check() == before
    doc = make(np.arange(333) // 25)
    assert check() == before
    shift = 1
    check()


DOC = np.arange(8) // 3


class Mode(enum.Enum):
    SAME = 1


class Base:
    def __call__(self, b, h, q, kv):
        return self.lookup(q) == self.lookup(kv)


class Documents(Base):
    def __init__(self):
        self.arrays, self.mode, self.other = {"doc": [DOC]}, Mode.SAME, CONFIG

    def lookup(self, index):
        assert self.mode is Mode.SAME and self.other is CONFIG and type(self) is Documents and isinstance(self, Base)
        return self.arrays["doc"][0][index]

    def __call__(self, b, h, q, kv):
        return super().__call__(b, h, q, kv)


class Module(torch.nn.Module):
    doc = DOC

    def forward(self, b, h, q, kv):
        return self.doc[q] == Module.doc[kv]


CONFIG = types.SimpleNamespace(doc=DOC)


def same(ids, b, h, q, kv):
    return ids[q] == ids[kv]


def through_a_helper(b, h, q, kv):
    def lookup(index):
        return DOC[index]

    return lookup(q) == lookup(kv)


@pytest.mark.parametrize(
    "mask_mod",
    [
        (lambda ids: lambda b, h, q, kv: ids[q] == ids[kv])(DOC),
        lambda b, h, q, kv: DOC[q] == DOC[kv],
        lambda b, h, q, kv, ids=DOC, *, again=DOC: ids[q] == again[kv],
        lambda b, h, q, kv: CONFIG.doc[q] == CONFIG.doc[kv],
        lambda b, h, q, kv: same(DOC, b, h, q, kv),
        functools.partial(same, DOC),
        functools.partial(lambda b, h, q, kv, ids: ids[q] == ids[kv], ids=DOC),
        through_a_helper,
        Documents(),
        Documents().__call__,
        Module(),
    ],
)
def test_a_numpy_array_is_found_wherever_it_is_kept(mask_mod):
    graph, [captured] = trace_mask_mod(mask_mod)
    assert graph == trace_mask_mod(functools.partial(same, torch.from_numpy(DOC))).graph
    assert type(captured) is np.ndarray and np.shares_memory(captured, DOC) and type(CONFIG.doc) is np.ndarray


def test_graphs_tell_numbers_apart_and_survive_json():
    numbers = (0.0, -0.0, math.nan, math.inf, 1e-300)
    graphs = [trace_score_mod(lambda score, *_, it=it: score * it).graph for it in numbers]
    assert len(set(graphs)) == len(numbers)
    assert graphs == [Graph.from_json(json.loads(json.dumps(it.to_json(), allow_nan=False))) for it in graphs]


def test_only_what_may_overflow_is_64_bit():
    def is_wide(score_mod):
        from attn_passes.conversion import text
        from attnc._frontend.build import build
        from attnc._frontend.variant import variant_of

        code = text.write(build(variant_of(attnc.Attention(8), {"score_mod": trace_score_mod(score_mod).graph})))
        return "to i64" in code

    doc = torch.zeros(4, dtype=torch.int32)
    assert not is_wide(lambda s, b, h, q, kv: s + ((abs(q - kv) <= 4096) & (q + 7 >= kv // 64 * 64)) + (q - kv) % 3)
    assert not is_wide(lambda s, b, h, q, kv: s + (doc[q] - doc[kv] + 1))
    assert is_wide(lambda s, b, h, q, kv: s + (q * 100_000 + kv))


TENSOR = torch.zeros(4, 4)


@pytest.mark.parametrize(
    ("mask_mod", "advice"),
    [
        (lambda b, h, q, kv: True if q > kv else q == 0, r"where\(\)"),
        (lambda b, h, q, kv: q > kv and kv > 0, r"write where\(\), &, \|"),
        (lambda b, h, q, kv: 0 < q - kv < 9, r"\(a < b\) & \(b < c\)"),
        (lambda b, h, q, kv: max(q, kv) > 0, "maximum"),
        (lambda b, h, q, kv: math.exp(q) > 2, r"torch\.exp\(x\)"),
        (lambda b, h, q, kv: [True, False][h], "instead of a list"),
        (lambda b, h, q, kv: torch.cumsum(q, 0) > 0, "torch's cumsum cannot be traced"),
        (lambda b, h, q, kv: np.cbrt(q) > 0, "numpy's cbrt cannot be traced"),
        (lambda b, h, q, kv: q.reshape(1) > 0, r"has no \.reshape"),
        (lambda b, h, q, kv: TENSOR[q] > kv, "an index for each of its axes"),
        (lambda b, h, q, kv: TENSOR[q, kv, h] > 0, "2 axes got 3 indices"),
        (lambda b, h, q, kv: TENSOR[q / 2, kv] > 0, "must be an integer"),
        (lambda b, h, q, kv: q > DOC, "is used whole"),
        (lambda b, h, q, kv: q / 2 & kv, "bitwise operators"),
        (lambda b, h, q, kv: np.asarray(q) > kv, "cannot be made into a NumPy array"),
        (lambda b, h, q, kv: q - kv, "must return a boolean"),
        (lambda b, h, q, kv: None, "returns None"),
        (lambda q, kv: q > kv, r"mask_mod\(b, h, q_idx, kv_idx\).*2 positional arguments"),
    ],
)
def test_what_cannot_be_traced_points_to_the_line(mask_mod, advice):
    with pytest.raises(attnc.TraceError, match=advice) as raised:
        trace_mask_mod(mask_mod)
    assert str(raised.value).startswith(f"{__file__}:{mask_mod.__code__.co_firstlineno}: ")


def test_the_line_is_the_innermost_one_of_the_user():
    def helper(index):
        return math.sqrt(index)

    with pytest.raises(attnc.TraceError, match=r"return math\.sqrt\(index\)$"):
        trace_mask_mod(and_masks(lambda b, h, q, kv: helper(DOC[q]) > 0))
