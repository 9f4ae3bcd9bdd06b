"""Prefix-LM: every token sees the whole prompt, and the tokens after it see only their past."""

import numpy as np

import attnc
from attnc import reference

BATCH, HEADS, LENGTH, DIM = 2, 4, 1024, 64

q, k, v = np.random.default_rng(0).standard_normal((3, BATCH, HEADS, LENGTH, DIM), np.float32)
prompt_lengths = np.zeros(BATCH, np.int32)


def prefix_lm(b, h, q_idx, kv_idx):
    return (kv_idx < prompt_lengths[b]) | (kv_idx <= q_idx)


# The array is read at each call, so new prompts need no compilation.
for lengths in ([100, 700], [400, 3]):
    prompt_lengths[:] = lengths
    out = attnc.attention(q, k, v, mask_mod=prefix_lm)
    np.testing.assert_allclose(out, reference.attention(q, k, v, mask_mod=prefix_lm).out, atol=1e-5)

print(attnc.tile_picture(LENGTH, LENGTH, mask_mod=prefix_lm, b=0))
