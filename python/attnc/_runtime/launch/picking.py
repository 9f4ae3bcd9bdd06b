"""Picks from a sequence or a dict with no loop in Python, for the code that runs at every call."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any


def picker(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """As `itemgetter`, but it gives a tuple for one key and for none too."""
    if len(keys) > 1:
        return itemgetter(*keys)
    if not keys:
        return lambda _: ()
    [key] = keys
    return lambda items: (items[key],)
