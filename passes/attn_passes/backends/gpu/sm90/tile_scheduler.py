"""Hands work tiles to persistent CTAs, each as it becomes free."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.ir import Block

from attn_dialect.gpu.kernel import BARRIER_BYTES, ForEachTileOp, TileSchedulerOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.control import run_block
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.memory import from_memory
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.entry import HopperEntry
from attn_passes.backends.gpu.sm90.mbarriers import Stages, arrive, in_cta
from attn_passes.backends.gpu.sm90.roles import warp_id

_FIELD_BYTES = 4


class _TileScheduler:
    """A cluster starts on the work tile with its own number. One of its warps then fetches each next one, for all."""

    def __init__(self, emitter: Emitter, op: TileSchedulerOp) -> None:
        self.emitter, self.cluster, self.count = emitter, emitter.cluster_size, emitter.word(emitter.kernel.count)
        readers = emitter.kernel.number("warps") * self.cluster
        self.stages = Stages(emitter, op.number("barriers"), op.STAGES, writers=1, readers=readers)
        self.slots = self.stages.barriers + 2 * op.STAGES * BARRIER_BYTES
        self.slot_bytes = _FIELD_BYTES * op.number("fields")

    def for_each_tile(self, op: ForEachTileOp) -> None:
        emitter, body, fetches = self.emitter, op.body.block, None
        limit = self.count if op.limit is None else emitter.word(op.limit).apply("minsi", self.count)
        if op.describe.blocks:
            fetches = (warp_id(emitter) < emitter.role.first_warp + 1) & (emitter.cluster_rank < 1)

        def head(fetched: ir.Value) -> tuple[Word, list[ir.Value]]:
            if fetches is not None:
                with emit.when(fetches):
                    number = fetched if op.limit is None else (Word(fetched) < limit).choose(fetched, self.count.value)
                    self._send(Word(number), op.describe.block)
            words = self._receive(op.fields.get_values())
            return words[0] < self.count, [word.value for word in words]

        def step(*words: ir.Value) -> list[ir.Value]:
            fields = zip(words, body.args, strict=True)
            emitter.assign(body.args, [Tile.of(from_memory(word, field.type)) for word, field in fields])
            run_block(emitter, body)
            # Were the body to end in a predicated store, ptxas would take all of it for divergent.
            ptx.asm("bar.warp.sync -1;")
            if fetches is None:
                return [words[0]]
            return emit.branch_like(fetches, lambda: [self._fetch(limit).value], lambda: [words[0]])

        emit.loop_while([(ptx.special("ctaid.x") // self.cluster).value], head, step)

    def _fetch(self, limit: Word) -> Word:
        """Each work tile is followed by one fetch, so the last wraps the counter to zero, ready for the next launch."""
        assert isinstance(self.emitter.entry, HopperEntry)
        self.stages.wait_until_empty()
        operands = [self.emitter.entry.counter(), limit - 1]
        increment, is_first = "atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;", ptx.special("laneid") < 1
        [number] = ptx.asm(increment, operands, [emit.integer(32)], only_if=is_first)
        return ptx.uniform(Word(number)) + ptx.special("nctaid.x") // self.cluster

    def _send(self, number: Word, describe: Block) -> None:
        """A lane for each CTA of the cluster."""
        lane, stage = ptx.special("laneid"), self.stages.stage()
        is_sender, rank = lane < self.cluster, lane % self.cluster if self.cluster > 1 else None
        slot = self.slots + stage * self.slot_bytes
        space, slot = ("shared", slot) if rank is None else ("shared::cluster", in_cta(slot, rank))
        # A lone CTA's lanes all write the same words, since ptxas makes a slow branch of each guarded store.
        stores = None if rank is None else is_sender
        ptx.store(space, slot, [number.value], stores)
        with emit.when(number < self.count):
            self.emitter.assign(describe.args, [Tile.of(number)])
            for place, field in enumerate(run_block(self.emitter, describe), 1):
                word = Word(emit.bitcast(field, emit.integer(field.type.width))).to(32, signed=False)
                ptx.store(space, slot + _FIELD_BYTES * place, [word.value], stores)
        arrive(self.stages.full(stage), is_sender, rank, publish=True)

    def _receive(self, places: Sequence[int]) -> list[Word]:
        stage = self.stages.stage()
        self.stages.wait_until_full(across_cluster=self.cluster > 1)
        slot, types = self.slots + stage * self.slot_bytes, [emit.integer(32)]
        read = [ptx.asm(f"ld.shared.b32 $0, [$1 + {_FIELD_BYTES * place}];", [slot], types)[0] for place in places]
        words = [ptx.uniform(Word(word)) for word in read]
        arrive(self.stages.empty(stage), ptx.special("laneid") < 1, 0 if self.cluster > 1 else None)
        self.stages.advance()
        return words


def _tile_scheduler(emitter: Emitter, op: TileSchedulerOp) -> None:
    emitter.handles[op.result] = _TileScheduler(emitter, op)


LOWERINGS: dict[str, Lowering] = {
    TileSchedulerOp.name: _tile_scheduler,
    ForEachTileOp.name: lambda emitter, op: emitter.handles[op.scheduler].for_each_tile(op),
}
