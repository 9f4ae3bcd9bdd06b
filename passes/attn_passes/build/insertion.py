"""Where new ops go."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from xdsl.dialects.builtin import LocationAttr, UnregisteredOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

OpT = TypeVar("OpT", bound=Operation)

_place: ContextVar[tuple[InsertPoint, LocationAttr | None]] = ContextVar("place")
_op_class = cache(UnregisteredOp.with_name)


@contextmanager
def _at(point: InsertPoint, location: LocationAttr | None) -> Iterator[None]:
    token = _place.set((point, location))
    try:
        yield
    finally:
        _place.reset(token)


def before(op: Operation) -> AbstractContextManager[None]:
    """New ops go before `op` and take its source location."""
    return _at(InsertPoint.before(op), op.location)


def after(op: Operation) -> AbstractContextManager[None]:
    return _at(InsertPoint.after(op), op.location)


def inside(block: Block) -> AbstractContextManager[None]:
    """New ops go at the end of `block`."""
    _, location = _place.get((None, None))
    return _at(InsertPoint.at_end(block), location)


def insert(op: OpT) -> OpT:
    point, location = _place.get()
    if location is not None:
        op.location = location
    Rewriter.insert_op(op, point)
    return op


def upstream(
    name: str,
    operands: Sequence[SSAValue] = (),
    results: Sequence[Attribute] = (),
    regions: Sequence[Region] = (),
    **properties: Attribute,
) -> Operation:
    """Inserts an op of another dialect, given as in MLIR's generic form."""
    return insert(
        _op_class(name).create(operands=operands, result_types=results, regions=regions, properties=properties)
    )


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for old, new in zip(op.results, values, strict=True):
        old.replace_all_uses_with(new)
    Rewriter.erase_op(op)
