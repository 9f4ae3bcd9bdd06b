"""Gives the usual way from a matmul's scores to their exponentials one basic block, beside the general code.

The special-function unit takes an instruction every eight cycles, and whatever shares its block runs in between for
free. Score code that stands before a branch, such as that of the mask, takes time of its own.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import MmaOp, has_wgmma
from attn_dialect.gpu.matrices import ReadTileOp
from attn_dialect.types import tile_shape
from attn_passes.backends.gpu.passes.building import branch
from attn_passes.backends.gpu.passes.rewrites.tanh import SharedTanh
from attn_passes.backends.gpu.passes.slices import Renaming, copy_op, dependents, end_of, ops_of
from attn_passes.build.insertion import before
from attn_passes.build.values import Val


def join_likely_path(kernel: KernelOp) -> None:
    for loop in [op for op in kernel.walk() if name_of(op) == "scf.for" and has_wgmma(op)]:
        ops = ops_of(loop.regions[0].block)
        last = next((op for op in ops if name_of(op) == "scf.if" and _has_exponentials(op.regions[0].block)), None)
        earlier = ops[: ops.index(last) + 1] if last else []
        products = [op.result for op in earlier if isinstance(op, MmaOp)]
        run = [op for op in dependents(products, earlier) if not isinstance(op, MmaOp)]
        if last in run and (path := _Path.of(run)) and path.has_score_code:
            _branch_on(path, run)


def _has_exponentials(block: Block) -> bool:
    return any(name_of(op) == "math.exp2" and tile_shape(op.result_types[0])[1] > 1 for op in block.ops)


def _likely_arm(op: Operation) -> int | None:
    """The one that does the quick form of the work, or else the one that does nothing."""
    first, second = (region.block for region in op.regions)
    if _has_exponentials(first) or any(isinstance(inner, ReadTileOp) for inner in first.walk()):
        return 0
    return None if ops_of(second) else 1


class _Path:
    def __init__(self, run: Sequence[Operation], arms: dict[Operation, int]) -> None:
        self.run, self.arms = run, arms
        found = (SharedTanh.of(op, run) for op in run)
        self.tanhs = {tanh.op: tanh for tanh in found if tanh}
        self.has_score_code = bool(self.tanhs) or any(
            isinstance(op, ReadTileOp) for outer in run for op in outer.walk()
        )

    @staticmethod
    def of(run: Sequence[Operation]) -> "_Path | None":
        """None unless every condition on the way is known before it starts."""
        arms, pending = {}, [op for op in run if op.regions]
        while pending:
            op = pending.pop()
            is_known = not any(outer.is_ancestor(op.operands[0].owner) for outer in run)
            if name_of(op) != "scf.if" or not op.results or not is_known or (arm := _likely_arm(op)) is None:
                return None
            arms[op] = arm
            pending += [inner for inner in op.regions[arm].block.ops if inner.regions]
        return _Path(run, arms)

    def is_taken(self) -> Val:
        conditions = [Val(op.operands[0]) ^ True if arm else Val(op.operands[0]) for op, arm in self.arms.items()]
        return reduce(Val.__and__, [*conditions, *(tanh.is_in_reach() for tanh in self.tanhs.values())])

    def insert(self, ops: Iterable[Operation], renaming: Renaming) -> None:
        for op in ops:
            if op in self.arms:
                arm = op.regions[self.arms[op]].block
                self.insert(ops_of(arm), renaming)
                yielded = (renaming.get(value, value) for value in end_of(arm).operands)
                renaming.update(zip(op.results, yielded, strict=True))
            elif op in self.tanhs:
                renaming[op.results[0]] = self.tanhs[op].insert()
            else:
                copy_op(op, renaming)


def _branch_on(path: _Path, run: Sequence[Operation]) -> None:
    def is_outside(op: Operation) -> bool:
        return not any(outer.is_ancestor(op) for outer in run)

    results = [value for op in run for value in op.results if any(is_outside(use.operation) for use in value.uses)]

    def likely() -> list[SSAValue]:
        renaming: Renaming = {}
        path.insert(run, renaming)
        return [renaming[value] for value in results]

    def general() -> list[SSAValue]:
        renaming: Renaming = {}
        for op in run:
            copy_op(op, renaming)
        return [renaming[value] for value in results]

    with before(run[-1]):
        joined = branch(path.is_taken().named("is_usual").ssa, likely, general)
    for old, new in zip(results, joined.results, strict=True):
        new.name_hint = old.name_hint
        old.replace_uses_with_if(new, lambda use: is_outside(use.operation))
