"""Barriers, mbarriers, fences and setmaxnreg, after the PTX manual."""

import numpy as np

from support.emulator.ordering import ORDERED, OWN, Barrier
from support.emulator.ptx import gives_result, no_effect, space_of, words_of

_NAMED_BARRIERS = 16
_MOST_ARRIVALS = 2**20 - 1


class Mbarrier(Barrier):
    def __init__(self, clocks, warp, arrivals):
        assert 0 < arrivals <= _MOST_ARRIVALS
        super().__init__(clocks, warp, arrivals)
        self.initialisation = clocks.event(OWN, warp)


def mbarrier_at(machine, place, warps):
    assert place in machine.mbarriers, "an mbarrier is used before mbarrier.init"
    barrier = machine.mbarriers[place]
    component, time = barrier.initialisation
    assert (machine.clocks.known[warps, ORDERED, component] >= time).all(), "an mbarrier is used before mbarrier.init"
    return barrier


def _mbarriers(team, op, address):
    """Each one that an active thread names, with those threads and their warps."""
    for place, threads in team.grouped_by(team.locate(address, 8, space_of(op))):
        warps = team.warps(threads)
        yield mbarrier_at(team.machine, place, warps), threads, warps


def _is_relaxed(op):
    return "relaxed" in words_of(op)


def _initialise(team, op, address, arrivals):
    machine = team.machine
    for place, threads in team.grouped_by(team.locate(address, 8)):
        [warp] = team.warps(threads)
        machine.shared.reserve_for_barrier(warp, place)
        machine.mbarriers[place] = Mbarrier(machine.clocks, warp, team.uniform(arrivals, threads))


@gives_result
def _arrive(team, op, address, number=None):
    assert op.attributes["instruction"].operands[0] == "_", "the emulator does not know an mbarrier's state"
    for barrier, threads, warps in _mbarriers(team, op, address):
        total = int(threads.sum() if number is None else number[threads].sum())
        clock = team.machine.clocks.release(warps, _is_relaxed(op))
        if "expect_tx" in words_of(op):
            barrier.arrive(warps, clock, int(threads.sum()), expected_bytes=total)
        else:
            barrier.arrive(warps, clock, total)


def _expect_bytes(team, op, address, size):
    for barrier, threads, warps in _mbarriers(team, op, address):
        clock = team.machine.clocks.release(warps, is_relaxed=True)
        barrier.arrive(warps, clock, expected_bytes=int(size[threads].sum()))


def _arrive_after_copies(team, op, address):
    for barrier, threads, warps in _mbarriers(team, op, address):
        arrivals = int(threads.sum()) if "noinc" in words_of(op) else 0
        barrier.arrive(warps, team.machine.clocks.release_copies(warps), arrivals)


@gives_result
def _try_wait(team, op, address, parity, time_limit=None):
    """It never gives up, so a loop around it runs once."""
    assert "parity" in words_of(op), "the emulator does not know an mbarrier's state"
    waits = list(_mbarriers(team, op, address))
    for barrier, threads, _ in waits:
        lacks = f"{barrier.pending} of {barrier.arrivals} arrivals and {barrier.pending_bytes} bytes"
        team.wait_while(threads & ~barrier.has_ended(parity), f"phase {barrier.phase}, which lacks {lacks}")
    for barrier, _, warps in waits:
        barrier.pass_by_parity(warps, _is_relaxed(op))
    return np.ones(team.count, bool)


def _arrive_at_named(team, keys, expected, is_relaxed=False):
    """`keys` has a number for each thread's barrier. A warp that has arrived and not yet waited is left out."""
    machine = team.machine
    team.require_whole_warps()
    for key, threads in team.grouped_by(keys):
        warps, count = team.warps(threads), team.uniform(expected, threads)
        warps = warps[[(warp, key) not in machine.arrivals for warp in warps]]
        if not len(warps):
            continue
        if key not in machine.named_barriers:
            machine.named_barriers[key] = Barrier(machine.clocks, warps[0], count)
        barrier = machine.named_barriers[key]
        if barrier.pending == barrier.arrivals:
            barrier.pending = barrier.arrivals = count
        assert count == barrier.arrivals and count % team.warp == 0, "warps differ in a barrier's number of threads"
        machine.arrivals |= {(warp, key): barrier.phase for warp in warps}
        barrier.arrive(warps, machine.clocks.release(warps, is_relaxed), len(warps) * team.warp)


