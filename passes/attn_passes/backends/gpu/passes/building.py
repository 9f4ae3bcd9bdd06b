"""Builds `attn_gpu` ops, and loops and branches over any values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from attn_dialect.attn.regions import YieldOp
from attn_dialect.attn.tiles import AccessOp, BroadcastOp
from attn_dialect.base import AttnOp, name_of
from attn_dialect.gpu.encodings import Encoding, encoding_as, encoding_of
from attn_dialect.gpu.layouts import Layout
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.slices import Renaming, Retype, end_of
from attn_passes.build.insertion import insert, inside, upstream
from attn_passes.build.values import INT_PREDICATES

OpT = TypeVar("OpT", bound=AttnOp)
Body = Callable[..., Sequence[SSAValue] | None]


def attribute_for(value: Any) -> Attribute | None:
    """True is a unit attribute, and False is none."""
    if value is None or isinstance(value, bool):
        return UnitAttr() if value else None
    if isinstance(value, int):
        return IntegerAttr(value, i64)
    return StringAttr(value) if isinstance(value, str) else value.attribute() if isinstance(value, Encoding) else value


def build(kind: type[OpT], /, *results: Attribute, **parts: Any) -> OpT:
    """Inserts an op. Each keyword names a group of operands, a region, or an attribute given as a plain value."""
    structure = {name: parts.pop(name) for name in (*kind.clause_names(), *kind.region_names()) if name in parts}
    return insert(kind.of(results, {name: attribute_for(value) for name, value in parts.items()}, **structure))


def set_attributes(op: Operation, **values: Any) -> None:
    attributes = {name: attribute_for(value) for name, value in values.items()}
    op.attributes |= {name: attribute for name, attribute in attributes.items() if attribute is not None}


def axes_of(access: AccessOp) -> dict[str, Any]:
    return {"rows": access.rows, "pack": access.pack, "columns": access.columns}


def addressing_of(load: AccessOp, renaming: Renaming | None = None) -> dict[str, Any]:
    """For `build`: what says where a load's tile lies."""
    names = ("source", "at", "live")
    return axes_of(load) | {name: [(renaming or {}).get(value, value) for value in load.clause(name)] for name in names}


def broadcast_to(type_: Attribute, source: SSAValue) -> SSAValue:
    return build(BroadcastOp, type_, source=source).result


def compare_tile(predicate: str, tile: SSAValue, other: SSAValue) -> SSAValue:
    """Of integers."""
    flags, number = encoding_as(Layout, tile.type).tile(tile.type, i1), IntegerAttr(INT_PREDICATES[predicate], i64)
    return upstream("arith.cmpi", [tile, other], [flags], predicate=number).results[0]


def in_layout(layout: Layout) -> Retype:
    return lambda type_: layout.tile(type_) if isinstance(encoding_of(type_), Layout) else type_


def region_of(types: Sequence[Attribute], body: Body, terminator: str = YieldOp.name) -> Region:
    block = Block(arg_types=types)
    with inside(block):
        values = body(*block.args) or []
        insert(YieldOp.of(values=values)) if terminator == YieldOp.name else upstream(terminator, values)
    return Region(block)


def branch(condition: SSAValue, then: Body, otherwise: Body | None = None) -> Operation:
    arms = [region_of([], then, "scf.yield"), region_of([], otherwise, "scf.yield") if otherwise else Region()]
    return upstream("scf.if", [condition], end_of(arms[0].block).operand_types, arms)


def loop(bounds: Sequence[SSAValue], initial: Sequence[SSAValue], body: Body) -> Operation:
    """`bounds` are the start, the stop and the step."""
    types = [value.type for value in initial]
    return upstream("scf.for", [*bounds, *initial], types, [region_of([bounds[0].type, *types], body, "scf.yield")])


class Loop(NamedTuple):
    """The parts of an scf.for."""

    start: SSAValue
    stop: SSAValue
    step: SSAValue
    initial: Sequence[SSAValue]
    body: Block
    counter: SSAValue
    carried: Sequence[SSAValue]
    yielded: Sequence[SSAValue]

    @staticmethod
    def of(op: Operation) -> "Loop":
        start, stop, step, *initial = op.operands
        body = op.regions[0].block
        return Loop(start, stop, step, initial, body, body.args[0], body.args[1:], tuple(end_of(body).operands))


def split_scalar(value: SSAValue, name: str) -> tuple[SSAValue, SSAValue] | None:
    """The tile and the scalar that the value is made of, if it is by that op."""
    op = value.owner
    if isinstance(op, Operation) and name_of(op) == name:
        orders = [op.operands] if name in ("arith.divui", "arith.remui") else [op.operands, op.operands[::-1]]
        for tile, other in orders:
            if isinstance(other.owner, BroadcastOp) and not shape_of(other.owner.source.type):
                return tile, other.owner.source
    return None
