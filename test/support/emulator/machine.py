"""One launch: what its warps share, and the loop that runs them."""

import numpy as np

from support.emulator.memory import GlobalMemory, SharedMemory
from support.emulator.ordering import Clocks
from support.emulator.team import Team

_REGISTERS_PER_SM = 65536
_ZEROS = 2**12


class Machine:
    def __init__(self, kernel, workgroups, threads, regions, starts_early=False):
        """One that `starts_early` must itself wait for the kernels before it."""
        assert workgroups % kernel.cluster == 0 and threads % kernel.warp == 0
        self.kernel, self.workgroups, self.threads = kernel, workgroups, threads
        self.zeros = _ZEROS
        """The address of the module's constant."""
        self.memory = GlobalMemory(regions | {_ZEROS: np.zeros(16, np.uint8)})
        warps = threads // kernel.warp
        self.clocks = Clocks(workgroups * warps, kernel.cluster * warps, kernel.cluster)
        if not starts_early:
            self.clocks.wait_for_earlier_kernels(np.arange(workgroups * warps))
        self.shared = SharedMemory(self.clocks, workgroups, kernel.cluster, kernel.shared_bytes)
        self.mbarriers, self.named_barriers = {}, {}
        self.arrivals = {}
        """For a warp and a named barrier, the phase that the warp last arrived in and has not waited for."""
        registers = min(_REGISTERS_PER_SM // (threads * kernel.workgroups_per_sm), 255) // 8 * 8
        self.registers_of_warp = np.full(workgroups * warps, registers)
        self.spare_registers = np.zeros(workgroups, int)
        self.instructions = set()
        self.matrix_instructions = set()
        self.steps = 0

    def run(self, parameters):
        teams = [Team(self, parameters)]
        with np.errstate(all="ignore"):
            while teams:
                steps = self.steps
                teams = [part for team in teams for part in team.run()]
                assert self.steps > steps or not teams, "\n  ".join(["a deadlock:", *map(_describe_wait, teams)])
        self.shared.check_exits()


def _describe_wait(team):
    return f"{team.describe(team.places.min())}, for {team.awaited}"