def _wait_at_named(team, keys):
    machine = team.machine
    waits = list(zip(team.warps(), keys[team.active][:: team.warp], strict=True))
    for warp, key in waits:
        barrier = machine.named_barriers[key]
        if machine.arrivals[warp, key] == barrier.phase:
            is_stuck = team.active & (keys == key)
            team.wait_while(is_stuck, f"{barrier.pending} more of {barrier.arrivals} threads")
    for warp, key in waits:
        machine.clocks.acquire(warp, machine.named_barriers[key].finished[machine.arrivals.pop((warp, key))])


def _named(team, number, threads):
    assert (np.where(team.active, number, 0) < _NAMED_BARRIERS).all(), "a workgroup has 16 named barriers"
    keys = team.workgroup * _NAMED_BARRIERS + np.asarray(number).astype(int)
    _arrive_at_named(team, keys, np.full(team.count, team.machine.threads) if threads is None else threads)
    return keys


def synchronise(team, op, number=0, threads=None):
    _wait_at_named(team, _named(team, number, threads))


def _arrive_only(team, op, number, threads):
    keys = _named(team, number, threads)
    for warp, key in zip(team.warps(), keys[team.active][:: team.warp], strict=True):
        del team.machine.arrivals[warp, key]


def _cluster_keys(team):
    return -1 - team.workgroup // team.kernel.cluster


def _arrive_in_cluster(team, op):
    threads = np.full(team.count, team.kernel.cluster * team.machine.threads)
    _arrive_at_named(team, _cluster_keys(team), threads, _is_relaxed(op))


def _set_registers(team, op, count):
    team.keep_to_one_warpgroup()
    machine, warps, count = team.machine, team.warps(), team.uniform(count)
    assert count in range(24, 257, 8), f"setmaxnreg cannot give {count} registers"
    more = int((count - machine.registers_of_warp[warps]).sum())
    assert more >= 0 if "inc" in words_of(op) else more <= 0, f"{op.name} goes the wrong way"
    team.wait_while(team.active & (more > machine.spare_registers[team.workgroup]), "registers that no warp gives up")
    machine.spare_registers[team.workgroup[0]] -= more
    machine.registers_of_warp[warps] = count


INSTRUCTIONS = {
    "mbarrier.init": _initialise,
    "mbarrier.arrive": _arrive,
    "mbarrier.expect_tx": _expect_bytes,
    "mbarrier.try_wait": _try_wait,
    "cp.async.mbarrier.arrive": _arrive_after_copies,
    **dict.fromkeys(("bar.sync", "barrier.sync", "bar.cta.sync", "barrier.cta.sync"), synchronise),
    **dict.fromkeys(("bar.arrive", "barrier.arrive", "bar.cta.arrive", "barrier.cta.arrive"), _arrive_only),
    "bar.warp.sync": lambda team, op, mask: team.require_whole_warps(),
    "barrier.cluster.arrive": _arrive_in_cluster,
    "barrier.cluster.wait": lambda team, op: _wait_at_named(team, _cluster_keys(team)),
    "fence.proxy.async": lambda team, op: team.machine.clocks.fence_async_proxy(team.warps()),
    "fence.proxy.async.global": no_effect,
    "fence": no_effect,
    "griddepcontrol.wait": lambda team, op: team.machine.clocks.wait_for_earlier_kernels(team.warps()),
    "griddepcontrol.launch_dependents": no_effect,
    "pmevent": no_effect,
    "setmaxnreg": _set_registers,
}
OPS = {"rocdl.s.barrier": synchronise}
