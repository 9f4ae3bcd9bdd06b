"""cp.async into padded tiles."""

from attn_dialect.base import OpError
from attn_dialect.gpu.copies import CommitGroupOp, CopyOp, WaitGroupOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.layouts import Blocked, Striped
from attn_dialect.gpu.shared import CHUNK, Padded
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.padded_copies import start_copy
from attn_passes.backends.gpu.sm80 import ptx


def copy_padded(emitter: Emitter, op: CopyOp) -> None:
    has_threads = isinstance(op.layout, Blocked | Striped)
    if not (op.asynchronous and isinstance(encoding_of(op.into.type), Padded) and has_threads):
        raise OpError(op, "on this target must be asynchronous, into a padded tile, with threads blocked or striped")
    copy, access = start_copy(emitter, op, op.into.type)
    for piece, row, is_live, column in copy.sources(access):
        with copy.if_inside(piece):
            source = emit.advance(emit.advance(row, copy.thread.first_column() * CHUNK), piece.chunk * CHUNK)
            exists = is_live & (column < shape_of(op.into.type)[1])
            ptx.copy_chunk(ptx.shared_address(copy.destination(op.into, piece)), source, exists)


def _commit_group(emitter: Emitter, op: CommitGroupOp) -> None:
    ptx.asm("cp.async.commit_group;")


def _wait_group(emitter: Emitter, op: WaitGroupOp) -> None:
    ptx.asm(f"cp.async.wait_group {op.number('in_flight')};")


LOWERINGS: dict[str, Lowering] = {
    CopyOp.name: copy_padded,
    CommitGroupOp.name: _commit_group,
    WaitGroupOp.name: _wait_group,
}
