"""The gradients of masks and of tables, along each kind of walk."""

import pytest
import torch

import attnc
from attnc import Schedule
from support.emulator.device import Device
from support.gradient_checks import check_gradients, gradients
from support.numerics import ints, normal, qkv

F32, BF16 = torch.float32, torch.bfloat16
SMALL_TILES = Schedule(dq=Schedule(block_m=16, block_n=8))


def relative(table):
    return lambda score, b, h, i, j: score + table[h, i - j + 200]


def shared_buckets(table):
    return lambda score, b, h, i, j: score * table[0, abs(j - i) // 7] + table[1, 0]


def from_the_end(table):
    return lambda score, b, h, i, j: score + table[h, j - i] + table[1, (i - j).clamp(-40, 75) + 40]


def by_key(table):
    return lambda score, b, h, i, j: score + table[b, j]


def by_both(table):
    return lambda score, b, h, i, j: score + table[h, (2 * i - j) % 11]


def check_table(device, dtype, score_mod, q_len, kv_len, **options):
    inputs = qkv(device, dtype, q_len, kv_len, heads=1, group=2, dim=32)
    return check_gradients(*inputs, score_mod=score_mod, captured={"table": normal(device, F32, 2, 400)}, **options)


@pytest.mark.parametrize(
    ("score_mod", "options"),
    [
        (relative, {"causal": True, "window": 19}),
        pytest.param(shared_buckets, {"causal": "top_left"}, marks=pytest.mark.slow),
        (by_key, {"window": (9, 20)}),
        (by_both, {"causal": True}),
        pytest.param(relative, {}, marks=pytest.mark.slow),
        pytest.param(by_both, {"window": (5, 5)}, marks=pytest.mark.slow),
    ],
)
def test_a_table_under_a_band(device, dtype, score_mod, options):
    schedule = SMALL_TILES if device == "cpu" else None
    for q_len, kv_len in ((150, 131), (33, 97), (1, 1), (5, 0), (0, 5)):
        check_table(device, dtype, score_mod, q_len, kv_len, schedule=schedule, **options)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [{"batch": 0}, {"heads": 0}])
def test_a_call_with_no_heads_gives_zeros(device, dtype, sizes):
    inputs, captured = qkv(device, dtype, 9, 9, dim=32, **sizes), {"table": normal(device, F32, 2, 400)}
    got = gradients(attnc.attention, inputs, {"score_mod": shared_buckets}, captured, [torch.ones_like(inputs[0])])
    assert (got["table"] == 0).all()


def test_a_table_with_padding_sinks_and_the_lse(device):
    lengths = {"q_lens": ints(device, [70, 0]), "kv_lens": ints(device, [41, 100])}
    check_table(device, BF16, relative, 90, 100, causal=True, sinks=normal(device, F32, 2), return_lse=True, **lengths)


@pytest.mark.parametrize("shape", [(1, 2, 70, 90), pytest.param((40, 1, 1, 90), marks=pytest.mark.slow)], ids=str)
def test_a_broadcast_mask(device, dtype, shape):
    check_gradients(*qkv(device, dtype, 70, 90, batch=40, dim=32), mask=normal(device, F32, *shape))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 2, 0, 0), {"causal": True, "window": 19}),
        pytest.param((1, 1, 0, 0), {"causal": True}, marks=pytest.mark.slow),
        pytest.param((3, 1, 1, 0), {"window": (9, 20)}, marks=pytest.mark.slow),
        pytest.param((1, 2, 0, 1), {}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_mask_has_a_gradient_of_zero_where_it_is_hidden(device, shape, options):
    """A size of 0 stands for the length."""
    for q_len, kv_len in ((150, 131), (33, 97), (5, 0), (0, 5)):
        inputs = qkv(device, BF16, q_len, kv_len, batch=3, heads=2, group=1, dim=32)
        mask = normal(device, BF16, *shape[:2], shape[2] or q_len, shape[3] or kv_len)
        check_gradients(*inputs, mask=mask, **options)


@pytest.mark.slow
def test_a_mask_beside_a_table_with_padding(device, dtype):
    lengths = {"q_lens": ints(device, [70, 0]), "kv_lens": ints(device, [41, 100])}
    check_table(device, dtype, relative, 90, 100, mask=normal(device, F32, 1, 1, 90, 100), causal=True, **lengths)


@pytest.mark.gpu
@pytest.mark.parametrize("score_mod", [from_the_end, shared_buckets])
def test_positions_that_jump_within_a_tile(score_mod):
    check_table("cuda", BF16, score_mod, 190, 333)


@pytest.mark.parametrize("huge", [1e18, torch.inf])
def test_one_head_costs_another_no_precision(device, huge):
    inputs, d_out = qkv(device, BF16, 90, 100, heads=1, group=2, dim=32), normal(device, BF16, 2, 2, 90, 32)
    captured = {"table": normal(device, F32, 2, 400)}
    usual = gradients(attnc.attention, inputs, {"score_mod": relative}, captured, [d_out])["table"]
    d_out[0, 0, 5] = huge
    got = gradients(attnc.attention, inputs, {"score_mod": relative}, captured, [d_out])["table"]
    assert torch.equal(got[1], usual[1]) and usual[1].abs().max() > 0.1
    assert not got[0].abs().max() < 1e15


@pytest.mark.slow
def test_a_table_that_alone_is_learned(device, dtype):
    q, k, v = qkv(device, dtype, 60, 70, heads=1, group=2, dim=32)
    table, d_out = normal(device, F32, 2, 400).requires_grad_(), normal(device, dtype, *q.shape)
    [alone] = torch.autograd.grad(attnc.attention(q, k, v, score_mod=relative(table)), table, d_out)
    together = gradients(attnc.attention, (q, k, v), {"score_mod": relative}, {"table": table}, [d_out])["table"]
    torch.testing.assert_close(alone, together)


@pytest.mark.parametrize(
    "target", ["sm_90", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sm_80", "gfx942"))]
)
def test_in_the_emulator(target, monkeypatch):
    Device(monkeypatch, target)
    check_table("cpu", BF16, relative, 140, 100, causal=True)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90", "sm_80", "gfx942"])
def test_jumps_and_a_mask_in_the_emulator(target, monkeypatch):
    Device(monkeypatch, target)
    check_table("cpu", BF16, from_the_end, 140, 100, mask=normal("cpu", BF16, 1, 2, 140, 100))
