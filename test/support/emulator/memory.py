"""Global and shared memory. An access gives each active thread's address, and moves a row of bytes for each."""

import ctypes

import numpy as np


def _spans(addresses, size):
    assert not (addresses % np.uint64(size)).any(), f"a misaligned access of {size} bytes"
    return addresses.astype(np.int64)[:, None] + np.arange(size)


class GlobalMemory:
    def __init__(self, extents):
        """The addresses are this process's own. `extents` holds the start and the size of all that may be touched."""
        self.regions = [(at, np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(at))) for at, size in extents]

    def _parts(self, addresses, size):
        spans, found = _spans(addresses, size), np.zeros(len(addresses), bool)
        for start, region in self.regions:
            inside = ~found & (spans[:, 0] >= start) & (spans[:, -1] < start + len(region))
            if inside.any():
                found |= inside
                yield inside, region, spans[inside] - start
        assert found.all(), "an access outside every tensor"

    def read(self, addresses, size):
        data = np.empty((len(addresses), size), np.uint8)
        for inside, region, spans in self._parts(addresses, size):
            data[inside] = region[spans]
        return data

    def write(self, addresses, data):
        for inside, region, spans in self._parts(addresses, data.shape[1]):
            region[spans] = data[inside]

    def add(self, addresses, terms):
        for inside, region, spans in self._parts(addresses, 8):
            np.add.at(region.view(np.uint64), spans[:, 0] // 8, terms[inside])


class SharedMemory:
    """Between two barriers a byte may be read, or written once, but not both. It starts as part of a NaN."""

    def __init__(self, workgroups, size):
        self.data = np.full((workgroups, size), 255, np.uint8)
        self.was_read, self.was_written = np.zeros((2, workgroups, size), bool)
        self.copy_group = np.zeros((workgroups, size), np.int32)
        """For a byte that an asynchronous copy has yet to deliver, the number of its group."""
        self.open_group = np.ones(workgroups, np.int32)

    def read(self, workgroups, addresses, size):
        at = workgroups[:, None], _spans(addresses, size)
        assert not self.copy_group[at].any(), "a read of shared memory before the wait for its copy"
        assert not self.was_written[at].any(), "no barrier between a write to shared memory and a read"
        self.was_read[at] = True
        return self.data[at]

    def write(self, workgroups, addresses, data, is_asynchronous=False):
        at = workgroups[:, None], _spans(addresses, data.shape[1])
        assert not self.was_read[at].any(), "no barrier between a read of shared memory and a write"
        assert not (self.was_written[at].any() or self.copy_group[at].any()), "two writes to shared memory race"
        self.data[at] = data
        if is_asynchronous:
            self.copy_group[at] = self.open_group[at[0]]
        else:
            self.was_written[at] = True

    def end_copy_group(self, workgroups):
        self.open_group[workgroups] += 1

    def await_copies(self, workgroups, groups_left):
        for it in workgroups:
            done = (self.copy_group[it] > 0) & (self.copy_group[it] < self.open_group[it] - groups_left)
            self.was_written[it] |= done
            self.copy_group[it, done] = 0

    def barrier(self, workgroups):
        self.was_read[workgroups] = self.was_written[workgroups] = False
