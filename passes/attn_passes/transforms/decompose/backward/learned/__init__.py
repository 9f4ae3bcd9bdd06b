"""The gradients of a mask and of the tensors that score code reads. Any number of items may share their elements.

Floats added in the order that items happen to run would differ from run to run, so the terms are added as integers.

reads.py         which dimensions each read's position follows
survey.py        beside dQ, finds the size of each row's terms, and δ more exactly
fixed_point.py   the integers' units, and the sums in them
aligned.py       walks along which the positions stay the same, so that terms add up in registers first
"""

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from attn_passes.build.control import branch
from attn_passes.build.tiles import reduce_rows, row_numbers
from attn_passes.build.values import Val, select, value_of
from attn_passes.transforms.decompose.backward.learned.aligned import AlignedWalks, Slide, slide_for
from attn_passes.transforms.decompose.backward.learned.fixed_point import FixedPointSums
from attn_passes.transforms.decompose.backward.learned.reads import Read
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.spaces import GradientSpace


def learned_gradients(sweeps: Sweeps, survey: Survey) -> list[SSAValue]:
    """One for each of the survey's tensors."""
    space = GradientSpace(sweeps.op, by_keys=False)
    survey.finish(space)
    sums = FixedPointSums(sweeps, space, survey)
    slide = slide_for(space, survey.reads)
    if slide is None:
        return sums.in_floats(_add_by_rows(sweeps, space, survey, sums))
    return sums.in_floats(_add_aligned(sweeps, slide, survey, sums))


def _add_by_rows(sweeps: Sweeps, space: GradientSpace, survey: Survey, sums: FixedPointSums) -> Sequence[SSAValue]:
    """The walk of dQ. Only a read that does not follow the keys can add up its terms along it."""
    held = [read for read in survey.reads if not read.follows_keys]

    def body(item: GradientItem, *destinations: SSAValue) -> None:
        survey.refine(item)

        def add_tile(tile: ScoreTile, *totals: Val) -> list[Val]:
            terms = _terms(tile, survey.reads)
            for read, positions in zip(survey.reads, tile.read_positions(survey.tensors), strict=True):
                if read.follows_keys:
                    sums.add(read, terms[read], positions, destinations)
            return [total + terms[read] for read, total in zip(held, totals, strict=True)]

        totals = dict(zip(held, item.fold([[space.block_m]] * len(held), add_tile), strict=True))
        add_held = _adder(survey, sums, totals, item.read_positions(survey.tensors, 0), destinations)
        if held:
            branch(value_of(item.item.live_queries) > 0, add_held)

    return sweeps.run(space, sums.zeros(), body, in_place=True)


def _add_aligned(sweeps: Sweeps, slide: Slide, survey: Survey, sums: FixedPointSums) -> Sequence[SSAValue]:
    walks, reads = AlignedWalks(sweeps, slide, survey.reads), survey.reads
    shapes = [[walks.space.block_m, walks.space.block_n][: 1 + read.follows_keys] for read in reads]

    def body(number: Val, *destinations: SSAValue) -> None:
        def add_tile(tile: ScoreTile, *totals: Val) -> list[Val]:
            return [total + terms for total, terms in zip(totals, _terms(tile, reads).values(), strict=True)]

        walk = walks.walk(number)
        totals = dict(zip(reads, walk.fold(shapes, survey.refine, add_tile), strict=True))
        item, first_key = walk.step(0)
        positions = item.read_positions(survey.tensors, first_key)
        branch(walk.start < walk.stop, _adder(survey, sums, totals, positions, destinations))

    return walks.run(sums.zeros(), body)


def _terms(tile: ScoreTile, reads: Sequence[Read]) -> dict[Read, Val]:
    """What the tile adds at each read's positions."""
    space = tile.item.space
    is_live = row_numbers(space.block_m) < value_of(tile.item.item.live_queries * space.pack)
    gradients = tile.read_gradients({read.tensor for read in reads})
    return {
        read: select(is_live, gradient if read.follows_keys else reduce_rows("add", gradient), 0.0)
        for read, gradient in zip(reads, gradients, strict=True)
    }


def _adder(
    survey: Survey,
    sums: FixedPointSums,
    totals: dict[Read, Val],
    positions: Sequence[Sequence[Val]],
    destinations: Sequence[SSAValue],
) -> Callable[[], list[Val]]:
    def add_totals() -> list[Val]:
        for read, at in zip(survey.reads, positions, strict=True):
            if read in totals:
                sums.add(read, totals[read], at, destinations)
        return []

    return add_totals
