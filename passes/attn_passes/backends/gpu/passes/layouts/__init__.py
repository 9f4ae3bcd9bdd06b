"""From an attn.grid to an attn_gpu.kernel in which every tile's type says where it lives."""

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, Region

from attn_dialect.attn.backward import MatmulAddOp
from attn_dialect.attn.config import CONFIG, Tuning
from attn_dialect.attn.tiles import GridOp, LoadOp, MatmulOp, ScanOp, StoreOp
from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.copies import LoadOperandOp, LoadSharedOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, KernelOp
from attn_dialect.gpu.layouts import Blocked, Layout, Mma
from attn_dialect.gpu.matmuls import MmaOp, ToOperandOp
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.gpu.verify import verify_layouts
from attn_dialect.types import bits_of, bytes_of, shape_of, tile_shape
from attn_dialect.types import element_of as element_of
from attn_passes.backends.gpu.passes.building import addressing_of, branch, build, set_attributes
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows
from attn_passes.backends.gpu.passes.layouts.blocked import plan_blocked, tallest_tile
from attn_passes.backends.gpu.passes.layouts.mma import plan_mma
from attn_passes.backends.gpu.passes.layouts.plan import Placement, Plan, Product, separate_loads
from attn_passes.backends.gpu.passes.layouts.propagation import assign_register_layouts
from attn_passes.backends.gpu.passes.layouts.sums import add_outside_tensor_cores
from attn_passes.backends.gpu.passes.layouts.wgmma import plan_wgmma
from attn_passes.backends.gpu.passes.layouts.widening import resident_ctas, scale_into_f16, widens_in_registers
from attn_passes.backends.gpu.passes.slices import end_of, ops_of, pruned_body
from attn_passes.build.insertion import after, before, insert, replace
from attn_passes.build.values import Val, broadcast, constant, constant_of
from attn_passes.targets import Target
from attn_passes.targets.sm90.resources import MOST_COLUMNS

_SCANNING_WARPS = 4
"""In one CTA. An H200 starts under a thousand CTAs in a microsecond, which would bound such short work."""


def kernel_for(grid: GridOp, target: Target, direct: bool) -> KernelOp:
    """Inserts the kernel before the grid, which stays as it is."""
    for op in grid.walk():
        if isinstance(op, MatmulAddOp):
            raise OpError(op, f"runs only on CPUs: on {target.name}, leave with_dq out of the schedule")
    with before(grid):
        kernel = build(
            KernelOp,
            *grid.result_types,
            count=grid.count,
            outs=grid.outs,
            body=Region(pruned_body(grid)),
            target=target.name,
            stage="layouts",
            warps=1,
            direct=direct,
            in_place=grid.in_place,
            decomposition_config=grid.attributes.get(CONFIG),
        )
    _broadcast_constant_tiles(kernel)
    add_outside_tensor_cores(kernel)
    plan = _plan(kernel, target)
    cluster = plan.layout.ctas if isinstance(plan.layout, Mma) else 1
    # Scores may be coarse where they feed another matmul in 16 bits. A plain matmul's epilogue may not.
    is_coarse = len(plan.products) > 1 and all(bits_of(load.source.type) <= 16 for load in plan.placements)
    set_attributes(kernel, warps=plan.layout.warps, cluster=cluster > 1 and cluster, coarse_math=is_coarse)
    if not tallest_tile(kernel):
        _share_each_cta(kernel, tile_per_thread=True)
    elif (
        isinstance(plan.layout, Blocked)
        and plan.layout.warps == 1
        and any(isinstance(op, ScanOp) for op in kernel.walk())
    ):
        _share_each_cta(kernel, tile_per_warp=True, warps=_SCANNING_WARPS)
    assign_register_layouts(kernel, plan)
    for load, placement in plan.placements.items():
        _place(load, placement)
    for matmul, product in plan.products.items():
        _select_instruction(matmul, product)
    for load in plan.vector_loads:
        set_attributes(load, **{VECTOR: plan.layout.run})
    for store in kernel.walk():
        if isinstance(store, StoreOp) and (width := _store_width(store)) > 1:
            set_attributes(store, **{VECTOR: width})
    verify_layouts(kernel)
    return kernel


