"""Compiles attention.mlir for this CPU, checks it against the float64 reference and prints its speed."""

import time
import timeit
from pathlib import Path

import numpy as np

import attnc
from attnc import reference

HEADS, LENGTH, DIM = 12, 1024, 64

start = time.perf_counter()
model = attnc.compile_attention(Path(__file__).with_name("attention.mlir"), target="cpu")
q, k, v = np.random.default_rng(0).standard_normal((3, HEADS, LENGTH, DIM), np.float32)
out = model(q, k, v)
print(f"Compiled and ran attention.mlir in {time.perf_counter() - start:.1f} s")

expected = reference.attention(q[None], k[None], v[None], causal=True).out[0]
np.testing.assert_allclose(out, expected, rtol=0, atol=1e-5)
print(f"It matches the float64 reference to {np.abs(out - expected).max():.1e}")

seconds = min(timeit.repeat(lambda: model(q, k, v), number=1, repeat=20))
visible_pairs = HEADS * LENGTH * (LENGTH + 1) // 2
print(f"A call takes {seconds * 1e3:.1f} ms: {4 * DIM * visible_pairs / seconds / 1e9:.0f} GFLOP/s")
