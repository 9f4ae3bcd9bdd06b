"""What attn-bench passes to the GPU's peers, checked on the CPU by stand-ins that compute what their arguments say."""

import sys
from functools import partial
from itertools import pairwise
from types import ModuleType, SimpleNamespace

import pytest
import torch
from torch.nn.attention.flex_attention import create_block_mask

from attn_tools.bench import contestants
from attn_tools.bench.case import DenseCase
from attn_tools.bench.contestants import Contestants, Failure
from attn_tools.bench.machine import Cpu
from attn_tools.bench.peers.flex import block_mask
from attn_tools.bench.workloads import Workload
from attnc._frontend import arrays
from attnc.reference import autograd

MLA = {"head_dim": 576, "v_head_dim": 512, "v_in_k": 1, "kv_heads": 1}


class TorchCpu(Cpu):
    """Holds tensors, as a GPU does."""

    def normal(self, shape, dtype, seed):
        return arrays.to_torch(super().normal(shape, dtype, seed))

    def from_numpy(self, array):
        return torch.from_numpy(array)

    def contiguous(self, array):
        return array.contiguous()


def workload(**columns):
    sizes = {"batch": 2, "q_heads": 4, "kv_heads": 2, "q_len": 70, "kv_len": 70, "head_dim": 32}
    return Workload("suite", "name", **{"dtype": "bf16"} | sizes | columns)


def attend(queries, keys, values, **options):
    """Each is a list of sequences as [length, heads, dim], and the result is packed."""
    sequences = (
        [array.double().transpose(0, 1)[None] for array in qkv] for qkv in zip(queries, keys, values, strict=True)
    )
    return torch.cat([autograd.attention(*qkv, **options)[0][0].transpose(0, 1) for qkv in sequences]).bfloat16()


def unpacked(array, offsets):
    return [array[start:end] for start, end in pairwise(offsets.tolist())]


def gathered(pages, table, lengths):
    return [pages.double()[row].flatten(0, 1)[:length] for row, length in zip(table, lengths, strict=True)]


def flash3_fwd(q, k, v, q_v, softmax_scale, is_causal, softcap, s_aux, **given):
    assert q.dtype == k.dtype and given["scheduler_metadata"] is not None
    if q_v is not None:
        q, k = torch.cat([q, q_v], -1), torch.cat([k, v], -1)
    if given.get("page_table") is None:
        keys, values = (unpacked(array, given["cu_seqlens_k"]) for array in (k, v))
    else:
        keys, values = (gathered(array, given["page_table"], given["seqused_k"]) for array in (k, v))
    window = tuple(None if size < 0 else size for size in (given["window_size_left"], given["window_size_right"]))
    options = {"scale": softmax_scale, "causal": is_causal, "window": window, "softcap": softcap or None}
    return [attend(unpacked(q, given["cu_seqlens_q"]), keys, values, sinks=s_aux, **options)]


def flash3_plan(**given):
    return torch.zeros(1)


def mla_decode(q, cache, v_dim, lengths, table, scale, causal, plan, splits, out):
    keys = gathered(cache, table, lengths)
    out = attend(q, keys, [key[..., :v_dim] for key in keys], scale=scale, causal=causal)
    return out.unflatten(0, q.shape[:2]), torch.zeros(1), torch.zeros(1), torch.zeros(1)


def mla_top_k(q, cache, indices, scale, v_dim, sinks, lengths, out):
    keys = [cache[row] for [row] in indices]
    return [attend(q[:, None], keys, [key[..., :v_dim] for key in keys], scale=scale)]


for function in (flash3_fwd, flash3_plan):
    function.default = SimpleNamespace(_schema=SimpleNamespace(arguments=[]))
OPS = {
    "_vllm_fa3_C": SimpleNamespace(fwd=flash3_fwd, get_scheduler_metadata=flash3_plan),
    "_flashmla_C": SimpleNamespace(dense_decode_fwd=mla_decode, sparse_prefill_fwd=mla_top_k),
}


@pytest.fixture
def check(monkeypatch):
    """Holds a peer to the reference, and gives its shortcut."""
    for name in ("vllm.vllm_flash_attn._vllm_fa3_C", "vllm._flashmla_C"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    for name, ops in OPS.items():
        monkeypatch.setitem(vars(torch.ops), name, ops)
    monkeypatch.setattr(contestants, "machine_for", lambda device: TorchCpu())
    return lambda peer, **columns: Contestants([workload(**columns)], "cuda").call(Contestants.prepare, 0, peer)[1]


@pytest.mark.parametrize(
    ("peer", "columns"),
    [
        ("fa3", {"causal": 1, "window": 9, "sinks": 1, "softcap": 2, "documents": 3}),
        ("fa3", {"q_len": 4, "causal": 1, "v_head_dim": 16}),
        ("fa3", {"dtype": "fp8"}),
        ("fa3", {"page_size": 16, "q_len": 9, "causal": 1, "ragged": 1, "decodes": 3, "decode_len": 20}),
        ("fa3", {"page_size": 16, "q_len": 1, "shared_prefix": 48, **MLA}),
        ("fa3", {"page_size": 1, "q_len": 3, "top_k": 8, **MLA}),
        ("flashmla", {"page_size": 1, "q_len": 3, "top_k": 8, **MLA}),
        ("flashmla", {"page_size": 64, "q_len": 2, "causal": 1, "ragged": 1, **MLA}),
    ],
)
def test_a_peer_gets_the_workloads_problem(check, peer, columns):
    assert check(peer, **columns) == ""


def test_queries_that_were_rounded_to_fp8_are_noted(check):
    assert check("fa3", page_size=16, q_len=1, kv_dtype="fp8") == "with FP8 queries"


@pytest.mark.parametrize("peer", ["cudnn", "efficient", "fa2", "fa3", "flashmla"])
def test_a_peer_refuses_what_it_lacks(check, peer):
    with pytest.raises(Failure, match=r"n/a.*no blocks"):
        check(peer, block=16, density=0.5)


@pytest.mark.parametrize(
    "columns",
    [
        {"causal": 1, "window": 300},
        {"documents": 3},
        {"documents": 3, "causal": 1},
        {"causal": 1, "q_len": 256},
        {"block": 64, "density": 0.3},
        {"block": 64, "density": 0.3, "causal": 1},
    ],
)
def test_flex_gets_the_blocks_that_it_would_find_itself(columns):
    case = DenseCase(workload(**{"q_len": 768, "kv_len": 768} | columns), TorchCpu())
    ours = block_mask(case)
    its_own = create_block_mask(ours.mask_mod, *ours.shape, device="cpu", BLOCK_SIZE=ours.BLOCK_SIZE)
    assert all(map(torch.equal, ours.as_tuple()[2:10], its_own.as_tuple()[2:10]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
@pytest.mark.parametrize(
    "columns",
    [{"block": 16, "density": 0.3, "bias": "relative"}, {"bias": "dense", "causal": 1, "softcap": 2, "alibi": 1}],
)
def test_flex_gets_the_workloads_problem(check, monkeypatch, columns):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    assert check("flex", **columns) == ""
