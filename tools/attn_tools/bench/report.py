"""The table and the CSV file. Both grow a workload at a time, so an interrupted run keeps what it measured."""

import csv
from typing import TextIO

from attn_tools.bench.contest import Outcome
from attn_tools.bench.contestants import OURS
from attn_tools.bench.machine import Limits
from attn_tools.bench.results import CSV_COLUMNS, Footnotes, Result, Suites, shown_ratio, summary_of
from attn_tools.bench.workloads import Workload

OUR_COLUMNS = {"attnc µs": 10, "rate": 14, "of limit": 9, "vs best": 8, "first s": 8, "host µs": 8}


class Report:
    def __init__(self, limits: Limits, peers: list[str], name_width: int, csv_file: TextIO | None) -> None:
        self.limits, self.peers, self.name_width = limits, peers, name_width
        self.suites: Suites = {}
        self.footnotes = Footnotes()
        self.is_all_right = True
        self.csv = csv.DictWriter(csv_file, CSV_COLUMNS, lineterminator="\n") if csv_file else None
        if self.csv:
            self.csv.writeheader()
        self._line("workload", [*OUR_COLUMNS, *(f"{peer} µs" for peer in peers)])

    def add(self, workload: Workload, outcomes: dict[str, Outcome]) -> None:
        flops, moved = workload.flops(), workload.bytes()
        # Tensor cores multiply FP8 twice as fast as the bf16 that the limit was measured in.
        compute_seconds = flops / self.limits.flops / (2 if workload.dtype == "fp8" else 1)
        memory_seconds = moved / self.limits.bytes
        result = Result(workload.name, {})
        for name, outcome in outcomes.items():
            figures = _figures(outcome, flops, moved, max(compute_seconds, memory_seconds))
            result.rows[name] = {"suite": workload.suite, "name": workload.name, "peer": name, **figures}
        self.suites.setdefault(workload.suite, []).append(result)
        if self.csv:
            self.csv.writerows(result.rows.values())

        ours, rate = outcomes[OURS], ""
        self.is_all_right &= ours.status == "ok"
        if ours.seconds and memory_seconds > compute_seconds:
            rate = f"{moved / ours.seconds / 1e9:.0f} GB/s"
        elif ours.seconds:
            rate = flop_rate(flops / ours.seconds)
        cells = [self._time(ours), rate, result.of_limit, shown_ratio(result.ratio)]
        cells += [_number(ours.first_call, 1, 2), _number(ours.host, 1e6, 0)]
        self._line(workload.name, [*cells, *(self._time(outcomes[peer]) for peer in self.peers)])
        for name, outcome in outcomes.items():
            if outcome.status in ("wrong", "failed"):
                print(f"  {name}: {outcome.note}", flush=True)

    def finish(self) -> None:
        for line in self.footnotes.lines():
            print(line)
        for suite, results in self.suites.items():
            if summary := summary_of(results):
                spread = f"median {shown_ratio(summary.median)}, {summary.range}"
                print(f"{suite}: {shown_ratio(summary.mean)} the best peer (geometric mean), {spread}")

    def _time(self, outcome: Outcome) -> str:
        if not outcome.seconds:
            return outcome.status
        return _number(outcome.seconds, 1e6, 1) + self.footnotes.mark(outcome.note)

    def _line(self, name: str, cells: list[str]) -> None:
        widths = [*OUR_COLUMNS.values(), *(max(len(peer) + 5, 10) for peer in self.peers)]
        print(name.ljust(self.name_width) + "".join(map(str.rjust, cells, widths)), flush=True)


def flop_rate(flops: float) -> str:
    return f"{flops / 1e12:.0f} TFLOP/s" if flops >= 1e13 else f"{flops / 1e9:.0f} GFLOP/s"


def _figures(outcome: Outcome, flops: int, moved: int, least_seconds: float) -> dict[str, str]:
    seconds = outcome.seconds
    per_second = 1 / seconds if seconds else None
    return {
        "status": outcome.status,
        "us": _number(seconds, 1e6, 1),
        "tflops": _number(per_second, flops / 1e12, 3),
        "gb_s": _number(per_second, moved / 1e9, 1),
        "of_limit": _number(per_second, least_seconds, 3) if seconds and seconds >= least_seconds else "",
        "first_call_s": _number(outcome.first_call, 1, 2),
        "host_us": _number(outcome.host, 1e6, 1),
        "note": outcome.note,
    }


def _number(value: float | None, factor: float, digits: int) -> str:
    return "" if value is None else f"{value * factor:.{digits}f}"
