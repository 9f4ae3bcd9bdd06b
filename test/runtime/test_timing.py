"""The order in which contestants are timed."""

from collections import Counter
from itertools import pairwise, permutations

import pytest

from attnc._runtime.timing import ROUNDS, turns


@pytest.mark.parametrize("names", ["a", "ab", "abc", "abcd"])
def test_each_contestant_follows_each_other_equally_often(names):
    order = list(turns(names))
    assert Counter(order) == dict.fromkeys(names, ROUNDS)
    neighbours = Counter(pairwise([*order, order[0]]))
    assert len({neighbours[pair] for pair in permutations(names, 2)}) <= 1
