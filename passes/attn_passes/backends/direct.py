"""Kernels that attnc launches itself, with a plan that says how to get their arguments from a call's.

A plan is JSON. `arguments` and `results` give each one's `type` and, for a tensor, its `shape` with null for a dynamic
size. Values are numbered: the arguments, then what each of the `steps` gives. `returns` lists the results' numbers.

    ["const", n]                          ["dim", tensor, axis]
    [name of an arith op, operand...]     ["cmp", predicate, a, b]
    ["assert", condition, message, got, expected]
    ["empty", type, [size...]]            allocates a contiguous tensor
    ["view", tensor, [size...]]           a reshape that moves no data
    ["launch", kernel, [buffer...], [scalar...]]
    ["for", count, [step...]]             within these steps its value counts from 0, and theirs follow it

`kernels` holds each kernel's launch details. `arguments.py` gives the layout of its parameters.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, TensorType, i1
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.attn.tiles import BaseGridOp, MatmulOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of
from attn_passes.backends.emit import mlir_context
from attn_passes.backends.kernel import Convention, Kernel, KernelCode, backend_for, generate, outline
from attn_passes.build.values import INT_PREDICATES, constant_of
from attn_passes.targets import Target

_DETAILS = ("workgroup_size", "shared_bytes", "items_per_workgroup", "cluster", "max_workgroups")
_INTEGER_OPS = {"addi", "subi", "muli", "divui", "divsi", "remui", "minsi", "maxsi", "andi", "ori", "select"}
_CASTS = {"arith.index_cast", "arith.extsi", "arith.trunci", "tensor.cast"}
_RESHAPES = {"tensor.expand_shape", "tensor.collapse_shape"}
_PREDICATES = {number: name for name, number in INT_PREDICATES.items()}


@dataclass(frozen=True)
class Direct:
    plan: dict[str, Any]
    code: bytes
    asm: str


class _NeedsIree(OpError):
    """The function does more than attention."""

    def __init__(self, culprit: Operation | SSAValue) -> None:
        owner = culprit if isinstance(culprit, Operation) else culprit.owner
        op = owner.parent_op() if isinstance(owner, Block) else owner
        assert op is not None
        super().__init__(op, "runs on the host, and a launch plan has no step for it")


def compile_direct(
    module: ModuleOp, target: Target, strided: Collection[int] = (), with_asm: bool = True, required: bool = False
) -> Direct | None:
    """Compiles a decomposed module that holds one function of nothing but grids; any other gives None.

    `strided` numbers the arguments whose last axis may have a stride other than 1. The module is left as it is.
    If a plan is `required`, an op that stands in its way raises OpError.
    """
    planner, backend = _plan(module, required), backend_for(target)
    if planner is None:
        return None
    details: dict[str, dict[str, Any]] = {kernel.name: {"name": kernel.name} for kernel in planner.kernels}

    def generated() -> Iterator[tuple[str, KernelCode]]:
        # On a GPU each is compiled while the next is generated, so the slowest go first.
        for kernel in planner.kernels if target.cpu else sorted(planner.kernels, key=_matmul_results, reverse=True):
            loose = [tensor for tensor in kernel.inputs if planner.roots.get(tensor) in strided]
            code = generate(kernel, target, Convention(direct=True, strided=loose))
            details[kernel.name] |= {key: getattr(code, key) for key in _DETAILS} | code.launch
            yield kernel.name, code

    with mlir_context():
        code, asm = backend.link_direct(generated(), target, with_asm)
    return Direct(planner.plan | {"kernels": list(details.values())}, code, asm)


def _matmul_results(kernel: Kernel) -> int:
    """In elements, which the length of its code goes by."""
    return sum(math.prod(shape_of(op.result.type)) for op in kernel.grid.walk() if isinstance(op, MatmulOp))


def can_launch_directly(module: ModuleOp) -> bool:
    return _plan(module) is not None


def _plan(module: ModuleOp, required: bool = False) -> "_Planner | None":
    ops = list(module.clone().body.ops)
    if len(ops) != 1 or name_of(ops[0]) not in ("func.func", "util.func") or len(ops[0].regions[0].blocks) != 1:
        return None
    try:
        return _Planner(ops[0].regions[0].block)
    except _NeedsIree:
        if required:
            raise
        return None


def _signature(type_: Attribute) -> dict[str, Any]:
    shape = [None if size == DYNAMIC else size for size in shape_of(type_)]
    return {"type": str(element_of(type_))} | ({"shape": shape} if isinstance(type_, TensorType) else {})


class _Planner:
    def __init__(self, body: Block) -> None:
        self.numbers: dict[SSAValue, int] = {argument: argument.index for argument in body.args}
        self.roots: dict[SSAValue, int] = dict(self.numbers)
        """The argument that each view looks into."""
        self.first_step = len(body.args)
        self.steps: list[list[Any]] = []
        self.kernels: list[Kernel] = []
        end = self._run(body)
        returns = list(map(self._number, end.operands))
        if not self.kernels or any(it in self.roots or not isinstance(it.type, TensorType) for it in end.operands):
            raise _NeedsIree(end)
        self.plan = {
            "arguments": list(map(_signature, body.arg_types)),
            "results": list(map(_signature, end.operand_types)),
            "steps": self.steps,
            "returns": returns,
        }

    def _run(self, block: Block) -> Operation:
        """Gives its terminator."""
        *ops, end = block.ops
        for op in ops:
            if isinstance(op, BaseGridOp):
                self._launch(outline(op, f"attn_kernel_{len(self.kernels)}"))
            elif name_of(op) == "scf.for":
                self._loop(op)
            elif name_of(op) == "cf.assert":
                self._assert(op)
            elif not name_of(op).startswith(("arith.", "math.", "tensor.", "linalg.")):
                raise _NeedsIree(op)
        return end

    def _loop(self, op: Operation) -> None:
        """It may only carry tensors that its grids write in place."""
        start, stop, step, *initial = op.operands
        counter, *carried = op.regions[0].block.args
        if (constant_of(start), constant_of(step)) != (0, 1):
            raise _NeedsIree(op)
        memories = list(map(self._own_memory, initial))
        self.numbers |= zip((*carried, *op.results), memories * 2, strict=True)
        self.steps.append(loop := ["for", self._integer(stop)])
        outer_numbers, outer_steps = dict(self.numbers), len(self.steps)
        self.numbers[counter] = self.first_step + outer_steps - 1
        yielded = list(map(self._number, self._run(op.regions[0].block).operands))
        body = self.steps[outer_steps:]
        if yielded != memories or any(name == "empty" for name, *_ in body):
            raise _NeedsIree(op)
        loop.append(body)
        self.numbers = outer_numbers
        del self.steps[outer_steps:]

    def _own_memory(self, tensor: SSAValue) -> int:
        """For a tensor that is overwritten. One tensor.empty may serve several."""
        if not isinstance(tensor.type, TensorType):
            raise _NeedsIree(tensor)
        number = self._allocate(tensor) if name_of(tensor.owner) == "tensor.empty" else self._number(tensor)
        if tensor in self.roots:
            raise _NeedsIree(tensor)
        return number

    def _allocate(self, tensor: SSAValue) -> int:
        sizes = [self._size(tensor, axis) for axis in range(len(shape_of(tensor.type)))]
        return self._step("empty", str(element_of(tensor.type)), sizes)

    def _step(self, *step: Any) -> int:
        """The host works through the steps for every new shape, so none is repeated needlessly."""
        if step[0] != "empty" and list(step) in self.steps:
            return self.first_step + self.steps.index(list(step))
        self.steps.append(list(step))
        return self.first_step + len(self.steps) - 1

    def _launch(self, kernel: Kernel) -> None:
        for result, out in zip(kernel.grid.results, kernel.grid.outs, strict=True):
            self.numbers[result] = self._own_memory(out) if kernel.grid.in_place else self._allocate(out)
        buffers = list(map(self._number, (*kernel.inputs, *kernel.grid.results)))
        scalars = [self._integer(kernel.scalars[0]), *map(self._number, kernel.scalars[1:])]
        self._step("launch", len(self.kernels), buffers, scalars)
        self.kernels.append(kernel)

    def _assert(self, op: Operation) -> None:
        condition, message = op.operands[0], op.properties["msg"]
        if not isinstance(condition.owner, Operation) or name_of(condition.owner) != "arith.cmpi":
            raise _NeedsIree(op)
        assert isinstance(message, StringAttr)
        self._step("assert", self._integer(condition), message.data, *map(self._integer, condition.owner.operands))

    def _size(self, tensor: SSAValue, axis: int) -> int:
        shape, op = shape_of(tensor.type), tensor.owner
        if shape[axis] != DYNAMIC:
            return self._step("const", shape[axis])
        if isinstance(op, Operation) and name_of(op) in ("tensor.empty", "tensor.expand_shape"):
            return self._integer(op.operands[-shape[axis:].count(DYNAMIC)])
        return self._step("dim", self._number(tensor), axis)

    def _integer(self, value: SSAValue) -> int:
        """Sizes may follow from shapes only, since a plan is worked out once for each set of shapes."""
        if value in self.roots or is_float(value.type) or isinstance(value.type, TensorType):
            raise _NeedsIree(value)
        return self._number(value)

    def _number(self, value: SSAValue) -> int:
        if value not in self.numbers:
            assert isinstance(value.owner, Operation)
            self.numbers[value] = self._define(value, value.owner, name_of(value.owner))
        return self.numbers[value]

    def _define(self, value: SSAValue, op: Operation, name: str) -> int:
        if name in _RESHAPES or name == "tensor.cast":
            return self._view(value, op, name)
        if name == "tensor.dim" and (axis := constant_of(op.operands[1])) is not None:
            return self._size(op.operands[0], int(axis))
        if isinstance(value.type, TensorType) or is_float(value.type):
            raise _NeedsIree(op)
        operands = list(map(self._integer, op.operands))
        if name == "arith.constant":
            return self._step("const", constant_of(value))
        if name in _CASTS and i1 not in (value.type, *op.operand_types):  # Those would change the number.
            return operands[0]
        predicate = op.properties.get("predicate")
        if name == "arith.cmpi" and isinstance(predicate, IntegerAttr) and predicate.value.data in _PREDICATES:
            return self._step("cmp", _PREDICATES[predicate.value.data], *operands)
        if name.removeprefix("arith.") in _INTEGER_OPS:
            return self._step(name, *operands)
        raise _NeedsIree(op)

    def _view(self, value: SSAValue, op: Operation, name: str) -> int:
        source = op.operands[0]
        number = self._number(source)
        if source in self.roots:
            # Strides survive the splitting of an axis, but not the joining of two.
            if name == "tensor.collapse_shape":
                raise _NeedsIree(op)
            self.roots[value] = self.roots[source]
        shape = shape_of(value.type)
        if name == "tensor.expand_shape":
            return self._step("view", number, [self._size(value, axis) for axis in range(len(shape))])
        groups: list[list[int]] = [[axis] for axis in range(len(shape))]
        if name == "tensor.collapse_shape":
            groups = [[axis.value.data for axis in group] for group in op.properties["reassociation"]]  # type: ignore[attr-defined]
        sizes = []
        for size, (first, *rest) in zip(shape, groups, strict=True):
            total = self._size(source, first) if size == DYNAMIC else self._step("const", size)
            for axis in rest if size == DYNAMIC else ():
                total = self._step("arith.muli", total, self._size(source, axis))
            sizes.append(total)
        return self._step("view", number, sizes)
