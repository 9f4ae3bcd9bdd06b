"""Calls whose shapes keep changing."""

import pytest

from support.api_helpers import python

GROWTH = """if True:
    import gc, itertools, sys, numpy as np, attnc
    from attnc._frontend import bound_calls
    bound_calls.MAX_BOUND_CALLS = {bound}
    memory = np.ones((1, 2, 1000, 16), np.float32)
    shapes = itertools.product(range(17, 137), range(1, 1001))

    def call(count):
        for queries, keys in itertools.islice(shapes, count):
            attnc.attention(memory[:, :, :queries], memory[:, :, :keys], memory[:, :, :keys])
        gc.collect()
        return sys.getallocatedblocks(), int(open("/proc/self/statm").read().split()[1]) * 4

    before, after = call({warm}), call({calls})
    print(after[0] - before[0], after[1] - before[1])
"""


@pytest.mark.parametrize(
    ("bound", "warm", "calls"), [(8, 1000, 3000), pytest.param(2048, 10_240, 102_400, marks=pytest.mark.slow)]
)
def test_memory_stays_bounded(bound, warm, calls):
    """Every call has a new shape. One object kept for each would show, and so would a kilobyte outside Python."""
    objects, kib = map(int, python(GROWTH.format(bound=bound, warm=warm, calls=calls)).split())
    print(f"{objects} more objects and {kib} more KiB after {calls} calls")
    assert objects < calls / 2 and kib < calls
