"""The ops that tiling and decomposition leave, and that back ends read.

A tile is a static tensor inside an `attn.grid`: `tensor<RxC>`, `tensor<R>` with a value for each row, or `tensor<1xC>`
with one for each column. Upstream `arith` and `math` ops apply to tiles elementwise. Positions are i32.
"""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    StringAttr,
    TensorType,
    UnitAttr,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, BlockArgument, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from attn_dialect.attn.config import MAX_TILE, verify_config
from attn_dialect.attn.regions import YieldOp
from attn_dialect.base import AttnOp, name_of, require
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of, tile_shape


def _plain(type_: Attribute) -> Attribute:
    """Without the encoding that a tile has on a GPU."""
    return TensorType(type_.element_type, type_.get_shape()) if isinstance(type_, TensorType) else type_


def _verify_tile(type_: Attribute) -> None:
    shape = shape_of(type_)
    require(len(shape) <= 2 and all(size > 0 for size in shape), f"a tile is static and has rank 1 or 2, got {type_}")
    require(max(shape, default=0) <= MAX_TILE, f"a tile has at most {MAX_TILE} rows and columns, got {type_}")


def _verify_broadcasts(source: Attribute, result: Attribute) -> None:
    fits = all(size in (1, full) for size, full in zip(tile_shape(source), tile_shape(result), strict=True))
    require(fits, f"{source} does not broadcast to {result}")


def _verify_positions(tensor: SSAValue, at: Sequence[SSAValue], tile: Attribute) -> None:
    _verify_tile(tile)
    rank = len(shape_of(tensor.type))
    require(len(at) == rank, f"expects {rank} positions in at, got {len(at)}")
    require(element_of(tile) == element_of(tensor.type), "must keep the element type")
    for position in at:
        require(element_of(position.type) == i32, f"positions must hold i32, got {position.type}")
        _verify_broadcasts(position.type, tile)


def _verify_destination(tensor: SSAValue) -> None:
    owner = tensor.owner
    require(not isinstance(owner, AttnOp) and isinstance(owner.parent_op(), BaseGridOp), "into must be a destination")


def _may_be_overwritten(tensor: SSAValue) -> bool:
    """A loop may carry such a tensor from one step to the next."""
    owner, user = tensor.owner, tensor.get_user_of_unique_use()
    if name_of(owner) == "tensor.empty":
        return True
    if not isinstance(tensor, BlockArgument):
        return isinstance(owner, BaseGridOp) and user is not None and user.parent is owner.parent
    loop = tensor.block.parent_op()
    is_carried = loop is not None and user is not None and name_of(loop) == "scf.for" and user.parent is owner
    return is_carried and _may_be_overwritten(loop.operands[2 + tensor.index])  # type: ignore[union-attr]


class BaseGridOp(AttnOp):
    count = operand_def(i32)
    outs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")
    in_place = opt_attr_def(UnitAttr)

    def verify_(self) -> None:
        types = [value.type for value in self.outs]
        require(types == list(self.result_types), "the result types must be the types of outs")
        require(list(self.body.block.arg_types) == [i32, *types], "the body must take an i32 and one argument per out")
        end = self.body.block.last_op
        require(isinstance(end, YieldOp) and not end.operands, "the body must end with an empty attn.yield")
        own = not self.in_place or all(map(_may_be_overwritten, self.outs))
        require(own, "with in_place, outs must be results of grids that nothing else reads")
        verify_config(self)


@irdl_op_definition
class GridOp(BaseGridOp):
    """Runs its body once for each item from 0 to `count`, in parallel; lower items start first.

    The body takes the item's number and a destination for each result. `outs` gives the results' shapes only: an
    element that no item stores is undefined. With `in_place`, the destinations start as the `outs` instead, which must
    be empty or results of grids that nothing else reads, or what a loop carries from such. The `decomposition_config`
    holds the schedule for the back end.
    """

    name = "attn.grid"


