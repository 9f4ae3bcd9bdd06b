"""Reads what `--csv` wrote, and prints it as a Markdown table."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from attn_tools.bench.contest import OURS
from attn_tools.bench.report import CSV_COLUMNS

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
    def best_peer(self) -> str | None:
        times = {peer: time for peer in self.rows if peer != OURS and (time := self.microseconds(peer))}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        ours, best = self.microseconds(OURS), self.microseconds(self.best_peer or "")
        return best / ours if best and ours else None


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
        for row in (it for it in reader if any(it.values())):
            for column in ("us", "tflops", "gb_s", "of_limit") if row["status"] == "ok" else ():
                if not row[column].replace(".", "", 1).isdecimal():
                    raise ValueError(f"{path}:{reader.line_num}: {column}: got {row[column]!r}, expected a number")
            workloads.setdefault((row["suite"], row["name"]), {})[row["peer"]] = row
    if not workloads:
        raise ValueError(f"{path}: got no rows, expected those of a run")
    return workloads


def mean_ratio(results: Iterable[Result]) -> float | None:
    ratios = [it.ratio for it in results if it.ratio]
    return geometric_mean(ratios) if ratios else None


def shown_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def markdown(suites: Suites) -> str:
    everything = [result for results in suites.values() for result in results]
    peers = list(dict.fromkeys(peer for it in everything for peer in it.rows if peer != OURS))
    head = ["Workload", "vs best", "attnc µs", *(f"{peer} µs" for peer in peers), "TFLOP/s", "GB/s", "of limit"]
    table = [head, ["---", *["---:"] * (len(head) - 1)]]
    for suite, results in suites.items():
        mean = shown_ratio(mean_ratio(results))
        table.append([f"**{suite}**", mean and f"**{mean}**"])
        for it in results:
            table.append([it.name, shown_ratio(it.ratio), *(_time(it, name) for name in (OURS, *peers)), *_rates(it)])
    lines = [f"| {' | '.join(cells + [''] * (len(head) - len(cells)))} |" for cells in table]
    if any(row["status"] == "ok" and row["note"] for it in everything for row in it.rows.values()):
        lines += ["", r"\* Ran without the sinks."]
    return "\n".join(lines)


def _time(result: Result, contestant: str) -> str:
    row = result.rows.get(contestant, {"status": ""})
    if (time := result.microseconds(contestant)) is None:
        return row["status"]
    return _figure(time) + r"\*" * bool(row["note"])


def _rates(result: Result) -> list[str]:
    if result.microseconds(OURS) is None:
        return []
    row = result.rows[OURS]
    return [_figure(float(row["tflops"])), _figure(float(row["gb_s"])), f"{float(row['of_limit']):.0%}"]


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
