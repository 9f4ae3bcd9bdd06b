"""The autotuner. Where the choice matters the clock is a stand-in, so no test depends on a time."""

import json
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

import attnc
from attn_passes.targets import TARGETS, calls
from attn_tools import compile as attn_compile
from attnc import Schedule, reference
from attnc._frontend import specialise, training
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.dispatch import normalised
from attnc._frontend.variant import variant_of
from attnc._runtime import machine, timing
from attnc._runtime.compiler.job import Job
from attnc._runtime.tuning import candidates, search
from attnc.reference.spot_check import SpotCheck
from support.dropout_reference import keep_mask
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, packed, paged, qkv, to_numpy

NARROW, HUGE = Schedule(block_n=16), Schedule(block_m=4096, block_n=4096)


@pytest.fixture(autouse=True)
def own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTNC_TUNED_DIR", str(tmp_path / "tuned"))
    yield
    as_a_new_process()


@pytest.fixture
def last_is_fastest(monkeypatch):
    numbers = count()
    seconds_for = cache(lambda call: 0.5 ** next(numbers))
    monkeypatch.setattr(timing, "cpu_sampler", lambda call: lambda samples: [seconds_for(call)] * samples)


@pytest.fixture
def inputs():
    return qkv("cpu", torch.float32, 70, 70, dim=16)


def as_a_new_process():
    specialise.launcher_for.cache_clear()
    DISPATCHERS["dense"].forget()
    training.forget()


def schedule_of_a_call(monkeypatch, *inputs, **options):
    jobs, launcher = [], specialise._launcher
    with monkeypatch.context() as patch:
        patch.setattr(specialise, "_launcher", lambda job, device: jobs.append(job) or launcher(job, device))
        assert_matches(attnc.attention(*inputs, **options), *inputs, **options)
    return jobs[-1].schedule


def test_later_calls_take_the_winner(inputs, last_is_fastest, monkeypatch):
    attnc.attention(*inputs)
    tuned = attnc.autotune(*inputs, candidates=[HUGE, NARROW])
    assert tuned.schedule.block_n == 16 and tuned.seconds < tuned.default_seconds
    assert [it.schedule.block_m for it in tuned.trials if "the limit is" in it.skipped] == [4096]
    assert json.loads(tuned.path.read_text())["schedule"]["block_n"] == 16
    assert schedule_of_a_call(monkeypatch, *inputs) == tuned.schedule
    as_a_new_process()
    assert schedule_of_a_call(monkeypatch, *qkv("cpu", torch.float32, 81, 99, dim=16)) == tuned.schedule
    assert schedule_of_a_call(monkeypatch, *qkv("cpu", torch.float32, 1, 70, dim=16)) is None


@pytest.mark.parametrize(
    "text",
    [
        '{"format": 1, "sched',
        '{"format": 2, "schedule": {"block_n": 16}}',
        '{"format": 1, "schedule": {"removed_field": 1}}',
        '{"format": 1, "schedule": {"pack": 3}}',
        "[]",
    ],
)
def test_a_result_that_no_longer_fits_breaks_no_call(inputs, last_is_fastest, monkeypatch, text):
    attnc.autotune(*inputs, candidates=[]).path.write_text(text)
    with pytest.warns(RuntimeWarning, match="cannot use the tuned schedule"):
        assert schedule_of_a_call(monkeypatch, *inputs) is None


def test_wrong_numbers_are_an_error(inputs, last_is_fastest, monkeypatch, tmp_path):
    right = search._Search._compile

    def compile_(self, schedule):
        call = right(self, schedule)
        return (lambda: call() * 1.001) if schedule.block_n == 16 else call

    monkeypatch.setattr(search._Search, "_compile", compile_)
    with pytest.raises(attnc.WrongResult, match=r"block_n=16.* is off by"):
        attnc.autotune(*inputs, candidates=[NARROW])
    assert not (tmp_path / "tuned").exists()


def schedules_of_training(monkeypatch, *inputs):
    jobs, launcher = {}, specialise._launcher

    def note(job, device):
        jobs[job.program.training.part] = job.schedule
        return launcher(job, device)

    with monkeypatch.context() as patch:
        patch.setattr(specialise, "_launcher", note)
        check_gradients(*inputs)
    return jobs


def test_training_calls_take_a_winner_for_each_pass(inputs, last_is_fastest, monkeypatch):
    assert schedules_of_training(monkeypatch, *inputs) == {"forward": None, "backward": None}
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    tuned = attnc.autotune(*leaves, candidates=[Schedule(block_n=16, dkv=Schedule(block_n=24))])
    assert json.loads(tuned.backward_path.read_text())["schedule"]["dkv"]["block_n"] == 24
    taken = schedules_of_training(monkeypatch, *inputs)
    assert (taken["forward"].block_n, taken["backward"].dkv) == (16, tuned.schedule.dkv)
    assert schedule_of_a_call(monkeypatch, *inputs) is None
    with torch.no_grad():
        assert attnc.autotune(*leaves, candidates=[]).backward_path is None


