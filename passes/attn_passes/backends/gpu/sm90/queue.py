"""Hands the grid's items to workgroups that stay resident, each as it becomes free."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90 import rings
from attn_passes.backends.gpu.sm90.rings import Ring

_STAGES = 2


class Drawer(NamedTuple):
    is_this_warp: Word
    """True in one warp of the cluster: one that finishes an item before the consumers do."""
    describe: Callable[[Word], Sequence[Word]]
    """The words that follow an item's number in its slot."""


class WorkQueue:
    """A cluster starts on the item with its own number. One of its warps then draws each next one, for all."""

    def __init__(self, shared: Word, words: int, counter: ir.Value, count: Word, cluster: int) -> None:
        """A slot holds that many `words`."""
        self.ring, self.slots, self.slot_bytes = Ring(shared, _STAGES), shared + Ring.size(_STAGES), 4 * words
        self.counter, self.count, self.cluster = counter, count, cluster
        self.size = Ring.size(_STAGES) + _STAGES * self.slot_bytes

    def for_each_item(self, places: Sequence[int], body: Callable[..., None], drawer: Drawer | None = None) -> None:
        """`body` gets the words at those places of the slot. The first must be 0, the item's number."""

        def head(drawn: ir.Value) -> tuple[Word, list[ir.Value]]:
            if drawer:
                with emit.when(drawer.is_this_warp):
                    self._send(Word(drawn), drawer)
            words = self._receive(places)
            return words[0] < self.count, [word.value for word in words]

        def step(*words: ir.Value) -> list[ir.Value]:
            body(*map(Word, words))
            # Were the body to end in a predicated store, ptxas would take all of it for divergent.
            ptx.asm("bar.warp.sync -1;")
            if drawer is None:
                return [words[0]]
            return emit.branch_like(drawer.is_this_warp, lambda: [self._draw().value], lambda: [words[0]])

        emit.loop_while([(ptx.special("ctaid.x") // self.cluster).value], head, step)

    def _draw(self) -> Word:
        """Each item is followed by one draw, so the last one wraps the counter to zero, ready for the next launch."""
        self.ring.wait_until_empty()
        draw, is_first = "atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;", ptx.special("laneid") < 1
        [drawn] = ptx.asm(draw, [self.counter, self.count - 1], [emit.integer(32)], only_if=is_first)
        return ptx.uniform(Word(drawn)) + ptx.special("nctaid.x") // self.cluster

    def _send(self, item: Word, drawer: Drawer) -> None:
        lane, stage = ptx.special("laneid"), self.ring.stage()
        slot, is_sender, rank = self.slots + stage * self.slot_bytes, lane < self.cluster, lane % self.cluster
        space, slot = ("shared::cluster", rings.in_workgroup(slot, rank)) if self.cluster > 1 else ("shared", slot)
        ptx.store(space, slot, [item.value], is_sender)
        with emit.when(item < self.count):
            for place, word in enumerate(drawer.describe(item), 1):
                ptx.store(space, slot + 4 * place, [word.value], is_sender)
        rings.arrive(self.ring.full(stage), is_sender, rank if self.cluster > 1 else None, publish=True)

    def _receive(self, places: Sequence[int]) -> list[Word]:
        stage = self.ring.stage()
        self.ring.wait_until_full(across_cluster=self.cluster > 1)
        slot, word = self.slots + stage * self.slot_bytes, emit.integer(32)
        read = [ptx.asm(f"ld.shared.b32 $0, [$1 + {4 * place}];", [slot], [word])[0] for place in places]
        words = [ptx.uniform(Word(it)) for it in read]
        rings.arrive(self.ring.empty(stage), ptx.special("laneid") < 1, 0 if self.cluster > 1 else None)
        self.ring.advance()
        return words
