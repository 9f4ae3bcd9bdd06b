"""Rewrites a loop into the prologue, the steady loop and the epilogue that `overlap.py` describes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from attn_passes.backends.gpu.passes.building import Loop, branch, loop
from attn_passes.backends.gpu.passes.pipelining.overlap import Overlap
from attn_passes.backends.gpu.passes.slices import Renaming
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import Val


class OverlappedLoop(ABC):
    """Between steps it holds a state: the loop's carried values, then those that the last iteration hands on.

    A subclass inserts the ops. `early` has the values of the iteration that starts, and `late` those of the one before.
    """

    def __init__(self, op: Operation, overlap: Overlap) -> None:
        self.op, self.loop, self.overlap = op, Loop.of(op), overlap
        self.blocks: list[Block] = []
        """The new ones: the steady loop's body, and the block around it."""

    @abstractmethod
    def prologue(self, early: Renaming) -> None: ...

    @abstractmethod
    def steady(self, early: Renaming, late: Renaming) -> None: ...

    @abstractmethod
    def epilogue(self, late: Renaming) -> None: ...

    def rewrite(self) -> None:
        with before(self.op):
            has_steps = Val(self.loop.start) < Val(self.loop.stop)
            results = branch(has_steps.ssa, self._iterate, lambda: self.loop.initial).results
        replace(self.op, results)

    def _iterate(self) -> list[SSAValue]:
        old = self.loop
        first = self._early_values(old.start, old.initial)
        self.prologue(first)
        unstarted = dict(zip(old.yielded, old.initial, strict=True))
        second = Val(old.start) + Val(old.step)
        steady = loop([second.ssa, old.stop, old.step], self._state(first, unstarted), self._step)
        self.blocks += [block for block in (steady.parent, steady.regions[0].block) if block]
        last = self._late_values(steady.results)
        self.epilogue(last)
        is_late = self.overlap.late_carried.__contains__
        return [last[value] if is_late(number) else steady.results[number] for number, value in enumerate(old.yielded)]

    def _step(self, counter: SSAValue, *state: SSAValue) -> list[SSAValue]:
        for argument, value in zip(state, (*self.loop.carried, *self.overlap.handed_on), strict=True):
            argument.name_hint = value.name_hint
        early, late = self._early_values(counter, state), self._late_values(state)
        self.steady(early, late)
        return self._state(early, late)

    def _early_values(self, counter: SSAValue, state: Sequence[SSAValue]) -> Renaming:
        return {self.loop.counter: counter, **dict(zip(self.loop.carried, state, strict=False))}

    def _late_values(self, state: Sequence[SSAValue]) -> Renaming:
        return dict(zip((*self.loop.carried, *self.overlap.handed_on), state, strict=True))

    def _state(self, early: Renaming, late: Renaming) -> list[SSAValue]:
        parts = (late if number in self.overlap.late_carried else early for number in range(len(self.loop.yielded)))
        carried = [part.get(value, value) for part, value in zip(parts, self.loop.yielded, strict=True)]
        return [*carried, *(early[value] for value in self.overlap.handed_on)]
