"""What a target asks of a kernel that was written or edited by hand. The passes' own kernels meet it by design."""

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from attn_dialect.attn.tiles import GatherOp, LoadOp, StoreOp
from attn_dialect.base import OpError, require
from attn_dialect.gpu.base import require_encoding
from attn_dialect.gpu.buffers import BaseBufferOp
from attn_dialect.gpu.copies import CopyOp, DepositOp, FetchOp, LoadSharedOp, TensorMapOp, TileReadOp, is_shared
from attn_dialect.gpu.encodings import encoding_as, encoding_of, round_up
from attn_dialect.gpu.kernel import BarrierOp, KernelOp, SpecializeOp, TileSchedulerOp
from attn_dialect.gpu.layouts import Blocked, Fetched, Layout, Mma, Operand, Striped
from attn_dialect.gpu.matmuls import BaseMmaOp, MmaOp
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK, Addend, Padded, Shared, Swizzled, Vector
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.passes.layouts import store_widths
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows
from attn_passes.backends.gpu.passes.rewrites.addends import is_one_run
from attn_passes.backends.gpu.passes.rewrites.gathers import gather_width
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import INSTRUCTIONS, WIDENING

_WGMMA_K = 16
_MOST_BOX_ROWS = 256


def verify_for_target(kernel: KernelOp, target: Target) -> None:
    for op in kernel.walk():
        try:
            _verify(op, kernel, target)
        except VerifyException as error:
            raise OpError(op, str(error)) from None


def _verify(op: Operation, kernel: KernelOp, target: Target) -> None:
    threads = getattr(op.attributes.get("threads"), "data", None)
    for encoding in (*map(encoding_of, op.result_types), threads):
        if isinstance(encoding, Layout | Operand):
            require(encoding.warp_size == target.warp, f"needs layouts with warp_size = {target.warp}")
    if isinstance(op, KernelOp):
        require(target.warp * op.number("warps") <= 1024, "has over 1024 threads")
        is_persistent = any(isinstance(inner, TileSchedulerOp) for inner in op.body.block.ops)
        require(not (is_persistent and op.tile_per_thread), "has a tile scheduler, and so no tile_per_thread")
        has_tiles = any(encoding_of(type_) for inner in op.body.walk() for type_ in inner.result_types)
        require(not (has_tiles and op.tile_per_thread), "has tiles, and so no tile_per_thread")
        is_cooperative = is_persistent or op.cluster is not None or any(map(_needs_whole_cta, op.body.walk()))
        require(not (is_cooperative and op.tile_per_warp), "has warps that work together, and so no tile_per_warp")
        require(op.cluster is None or target.backend == "hopper", f"has a cluster, which {target.name} lacks")
    elif isinstance(op, SpecializeOp):
        require(target.backend == "hopper", f"is not supported inside a kernel for {target.name}")
    elif isinstance(op, MmaOp) and op.instruction.data != "WGMMA":
        _verify_mma(op, target)
    elif isinstance(op, BaseMmaOp):
        require(target.backend == "hopper", f"is a wgmma, which {target.name} lacks")
        _verify_wgmma(op)
    elif isinstance(op, TensorMapOp):
        shared = encoding_as(Swizzled, op.tile)
        require(shared.pack == op.pack_size and shared.split == 1, "needs a tile with its own pack, and no split")
        require(shared.rows <= _MOST_BOX_ROWS, f"copies at most {_MOST_BOX_ROWS} rows")
    elif isinstance(op, LoadOp | StoreOp) and VECTOR in op.attributes:
        _verify_vector_width(op)
    elif isinstance(op, GatherOp) and VECTOR in op.attributes:
        require(op.attributes[VECTOR] == IntegerAttr(gather_width(op), i64), f"{VECTOR} must be {gather_width(op)}")
    if isinstance(op, TileReadOp):
        _verify_alignment(op)
    if isinstance(op, FetchOp | DepositOp) or (isinstance(op, CopyOp) and _is_padded(op.into.type)):
        _verify_padded_copy(op, kernel)


def _needs_whole_cta(op: Operation) -> bool:
    return isinstance(op, BaseBufferOp | LoadSharedOp | BarrierOp | SpecializeOp)


def _is_padded(tile: Attribute) -> bool:
    return isinstance(encoding_of(tile), Padded)


def _verify_mma(op: MmaOp, target: Target) -> None:
    known = {instruction.name: instruction for instruction in (*INSTRUCTIONS[target.warp_family], WIDENING)}
    if target.backend == "amd" or target.is_portable:
        del known[WIDENING.name]
    require(op.instruction.data in known, f"asks for {op.instruction}, but {target.name} has {', '.join(known)}")
    instruction, layout, k_run = known[op.instruction.data], encoding_as(Mma, op.product), op.number("k_run")
    require(layout.warp_rows % instruction.rows == 0, f"needs warp_rows in multiples of {instruction.rows}")
    is_whole = k_run.bit_count() == 1 and k_run * bytes_of(op.ins[0].type) >= 4
    require(is_whole, "needs a k_run that is a power of 2, of 4 bytes or more")
    k, columns = instruction.padded_k(op.reduction, k_run), instruction.padded_columns(op.columns)
    rows = layout.warps * layout.warp_rows
    shapes = (k, rows) if op.transpose_lhs else (rows, k), (columns, k) if op.transpose_rhs else (k, columns)
    for tile, (rows, columns) in zip(op.ins, shapes, strict=True):
        if is_shared(tile):
            require_encoding(tile.type, Padded)
            shared = encoding_as(Padded, tile.type)
            require(shared.rows >= rows and shared.columns >= columns, f"needs a tile padded to {rows}x{columns}")
        else:
            require(encoding_as(Operand, tile.type).columns == k, f"needs an operand with columns = {k}")


