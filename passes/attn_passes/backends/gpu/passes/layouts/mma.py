"""Kernels for mma.sync, MFMA and WMMA. Each warp has a few rows of every tile, and loaded tiles are padded."""

import math

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.encodings import ceil_div, round_up
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Mma, Operand
from attn_dialect.gpu.shared import CHUNK, PANEL, Padded, shared_bytes
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows
from attn_passes.backends.gpu.passes.layouts.instructions import candidates, format_for, k_run_for
from attn_passes.backends.gpu.passes.layouts.plan import (
    MatmulLoad,
    Placement,
    Plan,
    Product,
    common_rows,
    has_narrow_lhs,
    matmul_loads,
)
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import WIDENING, Instruction, instruction_named
from attn_passes.targets.mma.resources import MOST_THREADS, SharedTile, count_stages


def plan_mma(kernel: KernelOp, matmuls: list[MatmulOp], target: Target, widens: bool = False) -> Plan:
    """With `widens`, second tiles stay in 8 bits until they are in registers."""
    tuning = Tuning.of(kernel)
    if tuning.cluster not in (None, 1):
        raise OpError(kernel, f"has cluster = {tuning.cluster}, but {target.name} has no clusters")
    if (tuning.stages or 1) > 2 and target.is_portable:
        raise OpError(kernel, f"has stages = {tuning.stages}; {target.name} loads one tile ahead, so takes 1 or 2")
    for matmul in matmuls:
        if matmul.transpose_lhs and (target.is_portable or not has_narrow_lhs(matmul)):
            raise OpError(matmul, "can transpose only a load of 16 bits, and only on NVIDIA's targets")
    products = _choose_products(kernel, matmuls, target, widens)
    plan, uses = Plan(products[matmuls[0]].operand.mma, products), matmul_loads(kernel)
    holdable = [use for use in uses if use.is_lhs and _can_go_to_registers(use, products)]
    # ldmatrix makes shared memory the cheaper place for a first tile, as long as there is room.
    for held in [holdable] if target.is_portable or widens else [[], holdable]:
        plan.placements = {
            use.load: _in_registers(use, products) if use in held else _in_shared_memory(use, products, target)
            for use in uses
        }
        tiles = [
            SharedTile(shared_bytes(place.tile), name_of(load.parent_op()) == "scf.for", place.engine == "cp_async")
            for load, place in plan.placements.items()
            if place.engine
        ]
        counts = count_stages(tiles, target.shared_bytes, tuning.stages)
        if sum(count * tile.size for count, tile in zip(counts, tiles, strict=True)) <= target.shared_bytes:
            break
    return plan


def _choose_products(
    kernel: KernelOp, matmuls: list[MatmulOp], target: Target, widens: bool
) -> dict[MatmulOp, Product]:
    rows = common_rows(matmuls, target.name)
    options = {matmul: [WIDENING] if widens else candidates(matmul, target) for matmul in matmuls}
    least = max(min(instruction.rows for instruction in choices) for choices in options.values())
    warps = Tuning.of(kernel).warps or max(min(ceil_div(rows, least), 4), ceil_div(rows, 32))
    if warps * target.warp > MOST_THREADS:
        raise OpError(kernel, f"has {warps} warps; {target.name} runs at most {MOST_THREADS // target.warp}")
    warp_rows = round_up(ceil_div(rows, warps), least)

    def tallest(choices: list[Instruction]) -> int:
        return max(instruction.rows for instruction in choices if warp_rows % instruction.rows == 0)

    # What is left open follows what was asked for, since a change of layout between matmuls costs shuffles.
    height, products = min(map(tallest, options.values())), {}
    for matmul, choices in options.items():
        instruction = next((choice for choice in choices if choice.rows == height), choices[0])
        lanes, format_ = instruction.lanes, format_for(matmul, instruction, target)
        layout = Mma(
            warps=warps,
            lanes_per_row=lanes.per_row,
            run=lanes.run,
            lane_stride=lanes.stride,
            warp_size=target.warp,
            rows=rows,
            warp_rows=warp_rows,
        )
        k_run = k_run_for(matmul, instruction, target)
        reduction = instruction.padded_k(matmul.reduction, k_run)
        products[matmul] = Product(instruction.name, format_, Operand.of(layout, reduction, k_run, format_.split))
    return products


def _can_go_to_registers(use: MatmulLoad, products: dict[MatmulOp, Product]) -> bool:
    first, *others = {products[matmul] for matmul in use.matmuls}
    is_transposed = any(matmul.transpose_lhs for matmul in use.matmuls)
    return not (others or is_transposed) and first.operand.k_run * bytes_of(use.load.result.type) >= 4


def _is_aligned(load: LoadOp, format_: Format) -> bool:
    columns = shape_of(load.result.type)[1]
    return has_aligned_rows(load, load.source, columns, CHUNK) and columns * format_.size % CHUNK == 0


def _in_registers(use: MatmulLoad, products: dict[MatmulOp, Product]) -> Placement:
    _, format_, operand = products[use.matmuls[0]]
    return Placement(operand.tile(use.load.result.type, format_.element), _is_aligned(use.load, format_))


def _in_shared_memory(use: MatmulLoad, products: dict[MatmulOp, Product], target: Target) -> Placement:
    load, format_ = use.load, products[use.matmuls[0]].format
    if any(products[matmul].format != format_ for matmul in use.matmuls) or (use.is_lhs and target.is_portable):
        raise OpError(load, "feeds matmuls that use different instructions; load it once for each")
    if widens := products[use.matmuls[0]].instruction == WIDENING.name:
        format_ = Format(element_of(load.result.type))

    def padded_shape(matmul: MatmulOp) -> tuple[int, int]:
        instruction, _, operand = products[matmul]
        if use.is_lhs:
            rows = operand.warps * operand.warp_rows
            return (operand.columns, rows) if matmul.transpose_lhs else (rows, operand.columns)
        columns = instruction_named(instruction).padded_columns(shape_of(matmul.result.type)[1])
        return (columns, operand.columns) if matmul.transpose_rhs else (operand.columns, columns)

    rows, columns = map(max, zip(*map(padded_shape, use.matmuls), strict=True))
    is_aligned = _is_aligned(load, format_)
    is_asynchronous = is_aligned and format_ == Format(element_of(load.result.type)) and not target.is_portable
    swizzle = math.gcd(columns * format_.size, PANEL) // CHUNK if is_asynchronous else 1
    shared = Padded(rows=rows, columns=columns, split=format_.split, interleave=2 if widens else 1, swizzle=swizzle)
    tile = shared.tile(load.result.type, format_.element)
    return Placement(tile, is_aligned, "cp_async" if is_asynchronous else "registers")
