"""attn-bench's bookkeeping. No test here asserts a time."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest

import attnc
from attn_tools.bench import main
from attn_tools.bench.peers import pytorch
from attn_tools.bench.random_workloads import random_workloads
from attn_tools.bench.report import CSV_COLUMNS
from attn_tools.bench.workloads import BUILT_IN, Workload, read_workloads

HEADER = "suite,name,dtype,batch,q_heads,kv_heads,q_len,kv_len,head_dim,causal,window,sinks,alibi,documents,backward\n"
PLAIN = "a,plain,f32,2,2,2,70,70,64,1,0,0,0,0,0\n"
VARIANT = "b,variant,bf16,2,4,2,90,90,64,1,20,1,1,3,0\n"
BACKWARD = "b,training,f32,2,2,2,70,70,64,1,0,0,0,0,1\n"


@pytest.fixture
def bench(tmp_path):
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
    ],
)
def test_only_visible_pairs_count(lengths, options, pairs):
    assert Workload("suite", "name", "f16", 2, 3, 1, *lengths, 8, **options).flops() == 2 * 3 * pairs * 4 * 8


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


def results_file(path, *rows):
    lines = [",".join(CSV_COLUMNS), *(f"{row},2,30,0.5,,," for row in rows), ",,,"]
    path.write_text("\r\n".join(lines), "utf-8-sig", newline="")
    return str(path)


def test_the_chart_and_the_table_show_the_ratio_to_the_best_peer(tmp_path, capsys):
    old = results_file(tmp_path / "old.csv", "s,a<b,attnc,ok,1", "s,a<b,z,ok,1", "s,c,attnc,ok,10", "s,c,x,ok,5")
    new = results_file(
        tmp_path / "new.csv",
        *("s,a<b,attnc,ok,10", "s,a<b,x,ok,30", "s,a<b,y,ok,20", "t,d,attnc,wrong,", "t,d,x,ok,4", "t,d,y,n/a,"),
    )
    assert main(["--results", old, new, "--markdown", f"--chart={tmp_path / 'chart.svg'}"]) == 0
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| **s** | **1.00×** |  |  |  |  |  |  |",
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


def test_a_file_that_holds_no_results_is_named(tmp_path, capsys):
    for path, message in [
        (str(BUILT_IN["cpu"]), "workloads-cpu.csv:1: got the columns"),
        (results_file(tmp_path / "bad.csv", "s,a,attnc,ok,fast"), "bad.csv:2: us: got 'fast'"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(["--results", path, "--markdown"])
        assert message in capsys.readouterr().err
