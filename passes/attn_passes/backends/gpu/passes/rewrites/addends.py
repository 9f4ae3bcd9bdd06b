"""Joins a matmul that only repeats one row to the wgmma that adds to it, as that one's last step.

To add a value to each column, a thread would read a quarter of those values from shared memory. Such reads are dear:
eight lanes fetch each value, and they wait behind the wgmmas' own reads. One more step of a wgmma takes less time.
"""

from xdsl.dialects.builtin import bf16

from attn_dialect.base import name_of
from attn_dialect.gpu.copies import LoadSharedOp, TileReadOp
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import MmaOp, ToOperandOp, has_wgmma
from attn_dialect.gpu.shared import CHUNK, Addend
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.passes.building import addressing_of, build
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows, is_argument
from attn_passes.backends.gpu.passes.slices import prune
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import constant_of
from attn_passes.targets.sm90.resources import MOST_COLUMNS


def fuse_addends(kernel: KernelOp) -> None:
    matmuls = [op for op in kernel.walk() if isinstance(op, MmaOp)]
    scopes = {op.parent_op() for op in kernel.walk() if isinstance(op, LoadSharedOp)} - {kernel}
    # An addend joins the pipeline of the loop's vectors, which consumers that divide the columns do without.
    if (
        not has_wgmma(kernel)
        or list(map(name_of, scopes)) != ["scf.for"]
        or any(it.columns > MOST_COLUMNS for it in matmuls)
    ):
        return
    has_fused = False
    for sums in matmuls:
        load, adder = _load_of_terms(sums), sums.result.get_user_of_unique_use()
        is_added = isinstance(adder, MmaOp) and adder.plus is sums.result and bytes_of(adder.ins[1].type) == 2
        if load and adder and is_added and load.parent is adder.parent and load.parent_op() in scopes:
            tile = Addend.for_columns(sums.columns)
            with before(load):
                addend = build(LoadSharedOp, tile, **addressing_of(load), aligned=True, engine="tma").result
            addend.name_hint = load.result.name_hint
            replace(sums, [addend])
            has_fused = True
    # The loads that were replaced would still count as shared memory.
    if has_fused:
        prune(kernel)


def _load_of_terms(matmul: MmaOp) -> LoadSharedOp | None:
    """If each row of the result is the row sums of what that load gives."""
    ones, load = (operand.owner for operand in matmul.ins)
    is_of_ones = isinstance(ones, ToOperandOp) and constant_of(ones.source) == 1
    gives_sums = is_of_ones and matmul.transpose_rhs and not matmul.plus
    return load if gives_sums and isinstance(load, LoadSharedOp) and is_one_run(load) else None


def is_one_run(load: TileReadOp) -> bool:
    """Whether an addend's rows follow each other in memory."""
    *outer, columns = shape_of(load.source.type)
    is_plain = load.live is None and not any(shape_of(position.type) for position in load.at)
    is_whole = (
        shape_of(load.shaped_like())[1:] == (columns,) == (Addend.TERMS,) and element_of(load.source.type) == bf16
    )
    is_dense = load.row_axes == (len(outer) - 1,) and not is_argument(load.source)
    return is_plain and is_whole and is_dense and has_aligned_rows(load, load.source, columns, CHUNK)
