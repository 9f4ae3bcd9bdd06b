"""attn-bench's bookkeeping. No test here asserts a time."""

import csv
import os
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

import attnc
from attn_tools.bench import main
from attn_tools.bench.case import DenseCase
from attn_tools.bench.contest import Contest
from attn_tools.bench.contestants import Contestants, Crash
from attn_tools.bench.jobs import Job
from attn_tools.bench.machine import Cpu, Limits
from attn_tools.bench.peers import pytorch
from attn_tools.bench.random_workloads import random_workloads
from attn_tools.bench.results import CSV_COLUMNS
from attn_tools.bench.workloads import BUILT_IN, Workload, read_workloads
from attnc._frontend.tracing import trace
from attnc.reference import autograd

HEADER = "suite,name,dtype,batch,q_heads,kv_heads,q_len,kv_len,head_dim,causal,window,sinks,alibi,documents,backward\n"
PLAIN = "a,plain,f32,2,2,2,70,70,64,1,0,0,0,0,0\n"
VARIANT = "b,variant,bf16,2,4,2,90,90,64,1,20,1,1,3,0\n"
BACKWARD = "b,training,f32,2,2,2,70,70,64,1,0,0,0,0,1\n"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(Cpu, "limits", lambda self: Limits(1e12, 1e11))

    def run(text, *flags):
        workloads, results = tmp_path / "workloads.csv", tmp_path / "results.csv"
        workloads.write_text(text, "utf-8", newline="")
        status = main(
            ["--device=cpu", "--peers=sdpa", "--seconds=0", f"--workloads={workloads}", f"--csv={results}", *flags]
        )
        rows = csv.DictReader(results.read_text("utf-8").splitlines())
        return status, {(row["name"], row["peer"]): row["status"] for row in rows}

    return run


def test_a_peer_is_never_given_an_easier_problem(bench):
    as_a_spreadsheet_saves_it = "\ufeff" + (HEADER + PLAIN + VARIANT + BACKWARD + ",,,\n").replace("\n", "\r\n")
    status, rows = bench(as_a_spreadsheet_saves_it)
    assert status == 0
    assert rows == {
        ("plain", "attnc"): "ok",
        ("plain", "sdpa"): "ok",
        ("variant", "attnc"): "ok",
        ("variant", "sdpa"): "n/a",
        ("training", "attnc"): "ok",
        ("training", "sdpa"): "ok",
    }


@pytest.mark.parametrize(
    "columns",
    [
        {"page_size": 8, "q_len": 5, "causal": 1, "ragged": 1, "decodes": 3, "decode_len": 21},
        {"page_size": 1, "top_k": 9, "v_in_k": 1, "v_head_dim": 16},
        {"block": 16, "density": 0.3, "bias": "relative", "layout": "bshd"},
        {"bias": "dense", "backward": 1, "layout": "bshd"},
        *(
            pytest.param(columns, marks=pytest.mark.slow)
            for columns in [
                {"page_size": 8, "q_len": 1, "shared_prefix": 32, "kv_dtype": "fp8"},
                {"block": 16, "density": 0.3, "bias": "relative", "backward": 1},
                {"dtype": "fp8", "v_head_dim": 16, "bias": "dense"},
                {"top_k": 3, "index_block": 8, "causal": 1},
                {"top_k": 3, "index_block": 8, "causal": 1, "backward": 1},
            ]
        ),
    ],
    ids=lambda columns: "-".join(columns),
)
def test_each_kind_of_workload_runs_and_is_checked(bench, monkeypatch, columns):
    sizes = {"batch": 2, "q_heads": 4, "kv_heads": 2, "q_len": 40, "kv_len": 40, "head_dim": 32}
    row = {"suite": "a", "name": "b", "dtype": "f32"} | sizes | columns
    text = f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"
    assert bench(text, "--peers=none") == (0, {("b", "attnc"): "ok"})
    for name in ("attention", "paged_attention"):
        monkeypatch.setattr(attnc, name, partial(getattr(attnc, name), scale=0.3))
    assert bench(text, "--peers=none") == (1, {("b", "attnc"): "wrong"})


def test_a_wrong_gradient_of_a_bias_is_not_timed(bench, monkeypatch):
    def wrong(q, k, v, mask, causal):
        return autograd.attention(q, k, v, mask=mask + (mask - mask.detach()) / 100)[0]

    monkeypatch.setattr(attnc, "attention", wrong)
    _, rows = bench(HEADER.replace("causal", "bias") + BACKWARD.replace("64,1", "64,dense"))
    assert rows == {("training", "attnc"): "wrong", ("training", "sdpa"): "ok"}


def test_a_workloads_numbers_are_compiled_in_whatever_ran_before():
    for block in (16, 32):
        case = DenseCase(Workload("suite", "name", "f32", 1, 1, 1, 64, 64, 8, block=block, density=0.5), Cpu())
        mask_mod = case.ours().call.keywords["mask_mod"]
        assert len(trace("mask_mod", mask_mod, case.q).captures) == 1


