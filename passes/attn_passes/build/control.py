"""Loops, branches and functions."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import FunctionType, StringAttr, i32
from xdsl.ir import Attribute, Block, Operation, Region

from attn_dialect.attn.regions import YieldOp
from attn_passes.build.insertion import insert, inside, upstream
from attn_passes.build.values import Int, Val, value_of

Body = Callable[..., Sequence[Val]]


def _block(types: Sequence[Attribute], body: Body, terminator: str) -> tuple[Region, list[Attribute]]:
    block = Block(arg_types=types)
    with inside(block):
        values = [value.ssa for value in body(*map(Val, block.args))]
        if terminator == YieldOp.name:
            insert(YieldOp.of(values=values))
        else:
            upstream(terminator, values)
    return Region(block), [value.type for value in values]


def attn_region(types: Sequence[Attribute], body: Body) -> Region:
    """A region of an `attn` op, which yields what `body` returns for its arguments."""
    return _block(types, body, YieldOp.name)[0]


def loop(start: Int, stop: Int, carried: Sequence[Val], body: Body) -> list[Val]:
    """`carried = body(i, *carried)` for each i from `start` up to `stop`."""
    operands = [*map(value_of, (start, stop, 1)), *carried]
    region, types = _block([i32, *(value.type for value in carried)], body, "scf.yield")
    return list(map(Val, upstream("scf.for", [value.ssa for value in operands], types, [region]).results))


def branch(condition: Val, then: Body, otherwise: Sequence[Val] = ()) -> list[Val]:
    """What `then()` returns if the scalar `condition` holds, else `otherwise`."""
    taken, types = _block([], then, "scf.yield")
    skipped, _ = _block([], lambda: otherwise, "scf.yield")
    return list(map(Val, upstream("scf.if", [condition.ssa], types, [taken, skipped]).results))


def function(name: str, types: Sequence[Attribute], body: Body) -> Operation:
    region, results = _block(types, body, "func.return")
    signature = FunctionType.from_lists(types, results)
    return upstream("func.func", regions=[region], sym_name=StringAttr(name), function_type=signature)
