"""What must be known of each row before its terms are added up. The sweep for dQ finds it on its way."""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.types import bits_of
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, reduce_rows
from attn_passes.build.values import Val, cast, elementwise, select
from attn_passes.transforms.decompose.backward.learned.reads import reads_of
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.spaces import GradientSpace
from attn_passes.transforms.decompose.backward.statistics import Field
from attn_passes.transforms.decompose.softmax import Normaliser
from attn_passes.transforms.decompose.vectorize import ANY_ORDER

_NEARLY_ALL = 1 - 2.0**-10


class Survey:
    """A table like that of the statistics. It has a field for each read: the sum of its terms' magnitudes.

    Where the output was rounded to 16 bits, a last field holds −δ from the weights themselves. A row's dS must add up
    to zero closely here, since a factor such as a distance multiplies whatever is left over.
    """

    def __init__(self, sweeps: Sweeps, tensors: Sequence[SSAValue]) -> None:
        self.sweeps, self.tensors = sweeps, tensors
        self.reads = reads_of(sweeps.op, tensors)
        self.refines_delta = bits_of(sweeps.op.indexed()["output"].value.type) <= 16
        self.table: SSAValue | None = None

    def destination(self) -> SSAValue:
        statistics = self.sweeps.statistics
        sizes = [statistics.sizes[dim] for dim in statistics.dims[1:]]
        return empty([len(self.reads) + self.refines_delta, *sizes], f32)

    def shapes(self, space: GradientSpace) -> list[list[int]]:
        """Of the sums that a walk carries."""
        return [[space.block_m]] * (len(self.reads) + 2 * self.refines_delta)

    def add_tile(self, tile: ScoreTile, *sums: Val) -> list[Val]:
        terms = [elementwise("math.absf", gradient) for gradient in tile.read_gradients(self.tensors)]
        if self.refines_delta:
            terms += tile.shown(tile.final_score_gradient, tile.weights)
        return [
            elementwise("math.fma", total, 1.0, reduce_rows("add", term), fastmath=ANY_ORDER)
            for total, term in zip(sums, terms, strict=True)
        ]

    def store(self, item: GradientItem, sums: Sequence[Val], table: SSAValue) -> None:
        fields = list(sums[: len(self.reads)])
        if self.refines_delta:
            fields.append(_exact_minus_delta(item, *sums[len(self.reads) :]))
        for field, rows in enumerate(fields):
            self._access(item, field).store(rows, table)

    def finish(self, space: GradientSpace) -> None:
        """In a sweep of its own, unless another has filled the table."""

        def body(item: GradientItem, table: SSAValue) -> None:
            self.store(item, item.fold(self.shapes(space), self.add_tile), table)

        if self.table is None:
            [self.table] = self.sweeps.run(space, [self.destination()], body)

    def field(self, item: GradientItem, number: int) -> Val:
        assert self.table is not None
        return self._access(item, number).load(self.table, [item.space.block_m])

    def refine(self, item: GradientItem) -> None:
        if self.refines_delta:
            item.of_rows[Field.MINUS_DELTA] = self.field(item, len(self.reads))

    def _access(self, item: GradientItem, field: int) -> Access:
        return self.sweeps.statistics.rows_in_field(field, item.row_access)


def _exact_minus_delta(item: GradientItem, score_gradients: Val, weights: Val) -> Val:
    """δ = Σ P · dP − dLSE, from a row's Σ P · (dP − δ) with the rounded δ, and its Σ P.

    That takes all of the row's keys. If the saved state is that of more keys than the op has, the rounded δ stays.
    """
    rounded, operands = item.of_rows[Field.MINUS_DELTA], item.space.operands
    exact = rounded * weights - score_gradients
    if lse_gradient := operands.get("lse_gradient"):
        exact += cast(item.row_values(lse_gradient), f32)
    if sinks := operands.get("sinks"):
        normaliser = Normaliser(item.of_rows[Field.ORIGIN], item.of_rows[Field.SHIFT])
        weights += normaliser.weight_of(cast(item.row_values(sinks), f32))
    return select(weights > _NEARLY_ALL, exact, rounded)
