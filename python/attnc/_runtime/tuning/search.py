"""`autotune`: compiles, checks and times schedules on the arguments of one call."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from attnc._frontend import arrays, training
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Binding, Values
from attnc._frontend.calls import DISPATCHERS, requiring_grad
from attnc._frontend.checks import mismatch, real, shown
from attnc._frontend.dispatch import normalised
from attnc._frontend.specialise import job_of, launcher_for, variant_for
from attnc._frontend.variant import key_names, kind_of
from attnc._runtime import machine, timing
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import CompileError, InvalidProgram
from attnc._runtime.compiler.progress import ProgressLine
from attnc._runtime.tuning import store
from attnc._runtime.tuning.candidates import BACKWARD_ROUNDS, ROUNDS, Round
from attnc._runtime.tuning.passes import Pass, backward_pass, forward_pass
from attnc.description import Schedule
from attnc.reference.spot_check import WrongResult

MARGIN = 1.02
"""A schedule must be this much faster than the default to replace it. Less is noise."""
MOST_COMPILERS = 16

Call = Callable[[], Any]
Timer = Callable[[Call], timing.Sampler]


class Trial(NamedTuple):
    schedule: Schedule
    speed: float
    """Over the default's, in the last round that it ran in."""
    skipped: str = ""
    """Why it could not run. Its speed is then 0."""


@dataclass(frozen=True)
class Tuned:
    """The outcome of `autotune`. The two times are from one round; for training, they add up both passes."""

    schedule: Schedule
    seconds: float
    default_seconds: float
    trials: tuple[Trial, ...]
    path: Path
    backward_path: Path | None = None

    def __str__(self) -> str:
        lines = [
            f"{'skipped' if it.skipped else f'{it.speed:.3f}x':>8}  {it.schedule}  {it.skipped}".rstrip()
            for it in sorted(self.trials, key=lambda it: -it.speed)
        ]
        gain = f"{self.seconds * 1e6:.1f} µs, where the default takes {self.default_seconds * 1e6:.1f}"
        paths = " and ".join(str(path) for path in (self.path, self.backward_path) if path)
        return "\n".join([*lines, f"chose {self.schedule}: {gain}", f"stored in {paths}"])


def autotune(
    q: Array,
    k: Array,
    v: Array,
    *,
    wrt: Sequence[str] | None = None,
    candidates: Iterable[Schedule] | None = None,
    seconds: float = 0.2,
    **options: Any,
) -> Tuned:
    """Finds the fastest schedule for `attention(q, k, v, **options)`, which calls of that kind then use on this device.

    With `q_offsets` and `kv_offsets` it tunes `varlen_attention`, and with `page_table` and `kv_lens`,
    `paged_attention`. It tunes both passes of training for the gradients in `wrt`: by default, those that autograd
    would compute. `candidates` replaces the search, and `schedule` adds a place for it to start from. The default
    always competes. Each is timed for about `seconds`. One that gives wrong numbers raises `WrongResult`.
    """
    first = _schedules("schedule", [] if (start := options.pop("schedule", None)) is None else [start])
    first += _schedules("candidates", [] if candidates is None else candidates)
    kind = kind_of(options)
    seconds = real("seconds", seconds, 0, 3600)
    values = normalised({"q": q, **dict(zip(key_names(kind), (k, v), strict=True)), **options})
    wrt = _watched(values) if wrt is None else [wrt] if isinstance(wrt, str) else list(wrt)
    if not wrt and any(schedule.dq or schedule.dkv for schedule in first):
        raise ValueError(mismatch("schedule or candidates", "dq or dkv", "neither, since no gradient is wanted"))
    values = _ready_to_time(kind, values)

    searches = [_Search(forward_pass(kind, values, wrt), seconds)]
    searches[0].run([replace(schedule, dq=None, dkv=None) for schedule in first], ROUNDS if candidates is None else {})
    best = searches[0].best
    if wrt:
        searches.append(_Search(backward_pass(values, wrt), seconds))
        parts = [Schedule(dq=given.dq, dkv=given.dkv, mma=given.mma, k_pack=given.k_pack) for given in first]
        searches[1].run(parts, BACKWARD_ROUNDS if candidates is None else {})
        best = replace(best, dq=searches[1].best.dq, dkv=searches[1].best.dkv)

    paths = [search.store_best() for search in searches]
    launcher_for.cache_clear()
    DISPATCHERS[kind].forget()
    training.forget()
    return Tuned(
        best,
        sum(search.times[search.best] for search in searches),
        sum(search.times[search.default] for search in searches),
        tuple(trial for search in searches for trial in search.trials.values()),
        *paths,
    )


def _schedules(name: str, given: Any) -> list[Schedule]:
    schedules = list(given) if isinstance(given, Iterable) else [given]
    for schedule in schedules:
        if not isinstance(schedule, Schedule):
            raise TypeError(mismatch(name, shown(schedule), "attnc.Schedule objects"))
    return schedules


def _watched(values: Values) -> list[str]:
    names = requiring_grad(values)
    return names if names and sys.modules["torch"].is_grad_enabled() else []


def _ready_to_time(kind: str, values: Values) -> Values:
    values = {name: value.detach() if hasattr(value, "detach") else value for name, value in values.items()}
    values["seed"] = values.get("seed") or 0
    variant, fixed = variant_for(kind, values)
    device = Binding(variant.signature, values | fixed, variant).device
    if device is None:
        return values
    # A graph cannot hold an upload.
    return {name: arrays.to_torch(value, device) if arrays.is_array(value) else value for name, value in values.items()}


@contextmanager
def _timer(device: int | None) -> Iterator[Timer]:
    if device is None:
        yield timing.cpu_sampler
        return
    import torch

    from attnc._runtime.timing.cuda import GraphTimer

    with torch.cuda.device(device):
        yield GraphTimer().sampler


