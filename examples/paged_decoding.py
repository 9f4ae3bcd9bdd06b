"""Decoding from a paged KV cache: each step appends a key and a value to every sequence, then attends to them all."""

import numpy as np

import attnc
from attnc import reference

HEADS, KV_HEADS, DIM = 8, 2, 64
BATCH, PAGE_SIZE, MAX_PAGES = 3, 16, 20

rng = np.random.default_rng(0)
k_pages, v_pages = rng.standard_normal((2, BATCH * MAX_PAGES, PAGE_SIZE, KV_HEADS, DIM), np.float32)
page_table = rng.permutation(BATCH * MAX_PAGES).reshape(BATCH, MAX_PAGES).astype(np.int32)
kv_lens = np.array([5, 300, 47], np.int32)

for _ in range(4):
    pages, slots = page_table[np.arange(BATCH), kv_lens // PAGE_SIZE], kv_lens % PAGE_SIZE
    k_pages[pages, slots], v_pages[pages, slots] = rng.standard_normal((2, BATCH, KV_HEADS, DIM))
    kv_lens += 1

    q = rng.standard_normal((BATCH, HEADS, 1, DIM), np.float32)
    out = attnc.paged_attention(q, k_pages, v_pages, page_table, kv_lens)

    np.testing.assert_allclose(out, reference.paged_attention(q, k_pages, v_pages, page_table, kv_lens).out, atol=1e-5)
    print(f"attended to {kv_lens.tolist()} keys")
