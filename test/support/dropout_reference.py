"""Dropout's whole mask."""

import numpy as np

from attnc.reference.dropout import kept


def keep_mask(seed, p, batch, heads, q_len, kv_len):
    """Which weights survive, as booleans of shape [batch, heads, q_len, kv_len]."""
    return kept(seed, p, *map(np.arange, (batch, heads, q_len, kv_len)))
