"""Times attnc beside the other attention kernels that are installed, after checking each against the reference."""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from fnmatch import fnmatch
from pathlib import Path

from attn_tools.bench.chart import chart
from attn_tools.bench.contest import Contest
from attn_tools.bench.contestants import OURS, Contestants
from attn_tools.bench.jobs import Job
from attn_tools.bench.machine import has_cuda, machine_for
from attn_tools.bench.peers import PEERS, installed_peers
from attn_tools.bench.random_workloads import RANDOM_SUITES, random_workloads
from attn_tools.bench.report import Report, flop_rate
from attn_tools.bench.results import markdown, read_results
from attn_tools.bench.workloads import BUILT_IN, Workload, read_workloads
from attnc._frontend.checks import integer
from attnc._runtime.files import write_atomically
from attnc._runtime.tuning import store


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if (args.chart or args.markdown) and not (args.csv or args.results):
        parser.error("--chart and --markdown need --results, or a run with --csv")
    if args.results and not (args.chart or args.markdown):
        parser.error("--results needs --chart or --markdown")
    if args.results and (args.csv or args.suite or args.name):
        parser.error("--results times nothing, so it takes no --csv, --suite or --name")
    all_right = True if args.results else _run(args, parser)
    try:
        _present(args.results or [args.csv], args.chart, args.markdown)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 0 if all_right else 1


def _present(results: list[Path], chart_path: Path | None, as_markdown: bool) -> None:
    if chart_path:
        write_atomically(chart_path, chart(read_results(results)).encode())
    if as_markdown:
        print(markdown(read_results(results)))


def _run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> bool:
    """Whether attnc got every workload right."""
    device = args.device or ("cuda" if has_cuda() else "cpu")
    try:
        jobs = 0 if args.jobs is None else integer("--jobs", args.jobs, 1)
        timeout = integer("--timeout", args.timeout, 1)
        machine = machine_for(device)
        workloads = _workloads(args, device)
        peers = installed_peers(device, args.peers)
        csv_file = args.csv.open("w", buffering=1, newline="", encoding="utf-8") if args.csv else nullcontext()
    except (OSError, ValueError) as error:
        parser.error(str(error))

    limits = machine.limits()
    print(f"{machine.name}: measured limits {flop_rate(limits.flops)} and {limits.bytes / 1e9:.0f} GB/s", flush=True)
    if any(store.directory().glob("*.json")):
        print(f"attnc takes the tuned schedules in {store.directory()} where they apply", flush=True)
    with csv_file as file:
        report = Report(limits, peers, max([8, *(len(workload.name) for workload in workloads)]), file)
        contest = Contest(workloads, [OURS, *peers], args.seconds, report.add)
        if jobs:
            contest.run_in([Job(workloads, device, timeout) for _ in range(jobs)])
        else:
            contest.run_here(Contestants(workloads, device))
        report.finish()
    return report.is_all_right


def _parser() -> argparse.ArgumentParser:
    def names(text: str) -> list[str]:
        return [] if text == "none" else text.split(",")

    peers = "; ".join(f"on {device}: {', '.join(its_peers)}" for device, its_peers in PEERS.items())
    parser = argparse.ArgumentParser(prog="attn-bench", description=__doc__)
    parser.add_argument("--device", choices=list(PEERS), help="default: cuda if there is a GPU")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--workloads", type=Path, metavar="FILE", help="a CSV file in place of the built-in one")
    source.add_argument("--random", type=int, metavar="N", help="draw that many workloads instead, of any --suite")
    source.add_argument("--results", type=Path, nargs="+", metavar="FILE", help="time nothing: read what --csv wrote")
    parser.add_argument("--seed", type=int, default=0, help="of --random (default: 0)")
    parser.add_argument("--suite", type=names, action="extend", default=[], help="suites, separated by commas")
    parser.add_argument("--name", type=names, action="extend", default=[], help="likewise, workloads; * is a wildcard")
    parser.add_argument("--peers", type=names, help=f"likewise, or none ({peers}); default: all that are installed")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing for each contestant (default: 0.3)")
    parser.add_argument("--jobs", type=int, metavar="N", help="compile in N processes, then time in one at a time")
    parser.add_argument("--timeout", type=int, default=900, metavar="S", help="of each step of a job (default: 900 s)")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write a row for each contestant there")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios to the best peer, as SVG")
    parser.add_argument("--markdown", action="store_true", help="print the results as a Markdown table")
    return parser


def _workloads(args: argparse.Namespace, device: str) -> list[Workload]:
    if args.random is None:
        workloads = _select(read_workloads(args.workloads or BUILT_IN[device]), "suite", args.suite)
    else:
        suites = _matching("suite", RANDOM_SUITES, args.suite)
        workloads = random_workloads(integer("--random", args.random, 1), args.seed, device, suites)
    return _select(workloads, "name", args.name)


def _select(workloads: list[Workload], column: str, patterns: list[str]) -> list[Workload]:
    present = list(dict.fromkeys(getattr(workload, column) for workload in workloads))
    chosen = _matching(column, present, patterns) or present
    return [workload for workload in workloads if getattr(workload, column) in chosen]


def _matching(option: str, values: Sequence[str], patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatch(value, pattern) for value in values):
            raise ValueError(f"--{option}: got {pattern!r}, expected one of {', '.join(values)}")
    return [value for value in values if any(fnmatch(value, pattern) for pattern in patterns)]
