"""Modules that any IREE runtime can run: each grid becomes a dispatch, and IREE compiles whatever else is there."""

from collections.abc import Hashable, Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    SymbolRefAttr,
    i8,
    i32,
    i64,
)
from xdsl.ir import SSAValue

import attn_dialect
from attn_dialect.attn.tiles import BaseGridOp
from attn_dialect.types import DYNAMIC, bits_of, is_float, shape_of
from attn_passes.backends.arguments import word_count
from attn_passes.backends.emit import mlir_context
from attn_passes.backends.iree import Binary, executable, run_iree
from attn_passes.backends.iree_concatenations import concatenations_to_loops
from attn_passes.backends.iree_edits import check_sizes_first, skip_empty_launches
from attn_passes.backends.iree_limits import assert_sizes_fit, check_dispatch
from attn_passes.backends.iree_math import correct_math
from attn_passes.backends.iree_scatters import scatters_to_grids
from attn_passes.backends.iree_sums import split_wide_sums
from attn_passes.backends.kernel import Convention, Kernel, KernelCode, backend_for, fingerprint, generate, outline
from attn_passes.build.insertion import before, replace, upstream
from attn_passes.build.tensors import filled, size_of
from attn_passes.build.values import INDEX, Val, cast, ceil_div, elementwise, minimum, value_of
from attn_passes.conversion.text.to_mlir import generic_text
from attn_passes.targets import Target
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.contractions import TileContractions

_CONVENTION = Convention(direct=False)


def lower(module: ModuleOp, target: Target, locations: bool = False) -> str:
    """A decomposed module as input for IREE, with `locations` for its errors. The module itself is left as it is."""
    module, backend = module.clone(), backend_for(target)
    prepare_for_iree(module, target)
    with mlir_context():
        executables: list[ir.Operation] = []
        generated: dict[Hashable, tuple[str, KernelCode]] = {}
        grids = [op for op in module.walk() if isinstance(op, BaseGridOp)]
        blocks = {grid.parent: None for grid in grids if grid.parent}
        scratches: dict[Hashable, SSAValue] = {}
        for grid in grids:
            kernel = outline(grid, f"attn_kernel_{len(executables)}")
            # A model's layers mostly come out as the same code, which is then generated and compiled once.
            if (key := fingerprint(kernel)) not in generated:
                code = generate(kernel, target, _CONVENTION)
                writes = [False] * len(kernel.inputs) + [True] * (bool(code.scratch_bytes) + len(kernel.destinations))
                constants = word_count(kernel, _CONVENTION)
                check_dispatch(grid, len(writes), constants, target)
                executables.append(executable(kernel.name, {kernel.name: (code, writes, constants)}))
                generated[key] = kernel.name, code
            kernel.name, code = generated[key]
            with before(grid):
                replace(grid, _dispatch(kernel, code, scratches))
        tidy(module)
        for block in blocks:
            assert_sizes_fit(block)
        # The dispatches only verify once the executables are there.
        parts = "\n".join(op.get_asm(use_local_scope=True) for op in executables)
        lowered = ir.Module.parse(generic_text(module).replace("():\n", f"():\n{parts}\n", 1))
        correct_math(lowered)
        if executables:
            for name, attribute in backend.module_attributes(target).items():
                lowered.operation.attributes[name] = attribute
        # Local scope would drop resources, such as a model's weights.
        return str(lowered.operation.get_asm(enable_debug_info=locations))


def prepare_for_iree(module: ModuleOp, target: Target) -> None:
    """Rewrites the ops around the attention for which IREE's own kernels are slow, or missing."""
    if not target.cpu:
        concatenations_to_loops(module)
        scatters_to_grids(module)
        split_wide_sums(module)
    TileContractions(target.name).apply(attn_dialect.new_context(), module)


def compile_lowered(lowered: str, target: Target, weights: Sequence[tuple[str, str]] = ()) -> Binary:
    """Given the scope and path of parameter archives, the module holds their tensors instead of loading them."""
    embed = [f"--iree-parameter-import={scope}={path}" for scope, path in weights]
    embed += [f"--iree-parameter-import-maximum-size={2**62}"] if weights else []
    # Constants are worked out when the module loads. To do it now, IREE would compile the kernels for this CPU too.
    flags = [*backend_for(target).iree_flags(target), *embed, "--iree-opt-const-eval=false"]
    edits = {} if target.cpu else {"flow": check_sizes_first, "executable-targets": skip_empty_launches}
    return run_iree(lowered, flags, threads=True, edits=edits)


def _dispatch(kernel: Kernel, code: KernelCode, scratches: dict[Hashable, SSAValue]) -> list[SSAValue]:
    """A kernel leaves its scratch memory fit for its own next launch, so only the first in a block has it zeroed."""

    def dynamic_sizes(tensors: list[SSAValue], first_axis: int = 0) -> list[Val]:
        axes = [(it, axis) for it in tensors for axis, size in enumerate(shape_of(it.type)) if size == DYNAMIC]
        return [value_of(size_of(tensor, axis)) for tensor, axis in axes if axis >= first_axis]

    groups = ceil_div(Val(kernel.grid.count), code.items_per_workgroup) * code.cluster
    groups = groups if code.max_workgroups is None else minimum(groups, code.max_workgroups)
    outs = list(kernel.grid.outs)
    input_sizes, result_sizes = dynamic_sizes(kernel.inputs), dynamic_sizes(outs)
    words = dynamic_sizes([*kernel.inputs, *outs], first_axis=1)
    words += [word for scalar in kernel.scalars for word in _words(Val(scalar))]
    owner = kernel.name, kernel.grid.parent
    scratch = [scratches.get(owner) or filled([code.scratch_bytes], 0, i8)] if code.scratch_bytes else []
    tied = [*scratch, *(outs if kernel.grid.in_place else [])]
    groups_of_operands = [
        [cast(value_of(groups), INDEX).ssa],
        [*kernel.inputs, *tied, *(word.ssa for word in words)],
        [cast(size, INDEX).ssa for size in (*input_sizes, *dynamic_sizes(tied))],
        [cast(size, INDEX).ssa for size in result_sizes],
    ]
    dispatch = upstream(
        "flow.dispatch",
        [operand for group in groups_of_operands for operand in group],
        [tensor.type for tensor in (*scratch, *outs)],
        tied_operands=ArrayAttr(
            IntegerAttr(len(kernel.inputs) + it if it < len(tied) else -1, INDEX) for it in range(len(scratch + outs))
        ),
        entry_points=ArrayAttr([SymbolRefAttr(kernel.name, [kernel.name])]),
        operandSegmentSizes=DenseArrayBase.from_list(i32, list(map(len, groups_of_operands))),
    )
    if scratch:
        scratches[owner] = dispatch.results[0]
    return list(dispatch.results[len(scratch) :])


def _words(scalar: Val) -> list[Val]:
    if is_float(scalar.type):
        scalar = elementwise("arith.bitcast", scalar, to=IntegerType(bits_of(scalar.type)))
    if bits_of(scalar.type) <= 32:
        return [cast(scalar, i32)]
    wide = cast(scalar, i64)
    return [cast(wide, i32), cast(elementwise("arith.shrui", wide, 32), i32)]
