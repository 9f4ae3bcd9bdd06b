"""The backward pass in five matmuls, which CPUs take."""

import pytest
import torch

import attnc
from attn_passes.targets import TARGETS, calls
from attn_passes.targets.backward_calls import backward_class
from attnc import Schedule
from support.gradient_checks import check_gradients, gradients
from support.numerics import VIEWS, ints, normal, packed, qkv

F32 = torch.float32


@pytest.fixture
def schedule(device):
    """Several copies of dQ, and tiles that no block of accumulators divides."""
    return Schedule(dkv=Schedule(with_dq=1, block_m=20, block_n=23, workers=12))


on_the_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@on_the_cpu
def test_grouped_heads_under_a_window_with_stale_padding(schedule):
    for q_len, kv_len in ((300, 270), (7, 400), (5, 0), (0, 5)):
        q, k, v = qkv("cpu", F32, q_len, kv_len, heads=1, group=3, dim=37, v_dim=8)
        lengths = {"q_lens": ints("cpu", [q_len, q_len // 2]), "kv_lens": ints("cpu", [kv_len // 3, kv_len])}
        options = {"causal": True, "window": 90, "softcap": 5.0, "schedule": schedule, **lengths}
        k = VIEWS["transposed"](k)
        check_gradients(q, k, v, **options)
        k[0, :, kv_len // 3 :] = torch.nan
        assert gradients(attnc.attention, (q, k, v), options, {}, [torch.ones(2, 3, q_len, 8)])["q"].isfinite().all()


@on_the_cpu
def test_packed_sequences_in_bf16_with_sinks(schedule):
    arguments = packed("cpu", torch.bfloat16, [70, 0, 150], [70, 9, 131], heads=2, dim=32)
    check_gradients(*arguments, entry="varlen_attention", sinks=normal("cpu", F32, 2), schedule=schedule)


def test_it_is_five_matmuls():
    _, backward = attnc.compile_training(attnc.Attention(16), "cpu", schedule=Schedule(dkv=Schedule(with_dq=1)))
    assert backward.ir("decomposed").count("attn.matmul") == 5


def test_a_gpu_refuses_it():
    with pytest.raises(attnc.CompileError, match="runs only on CPUs"):
        attnc.compile_training(attnc.Attention(64, "bf16"), "sm_90", schedule=Schedule(dkv=Schedule(with_dq=1)))


@pytest.mark.parametrize(("heads", "is_taken"), [(2, False), (4, True), (7, True), (12, True), (200, True)])
def test_it_is_taken_where_the_heads_fill_the_cores(monkeypatch, heads, is_taken):
    monkeypatch.setattr(calls, "core_count", lambda: 16)
    call = calls.Call(heads, 1, 4096, 4096, 64, None, True, False, True, False, False)
    assert (backward_class(call, TARGETS["cpu"]).split is False) == is_taken
