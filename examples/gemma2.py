"""Gemma 2: scores are capped at 50 by a tanh, and every other layer has a sliding window."""

import numpy as np

import attnc
from attnc import reference

HEADS, KV_HEADS, LENGTH, DIM = 4, 2, 768, 256
CAP, WINDOW = 50.0, 384

rng = np.random.default_rng(0)
q = 10 * rng.standard_normal((1, HEADS, LENGTH, DIM), np.float32)
k, v = rng.standard_normal((2, 1, KV_HEADS, LENGTH, DIM), np.float32)

with_options = attnc.attention(q, k, v, softcap=CAP, causal=True, window=WINDOW)


# The same attention, spelled out. A variant that has no option is written this way.
def capped(score, b, h, q_idx, kv_idx):
    return CAP * np.tanh(score / CAP)


def sliding(b, h, q_idx, kv_idx):
    return (kv_idx <= q_idx) & (q_idx - kv_idx < WINDOW)


with_functions = attnc.attention(q, k, v, score_mod=capped, mask_mod=sliding)

expected = reference.attention(q, k, v, softcap=CAP, causal=True, window=WINDOW).out
for out in (with_options, with_functions):
    np.testing.assert_allclose(out, expected, atol=2e-4)
print(attnc.tile_picture(LENGTH, LENGTH, mask_mod=sliding))
