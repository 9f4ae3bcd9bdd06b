"""Hopper's stores and additive masks by TMA, in the emulator and on a GPU, against float64."""

import pytest
import torch

import attnc
from attn_passes.targets import TARGETS
from attnc import Schedule, reference
from attnc._frontend.schedule_class import schedule_class
from attnc._runtime import machine
from attnc._runtime.compiler.job import Job
from attnc._runtime.compiler.products import produce
from attnc.compiled import job_for
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, normal, packed, qkv

F16, BF16 = torch.float16, torch.bfloat16
SCHEDULE = Schedule(block_m=128, block_n=80, max_splits=1)


@pytest.fixture(params=["emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request, monkeypatch):
    """The emulator also shows that the tiles went the way that is tested."""
    if request.param == "cuda":
        if machine.target_of(0) != "sm_90":
            pytest.skip("needs the target sm_90")
        yield "cuda"
        return
    emulator = Device(monkeypatch, "sm_90")
    yield "cpu"
    expected = "ldmatrix" if "mask" in request.node.name else "global.shared::cta.bulk_group"
    assert any(expected in instruction for instruction in emulator.instructions)


@pytest.mark.parametrize(
    ("dim", "group", "schedule"),
    [
        (72, 4, Schedule(block_m=128, max_splits=1)),
        (128, 1, Schedule(block_m=256, block_n=64, cluster=2, max_splits=1)),
        (128, 2, Schedule(block_m=64, block_n=64, max_splits=2)),
    ],
    ids=["part of a panel", "cluster", "f32"],
)
def test_a_ragged_tile_keeps_to_its_rows(place, dim, group, schedule):
    """The next head's rows follow in memory."""
    arguments = qkv(place, BF16, 149, 200, batch=1, heads=2, group=group, dim=dim)
    assert_matches(attnc.attention(*arguments, return_lse=True, schedule=schedule), *arguments)


def test_packed_sequences_keep_to_their_rows(place):
    arguments = packed(place, F16, [3, 70, 0, 17], [40, 90, 5, 17])
    got = attnc.varlen_attention(*arguments, causal=True, return_lse=True, schedule=Schedule(max_splits=1, workers=2))
    assert_matches(got, *arguments, compute=reference.varlen_attention, causal=True)


def check(arguments, **options):
    assert_matches(attnc.attention(*arguments, return_lse=True, schedule=SCHEDULE, **options), *arguments, **options)


@pytest.mark.parametrize("heads", [4, 1], ids=["for each head", "for all heads"])
def test_masks_of_any_alignment(place, heads):
    """The last tile of queries is short, and so is the last of keys."""
    arguments = qkv(place, BF16, 75, 200, batch=1, heads=2, group=2, dim=32)
    wide = normal(place, BF16, heads, 75, 208)
    odd = normal(place, BF16, heads, 75, 203)
    for mask in (wide[..., :200], wide[..., 3:203], odd[..., :200], wide[:, :1, :200].expand(-1, 75, -1)):
        check(arguments, mask=mask)


def test_a_mask_with_odd_rows_is_compiled_apart():
    variant = job_for(attnc.Attention(32, "bf16", mask="bf16"), "sm_90", None, None)[0].program
    for keys, is_staged in ((200, True), (203, False)):
        options = schedule_class(variant, {"batch": 1, "kv_heads": 1, "q_len": 100, "kv_len": keys}, TARGETS["sm_90"])
        products = produce(Job(variant, "sm_90", product="gpu", **options._asdict()), lambda *_: None)
        assert (b"attn_gpu.read_tile" in products["gpu"]) == is_staged


def test_a_mask_that_score_mod_reads(place):
    arguments, table = qkv(place, F16, 100, 200, batch=1, heads=1), normal(place, F16, 100, 208)

    def adding(table):
        return lambda score, b, h, i, j: score + table[i, j + 8]

    got = attnc.attention(*arguments, score_mod=adding(table), return_lse=True, schedule=SCHEDULE)
    assert_matches(got, *arguments, score_mod=adding(table.cpu().numpy()))


def test_the_backward_pass_reads_the_mask_transposed(place):
    check_gradients(
        *qkv(place, BF16, 150, 264, batch=1, heads=1, group=2, dim=32), mask=normal(place, BF16, 2, 150, 264)
    )
