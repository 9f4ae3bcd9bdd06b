"""Applies one op of a region's scalar code to other operands: scalars, or tiles of any shapes that broadcast."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation

from attn_dialect.base import name_of
from attn_passes.build.insertion import insert, upstream
from attn_passes.build.tiles import read
from attn_passes.build.values import Val, broadcast, cast, common_shape, constant_of, select, shaped

_DIVISIONS = {f"arith.{name}{sign}i" for name in ("div", "rem", "ceildiv", "floordiv") for sign in "su"}


def lifted(op: Operation, operands: Sequence[Val], **properties: Attribute) -> list[Val]:
    name, operands = name_of(op), list(operands)
    if name == "tensor.extract":
        return [read(operands[0].ssa, operands[1:])]
    if name == "tensor.dim" or not operands:
        return list(map(Val, insert(op.clone({o: v.ssa for o, v in zip(op.operands, operands, strict=True)})).results))
    if name == "arith.index_cast":
        return [cast(operands[0], op.results[0].type)]
    if name in _DIVISIONS and not constant_of(operands[1].ssa):
        # The code also runs on a tile's dead rows and columns, where a zero divisor would trap.
        operands[1] = select((operands[1] < 0) | (operands[1] > 0), operands[1], 1)
    common = common_shape(operands)
    results = [shaped(result.type, common) for result in op.results]
    new = upstream(name, [broadcast(it, common).ssa for it in operands], results, (), **(op.properties | properties))
    new.location = op.location
    return list(map(Val, new.results))
