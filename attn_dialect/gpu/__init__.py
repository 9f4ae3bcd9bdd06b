"""The `attn_gpu` dialect: a kernel with its layouts, warp roles, pipelines and shared memory spelled out."""

from xdsl.ir import Dialect

from attn_dialect.base import AttnOp
from attn_dialect.gpu import buffers, copies, handoffs, kernel, layouts, matmuls, matrices, panels, registers, shared
from attn_dialect.gpu.base import HandleType
from attn_dialect.gpu.encodings import attribute_class

OPS: list[type[AttnOp]] = [
    op
    for module in (kernel, buffers, copies, handoffs, matmuls, matrices, panels, registers)
    for op in vars(module).values()
    if isinstance(op, type) and op.__module__ == module.__name__ and "name" in vars(op)
]
_ENCODINGS = (
    layouts.Mma,
    layouts.Blocked,
    layouts.Striped,
    layouts.Operand,
    layouts.Fetched,
    shared.Swizzled,
    shared.Padded,
    shared.Vector,
    shared.Addend,
    shared.PerThread,
)

AttnGpu = Dialect("attn_gpu", list(OPS), [*map(attribute_class, _ENCODINGS), HandleType])
