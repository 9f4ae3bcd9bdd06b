"""A grid as a kernel: what it takes from the host, and what a back end makes of it."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

from iree.compiler import ir
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from attn_dialect.attn.tiles import BaseGridOp
from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.types import is_float
from attn_passes.targets import Target


@dataclass
class Kernel:
    grid: BaseGridOp
    name: str
    inputs: list[SSAValue] = field(default_factory=list)
    """The tensors that it reads."""
    scalars: list[SSAValue] = field(default_factory=list)
    """The scalars that it is passed, the number of items first."""
    prelude: list[Operation] = field(default_factory=list)
    """Scalar ops outside the grid that the kernel runs for itself, once, before any item."""

    @property
    def destinations(self) -> list[SSAValue]:
        return list(self.grid.body.block.args[1:])

    @property
    def buffers(self) -> list[SSAValue]:
        return [*self.inputs, *self.destinations]


def outline(grid: BaseGridOp, name: str) -> Kernel:
    """Constants stay in the kernel, and so does all that follows from a scalar argument, which changes every call."""
    gather_constants(grid)
    kernel = Kernel(grid, name, scalars=[grid.count])
    seen: set[SSAValue] = set()
    belongs: dict[SSAValue, bool] = {}

    def capture(value: SSAValue) -> None:
        if value in seen or grid.is_ancestor(value.owner):
            return
        seen.add(value)
        if isinstance(value.type, TensorType):
            kernel.inputs.append(value)
        elif isinstance(value.owner, Operation) and _belongs_in_kernel(value, belongs):
            for operand in value.owner.operands:
                capture(operand)
            kernel.prelude.append(value.owner)
        elif value not in kernel.scalars:
            kernel.scalars.append(value)

    for op in grid.body.walk():
        for operand in op.operands:
            capture(operand)
    return kernel


def fingerprint(kernel: Kernel) -> Hashable:
    """Equal for kernels that get the same code. A back end may look at the arithmetic and views that lead into one."""
    numbers: dict[SSAValue, int] = {}

    def described(op: Operation) -> Hashable:
        details = tuple((key, str(value)) for key, value in (op.attributes | op.properties).items())
        arguments = [argument for region in op.regions for block in region.blocks for argument in block.args]
        defined = tuple((numbers.setdefault(value, len(numbers)), value.type) for value in (*op.results, *arguments))
        return name_of(op), details, defined, tuple(map(used, op.operands))

    def used(value: SSAValue) -> Hashable:
        if value in numbers:
            return numbers[value]
        if isinstance(op := value.owner, Operation) and name_of(op).startswith(("arith.", "math.", "tensor.")):
            return described(op)
        return numbers.setdefault(value, len(numbers)), value.type

    return tuple(map(described, kernel.grid.walk()))


def gather_constants(grid: BaseGridOp) -> None:
    """Sizes go out of the grid, and constant tiles into it."""
    for op in [op for op in grid.walk() if name_of(op) == "tensor.dim"]:
        _hoist(op, grid)
    _move_constant_tiles_in(grid)


def _move_constant_tiles_in(grid: BaseGridOp) -> None:
    """--canonicalize lifts them out of the grid, where they would pass for tensors in memory."""
    for op in list(grid.body.walk()):
        first_tile = 1 if name_of(op) in ("attn.load", "attn.gather") else 0
        for number, value in list(enumerate(op.operands))[first_tile:]:
            is_constant_tile = isinstance(value.type, TensorType) and name_of(value.owner) == "arith.constant"
            if is_constant_tile and isinstance(value.owner, Operation) and not grid.is_ancestor(value.owner):
                copy = value.owner.clone()
                Rewriter.insert_op(copy, InsertPoint.before(op))
                op.operands[number] = copy.results[0]


def _hoist(op: Operation, grid: BaseGridOp) -> None:
    for operand in op.operands:
        if grid.is_ancestor(operand.owner):
            if not isinstance(operand.owner, Operation) or name_of(operand.owner) != "arith.constant":
                raise OpError(op, "inside a grid must ask a constant axis of a tensor from outside it")
            _hoist(operand.owner, grid)
    op.detach()
    assert grid.parent is not None
    grid.parent.insert_op_before(op, grid)


def _belongs_in_kernel(value: SSAValue, known: dict[SSAValue, bool]) -> bool:
    op = value.owner
    if isinstance(op, Block):
        return name_of(op.parent_op()) != "scf.for"
    if not name_of(op).startswith(("arith.", "math.")) or len(op.results) > 1:
        return False
    if value not in known:  # Or else each way to it through the arithmetic would be followed again.
        variable = [operand for operand in op.operands if name_of(operand.owner) != "arith.constant"]
        known[value] = is_float(value.type) or not variable or any(_belongs_in_kernel(own, known) for own in variable)
    return known[value]


@dataclass(frozen=True)
class Convention:
    """How a kernel receives its arguments; see `arguments.py`."""

    direct: bool
    strided: Collection[SSAValue] = ()
    """The inputs whose last axis may have a stride other than 1."""


@dataclass
class KernelCode:
    module: ir.Module
    """Holds a function with the kernel's name."""
    workgroup_size: int | None = None
    shared_bytes: int = 0
    items_per_workgroup: int = 1
    cluster: int = 1
    """Workgroups that share each item."""
    max_workgroups: int | None = None
    """If set, workgroups take one item after another, and more than this many would only wait."""
    scratch_bytes: int = 0
    """A standalone kernel gets this many zeroed bytes as one more binding, between its inputs and destinations."""
    launch: dict[str, Any] = field(default_factory=dict)
    """What else the launcher of a direct kernel needs to know, as JSON."""


class Backend(Protocol):
    def generate(self, kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
        """Builds the kernel in the current MLIR context."""

    def module_attributes(self, target: Target) -> dict[str, ir.Attribute]: ...

    def iree_flags(self, target: Target) -> list[str]: ...

    def link_direct(
        self, kernels: Iterable[tuple[str, KernelCode]], target: Target, with_asm: bool
    ) -> tuple[bytes, str]:
        """Compiles direct kernels, each with its name, into what the launcher loads, and their assembly."""


_PACKAGES = {"cpu": "cpu", "hopper": "gpu.sm90", "nvidia": "gpu.sm80", "amd": "gpu.amd"}


def backend_for(target: Target) -> Backend:
    return import_module(f"attn_passes.backends.{_PACKAGES[target.backend]}")  # type: ignore[return-value]


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    if isinstance(kernel.grid, KernelOp) and (own := kernel.grid.target.data) != target.name:
        raise OpError(kernel.grid, f"was made for {own}, so it cannot be compiled for {target.name}")
    return backend_for(target).generate(kernel, target, convention)
