"""Hands the grid's items to workgroups that stay resident, each as it becomes free."""

from collections.abc import Callable

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.hopper import rings
from attn_passes.backends.hopper.rings import Ring
from attn_passes.backends.nvidia import ptx

_STAGES = 2


class WorkQueue:
    """A cluster starts on the item with its own number. One of its warps then draws each next one, for all."""

    SIZE = Ring.size(_STAGES) + 4 * _STAGES

    def __init__(self, shared: Word, counter: ir.Value, count: Word, cluster: int) -> None:
        self.ring, self.slots = Ring(shared, _STAGES), shared + Ring.size(_STAGES)
        self.counter, self.count, self.cluster = counter, count, cluster

    def initialise(self, warps: int, only_if: Word) -> None:
        self.ring.initialise(1, warps * self.cluster, only_if)

    def for_each_item(self, body: Callable[[Word], None], draws: Word | None = None) -> None:
        """`draws` is true in one warp of the cluster: one that finishes an item before the consumers do."""

        def step(item: ir.Value) -> list[ir.Value]:
            body(Word(item))
            if draws is not None:
                with emit.when(draws):
                    self._draw()
            return [self._receive().value]

        first = ptx.special("ctaid.x") // self.cluster
        emit.loop_while([first.value], lambda item: Word(item) < self.count, step)

    def _draw(self) -> None:
        """Each item is followed by one draw, so the last one wraps the counter to zero, ready for the next launch."""
        lane, stage = ptx.special("laneid"), self.ring.stage()
        self.ring.wait_until_empty()
        draw = "atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;"
        [drawn] = ptx.asm(draw, [self.counter, self.count - 1], [emit.integer(32)], only_if=lane < 1)
        item = ptx.uniform(Word(drawn)) + ptx.special("nctaid.x") // self.cluster
        slot, is_sender = self.slots + stage * 4, lane < self.cluster
        if self.cluster == 1:
            ptx.store("shared", slot, [item.value], is_sender)
            rings.arrive(self.ring.full(stage), is_sender)
        else:
            rank = lane % self.cluster
            ptx.store("shared::cluster", rings.in_workgroup(slot, rank), [item.value], is_sender)
            rings.arrive(self.ring.full(stage), is_sender, rank, publish=True)

    def _receive(self) -> Word:
        stage = self.ring.stage()
        self.ring.wait_until_full(across_cluster=self.cluster > 1)
        item = ptx.uniform(Word(ptx.asm("ld.shared.b32 $0, [$1];", [self.slots + stage * 4], [emit.integer(32)])[0]))
        rings.arrive(self.ring.empty(stage), ptx.special("laneid") < 1, 0 if self.cluster > 1 else None)
        self.ring.advance()
        return item
