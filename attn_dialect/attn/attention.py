"""The two attention ops."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import (
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    TensorType,
    UnitAttr,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    opt_attr_def,
    opt_operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from attn_dialect.attn.band import Band, BandAttr
from attn_dialect.attn.config import verify_config
from attn_dialect.attn.indexed import IndexedOp
from attn_dialect.attn.linearity import verify_linear
from attn_dialect.attn.regions import verify_scalar_region
from attn_dialect.attn.roles import Roles
from attn_dialect.base import require
from attn_dialect.types import DYNAMIC, element_of, is_float, shape_of

SEQUENCE_OPERANDS = ("query_lengths", "key_lengths", "query_offsets", "key_offsets", "page_table", "key_indices")
RESUMING_OPERANDS = ("key_starts", "live_queries")
"""Those of an online attention that does a part of another's work."""
ROPE_OPERANDS = ("query_rope", "key_rope")
_MAX_INDEX_BLOCK = 2**20
SHARED_PREFIX = "shared_prefix"
_ADDED_CLAUSES = ("query_lengths", *RESUMING_OPERANDS, *ROPE_OPERANDS, "key_indices")
"""Those that the first release lacked, oldest first."""
SAVED = ("saved_max", "saved_sum")
RESULTS = ("output", "lse", *SAVED)
"""A finished attention has the first, the first two, or all."""


def verify_result_count(count: int) -> None:
    require(count in (1, 2, 4), f"expects the output and an optional LSE in outs, got {count}; max and sum follow both")


