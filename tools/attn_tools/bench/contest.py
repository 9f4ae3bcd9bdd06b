"""Runs the workloads in waves: all jobs compile and check at once, and then one contestant at a time is timed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from attn_tools.bench.contestants import Contestants, Crash, Failure
from attn_tools.bench.jobs import Job
from attn_tools.bench.workloads import Workload
from attnc._runtime.timing import samples_per_round, turns

ROWS_PER_JOB = 4
"""In a wave, whose inputs and results are all in memory at once."""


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


class Contest:
    """Gives each contestant about `seconds` on each workload, and calls `report` as soon as a workload is timed."""

    def __init__(
        self,
        workloads: Sequence[Workload],
        names: Sequence[str],
        seconds: float,
        report: Callable[[Workload, dict[str, Outcome]], None],
    ) -> None:
        self._workloads, self._seconds, self._report = workloads, seconds, report
        self._outcomes = [{name: Outcome() for name in names} for _ in workloads]
        self._waiting: deque[int] = deque()
        self._holders: dict[int, Job | Contestants] = {}
        """Who has each row that is being prepared or is ready."""

    def run_here(self, contestants: Contestants) -> None:
        for row in range(len(self._workloads)):
            self._run_wave([row], partial(self._prepare_waiting, contestants))

    def run_in(self, jobs: Sequence[Job]) -> None:
        """Closes the jobs."""
        rows, wave = range(len(self._workloads)), ROWS_PER_JOB * len(jobs)
        with ThreadPoolExecutor(len(jobs)) as threads, ExitStack() as stack:
            for job in jobs:
                stack.callback(job.close)
            for start in rows[::wave]:
                self._run_wave(rows[start : start + wave], lambda: list(threads.map(self._prepare_waiting, jobs)))

    def _run_wave(self, rows: Sequence[int], prepare_waiting: Callable[[], object]) -> None:
        # Backward passes take longest to compile, so they start first.
        self._waiting.extend(sorted(rows, key=lambda row: not self._workloads[row].backward))
        while self._waiting:
            prepare_waiting()
            while self._holders:
                row = min(self._holders)
                with suppress(Crash):
                    self._time(row, self._holders[row])

    def _prepare_waiting(self, job: Job | Contestants) -> None:
        while True:
            try:
                row = self._waiting.popleft()
            except IndexError:
                return
            self._holders[row] = job
            with suppress(Crash):
                for name, outcome in self._remaining(row).items():
                    with self._recording_failure(outcome, job):
                        outcome.first_call, outcome.note = job.call(Contestants.prepare, row, name)

    def _time(self, row: int, job: Job | Contestants) -> None:
        counts = {}
        for name, outcome in self._remaining(row).items():
            with self._recording_failure(outcome, job):
                outcome.samples = []
                outcome.host = job.call(Contestants.host_seconds, row, name)
                counts[name] = samples_per_round(partial(job.call, Contestants.sample, row, name), self._seconds)
        for name in turns(counts):
            with self._recording_failure(self._outcomes[row][name], job) as outcome:
                outcome.samples += job.call(Contestants.sample, row, name, counts[name])
        del self._holders[row]
        self._report(self._workloads[row], self._outcomes[row])
        with self._recording_failure(Outcome(), job):
            job.call(Contestants.release, row)

    def _remaining(self, row: int) -> dict[str, Outcome]:
        return {name: outcome for name, outcome in self._outcomes[row].items() if outcome.status == "ok"}

    @contextmanager
    def _recording_failure(self, outcome: Outcome, job: Job | Contestants) -> Iterator[Outcome]:
        """After a crash, all the rows of that job wait to be prepared again, without the contestant that crashed."""
        try:
            yield outcome
        except Failure as failure:
            outcome.status, outcome.note = failure.args
            if isinstance(failure, Crash):
                for row in [row for row, holder in self._holders.copy().items() if holder is job]:
                    del self._holders[row]
                    self._waiting.append(row)
                raise
