"""Puts the LLVM ops of a matmul that has `attn_gpu.interleave` in order, and has LLVM's scheduler keep to that.

A wave issues in order, so the matrix cores idle unless an MFMA comes every few instructions. LLVM places the waits and
the hazards' no-ops. Reads return in order, so a group is issued from its last to its first, and then takes one wait.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from iree.compiler import ir

from attn_passes.backends.emit import create

_FENCES = ("llvm.atomicrmw", "llvm.inline_asm")
_FREE = ("arith.constant", "llvm.bitcast", "llvm.insertelement", "llvm.extractelement", "llvm.mlir")
_LATENCY = 5
"""About how many instructions should lie between one and the next that needs its result."""
_RESULT_LAG = 0.3
"""As a part of the whole matmul."""
_LEADING_SHARES = 2
"""Of the other ops, so many shares come before the first matrix instruction, while its reads are under way."""


def movable_ops() -> list[ir.Operation]:
    """Those before the insertion point, back to the last whose place matters."""
    marker = create("llvm.mlir.poison", [], [ir.F32Type.get()])
    ops = [op.operation for op in marker.block.operations]
    earlier = reversed(ops[: ops.index(marker)])
    marker.erase()
    return list(takewhile(lambda op: len(op.results) == 1 and not op.regions and op.name not in _FENCES, earlier))[::-1]


def _is_instruction(op: ir.Operation) -> bool:
    return not op.name.startswith(_FREE)


def _intrinsic_of(op: ir.Operation) -> str:
    return op.attributes["intrin"].value if op.name == "llvm.call_intrinsic" else ""


def _registers_read(op: ir.Operation) -> float:
    """From shared memory."""
    if op.name != "llvm.load" and ".ds.read." not in _intrinsic_of(op):
        return 0
    type_ = op.result.type
    return (type_.shape[0] * type_.element_type.width if isinstance(type_, ir.VectorType) else type_.width) / 32


class Interleaving:
    """Each of the ops moves, in its turn, to the insertion point. `keep_order` inserts a scheduling barrier."""

    def __init__(self, ops: Sequence[ir.Operation], keep_order: Callable[[], None]) -> None:
        self._keep_order = keep_order
        self._unplaced = {op: place for place, op in enumerate(ops)}
        makers = {op.result: op for op in ops}
        self._sources = {op: [makers[value] for value in op.operands if value in makers] for op in ops}

    def run(self, own: Sequence[ir.Operation], group_registers: int) -> None:
        """`own` are the matmul's ops."""
        matrices = [op for op in own if ".mfma." in _intrinsic_of(op) or ".wmma." in _intrinsic_of(op)]
        reads = self._read_groups(matrices, set(own), group_registers)
        shares = self._shares(set(own), _LEADING_SHARES + len(matrices))
        self._place(reversed(reads[0]), is_strict=True)
        self._place(op for share in shares[:_LEADING_SHARES] for op in share)
        for following, (matrix, share) in enumerate(zip(matrices, shares[_LEADING_SHARES:], strict=True), 1):
            self._place([matrix, *reversed(reads[following])], is_strict=True)
            # The next operand is put together ahead, or its instruction would wait for it.
            self._place(self._sources[matrices[following]] if following < len(matrices) else [], is_strict=True)
            self._place(share)
        self._place(list(self._unplaced))

    def _with_sources(self, op: ir.Operation, seen: set[ir.Operation]) -> list[ir.Operation]:
        """Those that are neither placed nor `seen`, in an order that they can run in."""
        found, pending = [], [op]
        while pending:
            if (needed := pending.pop()) in self._unplaced and needed not in seen:
                seen.add(needed)
                found.append(needed)
                pending += self._sources[needed]
        return sorted(found, key=self._unplaced.__getitem__)

    def _read_groups(
        self, matrices: Sequence[ir.Operation], own: set[ir.Operation], size: int
    ) -> dict[int, list[ir.Operation]]:
        """By the instruction before which each is issued, which is the second to use the group before it."""
        groups: dict[int, list[ir.Operation]] = defaultdict(list)
        seen: set[ir.Operation] = set()
        issued_at = first_user = 0
        for number, matrix in enumerate(matrices):
            reads = [op for op in self._with_sources(matrix, seen) if op in own and _registers_read(op)]
            if reads and sum(map(_registers_read, groups[issued_at])) >= size:
                issued_at = first_user + 1
                first_user = number
            groups[issued_at] += reads
        return groups

    def _shares(self, own: set[ir.Operation], count: int) -> list[list[ir.Operation]]:
        """The other ops, in even shares."""
        times: dict[ir.Operation, int] = {}
        clock = 0
        for op in self._depth_first(own):
            clock += _is_instruction(op)
            latest = max((times[source] for source in self._sources[op] if source in times), default=-_LATENCY)
            times[op] = max(clock, latest + _LATENCY * _is_instruction(op))
        # Results come later still, so that the next operand can take the registers that this one has finished with.
        feeding: set[ir.Operation] = set()
        for op in reversed(times):
            feeding.update(self._sources[op] if _is_instruction(op) or op in feeding else ())
            times[op] += 0 if op in feeding else int(clock * _RESULT_LAG)
        shares: list[list[ir.Operation]] = [[] for _ in range(count)]
        done = 0
        for op in sorted(times, key=times.__getitem__):
            done += _is_instruction(op)
            shares[max(done - 1, 0) * count // max(clock, 1)].append(op)
        return shares

    def _depth_first(self, own: set[ir.Operation]) -> list[ir.Operation]:
        """The other ops, with each value used up as soon as it is made, which spares registers."""
        users: dict[ir.Operation, list[ir.Operation]] = defaultdict(list)
        for op, sources in self._sources.items():
            for source in sources:
                users[source].append(op)
        seen = own | {op for op in self._unplaced if not op.operands}
        order, pending = [], list(reversed(self._unplaced))
        while pending:
            if (op := pending.pop()) not in seen and seen.issuperset(self._sources[op]):
                seen.add(op)
                order.append(op)
                pending += reversed(users[op])
        return order

    def _place(self, ops: Iterable[ir.Operation], is_strict: bool = False) -> None:
        """Unless `is_strict`, the scheduler may order these among themselves."""
        is_open = False
        for needed in (needed for op in ops for needed in self._with_sources(op, set())):
            if is_open and is_strict and _is_instruction(needed):
                self._keep_order()
            del self._unplaced[needed]
            ir.InsertionPoint.current.insert(needed.detach_from_parent())
            is_open |= _is_instruction(needed)
        if is_open:
            self._keep_order()
