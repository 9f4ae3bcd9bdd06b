"""Dropout's generator: a hash of (seed, b, h, q_idx, kv_idx), so every schedule draws the same bits.

Most of the work depends on the row alone, and a little on the key alone. Each score pays for one multiply-add, one
shift, one exclusive or, one multiply and the comparison.
"""

from xdsl.dialects.builtin import i32

from attn_passes.build.values import Val, cast, minimum, select

# Odd, so that multiplying by one loses nothing; written as signed 32-bit numbers.
_GOLDEN_RATIO = 0x9E3779B9 - 2**32
_FIRST_MIXER = 0x7FEB352D
_SECOND_MIXER = 0x846CA68B - 2**32


def dropped(weight: Val, seed: Val, p: Val, b: Val, h: Val, q_idx: Val, kv_idx: Val) -> Val:
    """0 with probability `p`, and otherwise weight / (1 - p). `seed` is an i64, `p` an f32 and the indices are i32."""
    # A row has 63 bits of state; with 32, some two of every 100,000 rows would drop the same keys.
    step = _mix(cast(seed, i32) + _GOLDEN_RATIO)
    start = _mix(cast(seed >> 32, i32) + step)
    for index in (b, h, q_idx):
        step = _mix((step ^ index) + start)
        start = _mix(start + step + _GOLDEN_RATIO)
    column = _fold(kv_idx * _GOLDEN_RATIO, 15)
    bits = _fold(column * (step | 1) + start, 16) * _FIRST_MIXER

    # Of the 2^32 signed numbers, the lowest p · 2^32 drop.
    threshold = (minimum(cast(p * 2.0**30, i32), 2**30 - 1) - 2**29) * 4
    return weight * select(bits >= threshold, select(p < 1.0, 1.0 / (1.0 - p), 0.0), 0.0)


def _fold(bits: Val, shift: int) -> Val:
    return bits ^ (bits >> shift)


def _mix(bits: Val) -> Val:
    """A permutation of the 32-bit numbers in which every bit depends on every other."""
    return _fold(_fold(_fold(bits, 16) * _FIRST_MIXER, 15) * _SECOND_MIXER, 16)
