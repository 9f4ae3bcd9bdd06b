"""A loop over tiles that passes over hidden spans or runs. Each of an item's rows tests one of them."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import i32

from attn_passes.build.control import Body, branch, loop
from attn_passes.build.tiles import row_numbers, scan
from attn_passes.build.values import Val, cast, ceil_div, clamp, elementwise, minimum, select, value_of

ROWS = 32
"""An i32 has a bit for each."""

Test = tuple[Val, Callable[[Val, Val], Val]]
"""Whether to test at all, and whether anything may be visible from a first tile to a last."""


def fold_stretches(
    first: Val, stop: Val, shift: Val, test: Test | None, initial: Sequence[Val], body: Body
) -> list[Val]:
    """`carried = body(first, stop, *carried)` for each stretch of up to 32 parts of 2^shift tiles that all pass."""

    def fold_batch(batch: Val, *carried: Val) -> Sequence[Val]:
        def start_of(part: Val) -> Val:
            return value_of(clamp(part + (batch * ROWS + (first >> shift)) << shift, first, stop))

        if test is None:
            return body(start_of(value_of(0)), start_of(value_of(ROWS)), *carried)
        is_tested, may_show = test

        def mark() -> list[Val]:
            row = row_numbers(ROWS)
            start, end = start_of(row), start_of(row + 1)
            passes = (start < end) & may_show(value_of(minimum(start, stop - 1)), end - 1)
            return [scan("add", cast(passes, i32) << row)[1]]

        def fold_stretch(_: Val, firsts: Val, lasts: Val, *carried: Val) -> list[Val]:
            first_part, last_part = (elementwise("math.cttz", bits) for bits in (firsts, lasts))
            return [
                firsts & firsts - 1,
                lasts & lasts - 1,
                *body(start_of(first_part), start_of(last_part + 1), *carried),
            ]

        [marks] = branch(is_tested, mark, [value_of(-1)])
        firsts, lasts = (marks & (neighbours ^ -1) for neighbours in (marks << 1, marks >> 1))
        return loop(0, elementwise("math.ctpop", firsts), [firsts, lasts, *carried], fold_stretch)[2:]

    parts = select(first < stop, (stop - 1 >> shift) - (first >> shift) + 1, 0)
    return loop(0, ceil_div(parts, ROWS), initial, fold_batch)
