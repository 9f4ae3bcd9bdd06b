"""The two grids that make the lists. Their items are scalar code with short loops, since one GPU thread runs each.

The first classifies the cells, a word of them to an item. The second gathers those that are not hidden. A list is

    first step, last step + 1, entry...          entry = 2 · (the cell's number) + whether it is partial

where step s of the key loop takes tile s % tiles_per_cell of entry s / tiles_per_cell.
"""

from functools import reduce
from operator import and_

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Int, Val, ceil_div, clamp, compare, elementwise, maximum, select, value_of
from attn_passes.transforms.tiling.lists.cells import Sharing
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.mask_bounds import MaskBounds, is_worth_reading
from attn_passes.transforms.tiling.lists.region_bounds import RegionBounds
from attn_passes.transforms.tiling.space import Space

HEADER = 2
_CELLS_PER_WORD = 8
"""A word has a bit for each cell that may be visible, then a bit for each that is partial."""


def lists_for(space: Space) -> "TileLists | None":
    """Builds the grids at the insertion point, if the attention has anything for them to go by."""
    mask = space.boolean_mask
    mask_to_read = mask if mask and is_worth_reading(space, mask) else None
    dependence = Dependence(space) if space.op.regions[1].blocks else None
    if space.key is None or not (dependence or mask_to_read):
        return None
    return TileLists(space, dependence, mask_to_read)


class TileLists:
    def __init__(self, space: Space, dependence: Dependence | None, mask: Indexed | None) -> None:
        used = dependence.dims_of(dependence.result) if dependence else set()
        self.sharing = sharing = Sharing(space, used | set(mask.dims if mask else ()))
        self.knows_whole_tiles = mask == space.boolean_mask
        self.bounds: list[RegionBounds | MaskBounds] = [RegionBounds(sharing, dependence)] if dependence else []
        self.bounds += [MaskBounds(sharing, mask)] if mask else []

        count, self.words = sharing.space.item_count, maximum(ceil_div(sharing.most_cells, _CELLS_PER_WORD), 1)
        [self.classes] = grid(count * self.words, [empty([count, self.words], i32)], Tuning(), self._classify).results
        lists = empty([count, self.words * _CELLS_PER_WORD + HEADER], i32)
        [self.lists] = grid(count * self.words, [lists], Tuning(), self._gather).results

    def _classify(self, number: Val, classes: SSAValue) -> None:
        cells, word = self.sharing.locate(number, self.words)
        first = word * _CELLS_PER_WORD

        def add_cell(place: Val, bits: Val) -> list[Val]:
            answers = [it.in_cell(cells, first + place) for it in self.bounds]
            is_whole, is_visible = (reduce(and_, ends) for ends in zip(*answers, strict=True))
            own = select(is_whole, 1, select(is_visible, 1 + 2**_CELLS_PER_WORD, 0))
            return [bits | elementwise("arith.shli", own, place)]

        [bits] = loop(0, clamp(cells.count - first, 0, _CELLS_PER_WORD), [value_of(0)], add_cell)
        Access([cells.list, word]).store(bits, classes)

    def _gather(self, number: Val, lists: SSAValue) -> None:
        cells, word = self.sharing.locate(number, self.words)

        def word_at(place: Int) -> Val:
            return Access([cells.list, place]).load(self.classes)

        def add_entry(place: Val, left: Val) -> list[Val]:
            cell = elementwise("math.cttz", left)
            entry = (word * _CELLS_PER_WORD + cell) * 2 + _bit(bits, cell + _CELLS_PER_WORD)
            Access([cells.list, place + HEADER]).store(entry, lists)
            return [left & (left - 1)]

        def write_header() -> list[Val]:
            before, after = cells.tiles_outside()
            stop = total * self.sharing.tiles_per_cell - after * _bit(bits, last % _CELLS_PER_WORD)
            for place, step in enumerate((before * _bit(word_at(0), 0), stop)):
                Access([cells.list, place]).store(step, lists)
            return []

        bits, last = word_at(word), value_of(maximum(cells.count - 1, 0))
        is_last = compare("eq", word, last // _CELLS_PER_WORD)
        words_to_count = select(is_last | (bits > 0), word, 0)
        [earlier] = loop(0, words_to_count, [value_of(0)], lambda place, count: [count + _visible_in(word_at(place))])
        total = earlier + _visible_in(bits)
        loop(earlier, total, [bits], add_entry)
        branch(is_last, write_header)


def _visible_in(word: Val) -> Val:
    return elementwise("math.ctpop", word & (2**_CELLS_PER_WORD - 1))


def _bit(word: Val, place: Int) -> Val:
    return elementwise("arith.shrui", word, place) & 1
