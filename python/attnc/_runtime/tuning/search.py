"""`autotune`: compiles, checks and times schedules on the arguments of one call."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from attnc._frontend import arrays
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Binding, Values
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.checks import mismatch, real, shown
from attnc._frontend.dispatch import normalised
from attnc._frontend.specialise import job_of, launcher_for, variant_for
from attnc._frontend.variant import key_names, kind_of
from attnc._runtime import machine, timing
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import CompileError, InvalidProgram
from attnc._runtime.compiler.progress import ProgressLine
from attnc._runtime.tuning import store
from attnc._runtime.tuning.candidates import ROUNDS, Round
from attnc.description import Schedule
from attnc.reference.spot_check import SpotCheck, WrongResult

MARGIN = 1.02
"""A schedule must be this much faster than the default to replace it. Less is noise."""
CHECKED_ROWS = 32
LEEWAY = 4
"""The tests' bound is for random inputs, and here every row of the caller's own must meet it."""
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
    """The outcome of `autotune`. The two times are from one round."""

    schedule: Schedule
    seconds: float
    default_seconds: float
    trials: tuple[Trial, ...]
    path: Path

    def __str__(self) -> str:
        lines = [
            f"{'skipped' if it.skipped else f'{it.speed:.3f}x':>8}  {it.schedule}  {it.skipped}".rstrip()
            for it in sorted(self.trials, key=lambda it: -it.speed)
        ]
        gain = f"{self.seconds * 1e6:.1f} µs, where the default takes {self.default_seconds * 1e6:.1f}"
        return "\n".join([*lines, f"chose {self.schedule}: {gain}", f"stored in {self.path}"])


def autotune(
    q: Array, k: Array, v: Array, *, candidates: Iterable[Schedule] | None = None, seconds: float = 0.2, **options: Any
) -> Tuned:
    """Finds the fastest schedule for `attention(q, k, v, **options)`, which calls of that kind then use on this device.

    With `q_offsets` and `kv_offsets` it tunes `varlen_attention`, and with `page_table` and `kv_lens`,
    `paged_attention`. `candidates` replaces the search, and `schedule` adds a place for it to start from. The default
    always competes. Each is timed for about `seconds`. One that gives wrong numbers raises `WrongResult`.
    """
    first = _schedules("schedule", [] if (start := options.pop("schedule", None)) is None else [start])
    rounds: dict[str, Round] = ROUNDS
    if candidates is not None:
        first, rounds = first + _schedules("candidates", candidates), {}
    kind = kind_of(options)
    values = normalised({"q": q, **dict(zip(key_names(kind), (k, v), strict=True)), **options})
    search = _Search(kind, values, real("seconds", seconds, 0, 3600))
    with closing(search.progress), _timer(search.device) as sampler:
        default = search.complete(Schedule())
        times = search.time("the start", [default, *first], sampler)
        for name, vary in rounds.items():
            best = min(times, key=times.__getitem__)
            times = search.time(name, [default, best, *vary(best, search.job)], sampler)
        # The least of many noisy times flatters its owner, so the decision takes new ones.
        best = min(times, key=times.__getitem__)
        times = search.time("the winner", [default, best], sampler)
    if times[best] * MARGIN > times[default]:
        best = default
    notes = {"sizes": search.sizes, "us": round(times[best] * 1e6, 1), "default_us": round(times[default] * 1e6, 1)}
    path = store.write(search.job, search.device, Schedule() if best == default else best, notes)
    launcher_for.cache_clear()
    DISPATCHERS[kind].forget()
    return Tuned(best, times[best], times[default], tuple(search.trials.values()), path)


def _schedules(name: str, given: Any) -> list[Schedule]:
    schedules = list(given) if isinstance(given, Iterable) else [given]
    for it in schedules:
        if not isinstance(it, Schedule):
            raise TypeError(mismatch(name, shown(it), "attnc.Schedule objects"))
        if it.dq or it.dkv:
            raise ValueError(mismatch(name, "dq or dkv", "neither, since only the forward pass is tuned"))
    return schedules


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
    def __init__(self, kind: str, values: Values, seconds: float) -> None:
        values = {name: it.detach() if hasattr(it, "detach") else it for name, it in values.items()}
        values["seed"] = values.get("seed") or 0
        variant, self._fixed = variant_for(kind, values)
        self.device = Binding(variant.signature, values | self._fixed, variant).device
        if self.device is not None:  # A graph cannot hold an upload.
            values = {
                name: arrays.to_torch(it, self.device) if arrays.is_array(it) else it for name, it in values.items()
            }
        self._binding = Binding(variant.signature, values | self._fixed, variant)
        self.sizes = {name: self._binding.sizes[name] for name in ("batch", "heads", "q_len", "kv_len")}
        if 0 in self.sizes.values():
            raise ValueError(mismatch("autotune", f"the sizes {self.sizes}", "a call with work to time"))
        self.job, self._values, self._seconds = job_of(variant, self._binding, Schedule()), values, seconds
        self.progress = ProgressLine(f"tuning for {self.job.target}", quiet_seconds=0)
        self.trials: dict[Schedule, Trial] = {}
        self._calls: dict[Schedule, Call] = {}
        self._spots: SpotCheck | None = None

    def complete(self, schedule: Schedule) -> Schedule:
        """With what the compiler would choose in each open field."""
        chosen = files_for(self.job._replace(schedule=schedule, product="schedule"))["schedule.json"]
        return replace(schedule, **json.loads(chosen))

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
        call = self._binding.finish(launcher_for(self.job._replace(schedule=schedule), self.device), self._fixed)
        return lambda: call(dict(self._values))

    def _check(self, schedule: Schedule, call: Call) -> None:
        def results() -> tuple[Array, ...]:
            return it if isinstance(it := call(), tuple) else (it,)

        # An allocator hands out the same memory again, where another's right answer would hide what is not written.
        for stale in results():
            stale[...] = float("nan")
        del stale
        self._spots = self._spots or SpotCheck(self._values, CHECKED_ROWS)
        try:
            self._spots.check(*results(), leeway=LEEWAY)
        except WrongResult as error:
            raise WrongResult(f"with {schedule}, {error}; this is a fault in attnc, and nothing was stored") from None
