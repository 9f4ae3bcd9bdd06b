"""A small engine: each step fills a budget with single tokens and chunks of prompts, in one attention call."""

import numpy as np

import attnc
from attnc import reference

HEADS, KV_HEADS, DIM = 8, 2, 64
PAGE_SIZE, MAX_PAGES, BUDGET, NEW_TOKENS = 16, 20, 96, 4
PROMPT_LENGTHS = np.array([5, 250, 47, 130])
REQUESTS = len(PROMPT_LENGTHS)

# In a model, each token's query, key and value would come from the layer before.
rng = np.random.default_rng(0)
queries = rng.standard_normal((REQUESTS, MAX_PAGES * PAGE_SIZE, HEADS, DIM), np.float32)
keys, values = rng.standard_normal((2, REQUESTS, MAX_PAGES * PAGE_SIZE, KV_HEADS, DIM), np.float32)
expected = reference.attention(*(array.swapaxes(1, 2) for array in (queries, keys, values)), causal=True).out

# Every step has these shapes, so on a GPU one captured graph would serve them all.
k_pages, v_pages = np.zeros((2, REQUESTS * MAX_PAGES, PAGE_SIZE, KV_HEADS, DIM), np.float32)
q, out = np.zeros((2, BUDGET, HEADS, DIM), np.float32)
page_table = np.full((REQUESTS, MAX_PAGES), -1, np.int32)
kv_lens = np.zeros(REQUESTS, np.int32)
free_pages = list(rng.permutation(len(k_pages)))


def tokens_of_next_step():
    """For each request. Those that decode go first, and prompts take what is left."""
    counts = ((kv_lens >= PROMPT_LENGTHS) & (kv_lens < PROMPT_LENGTHS + NEW_TOKENS)).astype(np.int32)
    for request in np.flatnonzero(kv_lens < PROMPT_LENGTHS):
        counts[request] = min(PROMPT_LENGTHS[request] - kv_lens[request], BUDGET - counts.sum())
    return counts


def append_to_cache(request, position):
    entry, slot = divmod(position, PAGE_SIZE)
    if slot == 0:
        page_table[request, entry] = free_pages.pop()
    k_pages[page_table[request, entry], slot] = keys[request, position]
    v_pages[page_table[request, entry], slot] = values[request, position]


while (counts := tokens_of_next_step()).any():
    requests = np.repeat(np.arange(REQUESTS), counts)
    positions = np.concatenate([np.arange(start, start + count) for start, count in zip(kv_lens, counts, strict=True)])
    for request, position in zip(requests, positions, strict=True):
        append_to_cache(request, position)
    kv_lens += counts
    q[: len(positions)] = queries[requests, positions]
    q_offsets = np.cumsum([0, *counts], dtype=np.int32)

    attnc.paged_attention(q, k_pages, v_pages, page_table, kv_lens, q_offsets=q_offsets, causal=True, out=out)

    np.testing.assert_allclose(out[: len(positions)], expected[requests, :, positions], atol=1e-5)
    print(f"{counts.tolist()} queries attended to {kv_lens.tolist()} keys")
