"""The tile ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, StringAttr, TensorType, UnitAttr, f32, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.attn.backward import MatmulAddOp
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import (
    AnyOp,
    FetchAddOp,
    GatherOp,
    GridOp,
    IotaOp,
    LoadOp,
    MatmulOp,
    ReduceOp,
    RotateRowsOp,
    ScanOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import name_of
from attn_dialect.types import element_of
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert
from attn_passes.build.tensors import size_of
from attn_passes.build.values import INDEX, Int, Val, cast, clamp, common_shape, shaped, value_of


def grid(
    count: Int, outs: Sequence[SSAValue], tuning: Tuning, body: Callable[..., None], in_place: bool = False
) -> GridOp:
    """Runs `body(item, *destinations)` for each item."""

    def run(item: Val, *destinations: Val) -> list[Val]:
        body(item.named("item"), *(destination.ssa for destination in destinations))
        return []

    types = [out.type for out in outs]
    op = insert(GridOp.of(types, count=value_of(count).ssa, outs=outs, body=attn_region([i32, *types], run)))
    if in_place:
        op.attributes["in_place"] = UnitAttr()
    if tuning.chosen():
        tuning.write_to(op)
    return op


@dataclass(frozen=True)
class Access:
    """Where a tile lies in a tensor; the fields are those of `attn.load`."""

    at: Sequence[Int]
    rows: Sequence[int] = ()
    pack: int = 1
    columns: Sequence[int] = ()
    live: Int | None = None

    def load(self, source: SSAValue, shape: Sequence[int] = ()) -> Val:
        result = shaped(element_of(source.type), shape)
        return Val(insert(LoadOp.of([result], self._attributes(), source=source, **self._operands())).result)

    def store(self, value: Val, into: SSAValue, *, unordered: bool = False) -> None:
        converted = cast(value, element_of(into.type))
        attributes = self._attributes() | {"unordered": UnitAttr() if unordered else None}
        insert(StoreOp.of([], attributes, value=converted.ssa, into=into, **self._operands()))

    def matmul_add(self, lhs: Val, rhs: Val, terms: Int, into: SSAValue) -> None:
        operands = {"ins": [lhs.ssa, rhs.ssa], "terms": [value_of(terms).ssa], "into": [into]}
        insert(MatmulAddOp.of([], self._attributes(), **operands, **self._operands()))

    def under(self, position: Int) -> "Access":
        """In a tensor that has one more axis in front."""
        rows, columns = ([axis + 1 for axis in axes] for axes in (self.rows, self.columns))
        return Access([position, *self.at], rows, self.pack, columns, self.live)

    def _operands(self) -> dict[str, list[SSAValue]]:
        live = [] if self.live is None else [value_of(self.live).ssa]
        return {"at": [value_of(position).ssa for position in self.at], "live": live}

    def _attributes(self) -> dict[str, Attribute | None]:
        return {
            "rows": DenseArrayBase.from_list(i64, list(self.rows)) if self.rows else None,
            "pack": IntegerAttr(self.pack, i64) if len(self.rows) == 2 else None,
            "columns": DenseArrayBase.from_list(i64, list(self.columns)) if self.columns else None,
        }


def load_item_count(access: Access, source: SSAValue) -> Val:
    """The grid's items from that number on must write nothing."""
    count = access.load(source)
    assert isinstance(count.ssa.owner, LoadOp)
    count.ssa.owner.counts_items = UnitAttr()
    return count


def read(source: SSAValue, at: Sequence[Int]) -> Val:
    """The scalar or tile at these positions, each clamped to the tensor: dead rows and bad tables stay in bounds."""
    if isinstance(source.owner, Operation) and name_of(source.owner) == "tensor.splat":
        return Val(source.owner.operands[0])
    positions = clamped_positions(source, at)
    shape = common_shape(positions) if positions else ()
    if not shape:
        return Access(positions).load(source)
    result = TensorType(element_of(source.type), shape)
    return Val(insert(GatherOp.of([result], source=source, at=[position.ssa for position in positions])).result)


def scatter_add(tile: Val, into: SSAValue, positions: Sequence[Val]) -> None:
    insert(ScatterAddOp.of(value=tile.ssa, into=into, at=[position.ssa for position in positions]))


def fetch_add(term: Val, into: SSAValue, at: Sequence[Int]) -> Val:
    positions = [value_of(position).ssa for position in at]
    return Val(insert(FetchAddOp.of([i32], value=term.ssa, into=into, at=positions)).result)


def clamped_positions(tensor: SSAValue, at: Sequence[Int]) -> list[Val]:
    return [_clamped(position, size_of(tensor, axis)) for axis, position in enumerate(at)]


def _clamped(position: Int, size: Int) -> Val:
    if isinstance(size, int) and size == 1:
        return value_of(0)
    return clamped_i32(position, size - 1)


def clamped_i32(value: Int, most: Int) -> Val:
    """An integer of any width, brought into [0, most] and so into i32."""
    if isinstance(value, Val):
        widened = value.element == INDEX and _is_widened_i32(value)
        value = cast(value, i64 if value.element in (i64, INDEX) and not widened else i32)
        most = cast(most, value.element) if isinstance(most, Val) else most
    return cast(value_of(clamp(value, 0, most)), i32)


def _is_widened_i32(value: Val) -> bool:
    return [element_of(it.type) for it in getattr(value.ssa.owner, "operands", ())] == [i32]


def row_numbers(rows: int) -> Val:
    return Val(insert(IotaOp.of([TensorType(i32, [rows])])).result)


def column_numbers(columns: int) -> Val:
    return Val(insert(IotaOp.of([TensorType(i32, [1, columns])])).result)


def reduce_rows(kind: str, tile: Val) -> Val:
    op = ReduceOp.of([TensorType(f32, tile.shape[:1])], {"kind": StringAttr(kind)}, source=tile.ssa)
    return Val(insert(op).result)


def scan(kind: str, rows: Val) -> tuple[Val, Val]:
    """What the rows before each come to, and what all of them do."""
    op = insert(ScanOp.of([rows.type, i32], {"kind": StringAttr(kind)}, source=rows.ssa))
    return Val(op.before), Val(op.total)


def greatest(rows: Val) -> Val:
    """A scalar is its own."""
    return scan("max", rows)[1] if rows.shape else rows


def rotate_rows(tile: Val, by: int) -> Val:
    return Val(insert(RotateRowsOp.of([tile.type], {"by": IntegerAttr(by, i64)}, source=tile.ssa)).result)


def any_row(flags: Val) -> Val:
    return Val(insert(AnyOp.of([i1], source=flags.ssa)).result)


def matmul(
    lhs: Val, rhs: Val, plus: Val | None, transpose_rhs: bool, tags: dict[str, Attribute], transpose_lhs: bool = False
) -> Val:
    result = TensorType(f32, [lhs.shape[1 if transpose_lhs else 0], rhs.shape[0 if transpose_rhs else 1]])
    transposes = {"transpose_lhs": transpose_lhs, "transpose_rhs": transpose_rhs}
    attributes = tags | {name: UnitAttr() if is_set else None for name, is_set in transposes.items()}
    op = MatmulOp.of([result], attributes, ins=[lhs.ssa, rhs.ssa], plus=None if plus is None else plus.ssa)
    return Val(insert(op).result)
