"""How a kernel with matmuls divides its threads, registers and shared memory."""

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.sm80.ptx import WARP, WARPGROUP
from attn_passes.backends.gpu.sm90.budget import CONTROL_BYTES, consumer_registers, even_registers, shared_bytes_each
from attn_passes.backends.gpu.sm90.header import Header
from attn_passes.backends.gpu.sm90.lines import Lines, find_lines
from attn_passes.backends.gpu.sm90.streams import Engine, find_streams
from attn_passes.backends.kernel import Convention, Kernel
from attn_passes.targets import Target

CONSUMER_ROWS = 64
_MOST_CONSUMERS = 4
_MOST_COLUMNS = 256
_MOST_STAGES = 8
_MOST_LINE_STAGES = 4


class Organisation:
    """One producer warpgroup fills rings of shared memory. Each consumer warpgroup computes 64 rows of every tile."""

    def __init__(self, kernel: Kernel, target: Target, convention: Convention) -> None:
        grid, tuning = kernel.grid, Tuning.of(kernel.grid)
        matmuls = [op for op in grid.walk() if isinstance(op, MatmulOp)]
        self.rows, self.cluster = shape_of(matmuls[0].result.type)[0], tuning.cluster or 1
        for matmul in matmuls:
            rows, columns = shape_of(matmul.result.type)
            if rows != self.rows or columns > _MOST_COLUMNS:
                expected = f"{self.rows} rows, like the first matmul, and at most {_MOST_COLUMNS} columns"
                raise OpError(matmul, f"gives {rows}×{columns}; {target.name} needs {expected}")
        if self.cluster not in (1, 2, 4) or (self.cluster > 1 and self.rows % (CONSUMER_ROWS * self.cluster)):
            raise OpError(
                grid, f"has cluster = {self.cluster}; it must be 1, 2 or 4, with 64 times as many rows or more"
            )
        self.consumers = -(-self.rows // (CONSUMER_ROWS * self.cluster))
        warps = self.consumers * WARPGROUP // WARP
        if self.consumers > _MOST_CONSUMERS:
            most = _MOST_CONSUMERS * CONSUMER_ROWS * self.cluster
            raise OpError(grid, f"has tiles of {self.rows} rows; {target.name} holds at most {most}")
        if tuning.warps not in (None, warps):
            raise OpError(
                grid, f"has warps = {tuning.warps}, but tiles of {self.rows} rows take {warps} on {target.name}"
            )
        self.threads = WARPGROUP * (1 + self.consumers)
        self.streams = find_streams(grid, self.consumers * CONSUMER_ROWS, self.cluster, convention.direct)
        self.lines, self.header = find_lines(kernel, self.streams), Header(kernel)
        self.residents = 2 if self._runs_in_pairs(tuning, target) else 1
        """Workgroups on a multiprocessor."""
        limit = shared_bytes_each(target.shared_bytes, self.residents)
        self.shared_bytes = self._allocate(tuning.stages, limit)
        if self.shared_bytes > target.shared_bytes:
            tiles = ", ".join(f"{it.stages} × {it.stage_bytes}" for it in self.streams.values())
            needs = f"needs {self.shared_bytes} bytes of shared memory ({tiles})"
            raise OpError(grid, f"{needs}, but {target.name} has {target.shared_bytes}")
        if self.lines:
            self._place_lines(self.lines, limit)

    def _runs_in_pairs(self, tuning: Tuning, target: Target) -> bool:
        """Two workgroups of one consumer overlap their work as two consumers of one workgroup would."""
        half = shared_bytes_each(target.shared_bytes, 2)
        is_wanted = self.consumers == 1 and (tuning.workers or 0) >= 2 * target.workers
        return is_wanted and self._allocate(tuning.stages or 2, half) <= half

    def _place_lines(self, lines: Lines, limit: int) -> None:
        """In the memory that is left. Without any, the consumers load them."""
        lines.offset = self.shared_bytes
        lines.stages = min((limit - lines.offset) // lines.stage_bytes, _MOST_LINE_STAGES)
        self.shared_bytes += lines.stages * lines.stage_bytes
        self.lines = lines if lines.stages else None

    def _allocate(self, stages: int | None, limit: int) -> int:
        """Tiles loaded in a loop get `stages` buffers, by default as many as fit. The others get two if they fit."""

        def place(inner: int, outer: int) -> int:
            end = CONTROL_BYTES
            for stream in self.streams.values():
                stream.stages, stream.offset = inner if stream.is_in_loop else outer, end
                end += stream.stages * stream.stage_bytes
            return end

        choices = [(inner, outer) for inner in ([stages] if stages else (2, 1)) for outer in (2, 1)]
        inner, outer = next((choice for choice in choices if place(*choice) <= limit), choices[-1])
        for_lines = 2 * self.lines.stage_bytes if self.lines else 0
        while stages is None and inner < _MOST_STAGES and place(inner + 1, outer) + for_lines <= limit:
            inner += 1
        return place(inner, outer)

    @property
    def supplied(self) -> list[LoadOp]:
        """The loads that the producer does."""
        return [*(it.load for it in self.streams.values()), *(self.lines.loads if self.lines else ())]

    @property
    def moves_registers(self) -> bool:
        """From the producer to the consumers. A lone consumer has all that a thread can have from the start."""
        return self.consumers * self.residents > 1

    @property
    def consumer_registers(self) -> int:
        engines = {stream.engine for stream in self.streams.values()}
        copies, converts = Engine.ASYNC_COPY in engines, Engine.REGISTERS in engines
        return consumer_registers(self.consumers, copies, converts, self.residents)

    @property
    def producer_registers(self) -> int:
        total = even_registers(self.consumers, self.residents) * (1 + self.consumers)
        return total - self.consumer_registers * self.consumers
