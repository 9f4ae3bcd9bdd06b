"""What a kernel takes from the host."""

from xdsl.dialects.builtin import ModuleOp, TensorType, i32

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import GridOp
from attn_dialect.types import DYNAMIC
from attn_passes.backends.kernel import outline
from attn_passes.build.control import function
from attn_passes.build.insertion import inside
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val


def test_a_size_that_is_reached_in_very_many_ways_is_passed_once():
    def body(tensor):
        size = size_of(tensor.ssa, 0)
        for _ in range(64):
            size = size + size
        return map(Val, grid(1, [empty([1], i32)], Tuning(), lambda item, out: Access([item]).store(size, out)).results)

    module = ModuleOp([])
    with inside(module.body.block):
        function("main", [TensorType(i32, [DYNAMIC])], body)
    [op] = [op for op in module.walk() if isinstance(op, GridOp)]
    kernel = outline(op, "kernel")
    assert len(kernel.scalars) == 2 and not kernel.prelude