class BaseAttentionOp(IndexedOp):
    """What the plain, the online and the backward op share."""

    OUTS: ClassVar[tuple[str, ...]]

    band = opt_attr_def(BandAttr)
    sequence_dims = opt_attr_def(DenseArrayBase[IntegerType])
    index_block = opt_attr_def(DenseArrayBase[IntegerType])
    batch_invariant = opt_attr_def(UnitAttr)
    shared_prefix = opt_attr_def(DictionaryAttr)
    outputs = var_result_def(TensorType)
    traits = traits_def(Pure())

    @classmethod
    def create(cls, **parts: Any) -> Self:
        """Bytecode and the generic form count each clause's operands, and an older file has fewer clauses."""
        op = super().create(**parts)
        sizes, clauses = op.attributes.get("operandSegmentSizes"), cls.clause_names()
        if isinstance(sizes, DenseArrayBase) and sizes.elt_type == i32 and len(sizes) < len(clauses):
            missing = [name for name in _ADDED_CLAUSES if name in clauses][len(sizes) - len(clauses) :]
            counts = list(sizes.get_values())
            for position in sorted(map(clauses.index, missing)):
                counts.insert(position, 0)
            op.attributes["operandSegmentSizes"] = DenseArrayBase.from_list(i32, counts)
        return op

    def names_in(self, clause: str) -> Sequence[str]:
        return {"ins": ("query", "key", "value", "scale", "mask"), "outs": self.OUTS}.get(clause, [clause])

    def operand_names(self) -> list[str]:
        # Reading the counts at once is several times faster than asking for each clause, and every pass comes here.
        counts = zip(self.clause_names(), self.attributes["operandSegmentSizes"].get_values(), strict=True)  # type: ignore[attr-defined]
        return [name for clause, count in counts for name in self.names_in(clause)[:count]]

    def has_value_in_key(self) -> bool:
        """Whether one tensor is both, and V is only as many of its leading columns as the output has."""
        if self.operands[1] is not self.operands[2]:
            return False
        key, value, output = (self.indexed()[name] for name in ("key", "value", self.OUTS[0]))
        if not value.dims or value.dims[:-1] != key.dims[:-1] or value.dims[-1] not in output.dims:
            return False
        columns = shape_of(output.value.type)[output.dims.index(value.dims[-1])]
        return 0 < columns < shape_of(value.value.type)[-1]

    def is_sized_by(self, name: str, dim: int) -> bool:
        if name == "value" and self.has_value_in_key() and dim == self.indexed()[name].dims[-1]:
            return False
        if name in ROPE_OPERANDS and dim == self.indexed()[name].dims[-1]:
            return False
        if name in ("key", "value", "key_rope") and (table := self.indexed().get("page_table")):
            return dim not in table.dims
        if name == "key_indices":
            return dim not in self.indexed()[name].dims[-2:]
        if name == "page_table":
            return dim == self.indexed()[name].dims[0]
        return name not in ("query_offsets", "key_offsets")

    def get_band(self) -> Band:
        return self.band.data if self.band else Band()

    def get_index_block(self) -> tuple[int, int]:
        queries, keys = self.index_block.get_values() if self.index_block else (1, 1)
        return queries, keys

    def packed_dim(self) -> int | None:
        """The dimension that counts packed sequences."""
        offsets = self.indexed().get("query_offsets")
        return offsets.dims[0] if offsets and offsets.dims else None

    def per_packed_sequence(self) -> list[tuple[str, SSAValue, int, int]]:
        """The name, value and axis of each operand that has an entry for each, and how many more entries it needs."""
        if (dim := self.packed_dim()) is None:
            return []
        ends = [("key_offsets", offsets.value, 0, 1)] if (offsets := self.indexed().get("key_offsets")) else []
        return [(*along, 0) for along in self.axes_along(dim)] + ends

    def roles(self) -> Roles:
        operands, packed = self.indexed(), self.packed_dim()
        q, k, v, out = (operands[name].dims for name in ("query", "key", "value", self.OUTS[0]))
        return Roles.infer(self.rank, q, k, v, out, () if packed is None else (packed,))

    def position_dims(self) -> tuple[int | None, int | None]:
        """The M dimension that counts queries and the K2 dimension that counts keys: as declared, or the longest."""
        if self.sequence_dims:
            query, key = self.sequence_dims.get_values()
            return query, key

        def length(dim: int) -> tuple[bool, int, int]:
            size = self.static_size(dim)
            return size is None, size or 0, dim

        roles = self.roles()
        return max(roles.m, key=length, default=None), max(roles.k2, key=length, default=None)

    def column_dim(self) -> int | None:
        """V's innermost N dimension, along which the output is tiled."""
        columns = self.roles().n
        return next((dim for dim in reversed(self.indexed()["value"].dims) if dim in columns), None)

    def verify_attention(self) -> Roles:
        count = len(self.clause("ins"))
        require(count in (4, 5), f"expects query, key, value, scale and an optional mask in ins, got {count} operands")
        self.verify_results()
        self.verify_maps()
        self._verify_types()
        roles = self.roles()
        self.verify_dims("mask", roles.of_scores(), "batch, M and K2")
        self._verify_sequences(roles)
        self._verify_key_indices(roles)
        self._verify_rope(roles)
        self.verify_sizes()
        verify_config(self)
        verify_config(self, SHARED_PREFIX)
        score, visible, weight = self.regions
        verify_scalar_region(score, "score", [f32], f32, roles.of_scores())
        if visible.blocks:
            verify_scalar_region(visible, "visible", [], i1, roles.of_scores())
        if weight.blocks:
            verify_scalar_region(weight, "weight", [f32], f32, roles.of_scores())
            verify_linear(weight)
        return roles

    def verify_rows(self, rows: Collection[int], names: Sequence[str]) -> None:
        for name, operand in self.indexed().items():
            fits = name not in names or set(operand.dims) == set(rows)
            require(fits, f"{name} must have exactly the output's batch and M dimensions")

    def _verify_types(self) -> None:
        for name, operand in self.indexed().items():
            type_ = operand.value.type
            if name == "scale":
                require(is_float(type_) and not isinstance(type_, TensorType), f"scale must be a float, got {type_}")
            elif name != "partial":
                require(isinstance(type_, TensorType), f"{name} must be a ranked tensor, got {type_}")
                if name in (*SEQUENCE_OPERANDS, *RESUMING_OPERANDS):
                    require(element_of(type_) in (i32, i64), f"{name} must hold i32 or i64, got {type_}")
                elif name == "mask":
                    require(is_float(type_) or element_of(type_) == i1, f"mask must hold i1 or floats, got {type_}")
                else:
                    require(is_float(type_), f"{name} must hold floats, got {type_}")

    def _verify_key_indices(self, roles: Roles) -> None:
        indices = self.indexed().get("key_indices")
        require(indices or not self.index_block, "has an index_block but no key_indices")
        if indices:
            valid = indices.dims[-2:] == self.position_dims() and set(indices.dims[:-1]) <= set(roles.of_rows())
            require(valid, "key_indices must be indexed by batch and M dimensions, the queries', and last the keys'")
            require(len(roles.k2) == 1, "takes key_indices only with one K2 dimension")
        sizes = self.index_block.get_values() if self.index_block else (1, 1)
        valid = len(sizes) == 2 and all(1 <= size <= _MAX_INDEX_BLOCK for size in sizes)
        require(valid, f"index_block must be two sizes from 1 to {_MAX_INDEX_BLOCK}, got {list(sizes)}")

    def _verify_rope(self, roles: Roles) -> None:
        operands = self.indexed()
        if operands.keys().isdisjoint(ROPE_OPERANDS):
            return
        require(operands.keys() >= set(ROPE_OPERANDS), "takes query_rope and key_rope together")
        for name in ("query", "key"):
            whole, part = operands[name], operands[f"{name}_rope"]
            alike = part.dims == whole.dims and element_of(part.value.type) == element_of(whole.value.type)
            require(
                alike and roles.k1 == whole.dims[-1:],
                f"{name}_rope must have the map and the type of {name}, with K1 last",
            )
        sizes = {shape_of(operands[name].value.type)[-1] for name in ROPE_OPERANDS}
        require(len(sizes) == 1 and min(sizes) > 0, "query_rope and key_rope must have one static head size")

    def _verify_sequences(self, roles: Roles) -> None:
        operands = self.indexed()
        if self.sequence_dims:
            dims = self.sequence_dims.get_values()
            valid = len(dims) == 2 and dims[0] in roles.m and dims[1] in roles.k2
            require(valid, f"sequence_dims must name an M and then a K2 dimension, got {list(dims)}")
        elif self.band or operands.keys() & SEQUENCE_OPERANDS:
            plain = len(roles.m) == len(roles.k2) == 1
            require(plain, "needs sequence_dims to say which dimensions count queries and keys")
        for name in ("query_lengths", "key_lengths"):
            self.verify_dims(name, roles.batch, "batch")
        if offsets := operands.get("query_offsets"):
            apart = len(offsets.dims) == 1 and offsets.dims[0] not in operands[self.OUTS[0]].dims
            require(apart, "query_offsets must have one dimension, which the output does not have")
        if offsets := operands.get("key_offsets"):
            require(offsets.dims == (self.packed_dim(),), "key_offsets must have the map of query_offsets")
            require("page_table" not in operands, "takes key_offsets or a page_table, not both")
        if (offsets := operands.get("query_offsets")) and (entries := shape_of(offsets.value.type)[0]) != DYNAMIC:
            require(entries > 0, "query_offsets is empty, but needs one entry more than there are sequences")
            for name, value, axis, more in self.per_packed_sequence():
                size = shape_of(value.type)[axis]
                fits = size == DYNAMIC or size >= entries - 1 + more
                require(fits, f"{name} has {size} entries, too few for the {entries - 1} sequences of query_offsets")
        if table := operands.get("page_table"):
            valid = len(table.dims) == 2 and table.dims[0] in roles.batch and table.dims[1] == self.position_dims()[1]
            shared = all(set(table.dims) <= set(operands[name].dims) for name in ("key", "value"))
            require(valid and shared, "page_table must be indexed by a batch and the key dimension of key and value")


