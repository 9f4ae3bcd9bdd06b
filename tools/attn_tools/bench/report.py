"""The table and the CSV file. Both grow a workload at a time, so an interrupted run keeps what it measured."""

import csv
from collections import defaultdict
from statistics import geometric_mean
from typing import TextIO

from attn_tools.bench.contest import OURS, Outcome
from attn_tools.bench.machine import Limits
from attn_tools.bench.workloads import Workload

CSV_COLUMNS = ("suite", "name", "peer", "status", "us", "tflops", "gb_s", "of_limit", "first_call_s", "host_us", "note")
OUR_COLUMNS = {"attnc µs": 10, "rate": 14, "of limit": 9, "vs best": 8, "first s": 8, "host µs": 8}


class Report:
    def __init__(self, limits: Limits, peers: list[str], name_width: int, csv_file: TextIO | None) -> None:
        self.limits, self.peers, self.name_width = limits, peers, name_width
        self.ratios: dict[str, list[float]] = defaultdict(list)
        self.sinks_dropped = False
        self.csv = csv.writer(csv_file, lineterminator="\n") if csv_file else None
        if self.csv:
            self.csv.writerow(CSV_COLUMNS)
        self._line("workload", [*OUR_COLUMNS, *(f"{peer} µs" for peer in peers)])

    def add(self, workload: Workload, outcomes: dict[str, Outcome]) -> None:
        mine, theirs = outcomes[OURS], [outcomes[peer] for peer in self.peers]
        rate = share = ratio = ""
        if seconds := mine.seconds:
            rate, share = self._rate(workload, seconds), f"{self._least_seconds(workload) / seconds:.0%}"
            if best := min((it.seconds for it in theirs if it.seconds), default=None):
                self.ratios[workload.suite].append(best / seconds)
                ratio = f"{best / seconds:.2f}x"
        cells = [_time(mine), rate, share, ratio, _number(mine.first_call, 1, 2), _number(mine.host, 1e6, 0)]
        self._line(workload.name, [*cells, *map(_time, theirs)])
        for name, outcome in outcomes.items():
            self.sinks_dropped |= outcome.status == "ok" and bool(outcome.note)
            if outcome.status in ("wrong", "failed"):
                print(f"  {name}: {outcome.note}", flush=True)
            if self.csv:
                self.csv.writerow([workload.suite, workload.name, name, *self._csv_cells(workload, outcome)])

    def finish(self) -> None:
        if self.sinks_dropped:
            print("* ran without the sinks")
        for suite, ratios in self.ratios.items():
            print(f"{suite}: {geometric_mean(ratios):.2f}x the best peer (geometric mean), least {min(ratios):.2f}x")

    def _least_seconds(self, workload: Workload) -> float:
        return max(workload.flops() / self.limits.flops, workload.bytes() / self.limits.bytes)

    def _rate(self, workload: Workload, seconds: float) -> str:
        """In the unit of whichever limit binds."""
        if workload.bytes() / self.limits.bytes > workload.flops() / self.limits.flops:
            return f"{workload.bytes() / seconds / 1e9:.0f} GB/s"
        return flop_rate(workload.flops() / seconds)

    def _csv_cells(self, workload: Workload, outcome: Outcome) -> list[str]:
        per_second = 1 / outcome.seconds if outcome.seconds else None
        return [
            outcome.status,
            _number(outcome.seconds, 1e6, 1),
            _number(per_second, workload.flops() / 1e12, 3),
            _number(per_second, workload.bytes() / 1e9, 1),
            _number(per_second, self._least_seconds(workload), 3),
            _number(outcome.first_call, 1, 2),
            _number(outcome.host, 1e6, 1),
            outcome.note,
        ]

    def _line(self, name: str, cells: list[str]) -> None:
        widths = [*OUR_COLUMNS.values(), *(max(len(peer) + 5, 10) for peer in self.peers)]
        print(name.ljust(self.name_width) + "".join(map(str.rjust, cells, widths)), flush=True)


def flop_rate(flops: float) -> str:
    return f"{flops / 1e12:.0f} TFLOP/s" if flops >= 1e13 else f"{flops / 1e9:.0f} GFLOP/s"


def _time(outcome: Outcome) -> str:
    return _number(outcome.seconds, 1e6, 1) + "*" * bool(outcome.note) if outcome.seconds else outcome.status


def _number(value: float | None, factor: float, digits: int) -> str:
    return "" if value is None else f"{value * factor:.{digits}f}"
