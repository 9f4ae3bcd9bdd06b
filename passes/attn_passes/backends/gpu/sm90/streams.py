"""The tiles that matmuls read from shared memory, and where they lie in it."""

from dataclasses import dataclass
from enum import Enum, auto

from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import GridOp, LoadOp
from attn_dialect.types import bytes_of, element_of, shape_of, tile_shape
from attn_passes.backends.gpu.formats import FORMATS, Format, format_of
from attn_passes.backends.gpu.lanes import round_up
from attn_passes.backends.gpu.matmuls import matmul_loads
from attn_passes.backends.gpu.memory import CHUNK, has_adjacent_columns, has_aligned_rows, is_argument

PANEL = 128
"""Bytes in a row of a panel. A tile lies panel after panel, with chunk c of row r at place c ^ (r % 8)."""
STEP = 32
"""Bytes of the reduction that one matrix instruction takes."""
_MOST_BOX_ROWS = 256
_SECTOR = 32


class Engine(Enum):
    TMA = auto()
    ASYNC_COPY = auto()
    """Threads address the rows, and cp.async moves chunks."""
    REGISTERS = auto()
    """Threads load, convert and store."""


@dataclass
class Stream:
    """The successive tiles of one attn.load."""

    load: LoadOp
    format: Format
    rows: int
    """That one workgroup holds, padding included."""
    is_divided: bool
    """Each workgroup of a cluster holds its own rows of the tile, rather than all of them."""
    engine: Engine = Engine.REGISTERS
    is_aligned: bool = False
    """The kernel relies on a unit stride between columns and on rows that start at multiples of 16 bytes."""
    is_read_once: bool = False
    """It is loaded in a loop, and no other workgroup will want these bytes."""
    stages: int = 1
    offset: int = 0

    @property
    def columns(self) -> int:
        return tile_shape(self.load.result.type)[1]

    @property
    def row_bytes(self) -> int:
        return self.columns * self.format.size

    @property
    def panels(self) -> int:
        return -(-self.row_bytes // PANEL)

    @property
    def panel_bytes(self) -> int:
        return round_up(round_up(self.rows, self.load.pack_size), 8) * PANEL

    @property
    def plane_bytes(self) -> int:
        return self.panels * self.panel_bytes

    @property
    def stage_bytes(self) -> int:
        return self.format.planes * self.plane_bytes

    @property
    def is_prefetched(self) -> bool:
        return self.is_read_once and self.is_aligned and self.engine is Engine.REGISTERS

    @property
    def is_in_loop(self) -> bool:
        return not isinstance(self.load.parent_op(), GridOp)


def find_streams(grid: GridOp, own_rows: int, cluster: int, direct: bool) -> dict[SSAValue, Stream]:
    """`own_rows` is how many rows of a matmul's result one workgroup computes."""
    streams: dict[SSAValue, Stream] = {}
    for load, (matmul, *_), is_lhs in matmul_loads(grid):
        rows = own_rows if is_lhs else round_up(shape_of(load.result.type)[0], 16)
        stream = streams[load.result] = Stream(load, format_of(matmul), rows, is_divided=is_lhs)
        stream.is_read_once = stream.is_in_loop and Tuning.of(grid).cache_kib == 0
        stream.engine, stream.is_aligned = _engine(stream, cluster, direct)
    return streams


def _engine(stream: Stream, cluster: int, direct: bool) -> tuple[Engine, bool]:
    load, source = stream.load, stream.load.source
    is_aligned = has_aligned_rows(load, source, stream.columns, CHUNK)
    if stream.format != FORMATS.get(str(element_of(source.type))):
        return Engine.REGISTERS, is_aligned and stream.columns % 8 == 0
    # The launcher pads the rows of a direct kernel's input where it must.
    is_whole = has_adjacent_columns(load, source) and shape_of(source.type)[-1] == stream.columns
    can_pad = direct and is_argument(source)
    columns_fit = (is_whole and (can_pad or is_aligned)) or (
        is_aligned and stream.columns * bytes_of(source.type) % PANEL == 0
    )
    is_box = load.row_axes and not any(shape_of(position.type) for position in load.at)
    rows_fit = stream.rows <= _MOST_BOX_ROWS and (cluster == 1 or _divides_evenly(stream, cluster))
    # TMA fetches each panel by itself, which costs a sixth of the memory's speed where rows share sectors.
    is_slower = stream.is_read_once and is_aligned and stream.panels > 1 and stream.row_bytes % _SECTOR
    if columns_fit and is_box and rows_fit and load.pack_size <= _MOST_BOX_ROWS and not is_slower:
        return Engine.TMA, True
    return (Engine.ASYNC_COPY if is_aligned else Engine.REGISTERS), is_aligned


def _divides_evenly(stream: Stream, cluster: int) -> bool:
    share = stream.rows if stream.is_divided else stream.rows // cluster
    return share % stream.load.pack_size == 0 and share % 8 == 0
