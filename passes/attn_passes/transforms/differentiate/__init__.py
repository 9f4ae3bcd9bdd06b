"""--attn-differentiate"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType, f32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from attn_dialect.attn.attention import SAVED, AttentionOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, is_float
from attn_passes.build.control import function
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.values import Val
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.differentiate.ops import backward_of, saved_dims, saving_forward
from attn_passes.transforms.differentiate.routes import Route, reads_of, route_from, route_to


@dataclass(frozen=True)
class Differentiate(ModulePass):
    """Replaces each function @f around one attn.attention with @f_forward and @f_backward.

    @f_forward also returns the softmax's max and sum. @f_backward takes the arguments of @f, then the output, max and
    sum, then a gradient for each result of @f. It returns a gradient for each argument that `wrt` numbers, as in
    `wrt=0:1:2`; by default, for each float tensor that is read. `only=forward` or `only=backward` keeps just that
    function, under the name @f.
    """

    name = "attn-differentiate"

    wrt: str = ""
    only: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.only not in ("", "forward", "backward"):
            raise ValueError(f"only must be forward or backward, got '{self.only}'")
        for attention in [it for it in op.walk() if isinstance(it, AttentionOp) and SAVED[0] not in it.operand_names()]:
            primal = _Primal(attention)
            with before(primal.function):
                if self.only != "backward":
                    primal.build_forward("" if self.only else "_forward")
                if self.only != "forward":
                    primal.build_backward("" if self.only else "_backward", primal.numbers(self.wrt))
            Rewriter.erase_op(primal.function)
        tidy(op)


class _Primal:
    """The function to differentiate."""

    def __init__(self, op: AttentionOp) -> None:
        parent = op.parent_op()
        if parent is None or name_of(parent) not in ("func.func", "util.func") or len(parent.regions[0].blocks) != 1:
            raise OpError(op, "must be directly inside a function of one block to be differentiated")
        if sum(isinstance(it, AttentionOp) for it in parent.walk()) > 1:
            raise OpError(parent, "must hold just one attention to be differentiated")
        self.op, self.function, self.block = op, parent, parent.regions[0].block
        symbol = (parent.attributes | parent.properties)["sym_name"]
        assert isinstance(symbol, StringAttr) and self.block.last_op is not None
        self.name, self.end = symbol.data, self.block.last_op
        self.returned = [route_from(op, result, self.end).name for result in self.end.operands]
        if self.returned.count("output") != 1 or self.returned.count("lse") > 1:
            raise OpError(self.end, "must return the attention's output once, and its LSE at most once")

    def numbers(self, wrt: str) -> list[int]:
        tensors = [it for it in self.block.args if isinstance(it.type, TensorType) and is_float(it.type)]
        if not wrt:
            return [it.index for it in tensors if reads_of(it, self.op)]
        known, parts = [str(it.index) for it in tensors], wrt.split(":")
        if not set(parts) <= set(known) or len(set(parts)) < len(parts):
            raise OpError(self.function, f"has float tensors as arguments {', '.join(known)}, but wrt is {wrt}")
        return list(map(int, parts))

    def _copy(self, arguments: Sequence[Val]) -> tuple[AttentionOp, list[Route]]:
        """Copies the function's body. Returns its attention, and the route to each result."""
        values: dict[SSAValue, SSAValue] = {}
        for old, new in zip(self.block.args, arguments, strict=False):
            values[old], new.ssa.name_hint = new.ssa, old.name_hint
        copies: dict[Operation, Operation] = {}
        for op in list(self.block.ops)[:-1]:
            copies[op] = insert(op.clone(values))
            copies[op].location = op.location
        attention = copies[self.op]
        assert isinstance(attention, AttentionOp)
        return attention, [route_from(attention, values[it], self.end) for it in self.end.operands]

    def build_forward(self, suffix: str) -> None:
        def body(*arguments: Val) -> list[Val]:
            attention, routes = self._copy(arguments)
            with before(attention):
                saving = saving_forward(attention)
            new: dict[SSAValue, SSAValue] = dict(zip(attention.results, saving.results, strict=False))
            results = [new.get(route.end, route.end) for route in routes]
            replace(attention, list(new.values()))
            return [*map(Val, results), Val(saving.results[2]).named("max"), Val(saving.results[3]).named("sum")]

        function(self.name + suffix, self.block.arg_types, body)

    def build_backward(self, suffix: str, wrt: Sequence[int]) -> None:
        results, count = self.end.operand_types, len(self.block.args)
        sizes = [self.op.static_size(dim) for dim in saved_dims(self.op)]
        saved: Attribute = TensorType(f32, [DYNAMIC if size is None else size for size in sizes])

        def body(*arguments: Val) -> list[Val]:
            attention, routes = self._copy(arguments)
            wanted = [route_to(attention, arguments[number].ssa) for number in wrt]
            output, maximum, total, *incoming = arguments[count:]
            given = dict(zip(SAVED, (maximum.named("max").ssa, total.named("sum").ssa), strict=True))
            given["output"] = routes[self.returned.index("output")].back(output.named("output").ssa)
            for route, gradient in zip(routes, incoming, strict=True):
                given[f"{route.name}_gradient"] = route.back(gradient.named(f"d_{route.name}").ssa)
            names, captured = [it.name for it in wanted if it.name], [it.end for it in wanted if not it.name]
            backward = backward_of(attention, given, names, captured)
            gradients = dict(zip(backward.differentiated(), backward.results, strict=True))
            return [Val(route.back(gradients[route.end])) for route in wanted]

        types = [*self.block.arg_types, results[self.returned.index("output")], saved, saved, *results]
        function(self.name + suffix, types, body)
