"""Checks and times the contestants on one workload."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from os import cpu_count
from statistics import median
from typing import Any

import attnc
from attn_tools.bench.case import Case, Entry, Unsupported
from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Workload
from attnc._runtime.timing import Sampler, samples_per_round, seconds_of, turns
from attnc.reference.spot_check import WrongResult

OURS = "attnc"
PEER_LEEWAY = 4
"""A peer is checked only to show that it solved the same problem."""

Contestant = Callable[[Case], Entry]


@dataclass
class Outcome:
    status: str = "ok"
    """Or "n/a", "wrong" or "failed"."""
    note: str = ""
    first_call: float | None = None
    host: float | None = None
    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float | None:
        return median(self.samples) if self.status == "ok" else None


def case_for(workload: Workload, machine: Machine) -> Case:
    if not workload.backward:
        return Case(workload, machine)
    from attn_tools.bench.training import TrainingCase

    return TrainingCase(workload, machine)


def ours(case: Case) -> Entry:
    w = case.workload
    used = {name: value for name in ("window", "softcap") if (value := getattr(w, name))}
    arrays = {name: it for name, it in (("sinks", case.sinks), ("alibi_slopes", case.slopes)) if it is not None}
    options: dict[str, Any] = {"causal": bool(w.causal), **used, **arrays}
    if w.documents:
        q, k, v = case.by_token()
        return Entry(partial(attnc.varlen_attention, q, k, v, case.offsets, case.offsets, **options), case.from_tokens)
    return Entry(partial(attnc.attention, case.q, case.k, case.v, **options))


def compile_ours(workloads: Sequence[Workload], machine: Machine) -> list[float | None]:
    """Makes the first call of every workload, several at a time, and gives the seconds of each."""

    def first_call(workload: Workload) -> float | None:
        # The contest meets the same error, and reports it.
        with suppress(Exception):
            case = case_for(workload, machine)
            return seconds_of(case.timed(ours(case)).call)
        return None

    with ThreadPoolExecutor(min(cpu_count() or 1, 16)) as pool:
        return list(pool.map(first_call, workloads))


def contest(case: Case, peers: dict[str, Contestant], seconds: float) -> dict[str, Outcome]:
    """Gives each contestant about `seconds`, in turns."""
    contestants = {OURS: ours, **peers}
    outcomes = {name: Outcome() for name in contestants}
    # An entry stays here because it owns the inputs that its sampler's graph reads.
    ready: dict[str, tuple[Entry, Sampler, int]] = {}
    for name, contestant in contestants.items():
        with _recording_failure(outcomes[name]) as outcome:
            entry = case.timed(contestant(case))
            outcome.note = "without sinks" if entry.drops_sinks else ""
            outcome.first_call = seconds_of(entry.call)
            case.check(entry.by_head(entry.call()), entry.drops_sinks, 1 if name == OURS else PEER_LEEWAY)
            outcome.host = case.machine.host_seconds(entry.call)
            sampler = case.machine.sampler(entry.call)
            ready[name] = entry, sampler, samples_per_round(sampler, seconds)
    for name in turns(ready):
        _, sampler, count = ready[name]
        with _recording_failure(outcomes[name]) as outcome:
            outcome.samples += sampler(count)
    return outcomes


@contextmanager
def _recording_failure(outcome: Outcome) -> Iterator[Outcome]:
    try:
        yield outcome
    except Unsupported as error:
        outcome.status, outcome.note = "n/a", str(error)
    except WrongResult as error:
        outcome.status, outcome.note = "wrong", str(error)
    except Exception as error:
        outcome.status, outcome.note = "failed", " ".join(f"{type(error).__name__}: {error}".split())[:300]
