"""Each block of queries picks the blocks of keys whose means it matches best, and attends to those alone."""

import numpy as np

import attnc

HEADS, LENGTH, DIM, BLOCK, TOP_K = 4, 2048, 64, 128, 3

q, k, v = np.random.default_rng(0).standard_normal((3, 1, HEADS, LENGTH, DIM), np.float32)
q_means, k_means = (array.reshape(1, HEADS, -1, BLOCK, DIM).mean(axis=3) for array in (q, k))
affinity = q_means @ k_means.swapaxes(2, 3)

# As lists: [batch, heads, blocks of queries, top_k].
picks = np.argsort(-affinity)[..., :TOP_K]
from_lists = attnc.attention(q, k, v, key_indices=picks, index_block=(BLOCK, BLOCK))

# As a map: [batch, heads, blocks of queries, blocks of keys].
keep = np.zeros(affinity.shape, bool)
np.put_along_axis(keep, picks, True, axis=3)


def kept_blocks(b, h, q_idx, kv_idx):
    return keep[b, h, q_idx // BLOCK, kv_idx // BLOCK]


np.testing.assert_allclose(attnc.attention(q, k, v, mask_mod=kept_blocks), from_lists, atol=1e-5)

print(attnc.tile_picture(LENGTH, LENGTH, mask_mod=kept_blocks, heads=HEADS, head_dim=DIM, dtype=q.dtype))