def test_training_calls_take_the_winners_of_an_earlier_release(inputs, monkeypatch):
    monkeypatch.setenv("ATTNC_TUNED_DIR", str(Path(__file__).parents[1] / "stored/tuned"))
    monkeypatch.setattr(machine, "model_of", lambda device: "CPU, 2 cores")
    monkeypatch.setattr(calls, "core_count", lambda: 2)
    as_a_new_process()
    taken = schedules_of_training(monkeypatch, *inputs)
    assert (taken["forward"].block_n, taken["backward"].dkv.block_n) == (16, 24)


def test_wrong_gradients_are_an_error(inputs, last_is_fastest, monkeypatch, tmp_path):
    right = search._Search._compile

    def compile_(self, schedule):
        call = right(self, schedule)
        return (lambda: tuple(1.001 * part for part in call())) if schedule.dkv and schedule.dkv.block_n == 24 else call

    monkeypatch.setattr(search._Search, "_compile", compile_)
    with pytest.raises(attnc.WrongResult, match="the gradient of q is off"):
        attnc.autotune(*map(to_numpy, inputs), wrt=("q", "k", "v"), candidates=[Schedule(dkv=Schedule(block_n=24))])
    assert not (tmp_path / "tuned").exists()


def test_attn_compile_builds_with_the_winner(last_is_fastest, monkeypatch, capsys):
    monkeypatch.setattr(search, "ROUNDS", {"keys": lambda best, job: [NARROW]})
    assert attn_compile.main(["--head-dim=16", "--target=cpu", "--autotune=2,2,70,70", "--emit=scheduled"]) == 0
    assert "block_n = 16" in capsys.readouterr().out


@pytest.mark.parametrize("target", TARGETS)
def test_every_round_has_candidates(target):
    job = Job(variant_of(attnc.Attention(64, group_size=4), {}), target, queries=1)
    best = Schedule(block_m=64, block_n=64, pack=4, workers=8)
    assert all(set(vary(best, job)) - {best} for vary in candidates.ROUNDS.values())
    best = Schedule(dq=best, dkv=best)
    assert sum(bool(set(vary(best, job)) - {best}) for vary in candidates.BACKWARD_ROUNDS.values()) >= 6


def _calls():
    """Each is the arguments of a call, and its right output."""
    q, k, v = qkv("cpu", torch.float32, 9, 20, group=2, dim=8)
    bias, slopes, mask = torch.randn(4, 9), torch.rand(2, 4), torch.rand(2, 1, 9, 20) > 0.2
    plain = {"mask": mask, "alibi_slopes": slopes, "sinks": bias[:, 0], "kv_lens": [20, 11], "causal": True}
    out = reference.attention(
        *(q, k * 2, v),
        **plain,
        score_mod=lambda score, b, h, i, j: np.tanh(score) * to_numpy(bias)[h, i] + b,
        dropout_p=0.25,
        kept=keep_mask(5, 0.25, 2, 4, 9, 20),
    ).out
    plain |= {"score_mod": lambda score, b, h, i, j: torch.tanh(score) * bias[h, i] + b, "dropout_p": 0.25, "seed": 5}
    by_token = {name: it.transpose(1, 2) for name, it in {"q": q, "k": k, "v": v}.items()}
    yield {**by_token, **plain, "layout": "bshd", "k_scale": 2.0}, out.swapaxes(1, 2)

    pages = paged(k, v, [3, 20], 4)
    names = "k_pages", "v_pages", "page_table", "kv_lens"
    yield {"q": q, **dict(zip(names, pages, strict=True))}, reference.paged_attention(q, *pages).out

    pack = packed("cpu", torch.float32, [0, 5, 7], [2, 9, 7], group=2, dim=8)
    hides = {"mask_mod": lambda b, h, i, j: (j - i) % 3 != b}
    names = "q", "k", "v", "q_offsets", "kv_offsets"
    yield dict(zip(names, pack, strict=True)) | hides, reference.varlen_attention(*pack, **hides).out


def test_the_check_follows_every_kind_of_call():
    for values, out in _calls():
        spots, out = SpotCheck(normalised(values), 4), out.astype(np.float32)
        spots.check(out)
        out.flat[-1] += 0.001
        with pytest.raises(attnc.WrongResult):
            spots.check(out)


@pytest.mark.gpu
def test_on_a_gpu():
    inputs = qkv("cuda", torch.bfloat16, 700, 700, group=2)
    schedules = [Schedule(block_m=64, block_n=32), Schedule(block_m=128, block_n=64), Schedule(block_n=256, stages=16)]
    tuned = attnc.autotune(*inputs, causal=True, candidates=schedules, seconds=0.02)
    assert [it.schedule.stages for it in tuned.trials if it.skipped] == [16]
    assert {32, 64} <= {it.schedule.block_n for it in tuned.trials if it.speed > 0}
    assert_matches(attnc.attention(*inputs, causal=True), *inputs, causal=True)


@pytest.mark.gpu
def test_training_on_a_gpu():
    inputs = qkv("cuda", torch.bfloat16, 700, 700, group=2)
    schedule = Schedule(dq=Schedule(block_m=64, block_n=32), dkv=Schedule(block_m=64, block_n=32))
    tuned = attnc.autotune(*inputs, causal=True, wrt=("q", "k", "v"), candidates=[schedule], seconds=0.02)
    assert any(trial.schedule.dkv and trial.schedule.dkv.block_n == 32 and trial.speed > 0 for trial in tuned.trials)
    check_gradients(*inputs, causal=True)