class AccessOp(AttnOp):
    """Addresses a tile in a tensor."""

    rows = opt_attr_def(DenseArrayBase[IntegerType])
    pack = opt_attr_def(IntegerAttr)
    columns = opt_attr_def(DenseArrayBase[IntegerType])

    @property
    def row_axes(self) -> tuple[int, ...]:
        return self.rows.get_values() if self.rows else ()

    @property
    def column_axes(self) -> tuple[int, ...]:
        return self.columns.get_values() if self.columns else ()

    @property
    def pack_size(self) -> int:
        return 1 if self.pack is None else self.pack.value.data

    def verify_access(self, tensor: SSAValue, tile: Attribute) -> None:
        self.verify_axes_of(tensor, tile)
        rank, at = len(shape_of(tensor.type)), self.clause("at")
        require(len(at) == rank, f"expects {rank} positions in at, got {len(at)}")
        per_row = TensorType(i32, [tile_shape(tile)[0]])
        require(all(_plain(value.type) in (i32, per_row) for value in at), f"each position must be i32 or {per_row}")

    def verify_axes_of(self, tensor: SSAValue, tile: Attribute) -> None:
        _verify_tile(tile)
        shape, axes = shape_of(tensor.type), (*self.row_axes, *self.column_axes)
        distinct = len(set(axes)) == len(axes) and all(0 <= axis < len(shape) for axis in axes)
        require(distinct, "rows and columns must name distinct axes of the tensor")
        packed = len(self.row_axes) == 2
        valid = len(self.row_axes) <= 2 and packed == (self.pack is not None) and self.pack_size > 0
        require(valid, "rows names at most two axes, and a positive pack goes with the second")
        require(all(shape[axis] != DYNAMIC for axis in self.column_axes[1:]), "inner column axes must be static")
        require(element_of(tile) == element_of(tensor.type), "the tile and the tensor must have one element type")


@irdl_op_definition
class LoadOp(AccessOp):
    """Reads a tile, or a scalar, that starts `at` a position on each axis.

    Row r adds r to the axis in `rows`; with two axes, it adds r / pack and r % pack. A position may instead be a tile
    with a value for each row. A column counts through the axes in `columns`, the last fastest. Rows from `live` on are
    zero and their memory is not read.

    With `counts_items`, the result is one i32 for the whole grid, and the items from that number on write nothing. A
    back end may leave them out.
    """

    name = "attn.load"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def(TensorType)
    at = var_operand_def()
    live = opt_operand_def(i32)
    result = result_def()
    counts_items = opt_attr_def(UnitAttr)
    irdl_options = (AttrSizedOperandSegments(),)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        self.verify_access(self.source, self.result.type)
        require(not self.counts_items or self.result.type == i32, "with counts_items must give an i32")


@irdl_op_definition
class StoreOp(AccessOp):
    """Writes a tile's first `live` rows, or a scalar, `into` a destination of the grid, addressed as by `attn.load`.

    `unordered` promises that the item touches these elements only this once.
    """

    name = "attn.store"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    value = operand_def()
    into = operand_def(TensorType)
    at = var_operand_def()
    live = opt_operand_def(i32)
    unordered = opt_attr_def(UnitAttr)
    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        self.verify_access(self.into, self.value.type)
        _verify_destination(self.into)


@irdl_op_definition
class GatherOp(AttnOp):
    """Reads one element for each element of a tile. The positions `at` broadcast to it, and must be in bounds."""

    name = "attn.gather"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def(TensorType)
    at = var_operand_def()
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_positions(self.source, self.at, self.result.type)


@irdl_op_definition
class ScatterAddOp(AttnOp):
    """Adds each element of an i64 tile `into` a destination, at positions like those of `attn.gather`.

    Any number of items may add to one element. Integers give the same sum in every order, so the result is repeatable.
    """

    name = "attn.scatter_add"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    value = operand_def(TensorType)
    into = operand_def(TensorType)
    at = var_operand_def()

    def verify_(self) -> None:
        require(element_of(self.value.type) == i64, f"adds i64 only, got {self.value.type}")
        _verify_positions(self.into, self.at, self.value.type)
        _verify_destination(self.into)


@irdl_op_definition
class FetchAddOp(AttnOp):
    """Adds an i32 to the element `at` a position of a destination, and gives what that element held before.

    It comes after the item's earlier writes to that element. Its grid has no tiles, so one thread runs each item.
    """

    name = "attn.fetch_add"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    value = operand_def(i32)
    into = operand_def(TensorType)
    at = var_operand_def(i32)
    result = result_def(i32)

    def verify_(self) -> None:
        _verify_positions(self.into, self.at, self.value.type)
        _verify_destination(self.into)
        has_tiles = any(shape_of(type_) for op in self.into.owner.walk() for type_ in op.result_types)
        require(not has_tiles, "must be in a grid that has no tiles")


WriteOp = StoreOp | ScatterAddOp | FetchAddOp


@irdl_op_definition
class IotaOp(AttnOp):
    """Numbers the rows, as `tensor<Rxi32>`, or the columns, as `tensor<1xCxi32>`."""

    name = "attn.iota"

    result = result_def(TensorType[IntegerType])
    traits = traits_def(Pure())

    def verify_(self) -> None:
        type_ = self.result.type
        _verify_tile(type_)
        valid = element_of(type_) == i32 and (len(shape_of(type_)) == 1 or shape_of(type_)[:-1] == (1,))
        require(valid, f"must give tensor<Rxi32> or tensor<1xCxi32>, got {type_}")


