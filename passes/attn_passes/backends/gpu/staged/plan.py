"""How a kernel divides its rows among warps, and its shared memory among tiles."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import GridOp, LoadOp, MatmulOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.formats import FORMATS, Format
from attn_passes.backends.gpu.lanes import round_up
from attn_passes.backends.gpu.matmuls import MatmulLoad, matmul_loads
from attn_passes.backends.gpu.memory import CHUNK, has_aligned_rows
from attn_passes.backends.gpu.staged.products import Product, candidates, product_of
from attn_passes.targets import Target

_MOST_THREADS = 1024


def row_pitch(row_bytes: int) -> int:
    """An odd number of chunks, so that the same chunk of eight successive rows lies in eight different banks."""
    return (-(-row_bytes // CHUNK) | 1) * CHUNK


@dataclass
class Stream:
    """The successive tiles of one attn.load, in shared memory: row after row, then plane after plane."""

    load: LoadOp
    format: Format
    rows: int
    columns: int
    """Both with padding, which is filled with zeros."""
    is_asynchronous: bool = False
    """It goes straight from global to shared memory, rather than through registers."""
    stages: int = 1
    offset: int = 0

    @property
    def pitch(self) -> int:
        return row_pitch(self.columns * self.format.size)

    @property
    def plane_bytes(self) -> int:
        return self.rows * self.pitch

    @property
    def stage_bytes(self) -> int:
        return self.format.planes * self.plane_bytes


def is_aligned(load: LoadOp, format_: Format) -> bool:
    """Whether the kernel relies on a unit stride between columns and on rows that start at multiples of 16 bytes."""
    columns = shape_of(load.result.type)[1]
    return has_aligned_rows(load, load.source, columns, CHUNK) and columns * format_.size % CHUNK == 0


class Plan:
    """Each warp computes `warp_rows` rows of every tile."""

    def __init__(self, grid: GridOp, target: Target) -> None:
        self.grid, self.target, self.tuning = grid, target, Tuning.of(grid)
        if self.tuning.cluster not in (None, 1):
            raise OpError(grid, f"has cluster = {self.tuning.cluster}, but {target.name} has no clusters")
        if (self.tuning.stages or 1) > 2 and target.is_portable:
            raise OpError(
                grid, f"has stages = {self.tuning.stages}; {target.name} loads one tile ahead, so takes 1 or 2"
            )
        self._divide_rows([op for op in grid.walk() if isinstance(op, MatmulOp)])
        self.loads = matmul_loads(grid)
        holdable = [it for it in self.loads if it.is_lhs and self._can_be_held(it)]
        # ldmatrix makes shared memory the cheaper place for a first tile, as long as there is room.
        for held in (holdable,) if target.is_portable else ([], holdable):
            self.held: dict[SSAValue, Product] = {it.load.result: self.products[it.matmuls[0]] for it in held}
            """The first tiles that go straight to registers."""
            self.streams: dict[SSAValue, Stream] = {
                it.load.result: self._stream(it) for it in self.loads if it not in held
            }
            for stages in (self.tuning.stages,) if self.tuning.stages else (2, 1):
                self.shared_bytes = self._allocate(stages)
                if self.shared_bytes <= target.shared_bytes:
                    return
        tiles = ", ".join(f"{it.stages} × {it.stage_bytes}" for it in self.streams.values())
        needs = f"needs {self.shared_bytes} bytes of shared memory ({tiles})"
        raise OpError(grid, f"{needs}, but {target.name} has {target.shared_bytes}")

    def _divide_rows(self, matmuls: list[MatmulOp]) -> None:
        target, self.rows = self.target, shape_of(matmuls[0].result.type)[0]
        for matmul in matmuls:
            if (rows := shape_of(matmul.result.type)[0]) != self.rows:
                raise OpError(matmul, f"gives {rows} rows; {target.name} needs {self.rows}, like the first matmul")
        options = {op: candidates(op, target) for op in matmuls}
        least = max(min(it.rows for it in choices) for choices in options.values())
        self.warps = self.tuning.warps or max(min(-(-self.rows // least), 4), -(-self.rows // 32))
        self.warp_rows, self.threads = round_up(-(-self.rows // self.warps), least), self.warps * target.warp
        if self.threads > _MOST_THREADS:
            raise OpError(
                self.grid, f"has {self.warps} warps; {target.name} runs at most {_MOST_THREADS // target.warp}"
            )
        # What is left open follows what was asked for, since a change of layout between matmuls costs shuffles.
        tallest = min(max(it.rows for it in choices if self.warp_rows % it.rows == 0) for choices in options.values())
        self.products: dict[MatmulOp, Product] = {}
        for op, choices in options.items():
            instruction = next((it for it in choices if it.rows == tallest), choices[0])
            self.products[op] = product_of(op, instruction, has_free_order=target.is_portable)

    def _can_be_held(self, use: MatmulLoad) -> bool:
        forms = {(self.products[it].instruction, self.products[it].order) for it in use.matmuls}
        return len(forms) == 1 and self.products[use.matmuls[0]].order.run * bytes_of(use.load.result.type) >= 4

    def _stream(self, use: MatmulLoad) -> Stream:
        load, products = use.load, [self.products[it] for it in use.matmuls]
        format_ = products[0].format
        if any(it.format != format_ for it in products) or (use.is_lhs and self.target.is_portable):
            raise OpError(load, "feeds matmuls that use different instructions; load it once for each")
        if use.is_lhs:
            shapes = [(self.warps * self.warp_rows, it.depth) for it in products]
        else:
            shapes = [(it.width, it.depth) if it.op.transpose_rhs else (it.depth, it.width) for it in products]
        rows, columns = map(max, zip(*shapes, strict=True))
        is_as_stored = format_ == FORMATS.get(str(element_of(load.result.type))) and is_aligned(load, format_)
        return Stream(load, format_, rows, columns, is_asynchronous=is_as_stored and not self.target.is_portable)

    def _allocate(self, stages: int) -> int:
        end = 0
        for stream in self.streams.values():
            most = 1 if name_of(stream.load.parent_op()) != "scf.for" else stages if stream.is_asynchronous else 2
            stream.stages, stream.offset = min(stages, most), end
            end += stream.stages * stream.stage_bytes
        return end

    def aligned_sources(self) -> list[SSAValue]:
        return [it.load.source for it in self.loads if is_aligned(it.load, self.products[it.matmuls[0]].format)]
