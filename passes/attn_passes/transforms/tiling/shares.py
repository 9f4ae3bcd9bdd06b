"""What limits the number of shares that a row's keys are split into."""

from attn_passes.build.values import Int

WAVES = 4
"""With this many work tiles for each worker, an idle last wave costs less than a merge."""
MIN_TILES_PER_SHARE = 2
LONG_SHARE = 1024
"""The keys that a share needs to pay for a further wave."""
FEW_SHARES = 8
_KEYS_FOR_A_FEW_MORE = 5120


def shares_worth_merging(keys: Int) -> Int:
    """A row's shares are merged one after another, so only many keys pay for many."""
    return (keys // _KEYS_FOR_A_FEW_MORE + 1) * FEW_SHARES
