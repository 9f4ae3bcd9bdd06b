"""Whether a backward call on a GPU has the sizes to keep dS. Calls ask this, so the module imports no compiler.

The figures were measured on an H200.
"""

import math

from attn_passes.targets import Target
from attn_passes.targets.calls import GPU_KEY_ROWS, Call

DS_KIB = 1280 * 1024
"""The workspace. To fill the SMs, it must hold the dS of as many of the longest walks: 8 MiB each for Llama 3 at 8k."""
_WORKSPACE_STEP_KIB = DS_KIB // 8
TARGETS_THAT_GAIN = ("sm_90", "sm_80", "sm_100")
"""Their memory is fast enough beside their tensor cores."""
LEAST_HOPPER_BANDWIDTH = 32e9
"""In bytes a second for each SM. At a head size of 128, dS gains with an H200's 36e9 and loses with an H100's 25e9."""
WIDEST_IN_ONE_SWEEP = 128
"""Of the heads whose dK and dV share a grid. Wider ones would recompute the scores once more, and so gain more."""
WIDEST_STRIP = 256
_ELEMENT_BYTES = 2
_HEAD_DIMS = range(97, 257)
"""For smaller heads, two matmuls take less time than a score's trip through memory."""
_LEAST_LENGTH = 768
"""That a query sees on average, at a head size of 128. With less, the grids' starts and ends outweigh two matmuls."""
_PART_IN_SWEEP = 0.75
"""Of the time. The rest streams dS, and needs only some of the SMs for that."""
_LEAST_DENSITY = 0.05
"""Of a likely block map, which the host does not see. If its dS does not fit, the device takes seven matmuls."""
_SHARE_BYTES = 8
"""Of a head's own dK and dV, for each key and column."""
_SHARE_COST = 300
"""To store a head's own share of dK and dV, and to add it up, takes as long as so many queries."""


def how_to_keep_ds(call: Call, target: Target, room: float) -> tuple[str | None, int | None]:
    """Chunks of whole "groups" or of single "heads" of Q, and the KiB of dS that fit in `room` bytes.

    Both are None if seven matmuls are faster.
    """
    length = min(call.queries, call.keys if call.window is None else min(call.keys, call.window)) * _share_seen(call)
    is_wide = call.head_dim > WIDEST_IN_ONE_SWEEP
    if target.name not in TARGETS_THAT_GAIN or not call.is_dense or not call.heads:
        return None, None
    kib = _workspace_kib(room)
    if call.learns_mask:  # That spares two sweeps instead of one, but needs the dS of all heads at once.
        fits = call.heads * call.group * _bytes_per_head(call) <= kib * 1024
        return ("groups", kib) if fits and not call.is_triangular and call.window is None else (None, None)
    if call.head_dim not in _HEAD_DIMS or length < _LEAST_LENGTH / (6 if is_wide else 1):
        return None, None
    if call.has_mask_mod:
        likely_bytes = call.rows * call.keys * _ELEMENT_BYTES * _LEAST_DENSITY
        return ("groups", kib) if likely_bytes <= kib * 1024 else (None, None)
    times = {("groups", kib): _time(call, target, kib, call.heads, call.group)}
    if call.group > 1:
        kib = _workspace_kib(room - call.heads * call.group * call.keys * call.head_dim * _SHARE_BYTES)
        times["heads", kib] = _time(call, target, kib, call.heads * call.group, 1) + _SHARE_COST / length
    best = min(times, key=times.__getitem__)
    return best if times[best] < (1.35 if is_wide else 1.1) else (None, None)


def _workspace_kib(room: float) -> int:
    """One of a few sizes, since each is compiled in. 0 if none fits."""
    return int(min(max(room, 0) / 1024, DS_KIB)) // _WORKSPACE_STEP_KIB * _WORKSPACE_STEP_KIB


def _share_seen(call: Call) -> float:
    return 1 - call.is_triangular * min(call.queries, call.keys) / 2 / max(call.keys, 1)


def _bytes_per_head(call: Call) -> int:
    """At least what `Strips` takes."""
    spare = 2 * WIDEST_STRIP
    keys = call.keys if call.window is None else min(call.keys, call.window + spare)
    hidden = call.is_triangular * max(min(call.queries, call.keys) - spare - GPU_KEY_ROWS, 0) ** 2 // 2
    return (math.ceil(call.queries / WIDEST_STRIP) * WIDEST_STRIP * keys - hidden) * _ELEMENT_BYTES


def _time(call: Call, target: Target, kib: int, groups: int, group: int) -> float:
    """As a multiple of the time with every SM busy. A chunk's sweep must end before its dS is read."""
    if not (most := kib * 1024 // (_bytes_per_head(call) * group)):
        return math.inf
    sms = target.workers // (2 if target.family else 1)
    waves_per_group = math.ceil(call.keys / GPU_KEY_ROWS) * _share_seen(call) / sms

    def waves(count: int) -> float:
        return max(count * waves_per_group, 1) if call.is_triangular else math.ceil(count * waves_per_group)

    if call.is_triangular or most >= groups:
        size = math.ceil(groups / math.ceil(groups / most))
    else:
        size = max(min(int(max(int(most * waves_per_group), 1) / waves_per_group), most), 1)
    taken = groups // size * waves(size) + (waves(groups % size) if groups % size else 0)
    return _PART_IN_SWEEP * taken / (groups * waves_per_group) + 1 - _PART_IN_SWEEP
