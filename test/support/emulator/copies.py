"""cp.async and TMA, after the PTX manual. A copy moves its bytes at once; the clocks say who may see them."""

import numpy as np

from support.emulator.barriers import mbarrier_at
from support.emulator.memory import CHUNK, RANK_SHIFT, swizzle
from support.emulator.ordering import BULK_STORE, CP_ASYNC
from support.emulator.ptx import no_effect, space_of, word_matching, words_of

_MAGIC = 0x7E450A
TENSOR_MAP = np.dtype(
    {
        "names": ["address", "strides", "sizes", "box", "rank", "element_bytes", "swizzle_width", "magic"],
        "formats": ["u8", "5u8", "5u8", "5u2", "u2", "u2", "u2", "u4"],
        "itemsize": 128,
    }
)
"""The driver's own layout is secret, so this is the emulator's."""


def encode_tensor_map(address, element_bytes, sizes, strides, box, swizzle_width):
    """Axes go from the innermost, which has no stride."""
    assert swizzle_width in (CHUNK, box[0] * element_bytes), "the emulator knows only boxes as wide as their swizzle"
    padding = [0] * (5 - len(sizes))
    axes = ([*numbers, *padding] for numbers in ([element_bytes, *strides], sizes, box))
    return np.array([(address, *axes, len(sizes), element_bytes, swizzle_width, _MAGIC)], TENSOR_MAP)


class _Box:
    """What one thread's TMA instruction moves."""

    def __init__(self, team, op, thread, tensor, shared_address):
        map_address, coordinates = tensor
        self.memory = team.global_memory(thread)
        fields = self.memory.read(map_address[[thread]], TENSOR_MAP.itemsize, 1).view(TENSOR_MAP)[0, 0]
        assert fields["magic"] == _MAGIC, "a TMA instruction is given no tensor map"
        rank = int(fields["rank"])
        assert rank == len(coordinates) == int(word_matching(op, r"\dd")[0]), "a tensor map has another rank"
        # The hardware touches the map's own address, even for a box that is wholly out of bounds.
        self.memory.read(fields["address"][None], 1)
        first = [int(coordinate[[thread]].astype(np.uint32).view(np.int32)[0]) for coordinate in coordinates]
        sizes, box = fields["sizes"].tolist(), fields["box"].tolist()

        rows, is_inside = fields["address"][None], np.ones(1, bool)
        for axis in reversed(range(1, rank)):
            positions = first[axis] + np.arange(box[axis])
            rows = np.add.outer(rows, positions.astype(np.uint64) * fields["strides"][axis]).ravel()
            is_inside = np.logical_and.outer(is_inside, (positions >= 0) & (positions < sizes[axis])).ravel()
        element = int(fields["element_bytes"])
        assert first[0] * element % CHUNK == 0, "a TMA box starts at a misaligned column"
        start, stop = max(first[0], 0), min(first[0] + box[0], sizes[0])
        self.is_inside = is_inside & (start < stop)
        self.columns = slice((start - first[0]) * element, (stop - first[0]) * element)
        self.rows = rows[self.is_inside] + np.uint64(start * element)
        self.shape = len(rows), box[0] * element

        address, self.swizzle_width = int(shared_address[thread]), int(fields["swizzle_width"])
        assert address % 128 == 0, "a TMA box is misaligned in shared memory"
        self.chunks = swizzle(address + np.arange(0, len(rows) * self.shape[1], CHUNK), self.swizzle_width)

    def load(self):
        data = np.zeros(self.shape, np.uint8)
        if len(self.rows):
            data[self.is_inside, self.columns] = self.memory.read(
                self.rows, self.columns.stop - self.columns.start, CHUNK
            )
        return data.reshape(-1, CHUNK)

    def store(self, chunks):
        if len(self.rows):
            self.memory.write(self.rows, chunks.reshape(self.shape)[self.is_inside, self.columns], CHUNK)


