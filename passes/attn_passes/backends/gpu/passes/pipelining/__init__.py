"""Software pipelining: copies and matmuls become asynchronous, with the barriers and waits that this takes."""

from attn_dialect.base import OpError
from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import KernelOp, RoleOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.shared import Padded
from attn_passes.backends.gpu.passes.pipelining.copies import pipeline_copies
from attn_passes.backends.gpu.passes.pipelining.loads import launch_early, unroll_loops
from attn_passes.backends.gpu.passes.pipelining.wgmma import pipeline_consumer
from attn_passes.backends.gpu.passes.rewrites.stores import insert_tma_stores
from attn_passes.targets import Target


def pipeline(kernel: KernelOp, target: Target) -> None:
    roles = [op for op in kernel.walk() if isinstance(op, RoleOp)]
    if roles:
        for consumer in [role for role in roles if any(isinstance(op, MmaOp) for op in role.walk())]:
            pipeline_consumer(consumer)
        insert_tma_stores(kernel, target)
        return
    copies = [op for op in kernel.walk() if isinstance(op, LoadSharedOp)]
    for copy in copies:
        if not isinstance(encoding_of(copy.result.type), Padded):
            raise OpError(copy, "must give a padded tile in a kernel without warp roles")
    if kernel.direct and not target.family:
        launch_early(kernel, warms_up=not copies)
    if copies:
        pipeline_copies(kernel, target)
    else:
        unroll_loops(kernel)