@irdl_op_definition
class AttentionOp(BaseAttentionOp):
    """softmax(scale · Q Kᵀ) V, over the dimensions that the indexing maps describe.

    `ins` holds the query, key, value, scale and an optional mask: i1 (true attends) or floats that are added to the
    score. `outs` gives the shapes of the output and, optionally, of the natural log of the softmax's denominator.
    The first region maps each scaled score, after which the mask applies. The `visible` region and the `band` hide
    scores. The `weight` region maps each unnormalised weight on its way to V, and must be linear in it. A row that sees
    no key gives zeros.

    `query_lengths` and `key_lengths` count each sequence's live queries and keys. A later query sees no key, and a band
    that is aligned to the end puts the last live query at the last live key. `query_offsets` and `key_offsets` cut the
    queries and keys into packed sequences. With a `page_table` indexed by (sequence, key), those two axes of K and V
    are the page and the slot in it. `sequence_dims` names the dimensions that count queries and keys, where there is a
    choice. `sinks` adds one logit to each row's denominator, and `output_scale` multiplies each row of the output.

    With `key_indices`, each block of queries sees only the blocks of keys that it lists. That tensor's last two axes
    count the blocks of queries and the places in a list, and `index_block` has the sizes of the two kinds of block, by
    default 1. A negative entry is none, and a block that is listed twice counts twice.

    With `batch_invariant`, a row's result has the same bits whatever the other rows are. Tiles of keys then start at
    multiples of one size, the keys are split only at fixed positions, and the maximum never lags.

    `query_rope` and `key_rope` are further columns of the query and the key that lie in tensors of their own, as MLA's
    rotary parts do. If the key is given as the value too, the output may be narrower: V is then K's leading columns.
    `shared_prefix` asks to read the leading pages that all sequences share only once, and holds the
    schedule for those pages.

    For a backward pass, `outs` has two more tensors after the LSE: a number near each row's greatest score, and the sum
    of exp(score - that number), sinks included. One LSE would lose the sum where the scores are huge.
    """

    name = "attn.attention"
    OUTS: ClassVar[tuple[str, ...]] = RESULTS

    ins = var_operand_def()
    query_lengths = opt_operand_def()
    key_lengths = opt_operand_def()
    query_offsets = opt_operand_def()
    key_offsets = opt_operand_def()
    page_table = opt_operand_def()
    key_indices = opt_operand_def()
    query_rope = opt_operand_def()
    key_rope = opt_operand_def()
    sinks = opt_operand_def()
    output_scale = opt_operand_def()
    outs = var_operand_def()
    score = region_def()
    visible = region_def()
    weight = region_def()
    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        verify_result_count(len(self.outs))
        require(len(self.outs) < 4 or not self.query_rope, "has no backward pass with query_rope and key_rope")
        roles = self.verify_attention()
        rows = set(roles.of_rows()) - {self.packed_dim()}
        for name in ("sinks", "output_scale"):
            self.verify_dims(name, rows, "batch and M")
        self.verify_rows(rows, RESULTS[1:])


