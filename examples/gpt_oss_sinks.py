"""gpt-oss: each head has a learned sink logit, and layers alternate between a window of 128 keys and all of them."""

import numpy as np

import attnc
from attnc import reference

HEADS, KV_HEADS, LENGTH, DIM = 16, 2, 512, 64

rng = np.random.default_rng(0)
q = rng.standard_normal((1, HEADS, LENGTH, DIM), np.float32)
k, v = rng.standard_normal((2, 1, KV_HEADS, LENGTH, DIM), np.float32)
sinks = rng.standard_normal(HEADS, np.float32)

for window in (128, None):
    out, lse = attnc.attention(q, k, v, causal=True, window=window, sinks=sinks, return_lse=True)

    expected = reference.attention(q, k, v, causal=True, window=window, sinks=sinks)
    np.testing.assert_allclose(out, expected.out, atol=1e-5)
    print(f"window={window}: the sinks take {np.exp(sinks[:, None] - lse).mean():.1%} of the weight")
