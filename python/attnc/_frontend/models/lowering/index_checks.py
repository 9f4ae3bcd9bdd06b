"""Checks the indices that a model computes, before they are used. IREE's kernels would read or write anywhere.

A check makes the host wait for the device. So the ops are reordered into as few rounds as the checks allow: in a
language model, the tokens and all the positions in a cache are checked first, and the rest runs without a pause.
"""

from collections import defaultdict
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp, StringAttr, i32, i64
from xdsl.ir import Block, Operation, OpResult, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, shape_of
from attn_passes.build.insertion import before, insert, upstream
from attn_passes.build.linalg import generic, position, sizes_of
from attn_passes.build.tensors import empty, extract, filled
from attn_passes.build.values import INDEX, Val, cast, compare, select, value_of
from attn_passes.conversion.text import Place
from attn_passes.transforms.recognise.elements import Loops

_PURE = ("arith.", "math.", "affine.apply", "tensor.", "linalg.", "iree_linalg_ext.", "attn.", "cf.assert")

Check = Callable[[SSAValue], SSAValue]
"""Inserts ops that raise a flag, a tensor of one i32, if an index is out of range."""


def check_indices(module: ModuleOp) -> None:
    for function in module.body.ops:
        if len(function.regions) == 1 and len(function.regions[0].blocks) == 1 and name_of(function) == "util.func":
            _check_block(function.regions[0].block)


def _check_block(block: Block) -> None:
    for op in list(block.ops):
        if name_of(op) == "iree_linalg_ext.scatter":
            _wrap_negative_indices(op)
    *ops, end = block.ops
    round_of: dict[object, int] = {}
    checks: dict[int, dict[str, list[Check]]] = defaultdict(lambda: defaultdict(list))
    earliest = 0
    for op in ops:
        used = [operand for inner in op.walk() for operand in inner.operands]
        round_of[op] = max([earliest, *(round_of.get(value.owner, 0) for value in used)])
        if found := _check_of(op):
            check, needed = found
            checked_in = max([earliest, *(round_of.get(value.owner, 0) for value in needed)])
            checks[checked_in][_kind(op)].append(check)
            round_of[op] = max(round_of[op], checked_in + 1)
        if not name_of(op).startswith(_PURE) and "is_immutable" not in op.properties:
            earliest = round_of[op] = max(round_of.values())
    for number in range(max(round_of.values(), default=0) + 1):
        for op in (op for op in ops if round_of[op] == number):
            op.detach()
            block.insert_op_before(op, end)
        with before(end):
            flags = {kind: _any_of(group) for kind, group in checks[number].items()}
            for kind, flag in flags.items():
                message = StringAttr(f"an index of {kind} is out of range")
                upstream("cf.assert", [compare("eq", extract(flag, []), 0).ssa], msg=message)


def _kind(op: Operation) -> str:
    """A model's importer starts an op's place with what the model calls it."""
    kind, is_named, _ = Place.of(op).file.partition(" (node ")
    return kind if is_named else "a gather or a scatter"


def _any_of(checks: list[Check]) -> SSAValue:
    flag = filled([], 0, i32)
    for check in checks:
        flag = check(flag)
    return flag


def _is_outside(index: Val, size: int | Val) -> Val:
    index = cast(index, i64)
    return (index < 0) | (index >= cast(value_of(size, INDEX), i64))


def _check_of(op: Operation) -> tuple[Check, list[SSAValue]] | None:
    """The check, and the values that it needs."""
    if name_of(op) == "iree_linalg_ext.scatter":
        return _scatter_check(op)
    if name_of(op) == "linalg.generic" and (loops := Loops.of(op)):
        return _gather_check(loops)
    return None


def _scattered_size(op: Operation) -> Callable[[], Val]:
    """For the body of a loop over a scatter's indices: the size of the axis that the index at hand is for."""
    indices, target = op.operands[1], op.operands[-1]
    sizes = sizes_of(target, op.properties["dimension_map"].get_values())  # type: ignore[attr-defined]

    def size() -> Val:
        chosen = value_of(sizes[0], INDEX)
        for number, other in list(enumerate(sizes))[1:]:
            chosen = select(compare("eq", position(len(shape_of(indices.type)) - 1), number), other, chosen)
        return chosen

    return size


def _wrap_negative_indices(op: Operation) -> None:
    """They count from the end, which the lowering of index_put forgets."""
    with before(op):
        indices, size = _whole(op.operands[1]), _scattered_size(op)
        out = Indexed(empty(sizes_of(indices.value), Val(indices.value).element), indices.dims)
        op.operands[1] = generic([indices], out, lambda i, _: select(i < 0, i + cast(size(), i.type), i))


def _scatter_check(op: Operation) -> tuple[Check, list[SSAValue]]:
    def check(flag: SSAValue) -> SSAValue:
        size = _scattered_size(op)
        return generic(
            [_whole(op.operands[1])], Indexed(flag, ()), lambda i, raised: raised | cast(_is_outside(i, size()), i32)
        )

    target = op.operands[-1]
    return check, [op.operands[1], *_if_dynamic(target)]


def _gather_check(loops: Loops) -> tuple[Check, list[SSAValue]] | None:
    """For the reads whose indices follow from the op's inputs alone."""
    op, body = loops.op, loops.op.regions[0].block
    reads, steps = [], {}
    for read in (inner for inner in body.ops if name_of(inner) == "tensor.extract"):
        for axis, index in enumerate(read.operands[1:]):
            behind = _behind(index, body)
            is_data = any(value in body.args for value in behind)
            if is_data and not any(name_of(value.owner) in ("linalg.index", "tensor.extract") for value in behind):
                reads.append((read.operands[0], axis, index))
                steps.update(dict.fromkeys(behind))
    numbers = [argument.index for argument in body.args if argument in steps]
    if not reads or any(None in loops.maps[number] for number in numbers):
        return None

    def check(flag: SSAValue) -> SSAValue:
        sizes = [sizes_of(table, [axis])[0] for table, axis, _ in reads]

        def step(*values: Val) -> Val:
            *inputs, raised = values
            known: dict[SSAValue, SSAValue] = {
                body.args[number]: value.ssa for number, value in zip(numbers, inputs, strict=True)
            }
            for inner in (inner for inner in body.ops if any(result in steps for result in inner.results)):
                insert(inner.clone(known))
            for (_, _, index), size in zip(reads, sizes, strict=True):
                raised |= cast(_is_outside(Val(known[index]), size), i32)
            return raised

        inputs = [Indexed(op.operands[number], tuple(loops.maps[number])) for number in numbers]  # type: ignore[arg-type]
        return generic(inputs, Indexed(flag, ()), step)

    tables = [value for table, _, _ in reads for value in _if_dynamic(table)]
    return check, [*(op.operands[number] for number in numbers), *steps, *tables]


def _behind(value: SSAValue, body: Block) -> list[SSAValue]:
    """The value, and all that the body computes it from."""
    operands = value.op.operands if isinstance(value, OpResult) and value.op.parent is body else ()
    return [value, *(earlier for operand in operands for earlier in _behind(operand, body))]


def _whole(tensor: SSAValue) -> Indexed:
    return Indexed(tensor, tuple(range(len(shape_of(tensor.type)))))


def _if_dynamic(tensor: SSAValue) -> list[SSAValue]:
    return [tensor] if DYNAMIC in shape_of(tensor.type) else []
