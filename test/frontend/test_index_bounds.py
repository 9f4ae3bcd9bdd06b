"""A visible score may not index a captured array out of range, and a hidden one may."""

import numpy as np
import pytest

import attnc
from attnc._frontend.tracing import trace
from attnc._frontend.tracing.bounds import Function, Scores, check_indices
from support.numerics import assert_matches

TABLE, FLAGS, DOCUMENT = np.zeros((2, 63), np.float32), np.ones(63, bool), np.zeros(9000, np.int32)


def check(sizes, reach=(None, None), has_mask=False, **functions):
    traced = {role: trace(role, function) for role, function in functions.items()}
    shapes = {role: Function(graph, [array.shape for array in arrays]) for role, (graph, arrays) in traced.items()}
    check_indices(shapes, Scores(sizes, reach, has_mask=has_mask))


def bias(index):
    return lambda score, b, h, i, j: score + TABLE[h, index(i, j)]


RELATIVE = bias(lambda i, j: i - j + 31)


@pytest.mark.parametrize("length", [200, 9000])
@pytest.mark.parametrize(
    "options",
    [
        {"score_mod": RELATIVE},
        {"score_mod": RELATIVE, "reach": (None, 0)},
        {"score_mod": RELATIVE, "reach": (32, 0)},
        {"score_mod": RELATIVE, "mask_mod": lambda b, h, i, j: abs(i - j) <= 32},
        {"score_mod": RELATIVE, "mask_mod": lambda b, h, i, j: (i >= j) | (DOCUMENT[j] > 0)},
        {"score_mod": bias(lambda i, j: abs(i - j))},
        {"score_mod": bias(lambda i, j: (i * j) % 64)},
        {"score_mod": bias(lambda i, j: i // 2 - j // 2)},
        {"score_mod": bias(lambda i, j: np.clip(i - j, -32, 32) + 31)},
        {"score_mod": bias(lambda i, j: -1 - j)},
        {"score_mod": bias(lambda i, j: (12 * np.log(1.0 + abs(i - j))).astype(int))},
        {"score_mod": bias(lambda i, j: j), "has_mask": True},
        {"score_mod": lambda score, b, h, i, j: score + TABLE[b + h, 0]},
        {"mask_mod": lambda b, h, i, j: (i >= j) & FLAGS[i - j]},
        {"mask_mod": lambda b, h, i, j: FLAGS[j] & (DOCUMENT[i] == DOCUMENT[j])},
    ],
)
def test_an_overrun_that_the_shapes_prove_is_refused(options, length):
    with pytest.raises(ValueError, match="reads index"):
        check((2, 2, length, length), **options)


@pytest.mark.parametrize("length", [200, 9000])
@pytest.mark.parametrize(
    "options",
    [
        {"score_mod": RELATIVE, "reach": (31, 31)},
        {"score_mod": RELATIVE, "has_mask": True},
        {"score_mod": RELATIVE, "mask_mod": lambda b, h, i, j: abs(i - j) <= 31},
        {"score_mod": RELATIVE, "mask_mod": lambda b, h, i, j: DOCUMENT[i] == DOCUMENT[j]},
        {"score_mod": bias(lambda i, j: j), "mask_mod": lambda b, h, i, j: j < 63},
        {"score_mod": bias(lambda i, j: i - i // 63 * 63)},
        {"score_mod": lambda score, b, h, i, j: np.where(abs(i - j) < 32, RELATIVE(score, b, h, i, j), score)},
        {"mask_mod": lambda b, h, i, j: (j >= 63) | FLAGS[j]},
        {"mask_mod": lambda b, h, i, j: FLAGS[i - j] & (i >= j) & (i - j < 63)},
    ],
)
def test_a_score_that_may_be_hidden_may_overrun(options, length):
    check((2, 2, length, length), **options)


def test_lengths_that_an_array_holds_prove_nothing():
    check((2, 2, 20, None), score_mod=bias(lambda i, j: j))
    with pytest.raises(ValueError, match="reads index 63 on axis 1"):
        check((2, 2, 64, None), score_mod=bias(lambda i, j: i))


def test_a_call_is_checked_with_its_own_band_and_numbers():
    rng = np.random.default_rng(0)
    q, k, v = rng.standard_normal((3, 1, 2, 400, 8), np.float32)
    table = rng.standard_normal((2, 63), np.float32)

    def centred_at(centre):
        return lambda score, b, h, i, j: score + table[h, i - j + centre]

    message = r"score_mod reads index 430 on axis 1 of an array of shape \(2, 63\), at q_idx = 399 and kv_idx = 0"
    with pytest.raises(ValueError, match=message):
        attnc.attention(q, k, v, score_mod=centred_at(31))
    for centre in (30, 29):
        got = attnc.attention(q, k, v, score_mod=centred_at(centre), window=(31, 20))
        distance = np.subtract(*np.ogrid[:400, :400])
        assert_matches(got, q, k, v, mask=table[:, (distance + centre).clip(0, 62)], window=(31, 20))
    with pytest.raises(ValueError, match="reads index 63"):
        attnc.attention(q, k, v, score_mod=centred_at(32), window=(31, 20))


@pytest.mark.parametrize("kind", ["padded", "packed"])
def test_lengths_on_the_host_are_checked_at_every_call(kind):
    rng = np.random.default_rng(0)
    q, table = rng.standard_normal((2, 1, 12, 8), np.float32), rng.standard_normal(15, np.float32)
    options = {"score_mod": lambda score, b, h, i, j: score + table[i - j + 7]}

    def second_sequence(length):
        if kind == "padded":
            return attnc.attention(q, q, q, q_lens=[3, length], kv_lens=[3, length], **options)[1, 0, :length]
        tokens, offsets = q.reshape(24, 1, 8), [9, 12, 12 + length]
        return attnc.varlen_attention(tokens, tokens, tokens, offsets, offsets, **options)[12 : 12 + length, 0]

    assert_matches(second_sequence(8)[None, None], *[q[1:, :, :8]] * 3, **options)
    with pytest.raises(ValueError, match="reads index 15 on axis 0"):
        second_sequence(9)