class _Search:
    """For one pass. `run` sets `default`, `best` and their `times`."""

    def __init__(self, pass_: Pass, seconds: float) -> None:
        self._pass, self._seconds = pass_, seconds
        self._binding = Binding(pass_.variant.signature, pass_.values | pass_.fixed, pass_.variant)
        self.device = self._binding.device
        self.sizes = {name: self._binding.sizes[name] for name in ("batch", "heads", "q_len", "kv_len")}
        if 0 in self.sizes.values():
            raise ValueError(mismatch("autotune", f"the sizes {self.sizes}", "a call with work to time"))
        self.job = job_of(pass_.variant, self._binding, Schedule())
        self.progress = ProgressLine(f"tuning for {self.job.target}", quiet_seconds=0)
        self.trials: dict[Schedule, Trial] = {}
        self._calls: dict[Schedule, Call] = {}

    def run(self, first: list[Schedule], rounds: dict[str, Round]) -> None:
        with closing(self.progress), _timer(self.device) as sampler:
            self.default = default = self.complete(Schedule())
            times = self.time("the start", [default, *first], sampler)
            for name, vary in rounds.items():
                best = min(times, key=times.__getitem__)
                times = self.time(name, [default, best, *vary(best, self.job)], sampler)
            # The least of many noisy times flatters its owner, so the decision takes new ones.
            best = min(times, key=times.__getitem__)
            self.times = times = self.time("the winner", [default, best], sampler)
        self.best = default if times[best] * MARGIN > times[default] else best

    def store_best(self) -> Path:
        best, default = (round(self.times[schedule] * 1e6, 1) for schedule in (self.best, self.default))
        notes = {"sizes": self.sizes, "us": best, "default_us": default}
        return store.write(self.job, self.device, Schedule() if self.best == self.default else self.best, notes)

    def complete(self, schedule: Schedule) -> Schedule:
        """With what the compiler would choose in each open field."""
        chosen = files_for(self.job._replace(schedule=schedule, product="schedule"))["schedule.json"]
        # A result also serves calls with other numbers of heads and sequences, which these would not suit.
        left_open = {"merge_tree": None, "pool_shares": None, "sort_mask": None}
        return replace(schedule, **store.schedule_from(json.loads(chosen) | left_open).given())

    def time(self, round_: str, schedules: list[Schedule], sampler_of: Timer) -> dict[Schedule, float]:
        """The median seconds of those that fit. The first is the default."""
        samplers = {it: sampler_of(self._calls[it]) for it in self._prepare(round_, schedules)}
        counts = {it: timing.samples_per_round(sampler, self._seconds) for it, sampler in samplers.items()}
        samples: dict[Schedule, list[float]] = {it: [] for it in samplers}
        for done, schedule in enumerate(timing.turns(samplers)):
            self.progress.update(f"{round_}: timing {len(samplers)}, {done / len(samplers) / timing.ROUNDS:.0%}")
            samples[schedule] += samplers[schedule](counts[schedule])
        medians = {schedule: median(times) for schedule, times in samples.items()}
        self.trials |= {it: Trial(it, medians[schedules[0]] / seconds) for it, seconds in medians.items()}
        return medians

    def _prepare(self, round_: str, schedules: list[Schedule]) -> list[Schedule]:
        """Those that fit, each complete, compiled and checked. All compilers are at rest before any is timed."""
        pool = ThreadPoolExecutor(min(machine.core_count(), MOST_COMPILERS))
        try:
            completed = pool.map(partial(self._unless_unfit, self.complete), dict.fromkeys(schedules))
            distinct = list(dict.fromkeys(filter(None, completed)))
            new = [it for it in distinct if it not in self._calls and it not in self.trials]
            self.progress.update(f"{round_}: compiled 0 of {len(new)}")
            calls = pool.map(partial(self._unless_unfit, self._compile), new)
            for done, (schedule, call) in enumerate(zip(new, calls, strict=True), 1):
                self.progress.update(f"{round_}: compiled {done} of {len(new)}")
                if call is not None:
                    self._check(schedule, call)
                    self._calls[schedule] = call
        finally:
            pool.shutdown(cancel_futures=True)
        if schedules[0] not in self._calls:
            raise CompileError(f"the default schedule cannot run: {self.trials[schedules[0]].skipped}")
        return [it for it in distinct if it in self._calls]

    def _unless_unfit(self, step: Callable[[Schedule], Any], schedule: Schedule) -> Any:
        """Our compiler refuses a schedule that does not fit, and the driver's may run out of registers."""
        try:
            return step(schedule)
        except RuntimeError as error:
            if isinstance(error, CompileError) and not isinstance(error, InvalidProgram):
                warnings.warn(f"skipping {schedule}, since {error}", RuntimeWarning, stacklevel=1)
            self.trials[schedule] = Trial(schedule, 0, str(error).partition("\n")[0])
            return None

    def _compile(self, schedule: Schedule) -> Call:
        launcher = launcher_for(self.job._replace(schedule=schedule), self.device)
        call = self._binding.finish(launcher, self._pass.fixed).by_name()
        return lambda: call(dict(self._pass.values))

    def _check(self, schedule: Schedule, call: Call) -> None:
        def results() -> tuple[Array, ...]:
            return it if isinstance(it := call(), tuple) else (it,)

        # An allocator hands out the same memory again, where another's right answer would hide what is not written.
        for stale in results():
            stale[...] = float("nan")
        del stale
        try:
            self._pass.check(results())
        except WrongResult as error:
            raise WrongResult(f"with {schedule}, {error}; this is a fault in attnc, and nothing was stored") from None
