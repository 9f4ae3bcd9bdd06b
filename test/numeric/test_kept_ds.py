"""The backward pass in five matmuls that NVIDIA's GPUs take: dQ from a dS that was kept."""

import random

import pytest
import torch
from test_backward_random import DRAWS
from test_random import CALLS_PER_DRAW, SEED, draw_call, draw_variant

import attnc
from attn_passes.targets import TARGETS, calls
from attn_passes.targets.backward_calls import backward_class
from attnc import Schedule
from attnc._runtime import machine
from support.backward_schedules import default_dkv_schedule
from support.emulator.device import Device
from support.gradient_checks import assert_same_bits_beside_other_work, check_gradients, gradients
from support.numerics import ints, normal, qkv

F16, BF16 = torch.float16, torch.bfloat16
slow = pytest.mark.slow


@pytest.fixture(params=["sm_90", "sm_80"])
def place(request, device, monkeypatch):
    """Workspaces start as NaN, so a tile of dS that is read but was never stored shows."""
    if device == "cpu":
        Device(monkeypatch, request.param)
    elif machine.target_of(0) != request.param:
        pytest.skip(f"needs a GPU whose target is {request.param}")
    return device


def kept(kib=1, strip=None, **fields):
    """By default each head is a chunk."""
    return Schedule(dq=Schedule(block_m=strip), dkv=Schedule(ds_kib=kib, **fields))


def test_a_window_over_grouped_heads_with_stale_padding(place):
    q, k, v = qkv(place, BF16, 200, 330, batch=2, heads=1, group=2, dim=32)
    lengths = {"q_lens": ints(place, [200, 70]), "kv_lens": ints(place, [300, 40])}
    options = {"causal": True, "window": 50, "schedule": kept(strip=128, block_m=64, block_n=32), **lengths}
    check_gradients(q, k, v, **options)
    k[0, :, 300:] = k[0, :, :51] = k[1, :, 40:] = torch.nan
    d_out = torch.ones_like(q)
    d_out[1, :, :30] = torch.nan  # These queries see no key.
    found = gradients(attnc.attention, (q, k, v), options, {}, [d_out])
    assert found["q"].isfinite().all() and found["v"][1].isfinite().all()


@slow
@pytest.mark.parametrize(
    ("dim", "group", "options"),
    [
        (128, 1, {"causal": True, "schedule": kept(700)}),
        (64, 3, {"causal": True, "softcap": 5.0, "return_lse": True, "schedule": kept(max_splits=2)}),
        (72, 2, {"window": (40, 90), "schedule": kept()}),
        (96, 1, {"window": (70, None), "schedule": kept()}),
        (256, 2, {"dropout_p": 0.2, "seed": 3, "schedule": kept(2**20)}),
    ],
    ids=["causal", "a share for each head", "two sides", "left side", "a grid for dV"],
)
def test_any_lengths(place, dim, group, options):
    for q_len, kv_len in ((300, 330), (400, 70), (3, 140), (0, 5), (5, 0)):
        check_gradients(*qkv(place, F16, q_len, kv_len, batch=1, heads=3, group=group, dim=dim), **options)


@slow
@pytest.mark.parametrize("draw", range(DRAWS), ids=lambda draw: f"seed{SEED}-draw{draw}")
def test_random_combination(place, draw):
    """The backward pass's property test, over the options that allow a kept dS."""
    rng = random.Random(f"kept {SEED} {draw}")
    torch.manual_seed(rng.getrandbits(32))
    variant = draw_variant(rng, "cuda") | {"entry": "attention", "is_mixed": False}
    variant["arrays"] = [name for name in variant["arrays"] if name != "mask"]
    for name in ("score_mod", "mask_mod", "shared_prefix", "batch_invariant"):
        variant["options"].pop(name, None)
    variant["options"]["schedule"] = kept(rng.choice([1, 400, 2**20]), max_splits=rng.choice([1, 2]))
    print(variant)
    for _ in range(CALLS_PER_DRAW - 1):
        arguments, options = draw_call(rng, place, variant)
        print([tuple(tensor.shape) for tensor in arguments])
        check_gradients(*arguments, **options)


def in_slots(kib):
    return Schedule(dq=Schedule(block_m=128, block_n=128, pack=1), dkv=Schedule(block_m=128, block_n=64, ds_kib=kib))


