"""Documents that are packed into one sequence and must not see each other, in two ways."""

import numpy as np

import attnc

HEADS, DIM = 4, 64
LENGTHS = [450, 60, 514]

q, k, v = np.random.default_rng(0).standard_normal((3, sum(LENGTHS), HEADS, DIM), np.float32)

# By their offsets.
offsets = np.cumsum([0, *LENGTHS])
by_offsets = attnc.varlen_attention(q, k, v, offsets, offsets, causal=True)

# By a mask_mod, which combines with any other rule. The tiles between documents are skipped.
document = np.repeat(np.arange(len(LENGTHS)), LENGTHS)


def same_document(b, h, q_idx, kv_idx):
    return document[q_idx] == document[kv_idx]


by_mask = attnc.attention(q[None], k[None], v[None], layout="bshd", causal=True, mask_mod=same_document)

np.testing.assert_allclose(by_mask[0], by_offsets, atol=1e-5)
print(attnc.tile_picture(len(q), len(k), causal=True, mask_mod=same_document))
