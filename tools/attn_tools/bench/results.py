"""Reads what `--csv` wrote, and prints it as Markdown tables."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from attn_tools.bench.contestants import OURS

CSV_COLUMNS = ("suite", "name", "peer", "status", "us", "tflops", "gb_s", "of_limit", "first_call_s", "host_us", "note")
Row = dict[str, str]


@dataclass(frozen=True)
class Result:
    """One workload's rows, by contestant."""

    name: str
    rows: dict[str, Row]

    def microseconds(self, contestant: str) -> float | None:
        row = self.rows.get(contestant)
        return float(row["us"]) if row and row["status"] == "ok" else None

    @property
    def timed_peers(self) -> dict[str, float]:
        return {peer: time for peer in self.rows if peer != OURS and (time := self.microseconds(peer))}

    @property
    def best_peer(self) -> str | None:
        times = self.timed_peers
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        ours, best = self.microseconds(OURS), self.microseconds(self.best_peer or "")
        return best / ours if best and ours else None

    @property
    def of_limit(self) -> str:
        """Empty where attnc beat the measured limit, which is then no limit for this workload."""
        share = self.rows[OURS]["of_limit"] if self.microseconds(OURS) else ""
        return f"{float(share):.0%}" if share and float(share) <= 1 else ""


Suites = dict[str, list[Result]]


def read_results(paths: Sequence[Path]) -> Suites:
    """A later file replaces all of a workload's rows, because times from two runs do not compare."""
    workloads: dict[tuple[str, str], dict[str, Row]] = {}
    for path in paths:
        workloads |= _read(path)
    suites: Suites = {}
    for (suite, name), rows in workloads.items():
        suites.setdefault(suite, []).append(Result(name, rows))
    return suites


def _read(path: Path) -> dict[tuple[str, str], dict[str, Row]]:
    workloads: dict[tuple[str, str], dict[str, Row]] = {}
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file, restval="", skipinitialspace=True)
        if not set(CSV_COLUMNS) <= set(columns := reader.fieldnames or ()):
            raise ValueError(f"{path}:1: got the columns {', '.join(columns)}, expected {', '.join(CSV_COLUMNS)}")
        for row in (row for row in reader if any(row.values())):
            for column in ("us", "tflops", "gb_s", "of_limit") if row["status"] == "ok" else ():
                is_left_out = column == "of_limit" and not row[column]
                if not (is_left_out or row[column].replace(".", "", 1).isdecimal()):
                    raise ValueError(f"{path}:{reader.line_num}: {column}: got {row[column]!r}, expected a number")
            workloads.setdefault((row["suite"], row["name"]), {})[row["peer"]] = row
    if not workloads:
        raise ValueError(f"{path}: got no rows, expected those of a run")
    return workloads


class Summary(NamedTuple):
    """Of the ratios to the best peer."""

    mean: float
    median: float
    range: str


def summary_of(results: Iterable[Result]) -> Summary | None:
    if not (ratios := [result.ratio for result in results if result.ratio]):
        return None
    return Summary(geometric_mean(ratios), median(ratios), f"{shown_ratio(min(ratios))} to {shown_ratio(max(ratios))}")


def shown_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


class Footnotes:
    """Gives each shortcut that a timed contestant took its own number of stars."""

    def __init__(self, star: str = "*") -> None:
        self._star = star
        self._marks: dict[str, str] = {}

    def mark(self, shortcut: str) -> str:
        return shortcut and self._marks.setdefault(shortcut, self._star * (len(self._marks) + 1))

    def lines(self) -> list[str]:
        return [f"{mark} Ran {shortcut}." for shortcut, mark in self._marks.items()]


def markdown(suites: Suites) -> str:
    """A line for each suite, and then one for each workload."""
    footnotes = Footnotes(r"\*")
    tables = [_table_of_suites(suites), _table_of_workloads(suites, footnotes)]
    return "\n\n".join([*tables, *footnotes.lines()])


def _table_of_suites(suites: Suites) -> str:
    rows = []
    for suite, results in suites.items():
        cells = [suite, str(len(results))]
        if summary := summary_of(results):
            timed = Counter(peer for result in results for peer in result.timed_peers)
            peers = [peer if count == len(results) else f"{peer} (on {count})" for peer, count in timed.most_common()]
            cells += [shown_ratio(summary.mean), shown_ratio(summary.median), summary.range, ", ".join(peers)]
        rows.append(cells)
    return _table(["Suite", "Workloads", "Geometric mean", "Median", "Range", "Peers timed"], rows)


def _table_of_workloads(suites: Suites, footnotes: Footnotes) -> str:
    everything = [result for results in suites.values() for result in results]
    peers = list(dict.fromkeys(peer for result in everything for peer in result.timed_peers))
    rows = []
    for suite, results in suites.items():
        rows.append([f"**{suite}**"])
        for result in results:
            times = [_time(result, name, footnotes) for name in (OURS, *peers)]
            rows.append([result.name, shown_ratio(result.ratio), *times, *_rates(result)])
    head = ["Workload", "vs best", "attnc µs", *(f"{peer} µs" for peer in peers), "TFLOP/s", "GB/s", "of limit"]
    return _table(head, rows)


def _table(head: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(cells + [''] * (len(head) - len(cells)))} |" for cells in (head, rule, *rows))


def _time(result: Result, contestant: str, footnotes: Footnotes) -> str:
    row = result.rows.get(contestant, {"status": ""})
    if (time := result.microseconds(contestant)) is None:
        return row["status"]
    return _figure(time) + footnotes.mark(row["note"])


def _rates(result: Result) -> list[str]:
    if result.microseconds(OURS) is None:
        return []
    row = result.rows[OURS]
    return [_figure(float(row["tflops"])), _figure(float(row["gb_s"])), result.of_limit]


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
