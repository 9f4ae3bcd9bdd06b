"""Remembers what has been bound for calls of each kind."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from attnc._frontend.arrays import KEYS, Array, matcher_of

MAX_BOUND_CALLS = 2048


class _Entry(NamedTuple):
    takes: Callable[[Sequence[Array]], bool]
    call: Any


class BoundCalls:
    """By the keys of a call's tensors, and by a key of all the rest, which must say how many tensors there are."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._latest: dict[Hashable, _Entry] = {}
        """By the rest alone. Most calls are like the one before, and then their tensors need no keys."""

    def __len__(self) -> int:
        return len(self._entries)

    def latest(self, rest: Hashable, tensors: Sequence[Array]) -> Any:
        """What `find` would give, or None. It is quick, and takes tensors of any class."""
        entry = self._latest.get(rest)
        return entry.call if entry and entry.takes(tensors) else None

    def find(self, rest: Hashable, tensors: Sequence[Array], bind: Callable[[], Any]) -> Any:
        key = rest, *[KEYS[type(tensor)](tensor) for tensor in tensors]
        if (entry := self._entries.get(key)) is None:
            entry = _Entry(matcher_of(tensors), bind())
            if len(self) >= MAX_BOUND_CALLS:
                self.clear()
            self._entries[key] = entry
        self._latest[rest] = entry
        return entry.call

    def clear(self) -> None:
        self._entries.clear()
        self._latest.clear()
