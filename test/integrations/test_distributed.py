"""Context-parallel attention, in gloo processes on the loopback interface."""

import os
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

from attnc.distributed import _Setting, context_parallel_attention, shard, unshard


def dense(q, k, v, sinks, causal):
    k, v = (it.repeat_interleave(2, 1) for it in (k, v))
    scores = q @ k.mT / q.shape[-1] ** 0.5
    if causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -torch.inf)
    return torch.cat([scores, sinks[:, None, None].expand(*scores.shape[:-1], 1)], -1).softmax(-1)[..., :-1] @ v


def process(rank, count, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", timedelta(minutes=5), count, rank)
    torch.manual_seed(0)
    q, d_out, k, v = (torch.randn(2, heads, 40 * count, 32) for heads in (4, 4, 2, 2))
    sinks = torch.randn(4)
    for causal in (True, False):
        whole = [it.double().requires_grad_() for it in (q, k, v, sinks)]
        expected = dense(*whole, causal)
        expected.backward(d_out.double())
        own = [it.requires_grad_() for it in (shard(q), shard(k), shard(v), sinks.clone())]
        out = context_parallel_attention(*own[:3], sinks=own[3], causal=causal)
        out.backward(shard(d_out))
        dist.all_reduce(own[3].grad)
        found = [unshard(out), *(unshard(it.grad) for it in own[:3]), own[3].grad]
        for got, wanted in zip(found, (expected, *(it.grad for it in whole)), strict=True):
            torch.testing.assert_close(got.double(), wanted, atol=2e-5, rtol=2e-5)

    _, *others = _Setting(True, {}, None).blocks(shard(q), shard(k), shard(v))
    assert [it["q"].shape[2] * it["k"].shape[2] for *_, it in others] == [40 * 20] * (count - 1)
    with pytest.raises(ValueError, match=f"expected a multiple of {2 * count}"):
        shard(q[:, :, 1:])
    dist.destroy_process_group()


@pytest.mark.parametrize("count", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_outputs_and_gradients_match_one_device_and_the_work_is_even(count, tmp_path):
    torch.multiprocessing.spawn(process, (count, tmp_path / "store"), nprocs=count)
