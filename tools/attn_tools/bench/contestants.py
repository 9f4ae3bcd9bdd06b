"""The contestants that one process has compiled and checked, and keeps ready to be timed."""

from collections.abc import Callable, Sequence
from typing import Any

from attn_tools.bench.case import Case, DenseCase, Entry, Unsupported
from attn_tools.bench.machine import Machine, machine_for
from attn_tools.bench.paged import PagedCase
from attn_tools.bench.peers import load_peer
from attn_tools.bench.workloads import Workload
from attnc._runtime.timing import Sampler, seconds_of
from attnc.reference.spot_check import WrongResult

OURS = "attnc"
PEER_LEEWAY = 4
"""A peer is checked only to show that it solved the same problem."""
FP8_PEER_LEEWAY = 12
"""With FP8 keys, peers round the weights to FP8 too."""


class Failure(Exception):
    """Its arguments are a status, "n/a", "wrong" or "failed", and the reason."""


class Crash(Failure):
    """A failure after which the process is of no more use."""


class Contestants:
    """A row is an index into `workloads`."""

    def __init__(self, workloads: Sequence[Workload], device: str) -> None:
        self._workloads, self._device = workloads, device
        self._machine = machine_for(device)
        self._cases: dict[int, Case] = {}
        # An entry stays here because it owns the inputs that its sampler's graph reads.
        self._ready: dict[int, dict[str, tuple[Entry, Sampler]]] = {}

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Runs one of the methods below, and raises any error of it as a `Failure`."""
        try:
            return method(self, *arguments)
        except Unsupported as error:
            raise Failure("n/a", str(error)) from None
        except WrongResult as error:
            raise Failure("wrong", str(error)) from None
        except Exception as error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise (Failure if self._machine.is_usable() else Crash)("failed", reason)

    def prepare(self, row: int, name: str) -> tuple[float, str]:
        """Compiles and checks. Gives the seconds of the first call, and the entry's shortcut."""
        if row not in self._cases:
            self._cases[row] = case_for(self._workloads[row], self._machine)
        case = self._cases[row]
        entry = case.timed(case.ours() if name == OURS else load_peer(self._device, name)(case))
        first_call = seconds_of(entry.call)
        peer_leeway = FP8_PEER_LEEWAY if case.workload.kv_type == "fp8" else PEER_LEEWAY
        case.check(entry.by_head(entry.call()), entry.drops_sinks, 1 if name == OURS else peer_leeway)
        self._ready.setdefault(row, {})[name] = entry, self._machine.sampler(entry.call)
        return first_call, entry.shortcut

    def host_seconds(self, row: int, name: str) -> float | None:
        entry, _ = self._ready[row][name]
        return self._machine.host_seconds(entry.call)

    def sample(self, row: int, name: str, count: int) -> list[float]:
        _, sampler = self._ready[row][name]
        return sampler(count)

    def release(self, row: int) -> None:
        self._ready.pop(row, None)
        self._cases.pop(row, None)


def case_for(workload: Workload, machine: Machine) -> Case:
    if not workload.backward:
        return (PagedCase if workload.page_size else DenseCase)(workload, machine)
    from attn_tools.bench.training import TrainingCase

    return TrainingCase(workload, machine)
