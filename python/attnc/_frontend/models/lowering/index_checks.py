"""Checks the indices that a model computes, before they are used. IREE's kernels would read or write anywhere.

A check makes the host wait for the device. So the ops are reordered into as few rounds as the checks allow: in a
language model, the tokens and all the positions in a cache are checked first, and the rest runs without a pause.
A model that changes no state need not wait at all: its gathers read within their tables, and are checked at its end.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from xdsl.dialects.builtin import ModuleOp, StringAttr, i32, i64
from xdsl.ir import Block, Operation, OpResult, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, shape_of
from attn_passes.build.insertion import before, insert, upstream
from attn_passes.build.linalg import generic, position, sizes_of, unfused
from attn_passes.build.tensors import empty, extract, filled
from attn_passes.build.values import INDEX, Val, cast, compare, elementwise, product_of, select, value_of
from attn_passes.conversion.text import Place
from attn_passes.transforms.fold.views import view_of
from attn_passes.transforms.recognise.elements import Loops

_PURE = ("arith.", "math.", "affine.apply", "tensor.", "linalg.", "iree_linalg_ext.", "attn.", "cf.assert")
_FEW_INDICES = 64
_MOST_FUSED_CHECKS = 6
"""IREE would fuse the checks of all a cache's layers into one kernel, with more arguments than its runtime takes."""

Check = Callable[[SSAValue], SSAValue]
"""Inserts ops that raise a flag, a tensor of one i32, if an index is out of range."""


def check_indices(module: ModuleOp, has_state: bool) -> None:
    for function in module.body.ops:
        if len(function.regions) == 1 and len(function.regions[0].blocks) == 1 and name_of(function) == "util.func":
            _check_block(function.regions[0].block, has_state)


def _check_block(block: Block, has_state: bool) -> None:
    columns = {op: _columns(op) for op in list(block.ops) if name_of(op) == "iree_linalg_ext.scatter"}
    for op in columns:
        _wrap_negative_indices(op)
    *ops, end = block.ops
    round_of: dict[object, int] = {}
    checks: dict[int, dict[str, dict[Hashable, Check]]] = defaultdict(lambda: defaultdict(dict))
    earliest, put_off = 0, []
    for op in ops:
        used = [operand for inner in op.walk() for operand in inner.operands]
        round_of[op] = max([earliest, *(round_of.get(value.owner, 0) for value in used)])
        for key, check, needed in _checks_of(op, columns.get(op)):
            if not has_state and op not in columns and _keep_reads_within_tables(op):
                put_off.append((op, key, check))
                continue
            checked_in = max([earliest, *(round_of.get(value.owner, 0) for value in needed)])
            checks[checked_in][_kind(op)].setdefault(key, check)
            round_of[op] = max(round_of[op], checked_in + 1)
        if not name_of(op).startswith(_PURE) and "is_immutable" not in op.properties:
            earliest = round_of[op] = max(round_of.values())
    last = max(round_of.values(), default=0)
    for op, key, check in put_off:
        checks[last][_kind(op)][key] = check
    for number in range(last + 1):
        for op in (op for op in ops if round_of[op] == number):
            op.detach()
            block.insert_op_before(op, end)
        with before(end):
            _assert_none_raised({kind: _any_of(group.values()) for kind, group in checks[number].items()})


def _assert_none_raised(flags: Mapping[str, SSAValue]) -> None:
    """The host waits for each tensor that it reads, so it gets one: the number of the last flag that is raised."""
    if not flags:
        return

    def last_raised(*values: Val) -> Val:
        last = value_of(0)
        for number, flag in enumerate(values[:-1], 1):
            last = select(compare("eq", flag, 0), last, number)
        return last

    raised = extract(generic(list(map(_whole, flags.values())), _whole(empty([], i32)), last_raised), [])
    for number, kind in enumerate(flags, 1):
        message = StringAttr(f"an index of {kind} is out of range")
        upstream("cf.assert", [compare("ne", raised, number).ssa], msg=message)


def _keep_reads_within_tables(op: Operation) -> bool:
    """Unless one of them may be empty."""
    reads = [inner for inner in op.regions[0].block.ops if name_of(inner) == "tensor.extract"]
    if any(size <= 0 for read in reads for size in shape_of(read.operands[0].type)):
        return False
    for read in reads:
        for number, size in enumerate(shape_of(read.operands[0].type), 1):
            if name_of(read.operands[number].owner) != "linalg.index":
                with before(read):
                    read.operands[number] = elementwise("arith.minui", Val(read.operands[number]), size - 1).ssa
    return True


def _kind(op: Operation) -> str:
    """A model's importer starts an op's place with what the model calls it."""
    kind, is_named, _ = Place.of(op).file.partition(" (node ")
    return kind if is_named else "a gather or a scatter"


def _any_of(checks: Iterable[Check]) -> SSAValue:
    flag = filled([], 0, i32)
    for number, check in enumerate(checks, 1):
        flag = check(flag)
        if number % _MOST_FUSED_CHECKS == 0:
            flag = unfused(flag)
    return flag


