"""Times calls that compete, for the autotuner and for attn-bench."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

ROUNDS = 6
"""Among three or four contestants, each then follows each other equally often."""
MOST_SAMPLES_PER_ROUND = 100

Sampler = Callable[[int], list[float]]
"""Runs a call that many times, and gives the seconds of each."""

T = TypeVar("T")


def seconds_of(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cpu_sampler(call: Callable[[], Any]) -> Sampler:
    def sample(count: int) -> list[float]:
        # The previous contestant's threads spin for a while before they sleep.
        time.sleep(0.05)
        return [seconds_of(call) for _ in range(count)]

    return sample


def samples_per_round(sampler: Sampler, seconds: float) -> int:
    """So that all rounds together take about `seconds`."""
    return max(1, min(round(seconds / ROUNDS / min(sampler(2))), MOST_SAMPLES_PER_ROUND))


def turns(contestants: Iterable[T]) -> Iterator[T]:
    """Each once in every round, so that a change of clock speed hits all alike.

    Each also follows each other about equally often, since a GPU that has drawn less power runs faster for a while.
    """
    everyone = list(contestants)
    followers: defaultdict[T | None, Counter[T]] = defaultdict(Counter)
    last = None
    for _ in range(ROUNDS):
        waiting = everyone.copy()
        while waiting:
            others = [contestant for contestant in waiting if contestant != last] or waiting
            chosen = min(others, key=followers[last].__getitem__)
            followers[last][chosen] += 1
            waiting.remove(chosen)
            yield (last := chosen)
