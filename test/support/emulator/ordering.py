"""Happens-before between the warps of a cluster, by vector clocks.

A clock has a component for each warp's own instructions, one for each kind of asynchronous work that a warp starts, and
one for each barrier, which counts its phases. An event is a component and a time. A warp knows of the event once its
clock has reached that time in that component.
"""

from collections import Counter, defaultdict

import numpy as np

OWN, CP_ASYNC, WGMMA, BULK_STORE = KINDS = range(4)
ORDERED, VISIBLE, FENCED = range(3)
"""A clock's rows: what came before, what of that the warp's loads see, and what the async proxy sees too."""
_BARRIERS_PER_WORKGROUP = 160
_EARLIER_KERNELS = -1
"""The last component, which is 1 once the kernels before this one have ended."""


class Clocks:
    """`warps` are numbered through the whole launch."""

    def __init__(self, warps, warps_per_cluster, cluster):
        self.width = warps_per_cluster
        self.known = np.zeros((warps, 3, len(KINDS) * self.width + _BARRIERS_PER_WORKGROUP * cluster), np.int32)
        self.now = np.zeros((len(KINDS), warps), np.int32)
        self._groups, self._barriers = defaultdict(list), Counter()
        self.now[OWN + 1 :] = 1
        self._tick(np.arange(warps))

    def component(self, kind, warps):
        return kind * self.width + warps % self.width

    def event(self, kind, warps):
        return self.component(kind, warps), self.now[kind, warps]

    def new_component(self, warp):
        self._barriers[warp // self.width] += 1
        return len(KINDS) * self.width + self._barriers[warp // self.width] - 1

    def _tick(self, warps):
        self.now[OWN, warps] += 1
        self._learn(warps, *self.event(OWN, warps))

    def _learn(self, warps, component, time):
        for row in (ORDERED, VISIBLE):
            self.known[warps, row, component] = np.maximum(self.known[warps, row, component], time)

    def release(self, warps, is_relaxed=False):
        clock = self.known[warps].max(0)
        if is_relaxed:
            clock[VISIBLE:] = 0
        self._tick(warps)
        return clock

    def release_copies(self, warps):
        """Makes the warps' earlier cp.async visible, and nothing else that they did."""
        clock = self.release(warps, is_relaxed=True)
        component, time = self.event(CP_ASYNC, warps)
        clock[:FENCED, component] = time
        self.now[CP_ASYNC, warps] += 1
        return clock

    def acquire(self, warps, clock, is_relaxed=False):
        rows = slice(VISIBLE if is_relaxed else None)
        self.known[warps, rows] = np.maximum(self.known[warps, rows], clock[rows])

    def fence_async_proxy(self, warps):
        self.known[warps, FENCED] = self.known[warps, VISIBLE]
        self._tick(warps)

    def wait_for_earlier_kernels(self, warps):
        self._learn(warps, _EARLIER_KERNELS, 1)

    def require_earlier_kernels(self, warps):
        assert self.known[warps, ORDERED, _EARLIER_KERNELS].all(), "global memory is touched before griddepcontrol.wait"

    def commit_group(self, kind, warps):
        for warp in warps:
            self._groups[kind, warp].append(self.now[kind, warp])
        self.now[kind, warps] += 1

    def wait_group(self, kind, warps, pending):
        for warp in warps:
            if len(groups := self._groups[kind, warp]) > pending:
                self._learn(warp, self.component(kind, warp), groups[-1 - pending])


class Barrier:
    """An mbarrier, a named barrier or a cluster's. A phase ends when all arrivals and all expected bytes have come."""

    def __init__(self, clocks, warp, arrivals):
        self.clocks, self.component = clocks, clocks.new_component(warp)
        self.arrivals = self.pending = arrivals
        self.pending_bytes = 0
        self.finished = []
        """For each phase that has ended, the clock that its waiters get."""
        self._clock = np.zeros_like(clocks.known[0])
        self._waiters = np.zeros_like(self._clock[ORDERED])
        """The waits that the end of this phase must follow."""

    @property
    def phase(self):
        return len(self.finished)

    def _is_after(self, warps, phases):
        return (self.clocks.known[warps, ORDERED, self.component] >= phases).all()

    def arrive(self, warps, clock, arrivals=0, expected_bytes=0):
        """Bytes that have come count as negative `expected_bytes`."""
        assert self._is_after(warps, self.phase), "a race on a barrier: an arrival may count for the phase before"
        assert arrivals <= self.pending, "a race on a barrier: more arrivals than its phase expects"
        np.maximum(self._clock, clock, out=self._clock)
        self.pending -= arrivals
        self.pending_bytes += expected_bytes
        if self.pending == self.pending_bytes == 0:
            assert (self._clock[ORDERED] >= self._waiters).all(), "a race on a barrier: a slow warp may miss a phase"
            self._clock[:, self.component] = self.phase + 1
            self.finished.append(self._clock)
            self._clock, self.pending = np.zeros_like(self._clock), self.arrivals

    def has_ended(self, parity):
        """A new barrier counts as having just ended an odd phase."""
        return self.phase % 2 != parity

    def pass_by_parity(self, warps, is_relaxed):
        assert self._is_after(warps, self.phase - 1), "a race on a barrier: a fast warp may pass on an old phase"
        component, time = self.clocks.event(OWN, warps)
        self._waiters[component] = time
        if self.finished:
            self.clocks.acquire(warps, self.finished[-1], is_relaxed)