def _is_outside(index: Val, size: Val) -> Val:
    return cast((index < 0) | (index >= size), i32)


def _raised_by_any(inputs: Sequence[Indexed], flag: SSAValue, is_wrong: Callable[..., Val]) -> SSAValue:
    """On a GPU, IREE gives a reduction of i64 a single thread. So another kernel first makes flags of them."""
    axes = {dim: (tensor.value, axis) for tensor in inputs for axis, dim in enumerate(tensor.dims)}
    sizes = [sizes_of(tensor, [axis])[0] for tensor, axis in axes.values()]
    count = product_of(sizes)
    if isinstance(count, int) and count <= _FEW_INDICES:
        return generic(inputs, Indexed(flag, ()), lambda *values: values[-1] | is_wrong(*values[:-1]))
    flags = generic(inputs, Indexed(empty(sizes, i32), tuple(axes)), lambda *values: is_wrong(*values[:-1]))
    return generic([_whole(unfused(flags))], Indexed(flag, ()), lambda wrong, raised: raised | wrong)


def _checks_of(op: Operation, columns: list[SSAValue] | None) -> Iterator[tuple[Hashable, Check, list[SSAValue]]]:
    """Each check comes with a key that equal ones share, and with the values that it needs."""
    if columns:
        target = op.operands[-1]
        for column, axis in zip(columns, _scattered_axes(op), strict=True):
            size = shape_of(target.type)[axis]
            key = (column, target, axis) if size == DYNAMIC else (column, size)
            yield key, partial(_scatter_check, column, target, axis), [column, *_if_dynamic(target)]
    elif name_of(op) == "linalg.generic" and (loops := Loops.of(op)) and (found := _gather_check(loops)):
        yield op, *found


def _scattered_axes(op: Operation) -> tuple[int, ...]:
    return op.properties["dimension_map"].get_values()  # type: ignore[attr-defined,no-any-return]


def _wrap_negative_indices(op: Operation) -> None:
    """They count from the end, which the lowering of index_put forgets."""
    with before(op):
        indices, sizes = _whole(op.operands[1]), sizes_of(op.operands[-1], _scattered_axes(op))

        def wrapped(index: Val, _: Val) -> Val:
            size = value_of(sizes[0], INDEX)
            for number, other in list(enumerate(sizes))[1:]:
                size = select(compare("eq", position(indices.dims[-1]), number), other, size)
            return select(index < 0, index + cast(size, index.type), index)

        out = Indexed(empty(sizes_of(indices.value), Val(indices.value).element), indices.dims)
        op.operands[1] = generic([indices], out, wrapped)


def _columns(scatter: Operation) -> list[SSAValue]:
    """For each axis that it indexes, the indices as the model gave them, before any broadcast."""
    indices, count = scatter.operands[1], len(_scattered_axes(scatter))
    dims, joined = _whole(indices).dims, indices.owner
    if count == 1:
        return [_before_copies(indices)]
    is_joined = name_of(joined) == "tensor.concat" and joined.properties["dim"].value.data == dims[-1]  # type: ignore[union-attr]
    if is_joined and isinstance(joined, Operation) and len(joined.operands) == count:
        return list(map(_before_copies, joined.operands))
    with before(scatter):
        out = Indexed(empty(sizes_of(indices, dims[:-1]), Val(indices).element), dims[:-1])
        return [
            generic([], out, lambda _, column=column: extract(indices, [*map(position, out.dims), column]))
            for column in range(count)
        ]


def _before_copies(tensor: SSAValue) -> SSAValue:
    if name_of(tensor.owner) in ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape"):
        return _before_copies(tensor.owner.operands[0])  # type: ignore[union-attr]
    return _before_copies(view.source) if (view := view_of(tensor)) else tensor


def _scatter_check(column: SSAValue, target: SSAValue, axis: int, flag: SSAValue) -> SSAValue:
    size = cast(value_of(sizes_of(target, [axis])[0], INDEX), i64)
    return _raised_by_any([_whole(column)], flag, lambda index: _is_outside(cast(index, i64) + size, size * 2))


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

        def is_wrong(*inputs: Val) -> Val:
            known: dict[SSAValue, SSAValue] = {
                body.args[number]: value.ssa for number, value in zip(numbers, inputs, strict=True)
            }
            for inner in (inner for inner in body.ops if any(result in steps for result in inner.results)):
                insert(inner.clone(known))
            wrong = value_of(0)
            for (_, _, index), size in zip(reads, sizes, strict=True):
                wrong |= _is_outside(cast(Val(known[index]), i64), cast(value_of(size, INDEX), i64))
            return wrong

        inputs = [Indexed(op.operands[number], tuple(loops.maps[number])) for number in numbers]  # type: ignore[arg-type]
        return _raised_by_any(inputs, flag, is_wrong)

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