def in_blocks(place):
    """The first blocks of queries end halfway through a tile, so the grid over keys passes over some halves."""
    keep = (torch.arange(50).reshape(2, 5, 5) % 3 > 0).to(place)
    return lambda b, h, q, kv: keep[h, q // 128, kv // 128] & ((q % 128 < 64) | (q >= 256))


@pytest.mark.parametrize(
    ("q_len", "kv_len", "kib", "options"),
    [
        (300, 300, 1024, {"causal": True}),
        pytest.param(300, 300, 64, {"causal": True}, marks=slow),
        pytest.param(300, 364, 1024, {"causal": True}, marks=slow),
        pytest.param(364, 300, 1024, {"causal": True}, marks=slow),
        pytest.param(300, 330, 1024, {"causal": True}, marks=slow),
        pytest.param(400, 270, 1024, {"q_lens": [290], "kv_lens": [140], "softcap": 5.0}, marks=slow),
        pytest.param(0, 5, 1024, {}, marks=slow),
        pytest.param(5, 0, 1024, {}, marks=slow),
    ],
    ids=["fits", "does not fit", "more keys", "more queries", "out of line", "lengths", "no queries", "no keys"],
)
def test_a_mask_mod(place, q_len, kv_len, kib, options):
    options = {name: ints(place, it) if isinstance(it, list) else it for name, it in options.items()}
    arguments = qkv(place, F16, q_len, kv_len, batch=1, heads=1, group=2, dim=32)
    check_gradients(*arguments, mask_mod=in_blocks(place), schedule=in_slots(kib), **options)


@slow
@pytest.mark.parametrize("draw", range(6))
def test_a_random_block_map(place, draw):
    """Some rows of blocks keep nothing, and some maps do not fit."""
    rng = random.Random(f"{SEED} {draw}")
    block, kv_len = rng.choice([128, 256]), rng.randint(1, 600)
    q_len = rng.choice([kv_len, kv_len, rng.randint(1, 600)])
    keep = (torch.rand(2, 4, 5, 5, generator=torch.Generator().manual_seed(draw)) < 0.5).to(place)
    arguments = qkv(place, BF16, q_len, kv_len, batch=2, heads=2, group=2, dim=32)
    options = {"causal": rng.random() < 0.5, "sinks": normal(place, torch.float32, 4)}
    options["mask_mod"] = lambda b, h, q, kv: keep[b, h, q // block, kv // block]
    check_gradients(*arguments, schedule=in_slots(rng.choice([512, 8192, 8192])), **options)


@slow
def test_only_dq_and_dk_beside_a_mask_and_sinks(place):
    q, k, v = qkv(place, BF16, 100, 150, batch=1, heads=2, dim=64, v_dim=32)
    options = {"mask": normal(place, BF16, 1, 2, 100, 150), "sinks": normal(place, torch.float32, 2)}
    found = []
    for schedule in (kept(), kept(0)):
        out = attnc.attention(q.requires_grad_(), k.requires_grad_(), v, schedule=schedule, **options)
        found.append(torch.autograd.grad(out, (q, k), torch.ones_like(out)))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ("shape", "keys"),
    [((2, 70, 150), 150), *(pytest.param(*case, marks=slow) for case in [((3, 1, 70, 9), 9), ((3, 2, 70, 5), 5)])],
    ids=["shared by the batch", "shared by the heads", "whole"],
)
def test_a_learned_mask_adds_it_up(place, shape, keys):
    q, k, v = qkv(place, BF16, 70, keys, batch=3, heads=1, group=2, dim=32)
    options = {"kv_lens": ints(place, [keys, 3, keys - 1]), "schedule": kept(strip=64)}
    check_gradients(q, k, v, mask=normal(place, BF16, *shape), **options)


def test_it_is_five_matmuls():
    _, backward = attnc.compile_training(attnc.Attention(128, "bf16"), "sm_90", schedule=kept())
    assert backward.ir("decomposed").count("attn.matmul") == 5


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
def test_other_targets_refuse_it(target):
    with pytest.raises(attnc.CompileError, match="ds_kib"):
        attnc.compile_training(attnc.Attention(64, "bf16"), target, schedule=kept())


@pytest.mark.parametrize(
    ("heads", "group", "length", "dim", "expected"),
    [
        (8, 4, 8192, 128, "groups"),
        (2, 8, 8192, 256, "heads"),
        (64, 1, 512, 128, None),
        (64, 1, 4096, 64, None),
        (8, 4, 2**17, 128, None),
    ],
)
def test_it_is_taken_where_it_pays_and_fits(heads, group, length, dim, expected):
    call = calls.Call(heads, group, length, length, dim, None, True, False, True, False, False)
    assert backward_class(call, TARGETS["sm_90"]).keep_ds == expected


@pytest.mark.parametrize(
    ("dim", "bandwidth", "is_kept"), [(128, 36e9, True), (128, 25e9, False), (256, 25e9, True)], ids=str
)
def test_slow_memory_keeps_it_only_for_wide_heads(monkeypatch, dim, bandwidth, is_kept):
    monkeypatch.setattr(machine, "bandwidth_per_sm", lambda device: bandwidth)
    assert ("ds_kib" in default_dkv_schedule(dim, 4096, device=0)) == is_kept


@pytest.mark.gpu
@pytest.mark.parametrize("schedule", [None, kept(2**20), kept(2**16)], ids=["default", "one chunk", "many chunks"])
def test_the_same_bits_beside_other_work(schedule):
    if machine.target_of(0) not in ("sm_90", "sm_80"):
        pytest.skip("needs a GPU whose target is sm_90 or sm_80")
    arguments = qkv("cuda", BF16, 3000, 3000, batch=2, heads=8, group=2, dim=128)
    assert_same_bits_beside_other_work(arguments, {"causal": True, "schedule": schedule})
