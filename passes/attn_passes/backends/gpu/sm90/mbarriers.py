"""mbarriers, and a thread's place among the stages that they guard."""

from attn_dialect.gpu.kernel import BARRIER_BYTES
from attn_passes.backends import emit
from attn_passes.backends.emit import Word, integer
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.sm80 import ptx


def shared_base(emitter: Emitter) -> Word:
    """Swizzling needs it aligned to 1024 bytes, which it is as long as the kernel has no static shared memory."""
    return ptx.shared_address(emitter.entry.shared())


def in_cta(address: Word, rank: Word | int) -> Word:
    """The same shared address in another CTA of the cluster."""
    return Word(ptx.compute("mapa.shared::cluster.u32", address, rank, result=integer(32)))


def _wait(barrier: Word, parity: Word, across_cluster: bool = False) -> None:
    order = ".acquire.cluster" if across_cluster else ""
    test = f"mbarrier.try_wait.parity{order}.shared::cta.b64 done, [$0], $1;"
    ptx.asm(f"{{ .reg .pred done; again: {test} @!done bra again; }}", [barrier, parity])


def arrive(barrier: Word, only_if: Word | None = None, rank: Word | int | None = None, publish: bool = False) -> None:
    """With a `rank`, at that CTA's barrier; `publish` makes this thread's writes visible there first."""
    if rank is None:
        ptx.asm("mbarrier.arrive.shared::cta.b64 _, [$0];", [barrier], only_if=only_if)
    else:
        order = ".release.cluster" if publish else ""
        ptx.asm(f"mbarrier.arrive{order}.shared::cluster.b64 _, [$0];", [in_cta(barrier, rank)], only_if=only_if)


class Stages:
    """A full and an empty mbarrier for each stage. Every thread keeps its own stage and phase."""

    def __init__(self, emitter: Emitter, offset: int, count: int, writers: int, readers: int) -> None:
        """Emits the barriers' set-up."""
        self.barriers, self.count = shared_base(emitter) + offset, count
        with emitter.entry.start():
            self._stage, self._phase = ptx.Variable(), ptx.Variable()
        # Different warps set up different pipelines, side by side.
        with emit.when(emitter.thread_id.compare("eq", len(emitter.handles) * ptx.WARP % emitter.entry.threads)):
            for stage in range(count):
                for barrier, arrivals in ((self.full(stage), writers), (self.empty(stage), readers)):
                    ptx.asm(f"mbarrier.init.shared::cta.b64 [$0], {arrivals};", [barrier])

    def stage(self) -> Word:
        return self._stage.get()

    def full(self, stage: Word | int) -> Word:
        # Were LLVM to share this product with code after a loop, ptxas would hold the address in each lane.
        return self.barriers + (stage if isinstance(stage, int) else ptx.opaque(stage)) * BARRIER_BYTES

    def empty(self, stage: Word | int) -> Word:
        return self.full(stage) + self.count * BARRIER_BYTES

    def wait_until_full(self, across_cluster: bool = False) -> None:
        _wait(self.full(self.stage()), self._phase.get(), across_cluster)

    def wait_until_empty(self) -> None:
        """A new barrier counts as having just finished an odd phase, so the first lap does not wait."""
        _wait(self.empty(self.stage()), self._phase.get() ^ 1)

    def advance(self) -> Word:
        """Gives the stage that it leaves."""
        stage = self.stage()
        following = stage + 1
        wraps = following >= self.count
        self._stage.set(Word(wraps.choose(Word(0).value, following.value)))
        self._phase.set(self._phase.get() ^ wraps.to(32, signed=False))
        return stage
