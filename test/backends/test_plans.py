"""What a launch plan cannot do on the host."""

import pytest
from xdsl.dialects.builtin import ModuleOp, TensorType, i32

import attnc
from attn_dialect.attn.config import Tuning
from attn_dialect.base import OpError
from attn_dialect.types import DYNAMIC
from attn_passes.backends.direct import can_launch_directly
from attn_passes.build.control import function
from attn_passes.build.insertion import inside
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val, compare, elementwise
from attnc._runtime.compiler import products
from attnc.compiled import job_for


@pytest.mark.parametrize("name", ["arith.extui", "arith.extsi"])
def test_host_arithmetic_that_a_plan_lacks_is_named(name, monkeypatch):
    def body(tensor):
        number = elementwise(name, compare("lt", size_of(tensor.ssa, 0), 7), to=i32)
        op = grid(1, [empty([1], i32)], Tuning(), lambda item, out: Access([item]).store(number, out))
        return map(Val, op.results)

    module = ModuleOp([])
    with inside(module.body.block):
        function("main", [TensorType(i32, [DYNAMIC])], body)
    assert not can_launch_directly(module)
    monkeypatch.setattr(products, "build", lambda variant: module)
    with pytest.raises(OpError, match=f"'{name}' op runs on the host, and a launch plan has no step for it"):
        products.produce(job_for(attnc.Attention(8), "cpu", None, None)[0], lambda *_: None)