def _load_tile(team, op, destination, tensor, barrier_address, *options):
    for thread in np.flatnonzero(team.active):
        box, warps = _Box(team, op, thread, tensor, destination), team.warp_of[[thread]]
        data, own_rank = box.load(), int(destination[thread]) >> RANK_SHIFT
        assert int(barrier_address[thread]) >> RANK_SHIFT == own_rank, "a tile and its mbarrier are in two workgroups"
        mask = int(options[0][thread]) if "multicast::cluster" in words_of(op) else 1 << own_rank
        for rank in (rank for rank in range(16) if mask >> rank & 1):
            shift = rank - own_rank << RANK_SHIFT
            _deliver(team, warps, data, box.chunks + shift, int(barrier_address[thread]) + shift, box.swizzle_width)


def _load_bytes(team, op, destination, source, size, barrier_address):
    for thread in np.flatnonzero(team.active):
        count, start = int(size[thread]), int(destination[thread])
        assert count % CHUNK == start % CHUNK == int(source[thread]) % CHUNK == 0, "a bulk copy is misaligned"
        data = team.global_memory(thread).read(source[[thread]], count, CHUNK).reshape(-1, CHUNK)
        chunks = start + np.arange(0, count, CHUNK)
        _deliver(team, team.warp_of[[thread]], data, chunks, int(barrier_address[thread]), CHUNK)


def _deliver(team, warps, data, chunks, barrier_address, swizzle_width):
    machine, shared = team.machine, team.machine.shared
    [place] = shared.locate(warps, [barrier_address], 8, may_be_remote=True)
    barrier = mbarrier_at(machine, place, warps)
    places = shared.locate(warps, chunks, CHUNK, may_be_remote=True)
    arrival = barrier.component, barrier.phase + 1
    shared.write(warps, places, data, arrival, swizzle_width)
    shared.keep_until(place, *arrival)
    barrier.arrive(warps, machine.clocks.release(warps, is_relaxed=True), expected_bytes=-data.size)


def _store_tile(team, op, tensor, source, policy=None):
    shared = team.machine.shared
    for thread in np.flatnonzero(team.active):
        box, warps = _Box(team, op, thread, tensor, source), team.warp_of[[thread]]
        places = shared.locate(warps, box.chunks, CHUNK)
        box.store(shared.read(warps, places, CHUNK, BULK_STORE, box.swizzle_width))
        shared.keep_until(places[:1], *team.machine.clocks.event(BULK_STORE, warps))


def _copy_tile(team, op, *operands):
    (_store_tile if space_of(op) == "global" else _load_tile)(team, op, *operands)


def _copy(team, op, destination, source, size, *options):
    """A fourth operand says how many bytes are read, or that none are. Zeros fill the rest."""
    size = team.uniform(size)
    read = options[0] if len(options) > ("L2::cache_hint" in words_of(op)) else np.full(team.count, size)
    read = ~read * size if read.dtype == bool else read
    assert (read[team.active] <= size).all() and not (source[team.active & (read > 0)] % size).any()
    data = np.zeros((team.count, size), np.uint8)
    for count, threads in team.grouped_by(read):
        if count:
            data[threads, :count] = team.global_memory(threads).read(source[threads], count, size)
    team.write(destination, data, "shared", kind=CP_ASYNC)


def commit_group(kind):
    return lambda team, op: team.machine.clocks.commit_group(kind, team.warps())


def wait_group(kind):
    return lambda team, op, pending: team.machine.clocks.wait_group(kind, team.warps(), team.uniform(pending))


def _wait_all(team, op):
    team.machine.clocks.commit_group(CP_ASYNC, team.warps())
    team.machine.clocks.wait_group(CP_ASYNC, team.warps(), 0)


INSTRUCTIONS = {
    "cp.async.ca": _copy,
    "cp.async.cg": _copy,
    "cp.async.commit_group": commit_group(CP_ASYNC),
    "cp.async.wait_group": wait_group(CP_ASYNC),
    "cp.async.wait_all": _wait_all,
    "cp.async.bulk.shared::cluster.global": _load_bytes,
    "cp.async.bulk.tensor": _copy_tile,
    "cp.async.bulk.prefetch": no_effect,
    "cp.async.bulk.commit_group": commit_group(BULK_STORE),
    "cp.async.bulk.wait_group": wait_group(BULK_STORE),
}