def test_jobs_time_every_row(bench):
    status, rows = bench(HEADER + PLAIN + PLAIN.replace("plain", "again"), "--jobs=2", "--peers=none")
    assert (status, rows) == (0, {("plain", "attnc"): "ok", ("again", "attnc"): "ok"})


def end_the_process(contestants):
    os._exit(3)


def hang(contestants):
    time.sleep(600)


def test_a_job_starts_again_after_a_crash_or_a_timeout():
    with closing(Job([], "cpu", timeout=60)) as job:
        with pytest.raises(Crash, match="status 3"):
            job.call(end_the_process)
        assert job.call(Contestants.release, 0) is None
    with closing(Job([], "cpu", timeout=0.01)) as job, pytest.raises(Crash, match="took over"):
        job.call(hang)


class CrashingJob:
    """Forgets all that it has prepared when "bad" reaches `method` on the second row."""

    def __init__(self, method):
        self.method, self.prepared = method, set()

    def call(self, method, *arguments):
        if method is self.method and arguments[:2] == (1, "bad"):
            self.prepared.clear()
            raise Crash("failed", "an illegal address")
        if method is Contestants.prepare:
            self.prepared.add(arguments)
            return 1.0, ""
        if method is Contestants.sample:
            assert arguments[:2] in self.prepared
            return [1.0] * arguments[2]

    def close(self):
        pass


@pytest.mark.parametrize("method", [Contestants.prepare, Contestants.sample])
def test_a_crash_costs_one_contestant_one_row(method):
    workloads = [Workload("suite", str(number), "f32", *[1] * 6) for number in range(6)]
    reported = []

    def report(workload, outcomes):
        reported.extend((workload.name, name, outcome.seconds) for name, outcome in outcomes.items())

    Contest(workloads, ["first", "bad", "last"], 0, report).run_in([CrashingJob(method)])
    assert len(set(reported)) == len(reported) == 18
    assert [line for line in reported if line[2] != 1] == [("1", "bad", None)]


def test_a_wrong_gradient_is_not_timed(bench, monkeypatch):
    right = attnc.attention

    def wrong(q, k, v, **options):
        return right(q, k + (k - k.detach()) / 100, v, **options)

    monkeypatch.setattr(attnc, "attention", wrong)
    assert bench(HEADER + BACKWARD, "--peers=none") == (1, {("training", "attnc"): "wrong"})


def test_a_peers_failure_does_not_stop_the_run(bench, monkeypatch):
    monkeypatch.setattr(pytorch, "cpu_sdpa", lambda case: 1 / 0)
    assert bench(HEADER + PLAIN + VARIANT, "--suite=a") == (0, {("plain", "attnc"): "ok", ("plain", "sdpa"): "failed"})


@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_a_wrong_result_is_not_timed(bench, monkeypatch, factor):
    right = attnc.attention
    monkeypatch.setattr(attnc, "attention", lambda *arrays, **options: right(*arrays, **options) * factor)
    assert bench(HEADER + PLAIN, "--peers=none") == (1, {("plain", "attnc"): "wrong"})


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (HEADER + PLAIN.replace("f32", "f8"), [], "workloads.csv:2: dtype: got 'f8'"),
        (HEADER + PLAIN + "a,short\n", [], "workloads.csv:3: got 2 fields, expected 15"),
        (HEADER + PLAIN.replace("f32,", "f32,about "), [], "workloads.csv:2: batch: got 'about "),
        (HEADER + PLAIN.replace("f32", ""), [], "workloads.csv:2: dtype: got nothing"),
        (HEADER.replace("causal", "casual") + PLAIN, [], "workloads.csv:1: got the columns"),
        (HEADER + PLAIN, ["--name=plane"], "--name: got 'plane', expected one of plain"),
        (HEADER + PLAIN, ["--random=3"], "not allowed with argument --workloads"),
        (
            HEADER.replace("causal", "ragged") + PLAIN,
            [],
            "workloads.csv:2: ragged: got 1, expected 0 without page_size",
        ),
        (HEADER.replace("causal", "page_size") + BACKWARD, [], "backward: got 1, expected 0 with page_size"),
        (HEADER + PLAIN, ["--jobs=0"], "--jobs: got 0"),
        (HEADER + PLAIN, ["--peers=cudnn"], "--peers: got 'cudnn'"),
    ],
)
def test_bad_input_is_named(bench, capsys, text, flags, message):
    with pytest.raises(SystemExit, match="2"):
        bench(text, *flags)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lengths", "options", "pairs"),
    [
        ((2, 5), {}, 10),
        ((2, 5), {"causal": 1}, 4 + 5),
        ((5, 2), {"causal": 1}, 1 + 2),
        ((4, 4), {"causal": 1, "window": 2}, 1 + 2 + 2 + 2),
        ((6, 6), {"documents": 3}, 1 + 4 + 9),
        ((6, 6), {"documents": 3, "causal": 1}, 1 + 3 + 6),
        ((6, 6), {"block": 4, "density": 1e-9, "causal": 1}, 10 + 3),
        ((1, 8), {"page_size": 2, "ragged": 1}, (4 + 8) / 2),
        ((2, 8), {"page_size": 2, "causal": 1, "decodes": 4, "decode_len": 3}, 7 + 8 + 4 * 3 / 2),
        ((5, 8), {"page_size": 1, "top_k": 3}, 5 * 3),
        ((6, 6), {"top_k": 2, "index_block": 2, "causal": 1}, 1 + 2 + 2 * (3 + 4)),
    ],
)
def test_only_visible_pairs_count(lengths, options, pairs):
    assert Workload("suite", "name", "f16", 2, 3, 1, *lengths, 8, **options).flops() == 2 * 3 * pairs * 4 * 8


