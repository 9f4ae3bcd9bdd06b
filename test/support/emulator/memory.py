"""Global and shared memory. An access gives a list of addresses, and moves a row of bytes for each."""

import ctypes

import numpy as np

from support.emulator.ordering import BULK_STORE, CP_ASYNC, FENCED, ORDERED, OWN, VISIBLE, WGMMA

CHUNK = 16
SHARED_BASE = 1024
RANK_SHIFT = 24
"""As on Hopper, a shared address starts after a reserved KiB, and has its workgroup's rank in the top byte."""
_NEVER = np.iinfo(np.int32).max
_UNKNOWN_SWIZZLE = 0


def host_bytes(address, size):
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


def swizzle(addresses, width):
    """Exchanges the 16-byte chunks of each row of `width` bytes. A width of 16 stands for no swizzle."""
    return addresses ^ (addresses >> 7) % (width // CHUNK) << 4


def _rows_at_each_byte(memory, size):
    return np.ndarray((len(memory) - size + 1, size), np.uint8, memory, strides=(1, 1))


def _require_aligned(addresses, alignment):
    assert not (addresses % alignment).any(), f"a misaligned access of {alignment} bytes"


class GlobalMemory:
    def __init__(self, regions):
        """`regions` holds the bytes of all that may be touched, by their first address."""
        self._regions = sorted(regions.items())
        self._starts = np.array([start for start, _ in self._regions], np.uint64)

    def _parts(self, addresses, size):
        numbers = self._starts.searchsorted(addresses, "right") - 1
        for number in set(numbers.tolist()):
            start, region = self._regions[number]
            inside = numbers == number
            offsets = addresses[inside] - np.uint64(start)
            assert number >= 0 and int(offsets.max()) + size <= len(region), "an access outside every tensor"
            yield inside, region, offsets

    def read(self, addresses, size, alignment=None):
        _require_aligned(addresses, alignment or size)
        data = np.empty((len(addresses), size), np.uint8)
        for inside, region, offsets in self._parts(addresses, size):
            data[inside] = _rows_at_each_byte(region, size)[offsets]
        return data

    def write(self, addresses, data, alignment=None):
        size = data.shape[1]
        _require_aligned(addresses, alignment or size)
        for inside, region, offsets in self._parts(addresses, size):
            _rows_at_each_byte(region, size)[offsets] = data[inside]

    def update(self, addresses, terms, combine):
        """Atomically, one thread after another. Returns what each found."""
        _require_aligned(addresses, terms.itemsize)
        found = np.empty_like(terms)
        for inside, region, offsets in self._parts(addresses, terms.itemsize):
            for thread, offset in zip(np.flatnonzero(inside), offsets.tolist(), strict=True):
                word = region[offset : offset + terms.itemsize].view(terms.dtype)
                found[thread] = word[0]
                word[0] = combine(word[0], terms[thread])
        return found


class SharedMemory:
    """That of all workgroups, end to end. It starts as NaNs, and notes each cell's last write and its last reads.

    `places` are offsets into it, from `locate`. `warps` make the accesses, and broadcast against the places.
    """

    def __init__(self, clocks, workgroups, cluster, size):
        self.clocks, self.cluster, self.size = clocks, cluster, size
        self.stride = size + -size % 1024
        self._warps_per_workgroup = clocks.width // cluster
        self._data = np.full(workgroups * self.stride, 255, np.uint8)
        self._cell = CHUNK
        """The bytes of the smallest write so far."""
        self._writer, self._written_at, self._swizzle = np.zeros((3, len(self._data) // CHUNK), np.int32)
        self._read_at = {}
        """For each kind of reader, a time for each cell and each warp of the cluster."""
        self._due = np.zeros((workgroups, clocks.known.shape[2]), np.int32)
        """The events that each workgroup must outlast."""

    def locate(self, warps, addresses, size, may_be_remote=False):
        ranks, offsets = np.divmod(np.asarray(addresses).astype(np.int64), 1 << RANK_SHIFT)
        offsets = offsets - SHARED_BASE
        _require_aligned(offsets, size)
        workgroups = warps // self._warps_per_workgroup
        owners = workgroups - workgroups % self.cluster + ranks
        is_inside = (offsets >= 0) & (offsets + size <= self.size) & (ranks < self.cluster)
        assert is_inside.all(), "an access outside shared memory"
        assert may_be_remote or (owners == workgroups).all(), "a shared::cta address in another workgroup"
        places = owners * self.stride + offsets
        if may_be_remote and (is_remote := owners != workgroups).any():
            warps = np.broadcast_to(warps, places.shape)
            self.keep_until(places[is_remote], *self.clocks.event(OWN, warps[is_remote]))
        return places

    def keep_until(self, places, component, time):
        np.maximum.at(self._due, (places // self.stride, component), time)

    def check_exits(self):
        known = self.clocks.known[:, ORDERED].reshape(len(self._due), self._warps_per_workgroup, -1).max(1)
        assert (known >= self._due).all(), "a workgroup may exit while its shared memory is still in use"

    def _cells(self, places, size):
        return (places // self._cell)[..., None] + np.arange(max(size // self._cell, 1))

    def read(self, warps, places, size, kind=OWN, swizzle_width=None):
        cells, warps = self._cells(places, size), np.asarray(warps)[..., None]
        self._require_written(warps, cells, "read", VISIBLE if kind == OWN else FENCED)
        if swizzle_width:
            widths = self._swizzle[cells]
            assert ((widths == swizzle_width) | (widths == _UNKNOWN_SWIZZLE)).all(), (
                "a tile is read with another swizzle than TMA wrote it with"
            )
        if kind not in self._read_at:
            self._read_at[kind] = np.zeros((len(self._writer), self.clocks.width), np.int32)
        self._read_at[kind][cells, warps % self.clocks.width] = self.clocks.now[kind, warps]
        return _rows_at_each_byte(self._data, size)[places]

    def write(self, warps, places, data, event, swizzle_width=_UNKNOWN_SWIZZLE):
        """Others may touch the bytes once they know of the `event`."""
        size = data.shape[1]
        if size < self._cell:
            self._divide_cells(size)
        cells, warps = self._cells(places, size), np.asarray(warps)[..., None]
        self._require_written(warps, cells, "write", VISIBLE)
        for kind, read_at in self._read_at.items():
            known = self.clocks.known[warps, VISIBLE, kind * self.clocks.width : (kind + 1) * self.clocks.width]
            reader = {OWN: "a read", WGMMA: "a wgmma's read", BULK_STORE: "a TMA store's read"}[kind]
            assert (read_at[cells] <= known).all(), f"a race: no barrier between {reader} of shared memory and a write"
        self._writer[cells], self._written_at[cells] = (np.asarray(part)[..., None] for part in event)
        self._swizzle[cells] = swizzle_width
        rows = _rows_at_each_byte(self._data, size)
        rows[places] = data
        assert (rows[places] == data).all(), "a race: two threads write the same shared memory at once"

    def reserve_for_barrier(self, warp, place):
        self.write(warp, np.array([place]), np.zeros((1, 8), np.uint8), (0, _NEVER))

    def _require_written(self, warps, cells, access, row):
        writers, times = self._writer[cells], self._written_at[cells]
        if (self.clocks.known[warps, row, writers] >= times).all():
            return
        assert (times != _NEVER).all(), f"a {access} of shared memory that holds an mbarrier"
        is_early = self.clocks.known[warps, VISIBLE, writers] < times
        assert is_early.any(), "no fence.proxy.async between a write to shared memory and an asynchronous read"
        kind = np.broadcast_to(writers, is_early.shape)[is_early][0] // self.clocks.width
        assert kind != OWN, f"a race: no barrier between a write to shared memory and a {access}"
        assert kind != CP_ASYNC, f"a race: no wait, or no barrier between the wait for a cp.async and a {access}"
        raise AssertionError(f"a {access} of shared memory before the wait for its TMA load")

    def _divide_cells(self, size):
        parts, self._cell = self._cell // size, size
        self._writer, self._written_at, self._swizzle = (
            notes.repeat(parts) for notes in (self._writer, self._written_at, self._swizzle)
        )
        self._read_at = {kind: times.repeat(parts, 0) for kind, times in self._read_at.items()}
