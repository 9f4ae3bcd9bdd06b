"""Which queries of one process see which keys of another.

The sequence is cut into twice as many chunks as there are processes, and process r holds chunks r and 2n - 1 - r. Under
a causal mask, it then has two pairs of chunks to attend over with any other process's keys, whoever that is.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from attnc._frontend.tracing import Graph
from attnc.distributed.mask_ranges import may_be_true


class Block(NamedTuple):
    """A rectangle of scores within one pair of chunks."""

    queries: range
    keys: range
    """Both are positions in the whole sequence."""
    query_slice: slice
    key_slice: slice
    """The same, in their processes' shares."""

    @property
    def is_diagonal(self) -> bool:
        return self.queries == self.keys


@dataclass(frozen=True)
class Visibility:
    """All that hides scores and is known on the host. It is the same on every process."""

    processes: int
    chunk: int
    """The tokens in one."""
    left: float
    right: float
    """How many keys a query sees on each side; infinity for all."""
    offsets: tuple[int, ...]
    """Of the documents. A sequence that is not packed is one."""
    mask: Graph | None
    batch: int
    heads: int

    def blocks(self, rank: int, step: int) -> list[Block]:
        """Between a process's queries and the keys of the one `step` places before it. Those on the diagonal lead."""
        pairs = product(self._chunks(rank), self._chunks((rank - step) % self.processes))
        found = [block for queries, keys in pairs if (block := self._block(queries, keys))]
        return sorted(found, key=lambda block: not block.is_diagonal)

    def band_crosses(self, block: Block) -> bool:
        return block.queries[-1] - block.keys[0] > self.left or block.keys[-1] - block.queries[0] > self.right

    def document_of(self, position: int) -> range:
        number = bisect_right(self.offsets, position)
        return range(self.offsets[number - 1], self.offsets[number])

    def _chunks(self, rank: int) -> list[range]:
        numbers = rank, 2 * self.processes - 1 - rank
        return [range(number * self.chunk, (number + 1) * self.chunk) for number in numbers]

    def _block(self, queries: range, keys: range) -> Block | None:
        """Cut down to the queries that may see a key, and the keys that they may see. A diagonal one stays whole."""
        if queries != keys:
            # Only one document can reach from one chunk into another.
            document = self.document_of(max(queries.start, keys.start))
            keys = _within(keys, document.start, document.stop)
            queries = _within(queries, document.start, document.stop)
            queries = _within(queries, keys.start - self.right, keys.stop + self.left)
            keys = _within(keys, queries.start - self.left, queries.stop + self.right)
            if not (queries and keys):
                return None
            if self.mask and not may_be_true(self.mask, [range(self.batch), range(self.heads), queries, keys]):
                return None
        return Block(queries, keys, self._in_share(queries), self._in_share(keys))

    def _in_share(self, positions: range) -> slice:
        number, start = divmod(positions.start, self.chunk)
        start += self.chunk * (number >= self.processes)
        return slice(start, start + len(positions))


@lru_cache(maxsize=16)
def steps_with_work(visibility: Visibility) -> list[int]:
    """For any process. All find the same, so they need no message to agree."""
    ranks = range(visibility.processes)
    return [step for step in ranks if any(visibility.blocks(rank, step) for rank in ranks)]


def _within(positions: range, start: float, stop: float) -> range:
    return range(math.ceil(max(positions.start, start)), math.ceil(min(positions.stop, stop)))
