"""attn-bench's bookkeeping. No test here asserts a time."""

import csv

import numpy as np
import pytest

import attnc
from attn_tools.bench import main
from attn_tools.bench.peers import pytorch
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
        (HEADER.replace("causal", "casual") + PLAIN, [], "workloads.csv:1: got the columns"),
        (HEADER + PLAIN, ["--name=plane"], "--name: got 'plane', expected one of plain"),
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
