"""Times calls that compete, for the autotuner and for attn-bench."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

ROUNDS = 5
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
    """Each once in every round, in a rotating order, so that a change of clock speed hits all alike."""
    order = list(contestants)
    for _ in range(ROUNDS):
        yield from order
        order = order[1:] + order[:1]
