"""The backward pass with the LSE and δ subtracted within its matmuls, as Hopper takes it for small heads."""

import random

import pytest
import torch
from test_backward_random import DRAWS, SCORE_MODS
from test_random import CALLS_PER_DRAW, SEED, draw_call, draw_variant

import attnc
from attnc import Schedule
from attnc._runtime import machine
from attnc.reference import autograd as reference
from support.backward_schedules import default_dkv_schedule
from support.emulator.device import Device
from support.gradient_checks import assert_same_bits_beside_other_work, check_gradients, gradients
from support.numerics import ints, normal, qkv

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
ADDED = Schedule(dkv=Schedule(block_m=128, block_n=128, addends=1))
slow = pytest.mark.slow


@pytest.fixture
def place(device, monkeypatch):
    if device == "cpu":
        Device(monkeypatch, "sm_90")
    elif machine.target_of(0) != "sm_90":
        pytest.skip("needs a Hopper GPU")
    return device


def test_on_the_cpu_they_are_plain_matmuls():
    schedule = Schedule(dkv=Schedule(block_n=40, addends=1))
    check_gradients(*qkv("cpu", F32, 90, 70, group=2), causal=True, return_lse=True, schedule=schedule)


@pytest.mark.parametrize("dtype", [F16, pytest.param(BF16, marks=slow)])
def test_rows_that_are_large_huge_or_empty(place, dtype):
    """In one tile, where the huge rows' LSE must wait until their maximum has been subtracted."""
    q, k, v = qkv(place, dtype, 300, 280, batch=1, heads=1, group=2, dim=64)
    mask = normal(place, F32, 300, 280)
    mask[100] += 4000
    mask[101] -= 4000
    mask[102], mask[103], mask[104] = -1e9, 1e5, -torch.inf
    found = check_gradients(q, k, v, causal=True, mask=mask.to(F32), schedule=ADDED)
    assert not found["q"][:, :, :20].any() and not found["q"][:, :, 104].any()


@slow
@pytest.mark.parametrize("gain", [30, 800])
def test_large_products(place, gain):
    q, k, v = qkv(place, F16, 300, 280, batch=1, heads=1, dim=64)
    q[:, :, ::7] *= gain
    check_gradients(q, k, v, schedule=ADDED)


@slow
@pytest.mark.parametrize("offset", [30, 175, 200, 1000])
def test_a_large_part_that_a_row_shares_costs_its_weights_little(place, offset):
    """Unfused code loses these scores altogether, so its error is no yardstick. From 182 on, the rows are far."""
    q, k, v = qkv(place, F16, 300, 280, batch=1, heads=1, dim=64)
    q[..., 0], k[..., 0] = 0, offset
    q[:, :, ::2, 0] = offset
    incoming = [torch.randn_like(q)]
    exact = gradients(reference.attention, (q, k, v), {}, {}, incoming, torch.float64)["v"]
    schedules = Schedule(dkv=Schedule(addends=0)), ADDED
    after, within = (gradients(attnc.attention, (q, k, v), {"schedule": it}, {}, incoming)["v"] for it in schedules)
    assert (within - exact).abs().max() <= 2 * (after - exact).abs().max() + 1e-3


def test_a_nan_in_v_stays_out_of_its_gradient(place):
    """It reaches δ, which must not reach the weights."""
    arguments, options = qkv(place, F16, 150, 140, batch=1, heads=1, dim=64), {"schedule": ADDED}
    incoming = [torch.randn_like(arguments[0])]
    clean = gradients(attnc.attention, arguments, options, {}, incoming)
    arguments[2][:, :, 5, 7] = torch.nan
    found = gradients(attnc.attention, arguments, options, {}, incoming)
    assert torch.equal(found["v"], clean["v"]) and found["k"].isnan().all()


@slow
@pytest.mark.parametrize(
    "options", [{"softcap": 5.0}, {"scale": -0.2}, {"dropout_p": 0.2, "seed": 3}, {"scale": 1e-25}], ids=str
)
def test_where_only_one_is_added_or_the_scale_is_tiny(place, options):
    schedule = Schedule(dkv=Schedule(block_n=48, addends=1))
    check_gradients(*qkv(place, F16, 200, 140, batch=1, heads=1, dim=40), schedule=schedule, **options)


@slow
@pytest.mark.parametrize("wanted", ["q", "k", "v"])
def test_one_gradient_alone(place, wanted):
    arguments = qkv(place, F16, 200, 140, batch=1, heads=1, dim=64)
    d_out = torch.randn_like(arguments[0])
    among_all = gradients(attnc.attention, arguments, {}, {}, [d_out])[wanted]
    leaf = arguments["qkv".index(wanted)].requires_grad_()
    [alone] = torch.autograd.grad(attnc.attention(*arguments, schedule=ADDED), leaf, d_out)
    torch.testing.assert_close(alone, among_all, rtol=0, atol=2e-3)


@slow
@pytest.mark.parametrize("draw", range(DRAWS), ids=lambda draw: f"seed{SEED}-draw{draw}")
def test_random_combination(place, draw):
    rng = random.Random(f"addends {SEED} {draw}")
    torch.manual_seed(rng.getrandbits(32))
    variant = draw_variant(rng, "cuda")
    if variant["entry"] == "paged_attention":
        variant |= {"entry": "attention", "is_mixed": False}
    options = variant["options"]
    for name in ("shared_prefix", "batch_invariant"):
        options.pop(name, None)
    if "score_mod" in options:
        options["score_mod"] = rng.choice(SCORE_MODS)
    options["schedule"] = Schedule(dkv=Schedule(addends=1))
    print(variant)
    for _ in range(CALLS_PER_DRAW - 1):
        arguments, options = draw_call(rng, place, variant)
        print([tuple(tensor.shape) for tensor in arguments])
        check_gradients(*arguments, entry=variant["entry"], captured={"bias": normal(place, F32, 37)}, **options)


@pytest.mark.parametrize(("dim", "length", "is_taken"), [(64, 4096, True), (64, 512, False), (128, 4096, False)])
def test_they_are_taken_for_small_heads_and_long_walks(dim, length, is_taken):
    assert ("addends" in default_dkv_schedule(dim, length)) == is_taken


@pytest.mark.gpu
@pytest.mark.parametrize("dim", [32, 64, 80])
def test_long_calls_by_default_give_the_same_bits_beside_other_work(dim):
    arguments = qkv("cuda", BF16, 1500, 1700, batch=2, heads=4, group=2, dim=dim)
    options = {"causal": True, "kv_lens": ints("cuda", [1700, 900])}
    check_gradients(*arguments, **options)
    assert_same_bits_beside_other_work(arguments, options)
