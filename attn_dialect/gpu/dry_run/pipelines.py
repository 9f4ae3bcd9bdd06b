"""What the warps of a kernel with roles wait for: a pipeline's mbarriers, and their turn in ping-pong."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from attn_dialect.base import OpError
from attn_dialect.gpu.buffers import AcquireOp, PipelineOp, WaitOp
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, kernel_of, warps_at
from attn_dialect.gpu.matmuls import PingPongOp


class Blocked(NamedTuple):
    op: Operation
    is_over: Callable[[], bool]
    reason: Callable[[], str]
    rank: Callable[[], int]
    """In a deadlock, the lowest is the likeliest cause. Most warps only wait for others that wait."""


@dataclass
class Handover:
    """One use of a stage, from its acquire to its release."""

    acquired_by: AcquireOp | None = None
    taken_by: WaitOp | None = None
    written: set[int] = field(default_factory=set)
    """The numbers of the tiles."""
    are_asynchronous: set[bool] = field(default_factory=set)
    """Whether each write was by cp.async."""
    writers: int = 0
    readers: int = 0


@dataclass
class HeldStage:
    """A warp's hold on a handover."""

    pipeline: "Pipeline"
    handover: Handover
    is_given_up: bool = False
    has_proxy_fence: bool = False


class Pipeline:
    def __init__(self, op: PipelineOp) -> None:
        self.op, self.stages = op, op.number("stages")
        self.writers, self.readers = op.number("writers"), op.number("readers")
        self._handovers: defaultdict[int, Handover] = defaultdict(Handover)
        self._taken: Counter[int] = Counter()
        """By warp."""

    def take(self, op: AcquireOp | WaitOp, warp: int) -> tuple[HeldStage, Blocked]:
        number = self._taken[warp]
        self._taken[warp] += 1
        handover = self._handovers[number]
        if isinstance(op, WaitOp):
            handover.taken_by = op
            return HeldStage(self, handover, has_proxy_fence=bool(op.proxy_fence)), Blocked(
                op,
                lambda: handover.writers == self.writers,
                lambda: f"its stage gets {handover.writers} of the {self.writers} arrivals of its pipeline's writers",
                lambda: 0 if handover.writers else 2,
            )
        handover.acquired_by = op
        earlier = self._handovers[number - self.stages] if number >= self.stages else Handover(readers=self.readers)
        return HeldStage(self, handover), Blocked(
            op,
            lambda: earlier.readers == self.readers,
            lambda: f"its stage is released by {earlier.readers} of its pipeline's {self.readers} readers",
            lambda: 1 if earlier.taken_by else 3,
        )

    def fill(self, op: Operation, stage: HeldStage, arrivals: int) -> None:
        stage.is_given_up = True
        stage.handover.writers += arrivals
        if len(stage.handover.written) < len(self.op.tile_types):
            raise OpError(op, "makes a stage full before each of its tiles is written")
        if stage.handover.writers > self.writers:
            raise OpError(op, f"is more arrivals than its pipeline's writers = {self.writers}")

    def release(self, op: Operation, stage: HeldStage) -> None:
        stage.is_given_up = True
        stage.handover.readers += kernel_of(op).number("cluster", 1) if self.op.multicast else 1
        if stage.handover.readers > self.readers:
            raise OpError(op, f"is more arrivals than its pipeline's readers = {self.readers}")

    def finish(self) -> None:
        """What is left over would be taken for a later work tile's."""
        for handover in self._handovers.values():
            if handover.taken_by is None:
                raise OpError(handover.acquired_by or self.op, "fills a stage that no consumer waits for")
            if handover.readers < self.readers:
                message = f"takes a stage that is released by {handover.readers} of its {self.readers} readers"
                raise OpError(handover.taken_by, message)


class PingPong:
    """Each warpgroup has a named barrier, at which the warps of the one before it arrive."""

    def __init__(self) -> None:
        self._waiting = 0
        self._arrivals: Counter[int] = Counter()
        self._turns: Counter[tuple[int, int]] = Counter()
        """That have ended their wait, by warpgroup and warp."""

    def run(self, op: PingPongOp, warp_in_role: int) -> Iterator[Blocked]:
        count, (own, warp) = warps_at(op) // WARPGROUP_WARPS, divmod(warp_in_role, WARPGROUP_WARPS)
        if op.action.data == "wait":
            needed = (self._turns[own, warp] + 1) * WARPGROUP_WARPS
            self._waiting += 1
            yield Blocked(
                op,
                lambda: self._arrivals[own] >= needed,
                lambda: "nobody passes it the turn",
                lambda: 0 if self._waiting == warps_at(op) else 4,
            )
            self._waiting -= 1
            self._turns[own, warp] += 1
        elif op.action.data == "pass" or own == count - 1:
            following = (own + 1) % count
            self._arrivals[following] += 1
            turns = max(self._turns[following, other] for other in range(WARPGROUP_WARPS))
            if self._arrivals[following] > (turns + 1) * WARPGROUP_WARPS:
                raise OpError(op, "passes on a turn that the warpgroup does not have")