@irdl_op_definition
class OnlineAttentionOp(BaseAttentionOp):
    """Folds more keys into a softmax state, without normalising it.

    `outs` holds the state: the accumulator Σ exp(score - max) · V, the maximum in natural units, and the sum
    Σ exp(score - max). The other operands and the regions are those of `attn.attention`. When `partial` is given and
    false, `visible` is known to be true throughout and is not evaluated. Along `split_dim`, a dimension of the state
    alone, each position takes its own share of the keys. Each sequence's keys before `key_starts` are left out. The
    state of a query stays as it is where `live_queries` is 0.
    """

    name = "attn.online_attention"
    OUTS: ClassVar[tuple[str, ...]] = ("accumulator", "max", "sum")

    ins = var_operand_def()
    query_lengths = opt_operand_def()
    key_lengths = opt_operand_def()
    query_offsets = opt_operand_def()
    key_offsets = opt_operand_def()
    page_table = opt_operand_def()
    key_indices = opt_operand_def()
    query_rope = opt_operand_def()
    key_rope = opt_operand_def()
    key_starts = opt_operand_def()
    live_queries = opt_operand_def()
    partial = opt_operand_def(i1)
    outs = var_operand_def()
    score = region_def()
    visible = region_def()
    weight = region_def()
    split_dim = opt_attr_def(IntegerAttr)
    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        require(len(self.outs) == 3, f"expects the accumulator, max and sum in outs, got {len(self.outs)} operands")
        roles, operands = self.verify_attention(), self.indexed()
        rows = set(roles.of_rows()) - {self.packed_dim()}
        self.verify_rows(rows, ("max", "sum"))
        self.verify_dims("key_starts", roles.batch, "batch")
        self.verify_dims("live_queries", rows, "batch and M")
        if self.split_dim is not None:
            holders = [name for name, operand in operands.items() if self.split_dim.value.data in operand.dims]
            require(holders == list(self.OUTS), "split_dim must be a dimension of the state alone")
