"""Dropout's generator in NumPy, sharing no code with the compiler."""

import numpy as np

GOLDEN = np.uint32(0x9E3779B9)


def mix(x):
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def keep_mask(seed, p, batch, heads, q_len, kv_len):
    """Which weights survive, as booleans of shape [batch, heads, q_len, kv_len]."""
    b, h, q, kv = np.ix_(*(np.arange(size, dtype=np.uint32) for size in (batch, heads, q_len, kv_len)))
    high, low = (np.full((1, 1, 1, 1), word, np.uint32) for word in divmod(seed % 2**64, 2**32))
    step = mix(low + GOLDEN)
    start = mix(high + step)
    for index in (b, h, q):
        step = mix((step ^ index) + start)
        start = mix(start + step + GOLDEN)
    column = kv * GOLDEN
    x = (column ^ (column >> 15)) * (step | 1) + start
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    draws = x.view(np.int32).astype(np.int64) + 2**31
    return (draws >= 4 * int(float(np.float32(p)) * 2**30)) & (np.float32(p) < 1)