def _plan(kernel: KernelOp, target: Target) -> Plan:
    def matmuls() -> list[MatmulOp]:
        return [op for op in kernel.walk() if isinstance(op, MatmulOp)]

    separate_loads(kernel)
    if widens_in_registers(kernel, matmuls(), target):
        for matmul in matmuls():
            scale_into_f16(matmul)
        plan = plan_mma(kernel, matmuls(), target, widens=True)
        set_attributes(kernel, ctas_per_sm=resident_ctas(plan))
        return plan
    if not matmuls():
        return plan_blocked(kernel, target)
    has_a_warpgroup = (Tuning.of(kernel).warps or WARPGROUP_WARPS) >= WARPGROUP_WARPS
    return (plan_wgmma if has_a_warpgroup and not target.family else plan_mma)(kernel, matmuls(), target)


def _broadcast_constant_tiles(kernel: KernelOp) -> None:
    """A constant's attribute repeats its type, which is about to change."""
    for op in list(kernel.body.walk()):
        is_tile = name_of(op) == "arith.constant" and isinstance(op.result_types[0], TensorType)
        if is_tile and (number := constant_of(op.results[0])) is not None:
            tile = Val(op.results[0])
            with before(op):
                replace(op, [broadcast(constant(number, tile.element), tile.shape).ssa])


def _share_each_cta(kernel: KernelOp, **attributes: int) -> None:
    """Among several work tiles. The last CTA may have room for more than are left."""
    block = kernel.body.block
    ops = ops_of(block)

    def move_ops() -> None:
        for op in ops:
            op.detach()
            insert(op)

    set_attributes(kernel, **attributes)
    with before(end_of(block)):
        branch((Val(block.args[0]) < Val(kernel.count)).ssa, move_ops)


def _place(load: LoadOp, placement: Placement) -> None:
    with before(load):
        kind = LoadSharedOp if placement.engine else LoadOperandOp
        placed = build(
            kind, placement.tile, **addressing_of(load), aligned=placement.is_aligned, engine=placement.engine
        )
    placed.results[0].name_hint = load.result.name_hint
    replace(load, placed.results)


def _select_instruction(matmul: MatmulOp, product: Product) -> None:
    lhs, rhs = matmul.ins
    if isinstance(encoding_of(lhs.type), Layout):
        # A tile from outside the matmul's loop is packed only once.
        maker = lhs.owner if isinstance(lhs.owner, Operation) and lhs.owner.parent is not matmul.parent else None
        with after(maker) if maker else before(matmul):
            lhs = build(ToOperandOp, product.operand.tile(lhs.type, product.format.element), source=lhs).result
    with before(matmul):
        mma = build(
            MmaOp,
            matmul.result.type,
            ins=[lhs, rhs],
            plus=matmul.plus,
            transpose_lhs=matmul.transpose_lhs,
            transpose_rhs=matmul.transpose_rhs,
            instruction=product.instruction,
            k_run=product.operand.k_run,
        )
    mma.result.name_hint = matmul.result.name_hint
    replace(matmul, mma.results)


def store_widths(store: StoreOp) -> list[int]:
    """In elements. Lanes that share each chunk of a row can swap their parts, so that each writes whole ones."""
    layout, shape, size = encoding_of(store.value.type), shape_of(store.value.type), bytes_of(store.value.type)
    if not isinstance(layout, Layout) or len(shape) != 2:
        return [1]
    own = min(layout.run, CHUNK // size)
    can_swap = size in (2, 4) and layout.lanes.period == CHUNK // 2 and own > 1
    widths = [own, CHUNK // size] if can_swap else [own]
    return sorted({1, *(width for width in widths if has_aligned_rows(store, store.into, shape[1], width * size))})


def _store_width(store: StoreOp) -> int:
    """In f32 a row's lanes fill a sector as they are. Swapping pays only for a tile as large as MLA's."""
    layout, tile = encoding_of(store.value.type), store.value.type
    if isinstance(layout, Layout) and bytes_of(tile) == 4 and tile_shape(tile)[1] <= MOST_COLUMNS:
        return max(width for width in store_widths(store) if width <= layout.run)
    return max(store_widths(store))
