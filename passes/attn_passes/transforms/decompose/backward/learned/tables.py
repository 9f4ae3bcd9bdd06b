"""The gradients of tensors that score code reads at any positions. Any number of items may share their elements."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from attn_passes.build.control import branch
from attn_passes.build.values import Val, value_of
from attn_passes.transforms.decompose.backward.learned.aligned import AlignedWalk, AlignedWalks, Slide, slide_for
from attn_passes.transforms.decompose.backward.learned.fixed_point import FixedPointSums
from attn_passes.transforms.decompose.backward.learned.reads import terms_of
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.spaces import GradientSpace


def table_gradients(sweeps: Sweeps, survey: Survey) -> list[SSAValue]:
    """One for each of the survey's tensors."""
    space = GradientSpace(sweeps.op, by_keys=False)
    survey.finish(space)
    sums = FixedPointSums(sweeps, space, survey)
    slide = slide_for(sweeps.op, space, survey.reads)
    if slide is None:
        return sums.in_floats(_add_by_rows(sweeps, space, survey, sums))
    return sums.in_floats(_add_aligned(sweeps, slide, survey, sums))


def _add_by_rows(sweeps: Sweeps, space: GradientSpace, survey: Survey, sums: FixedPointSums) -> Sequence[SSAValue]:
    """The walk of dQ. Only a read that does not follow the keys can add up its terms along it."""
    reads = survey.reads
    held = [read for read in reads if not read.follows_keys]

    def body(item: GradientItem, *destinations: SSAValue) -> None:
        survey.refine(item)

        def add_tile(tile: ScoreTile, *totals: Val) -> list[Val]:
            terms = dict(zip(reads, terms_of(tile, reads), strict=True))
            moving = {read: terms[read] for read in reads if read.follows_keys}
            sums.add(moving, tile.read_positions(survey.tensors), destinations)
            return [total + terms[read] for read, total in zip(held, totals, strict=True)]

        totals = dict(zip(held, item.fold([[space.block_m]] * len(held), add_tile), strict=True))
        if held:
            positions = item.read_positions(survey.tensors, 0)
            branch(value_of(item.item.live_queries) > 0, lambda: sums.add(totals, positions, destinations))

    return sweeps.run(space, sums.zeros(), body, in_place=True)


def _add_aligned(sweeps: Sweeps, slide: Slide, survey: Survey, sums: FixedPointSums) -> Sequence[SSAValue]:
    def body(walk: AlignedWalk, *destinations: SSAValue) -> None:
        totals = dict(zip(survey.reads, walk.totals(survey.refine), strict=True))
        branch(walk.start < walk.stop, lambda: sums.add(totals, walk.positions, destinations))

    return AlignedWalks(sweeps, slide, survey.reads).run(sums.zeros(), body, in_place=True)
