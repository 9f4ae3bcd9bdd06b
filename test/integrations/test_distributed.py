"""Context-parallel attention, in gloo processes on the loopback interface."""

import math
import os
import random
from datetime import timedelta
from itertools import product

import numpy as np
import pytest
import torch
import torch.distributed as dist

from attnc._frontend.tracing import trace_mask_mod
from attnc.distributed import context_parallel_attention, shard, unshard
from attnc.distributed.blocks import Visibility, steps_with_work


def visible(length, left=math.inf, right=math.inf, offsets=None, mask_mod=None):
    i, j = torch.arange(length)[:, None], torch.arange(length)
    document = torch.bucketize(j, torch.tensor(offsets or [0]), right=True)
    shown = (i - j <= left) & (j - i <= right) & (document[i] == document[j])
    return shown if mask_mod is None else shown & mask_mod(0, 0, i, j)


def dense(q, k, v, sinks, shown, score_mod):
    k, v = (tensor.repeat_interleave(2, 1) for tensor in (k, v))
    scores = q @ k.mT / q.shape[-1] ** 0.5
    if score_mod:
        positions = torch.arange(q.shape[2])
        scores = score_mod(scores, 0, torch.arange(4)[:, None, None], positions[:, None], positions)
    scores = scores.masked_fill(~shown, -torch.inf)
    return torch.cat([scores, sinks[:, None, None].expand(*scores.shape[:-1], 1)], -1).softmax(-1)[..., :-1] @ v


def check(length, sides=(), dtype=torch.float32, learns_bias=False, tolerance=2e-5, **options):
    q, d_out, k, v = (torch.randn(2, heads, length, 32).to(dtype) for heads in (4, 4, 2, 2))
    shared = [torch.randn(4), torch.randn(4, 2 * length)][: 1 + learns_bias]

    def relative(table=None):
        return None if table is None else lambda score, b, h, i, j: score + table[h, i - j + length]

    whole = [tensor.double().requires_grad_() for tensor in (q, k, v, *shared)]
    shown = visible(length, *sides, offsets=options.get("offsets"), mask_mod=options.get("mask_mod"))
    expected = dense(*whole[:4], shown, relative(*whole[4:]))
    expected.backward(d_out.double())
    own = [tensor.requires_grad_() for tensor in (*map(shard, (q, k, v)), *shared)]
    out = context_parallel_attention(*own[:3], sinks=own[3], score_mod=relative(*own[4:]), **options)
    out.backward(shard(d_out))
    for tensor in shared:
        dist.all_reduce(tensor.grad)
    found = [unshard(out), *(unshard(tensor.grad) for tensor in own[:3]), *(tensor.grad for tensor in shared)]
    for got, wanted in zip(found, (expected, *(tensor.grad for tensor in whole)), strict=True):
        torch.testing.assert_close(got.double(), wanted, atol=tolerance, rtol=tolerance)


def process(rank, count, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", timedelta(minutes=5), count, rank)
    torch.manual_seed(0)
    length = 40 * count
    check(length, (24, 0), causal=True, window=25, offsets=[0, 7, 7, 50, length], learns_bias=True)
    if count > 2:
        check(length, dtype=torch.bfloat16, learns_bias=True, tolerance=0.05)
        check(length)
        check(length, (math.inf, 0), causal=True)
        check(length, (3, 2), window=(3, 2))
        kinds = np.arange(length) % 3
        check(length, mask_mod=lambda b, h, i, j: (i // 30 == j // 30) & (torch.as_tensor(kinds)[j] > 0))
        check(length, offsets=list(range(0, length + 1, 20)))

    q = torch.randn(1, 1, 40, 32)
    with pytest.raises(ValueError, match=f"rise from 0 to the whole length, {length}"):
        context_parallel_attention(q, q, q, offsets=[0, 40])
    with pytest.raises(ValueError, match=f"expected a multiple of {2 * count}"):
        shard(q[:, :, 1:])
    dist.destroy_process_group()


@pytest.mark.parametrize("count", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_outputs_and_gradients_match_one_device(count, tmp_path):
    torch.multiprocessing.spawn(process, (count, tmp_path / "store"), nprocs=count)


def visibility(processes, chunk, left=math.inf, right=math.inf, offsets=None, mask_mod=None):
    mask = mask_mod and trace_mask_mod(mask_mod).graph
    return Visibility(processes, chunk, left, right, tuple(offsets or (0, 2 * processes * chunk)), mask, 1, 1)


def test_blocks_cover_each_visible_score_once():
    rng = random.Random(0)
    masks = [
        None,
        lambda b, h, i, j: i // 7 == j // 7,
        lambda b, h, i, j: (j < 3) | ~(i - j > 4),
        lambda b, h, i, j: (i >= j) ^ (i // 9 != 1) & (j <= 20),
        lambda b, h, i, j: i * 0.5 > j,
    ]
    for _ in range(300):
        processes, chunk = rng.randint(1, 4), rng.randint(1, 6)
        length = 2 * processes * chunk
        sides = [rng.choice([math.inf, 0, rng.randint(1, length)]) for _ in "lr"]
        offsets = [0, *sorted(rng.randint(0, length) for _ in range(rng.randint(0, 3))), length]
        hiding = *sides, offsets, rng.choice(masks)
        seen, covered = visibility(processes, chunk, *hiding), torch.zeros(length, length)
        for rank, step in product(range(processes), steps_with_work(seen)):
            for block in seen.blocks(rank, step):
                covered[block.queries.start : block.queries.stop, block.keys.start : block.keys.stop] += 1
        assert (covered[visible(length, *hiding)] == 1).all()


def test_causal_work_is_even():
    causal = visibility(4, 10, right=0)
    for rank, step in product(range(4), range(1, 4)):
        assert sum(len(block.queries) * len(block.keys) for block in causal.blocks(rank, step)) == 200


def test_steps_that_show_nothing_are_skipped():
    assert steps_with_work(visibility(8, 100, left=50, right=0)) == [0, 1, 7]
    assert steps_with_work(visibility(8, 100, offsets=[0, 100, 130, *range(200, 1601, 100)])) == [0]
    assert steps_with_work(visibility(8, 100, mask_mod=lambda b, h, i, j: (i >= j) & (i - j < 150))) == [0, 1, 2, 6, 7]
