"""How many rows a Hopper tile should have. Calls ask this too, so the module imports no compiler."""

# For head sizes up to each key: the speed with tiles of so many rows, measured on an H200 on long, dense bf16 inputs.
_SPEEDS = {
    64: {64: 0.5, 128: 0.79, 192: 1.0, 256: 0.95},
    96: {64: 0.55, 128: 0.87, 192: 1.0},
    128: {64: 0.6, 128: 1.0, 192: 1.03},
    256: {64: 0.7, 128: 1.0},
}
_ITEM_COST = 128
"""Starting and finishing an item takes about as long as this many keys."""


def row_choices(head_size: int) -> dict[int, float]:
    return next((speeds for most, speeds in _SPEEDS.items() if head_size <= most), {64: 1.0})


def best_rows(head_size: int, workers: int, heads: int, queries: int, group: int, keys: int, triangular: bool) -> int:
    """Tall tiles are efficient, but waste more on a sequence's last rows, on a diagonal, and in the last wave.

    `heads` counts sequences times K's heads. `triangular` says that queries see more or fewer keys, about half in all.
    """

    def time(rows: int) -> float:
        items = heads * -(-queries * group // rows)
        if triangular:
            # Items differ in length, and the short ones fill the gaps.
            mean = keys - min(queries, keys) / 2 + rows / group / 2
            length = max(items * (mean + _ITEM_COST) / workers, keys + _ITEM_COST)
        else:
            length = -(-items // workers) * (keys + _ITEM_COST)
        return length * rows / speeds[rows]

    speeds = row_choices(head_size)
    return min(speeds, key=time)