def _verify_wgmma(op: BaseMmaOp) -> None:
    lhs, rhs = (tile.type for tile in op.ins)
    require_encoding(lhs, Operand, Swizzled)
    require_encoding(rhs, Swizzled)
    first, second, layout = encoding_of(lhs), encoding_as(Swizzled, rhs), encoding_as(Mma, op.product)
    require(second.rows % _WGMMA_K == 0 and second.ctas == 1, f"needs all its second tile, in {_WGMMA_K}s of rows")
    if isinstance(first, Operand):
        k = round_up(shape_of(lhs)[1], _WGMMA_K)
        require((first.columns, first.k_run) == (k, 2), f"needs an operand with columns = {k} and k_run = 2")
    elif isinstance(first, Swizzled) and op.transpose_lhs:
        is_whole = first.rows % _WGMMA_K == 0 and shape_of(lhs)[1] == layout.warps * layout.warp_rows
        require(is_whole, f"needs a panel of its first tile for each warpgroup, in {_WGMMA_K}s of rows")
    elif isinstance(first, Swizzled):
        rows = layout.warps * layout.warp_rows
        require((first.rows, first.ctas) == (rows, layout.ctas), f"needs {rows} rows of its first tile in each CTA")


def _verify_vector_width(op: LoadOp | StoreOp) -> None:
    if isinstance(op, StoreOp):
        widths = store_widths(op)
    else:
        layout, shape = encoding_of(op.result.type), shape_of(op.result.type)
        run = layout.run if isinstance(layout, Layout) and len(shape) == 2 else 1
        run_bytes = run * bytes_of(op.result.type)
        fits = run > 1 and run_bytes >= 4 and has_aligned_rows(op, op.source, shape[1], run_bytes)
        widths = [1, run] if fits else [1]
    width, choices = op.attributes[VECTOR], " or ".join(map(str, widths))
    require(isinstance(width, IntegerAttr) and width.value.data in widths, f"{VECTOR} must be {choices}")


def _verify_alignment(op: TileReadOp) -> None:
    tile = op.shaped_like()
    is_by_tma = isinstance(op, LoadSharedOp) and op.engine.data == "tma"
    require(bool(op.row_axes) or not is_by_tma, "needs rows to be loaded by TMA")
    if op.aligned and not is_by_tma:
        is_aligned = len(shape_of(tile)) == 2 and has_aligned_rows(op, op.source, shape_of(tile)[1], CHUNK)
        require(is_aligned, "cannot be aligned: its rows are not whole 16 bytes")
    if isinstance(addend := encoding_of(tile), Addend):
        is_bulk_copy = is_by_tma or (isinstance(op, CopyOp) and bool(op.asynchronous))
        require(is_bulk_copy and is_one_run(op), "must load an addend asynchronously, from adjacent rows of 8 bf16")
        require(shape_of(tile)[0] <= addend.rows, f"has room for only {addend.rows} rows of its addend")
        return
    is_asynchronous = op.engine.data != "registers" if isinstance(op, LoadSharedOp) else "asynchronous" in op.attributes
    if is_asynchronous and not isinstance(encoding_of(tile), Vector):
        is_as_stored = element_of(tile) == element_of(op.source.type) and encoding_as(Shared, tile).split == 1
        require(
            (op.aligned or is_by_tma) and is_as_stored,
            "must be aligned and convert nothing, unless it goes through registers",
        )


def _verify_padded_copy(op: FetchOp | DepositOp | CopyOp, kernel: KernelOp) -> None:
    tile = op.tile if isinstance(op, FetchOp) else op.into.type
    layout, shared = op.threads and op.threads.data, encoding_as(Padded, tile)
    kinds = (Blocked, Striped) if isinstance(op, CopyOp) else Blocked
    require(isinstance(layout, kinds) and layout.run == layout.lane_stride == 1, "needs its threads blocked, run = 1")
    assert isinstance(layout, Blocked | Striped)
    chunks, spare = divmod(shared.columns * bytes_of(tile), CHUNK)
    require(not spare, "needs a padded tile with rows of whole 16 bytes")
    if isinstance(op, FetchOp):
        pieces = len(layout.row_offsets(shared.rows)) * len(layout.column_offsets(chunks))
        elements = pieces * CHUNK // bytes_of(tile)
        require(encoding_as(Fetched, op.result.type).elements == elements, f"gives each thread {elements} elements")
    elif isinstance(op, DepositOp):
        fetches = (inner for inner in kernel.walk() if isinstance(inner, FetchOp))
        alike = {(fetch.tile, fetch.threads) for fetch in fetches if fetch.result.type == op.fetched.type}
        require((tile, op.threads) in alike, "must have the tile and the threads of its attn_gpu.fetch")
