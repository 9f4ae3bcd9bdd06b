"""Rings of buffers between the threads that fill them and those that read them."""

from attn_passes.backends.emit import Word, integer
from attn_passes.backends.gpu.sm80 import ptx

_BARRIER_BYTES = 8


def in_workgroup(address: Word, rank: Word | int) -> Word:
    """The same shared address in another workgroup of the cluster."""
    return Word(ptx.compute("mapa.shared::cluster.u32", address, rank, result=integer(32)))


def wait(barrier: Word, parity: Word, across_cluster: bool = False) -> None:
    order = ".acquire.cluster" if across_cluster else ""
    test = f"mbarrier.try_wait.parity{order}.shared::cta.b64 done, [$0], $1;"
    ptx.asm(f"{{ .reg .pred done; again: {test} @!done bra again; }}", [barrier, parity])


def arrive(barrier: Word, only_if: Word | None = None, rank: Word | int | None = None, publish: bool = False) -> None:
    """With a `rank`, at that workgroup's barrier; `publish` makes this thread's writes visible there first."""
    if rank is None:
        ptx.asm("mbarrier.arrive.shared::cta.b64 _, [$0];", [barrier], only_if=only_if)
    else:
        order = ".release.cluster" if publish else ""
        ptx.asm(f"mbarrier.arrive{order}.shared::cluster.b64 _, [$0];", [in_workgroup(barrier, rank)], only_if=only_if)


class Ring:
    """A full and an empty barrier for each stage. Every thread keeps its own place, and all go round in step."""

    def __init__(self, barriers: Word, stages: int) -> None:
        self.barriers, self.stages = barriers, stages
        self._stage, self._lap = ptx.Variable(), ptx.Variable()

    @staticmethod
    def size(stages: int) -> int:
        return 2 * stages * _BARRIER_BYTES

    def initialise(self, fillers: int, readers: int) -> None:
        for stage in range(self.stages):
            for barrier, arrivals in ((self.full(stage), fillers), (self.empty(stage), readers)):
                ptx.asm(f"mbarrier.init.shared::cta.b64 [$0], {arrivals};", [barrier])

    def stage(self) -> Word:
        return self._stage.get()

    def previous_stage(self) -> Word:
        return Word((self.stage() < 1).choose(Word(self.stages).value, self.stage().value)) - 1

    def full(self, stage: Word | int) -> Word:
        return self.barriers + stage * _BARRIER_BYTES

    def empty(self, stage: Word | int) -> Word:
        return self.full(stage) + self.stages * _BARRIER_BYTES

    def wait_until_full(self, across_cluster: bool = False) -> None:
        wait(self.full(self.stage()), self._lap.get(), across_cluster)

    def wait_until_empty(self) -> None:
        """A new barrier counts as having just finished an odd lap, so the first lap does not wait."""
        wait(self.empty(self.stage()), self._lap.get() ^ 1)

    def advance(self) -> None:
        following = self.stage() + 1
        wraps = following >= self.stages
        self._stage.set(Word(wraps.choose(Word(0).value, following.value)))
        self._lap.set(self._lap.get() ^ wraps.to(32, signed=False))
