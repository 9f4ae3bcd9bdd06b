"""Direct kernels on each instruction set, from several threads, and after a fork."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import ml_dtypes
import numpy as np
import pytest
import torch

from attn_passes.backends.direct import compile_direct
from attn_passes.conversion import text
from attn_passes.pipeline import run_stages
from attn_passes.targets import target_named
from attn_passes.targets.cpus import CPUS
from attn_passes.targets.schedules import SelectSchedule
from attnc import reference
from attnc._runtime.launch import openmp, threads
from attnc._runtime.launch.cpu import CpuLauncher
from attnc._runtime.launch.waiting import invoke_and_wait
from support.cpu_helpers import FLOATS, RUNNABLE, call, launcher_for

ATTENTION = """
func.func @main(%q: tensor<2x3x?x40x{t}>, %k: tensor<2x?x40x{t}>, %v: tensor<2x?x40x{t}>) -> tensor<2x3x?x40x{t}> {{
  %scale = arith.constant 0.25 : f32
  %out = attn.attention {{band = #attn.band<right = 0, align = end>, sequence_dims = array<i64: 2, 4>, indexing_maps = [
      affine_map<(h, g, m, d, k, n) -> (h, g, m, d)>, affine_map<(h, g, m, d, k, n) -> (h, k, d)>,
      affine_map<(h, g, m, d, k, n) -> (h, k, n)>, affine_map<(h, g, m, d, k, n) -> ()>,
      affine_map<(h, g, m, d, k, n) -> (h, g, m, n)>]}}
      ins(%q, %k, %v, %scale : tensor<2x3x?x40x{t}>, tensor<2x?x40x{t}>, tensor<2x?x40x{t}>, f32)
      outs(%q : tensor<2x3x?x40x{t}>) {{
  ^bb0(%score: f32):
    attn.yield %score : f32
  }} -> tensor<2x3x?x40x{t}>
  return %out : tensor<2x3x?x40x{t}>
}}"""


def attention_module(dtype, target, queries=None):
    module = text.read(ATTENTION.format(t=FLOATS[np.dtype(dtype).name]))
    list(run_stages(module, SelectSchedule(target, queries, split=queries == 1)))
    return module


def attention_inputs(dtype, queries, keys=197, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape).astype(dtype) for shape in ((2, 3, queries, 40), (2, keys, 40), (2, keys, 40))]


def assert_is_attention(out, q, k, v):
    expected = reference.attention(q.reshape(1, 6, -1, 40), k[None], v[None], scale=0.25, causal=True).out
    tolerance = max(2 * float(ml_dtypes.finfo(q.dtype).eps), 5e-6)
    np.testing.assert_allclose(out.astype(np.float64).reshape(expected.shape), expected, tolerance, tolerance)


@cache
def plain_launcher():
    return launcher_for(attention_module(np.float32, "cpu"))


@pytest.mark.parametrize("queries", [1, 75])
@pytest.mark.parametrize("target", RUNNABLE)
def test_attention_on_each_instruction_set(target, queries):
    has_bf16 = "AVX512BF16" in CPUS[target].needs
    dtype = ml_dtypes.bfloat16 if has_bf16 else np.float16 if queries == 1 else np.float32
    inputs = attention_inputs(dtype, queries)
    assert_is_attention(*call(launcher_for(attention_module(dtype, target, queries), target), *inputs), *inputs)


@pytest.mark.parametrize("queries", [1, 75])
def test_transposed_and_strided_inputs(queries):
    launcher = launcher_for(attention_module(np.float32, "cpu", queries), strided=(0, 1, 2))
    inputs = attention_inputs(np.float32, queries)
    for arrange in (lambda it: it.mT.copy().mT, lambda it: np.repeat(it[..., ::-1], 2, -1)[..., ::-2]):
        assert_is_attention(*call(launcher, *map(arrange, inputs)), *inputs)


def test_other_instruction_sets_compile_and_are_refused_by_name():
    other, instruction = ("x86-64-v3", "vfmadd") if "aarch64" in RUNNABLE else ("aarch64", "fmla")
    direct = compile_direct(attention_module(np.float16, other), target_named(other))
    assert direct.asm.count(instruction) >= 24
    with pytest.raises(ValueError, match=f"the code is for {other}, but this .* lacks"):
        CpuLauncher(direct.plan, direct.code)


@pytest.fixture(params=["iree", "openmp"])
def pool(request, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2 if request.param == "openmp" else 1)
    assert openmp.has_team_of(2) == (request.param == "openmp")


@pytest.mark.usefixtures("pool")
def test_bits_do_not_depend_on_the_threads_or_their_float_mode(monkeypatch):
    q, k, v = attention_inputs(np.float32, 200)
    v[0] = 1e-39
    [out] = call(plain_launcher(), q, k, v)
    assert_is_attention(out, q, k, v)
    assert not out[0].any() and (torch.full([2**17], 1e-39) * 1).all()
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    np.testing.assert_array_equal(call(plain_launcher(), q, k, v)[0], out)


@pytest.mark.usefixtures("pool")
def test_calls_from_several_threads():
    launcher, cases = plain_launcher(), [attention_inputs(np.float32, 5 + 9 * i, 3 + 20 * i, i) for i in range(8)]
    with ThreadPoolExecutor(8) as callers:
        results = list(callers.map(lambda inputs: call(launcher, *inputs)[0], cases * 5))
    for number, (inputs, out) in enumerate(zip(cases, results, strict=False)):
        assert_is_attention(out, *inputs)
        assert all(np.array_equal(out, again) for again in results[number::8])


FORKING = """
import json, os, signal, sys
import numpy as np

plan, code, before_the_fork = json.loads(sys.argv[1]), sys.stdin.buffer.read(), sys.argv[2].split()
inputs = [np.random.rand(*shape).astype(np.float32) for shape in ((2, 3, 200, 40), (2, 99, 40), (2, 99, 40))]
inputs[2][:] = 1
runs = []

def load_torch():
    os.environ["OMP_NUM_THREADS"] = "2"
    import torch

def add():
    assert sys.modules["torch"].ones(2**20).sum() == 2**20

def attend():
    from attnc._runtime.launch.cpu import CpuLauncher
    from attnc._runtime.launch.plan import Layout
    runs.append(CpuLauncher(plan, code).bind([Layout.contiguous(array.shape) for array in inputs]))
    for run in runs:
        np.testing.assert_allclose(run(*inputs)[0][:, :, 101:], 1, 1e-5)

for step in before_the_fork:
    globals()[step]()
child = os.fork()
signal.alarm(60)
for step in sys.argv[3].split():
    globals()[step]()
sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("attend", "attend"),
        ("load_torch attend", "attend add"),
        pytest.param("load_torch add", "attend", marks=pytest.mark.slow),
    ],
)
def test_a_forked_child_runs_and_exits(before, after):
    # From 3.12 on, Python itself warns of a fork with threads.
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, json.dumps(plain_launcher().plan)]
    result = subprocess.run([*command, before, after], input=plain_launcher().code, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_waiting_caller_preempts_no_worker_and_gets_its_policy_back():
    class Failing:
        def invoke(self, *_):
            raise RuntimeError(os.sched_getscheduler(0))

    with pytest.raises(RuntimeError, match=str(os.SCHED_BATCH)):
        invoke_and_wait(Failing(), None, None, None)
    assert os.sched_getscheduler(0) == os.SCHED_OTHER