def test_shared_memory_counts_once():
    plain = Workload("suite", "name", "f16", 2, 3, 1, 1, 10, 8, page_size=2)
    q_and_out = 2 * 3 * 16
    assert plain.bytes() == 2 * (q_and_out + 20 * 16)
    assert replace(plain, shared_prefix=6, v_in_k=1).bytes() == 2 * (q_and_out + (6 + 4 + 4) * 8)


@pytest.mark.parametrize("path", BUILT_IN.values(), ids=BUILT_IN)
def test_the_built_in_workloads_have_distinct_names(path):
    names = [workload.name for workload in read_workloads(path)]
    assert len(set(names)) == len(names) > 0


@pytest.mark.parametrize("device", BUILT_IN)
def test_random_workloads_follow_their_seed(device):
    drawn = random_workloads(600, 1, device)
    assert drawn[:20] == random_workloads(20, 1, device) != random_workloads(20, 2, device)
    assert len({it.name for it in drawn}) == 600
    assert all(it.flops() > 0 and it.bytes() < 2**32 for it in drawn)


@pytest.mark.parametrize("device", BUILT_IN)
def test_random_workloads_come_from_the_suites_asked_for(device):
    drawn = random_workloads(600, 1, device, ["serving", "training"])
    serving, training = drawn[::2], drawn[1::2]
    assert all(workload.page_size and workload.flops() > 0 for workload in serving)
    for column in ("decodes", "v_in_k", "kv_dtype", "window", "ragged"):
        assert any(getattr(workload, column) for workload in serving[:20])
    assert {workload.head_dim for workload in training if workload.backward} == {64, 80, 96, 128, 256}


def results_file(path, *rows, of_limit=0.5):
    lines = [",".join(CSV_COLUMNS), *(f"{row},2,30,{of_limit},,," for row in rows), ",,,"]
    path.write_text("\r\n".join(lines), "utf-8-sig", newline="")
    return str(path)


def test_the_chart_and_the_table_show_the_ratio_to_the_best_peer(tmp_path, capsys):
    old = results_file(tmp_path / "old.csv", "s,a<b,attnc,ok,1", "s,a<b,z,ok,1", "s,c,attnc,ok,10", "s,c,x,ok,5")
    new = results_file(
        tmp_path / "new.csv",
        *(
            "s,a<b,attnc,ok,10",
            "s,a<b,x,ok,30",
            "s,a<b,y,ok,20",
            "t,d,attnc,wrong,",
            "t,d,x,ok,4",
            "t,d,y,n/a,",
            "t,d,z,failed,",
        ),
    )
    assert main(["--results", old, new, "--markdown", f"--chart={tmp_path / 'chart.svg'}"]) == 0
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| s | 2 | 1.00× | 1.25× | 0.50× to 2.00× | x, y (on 1) |",
        "| t | 1 |  |  |  |  |",
        "",
        "| Workload | vs best | attnc µs | x µs | y µs | TFLOP/s | GB/s | of limit |",
        "| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |",
        "| **s** |  |  |  |  |  |  |  |",
        "| a<b | 2.00× | 10 | 30 | 20 | 2 | 30 | 50% |",
        "| c | 0.50× | 10 | 5 |  | 2 | 30 | 50% |",
        "| **t** |  |  |  |  |  |  |  |",
        "| d |  | wrong | 4 | n/a |  |  |  |",
    ]
    svg = ElementTree.parse(tmp_path / "chart.svg")
    assert {"a<b", "2.00× y", "0.50× x", "wrong"} <= {it.text for it in svg.findall("{*}text")}
    bars = svg.findall("{*}rect")
    one = float(svg.find("{*}line").get("x1")) - float(bars[0].get("x"))
    assert [float(it.get("width")) / one for it in bars] == pytest.approx([2, 0.5], 0.01)


@pytest.mark.parametrize("of_limit", [1.7, ""])
def test_a_limit_that_was_beaten_is_not_shown(tmp_path, capsys, of_limit):
    main(["--markdown", "--results", results_file(tmp_path / "results.csv", "s,a,attnc,ok,1", of_limit=of_limit)])
    assert capsys.readouterr().out.endswith("| a |  | 1 | 2 | 30 |  |\n")


def test_a_file_that_holds_no_results_is_named(tmp_path, capsys):
    for path, message in [
        (str(BUILT_IN["cpu"]), "workloads-cpu.csv:1: got the columns"),
        (results_file(tmp_path / "bad.csv", "s,a,attnc,ok,fast"), "bad.csv:2: us: got 'fast'"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(["--results", path, "--markdown"])
        assert message in capsys.readouterr().err