@irdl_op_definition
class BroadcastOp(AttnOp):
    """Repeats a scalar, or a value for each row or column, to fill a tile."""

    name = "attn.broadcast"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def()
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_tile(self.result.type)
        _verify_broadcasts(self.source.type, self.result.type)
        require(element_of(self.result.type) == element_of(self.source.type), "must keep the element type")


@irdl_op_definition
class ReduceOp(AttnOp):
    """Combines each row of an f32 tile. `kind` is "add", or "max", which may ignore a NaN."""

    name = "attn.reduce"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def(TensorType)
    kind = attr_def(StringAttr)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        require(self.kind.data in ("add", "max"), f'kind must be "add" or "max", got {self.kind}')
        expected = TensorType(f32, [tile_shape(self.source.type)[0]])
        valid = element_of(self.source.type) == f32 and _plain(self.result.type) == expected
        require(valid, f"must reduce an f32 tile to {expected}")


@irdl_op_definition
class ScanOp(AttnOp):
    """Combines an i32 for each row. It gives what the rows before each come to, and what all of them do.

    `kind` is "add", which wraps, "max" or "min". Before the first row lies that kind's identity. On a GPU, one warp
    must hold all the rows.
    """

    name = "attn.scan"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True
    IDENTITIES: ClassVar[dict[str, int]] = {"add": 0, "max": -(2**31), "min": 2**31 - 1}

    source = operand_def(TensorType)
    kind = attr_def(StringAttr)
    before = result_def(TensorType)
    total = result_def(i32)
    traits = traits_def(Pure())

    @property
    def combiner(self) -> str:
        """The name of the `arith` op."""
        return "addi" if self.kind.data == "add" else f"{self.kind.data}si"

    def verify_(self) -> None:
        type_ = self.source.type
        _verify_tile(type_)
        require(self.kind.data in self.IDENTITIES, f'kind must be "add", "max" or "min", got {self.kind}')
        require(element_of(type_) == i32 and len(shape_of(type_)) == 1, f"expects tensor<Rxi32>, got {type_}")
        require(self.before.type == type_, "must keep the tile's type")


@irdl_op_definition
class RotateRowsOp(AttnOp):
    """Row r of the result is row (r + `by`) % rows of the source. Only on GPUs, for tiles that one warp holds."""

    name = "attn.rotate_rows"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def(TensorType)
    by = attr_def(IntegerAttr)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_tile(self.result.type)
        require(self.source.type == self.result.type, "must keep the tile's type")
        rows = tile_shape(self.result.type)[0]
        require(0 <= self.by.value.data < rows, f"by must be from 0 to {rows - 1}, got {self.by.value.data}")


@irdl_op_definition
class AnyOp(AttnOp):
    """Whether any row's flag is set.

    A back end may answer for each group of rows that it works on together, so what the answer chooses must be right for
    every row when it is true, and for the rows whose flag is clear when it is false.
    """

    name = "attn.any"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    source = operand_def(TensorType)
    result = result_def(i1)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        type_ = self.source.type
        require(element_of(type_) == i1 and len(shape_of(type_)) == 1, f"expects tensor<Rxi1>, got {type_}")


@irdl_op_definition
class MatmulOp(AttnOp):
    """The product of the two tiles in `ins`, in f32, added to the tile in `plus` if there is one.

    With `transpose_rhs` the second tile is stored [columns, reduction]. A back end multiplies in a type that holds the
    second tile exactly; it may round an f32 first tile to that type, or to 16 bits if that is more. It may skip the
    products with a load's dead rows.

    With `transpose_lhs` the first tile is stored [reduction, rows]. Only NVIDIA has that, for loads of 16 bits.
    """

    name = "attn.matmul"

    ins = var_operand_def(TensorType)
    plus = opt_operand_def(TensorType)
    transpose_lhs = opt_attr_def(UnitAttr)
    transpose_rhs = opt_attr_def(UnitAttr)
    result = result_def(TensorType)
    irdl_options = (AttrSizedOperandSegments(),)
    traits = traits_def(Pure())

    @property
    def reduction(self) -> int:
        return shape_of(self.ins[0].type)[0 if self.transpose_lhs else 1]

    def verify_(self) -> None:
        valid = len(self.ins) == 2 and all(is_float(v.type) and len(shape_of(v.type)) == 2 for v in self.ins)
        require(valid, "expects two float tiles of rank 2 in ins")
        lhs, rhs = (shape_of(value.type) for value in self.ins)
        rows, depth = lhs[::-1] if self.transpose_lhs else lhs
        rhs_depth, columns = rhs[::-1] if self.transpose_rhs else rhs
        require(depth == rhs_depth, f"reduces over {depth} elements of one tile and {rhs_depth} of the other")
        expected = TensorType(f32, [rows, columns])
        valid = all(value.type == expected for value in (self.result, *self.clause("plus")))
        require(valid, f"must accumulate in {expected}")
