"""What users may have stored. The files in `stored` never change: every release must read them alike."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import attn_dialect
import attnc
from attnc import reference
from attnc._runtime import machine
from attnc._runtime.tuning import store
from attnc.compiled import job_for
from support.api_helpers import assert_close, inputs
from support.emulator.device import Device
from support.gpu_samples import sample_for
from support.numerics import assert_matches, normal, paged, qkv

STORED = Path(__file__).parents[1] / "stored"


def stored(name):
    return attnc.compile_attention(STORED / f"{name}.mlir", "cpu")


def ints(*values):
    return np.array(values, np.int32)


def test_every_op_is_in_a_stored_file():
    names = {name for path in STORED.rglob("*.mlir") for name in re.findall(r"attn(?:_gpu)?\.\w+", path.read_text())}
    assert names >= {op.name for op in attn_dialect.OPS}


def test_dense():
    q, k, v = inputs(heads=4, kv_heads=2, dim=8)
    random = np.random.default_rng(1)
    arrays = {
        "alibi_slopes": random.random((2, 4), np.float32),
        "mask": random.random((2, 4, 20, 23)) < 0.8,
        "sinks": random.random(4, np.float32),
    }
    expected = reference.attention(q, k, v, causal=True, window=5, softcap=3.0, **arrays)
    for got, right in zip(stored("dense")(q, k, v, *arrays.values()), expected, strict=True):
        assert_close(got, right)


def test_packed_sequences():
    arguments = *(it[0].swapaxes(0, 1) for it in inputs(dim=8)), ints(0, 7, 20), ints(0, 9, 23)
    assert_close(stored("varlen")(*arguments), reference.varlen_attention(*arguments, causal=True).out)


def test_pages():
    q, k_pages, v_pages = inputs(queries=2, keys=2, dim=8)
    arguments = q, k_pages, v_pages, ints([1, 0], [0, 1]), ints(4, 3)
    assert_close(stored("paged")(*arguments), reference.paged_attention(*arguments, causal=True).out)


def test_key_indices():
    arrays, indices = inputs(batch=1, heads=1, queries=4, keys=9, dim=8), ints([2, -1], [0, 1])
    out, counts = stored("key_indices")(*(array[0, 0] for array in arrays), indices)
    assert_close(out, reference.attention(*arrays, scale=0.5, key_indices=indices, index_block=(2, 3)).out[0, 0])
    assert counts.tolist() == [2, 1]


def test_split_keys():
    arrays, sinks = inputs(batch=1, heads=1, queries=1, keys=700, dim=8), np.ones(1, np.float32)
    assert_close(stored("split")(*arrays, sinks), reference.attention(*arrays, sinks=sinks).out)


def test_a_merge_as_a_tree(monkeypatch):
    Device(monkeypatch, "sm_80")
    tensors = qkv("cpu", torch.float16, 1, 700, batch=1, heads=1, dim=16)
    assert_matches(attnc.compile_attention((STORED / "merge_tree.mlir").read_text(), "sm_80")(*tensors), *tensors)


@pytest.mark.parametrize("target", ["cpu", "sm_80", "gfx942"])
@pytest.mark.parametrize("rows", [32, 4])
def test_scans(monkeypatch, target, rows):
    if target != "cpu":
        Device(monkeypatch, target)
    text = re.sub(r"\b32(?=x| :)", str(rows), (STORED / "scan.mlir").read_text()).replace("x33x", f"x{rows + 1}x")
    numbers = np.random.default_rng(0).integers(-(2**31), 2**31, rows, np.int32)
    table = attnc.compile_attention(text, target)(torch.from_numpy(numbers)).numpy()
    for got, combine, identity in zip(table, (np.add, np.maximum, np.minimum), (0, -(2**31), 2**31 - 1), strict=True):
        np.testing.assert_array_equal(got, combine.accumulate([identity, *numbers], dtype=np.int32))


def test_a_decomposed_stage():
    arrays, bias = inputs(keys=150, dim=8), np.linspace(-2, 2, 150, dtype=np.float32)
    expected = reference.attention(*arrays, causal=True, mask=bias).out
    assert_close(stored("decomposed")(*arrays, bias), expected)


@pytest.mark.parametrize("name", ["mask_bits", "poison"])
def test_a_mask_in_bits_and_a_lagging_maximum(name):
    arrays, mask = inputs(keys=150, dim=8), np.random.default_rng(0).random((2, 2, 20, 150)) < 0.7
    options = {"mask": mask} if name == "mask_bits" else {}
    assert_close(stored(name)(*arrays, *options.values()), reference.attention(*arrays, **options).out)


@pytest.mark.parametrize("path", sorted(STORED.glob("gpu/*.mlir")), ids=lambda path: path.stem)
def test_a_gpu_stage(monkeypatch, path):
    sample = sample_for(path)
    Device(monkeypatch, sample.target)
    sample.check(path.read_text())


def test_gradients():
    q, k, v, bias = leaves = [torch.randn(shape, requires_grad=True) for shape in (*[(2, 20, 8)] * 3, (20,))]
    out, d_out = (q @ k.mT * 0.25 + bias).softmax(-1) @ v, torch.randn(2, 20, 8)
    expected = torch.autograd.grad(out, leaves, d_out)

    module, arrays = stored("training"), [it.detach().numpy() for it in leaves]
    arguments = *arrays, *module.function("main_forward")(*arrays), d_out.numpy()
    for got, right in zip(module.function("main_backward")(*arguments), expected, strict=True):
        assert_close(got, right)
    assert_close(stored("scatter")(*arguments), expected[-1])


def test_gradients_in_one_sweep():
    leaves = [tensor.requires_grad_() for tensor in qkv("cpu", torch.float32, 20, 20, dim=8)]
    q, k, v = leaves
    scores = (q @ k.mT / 8**0.5).masked_fill(torch.ones(20, 20, dtype=torch.bool).triu(1), -torch.inf)
    out, d_out, lse = scores.softmax(-1) @ v, torch.randn_like(q), scores.logsumexp(-1)
    arguments = [tensor.detach().numpy() for tensor in (*leaves, out, lse, torch.ones_like(lse), d_out)]
    for got, right in zip(stored("one_sweep")(*arguments), torch.autograd.grad(out, leaves, d_out), strict=True):
        assert_close(got, right)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86-64 code")
@pytest.mark.parametrize("length", [20, 600], ids=["one thread", "several"])
@pytest.mark.parametrize("format_", [1, 2])
def test_a_saved_module(format_, length):
    q, k, v = inputs(heads=4, kv_heads=2, queries=length, keys=length + 3, dim=8)
    sinks = np.arange(4, dtype=np.float32)
    out = attnc.load(STORED / f"format{format_}.vmfb")(q, k, v, sinks)
    assert_close(out, reference.attention(q, k, v, causal=True, sinks=sinks).out)


@pytest.mark.gpu
def test_a_saved_module_of_format_1_for_hopper():
    """Its kernels take their parameters from today's launcher."""
    if not machine.can_run("sm_90", 0):
        pytest.skip("needs a Hopper GPU")
    tensors = qkv("cuda", torch.float16, 1, 3000, group=2, dim=16)
    assert_matches(attnc.load(STORED / "format1-sm_90.vmfb")(*tensors), *tensors)


@pytest.mark.gpu
def test_a_saved_mixed_batch_for_hopper():
    """It is several kernels, with workspaces between them."""
    if not machine.can_run("sm_90", 0):
        pytest.skip("needs a Hopper GPU")
    _, k, v = qkv("cuda", torch.float16, 1, 3000, batch=3)
    k_pages, v_pages, page_table, kv_lens = paged(k, v, [3000, 150, 37], 16)
    q, q_offsets = normal("cuda", torch.float16, 55, 4, 64), kv_lens.new_tensor([0, 1, 51, 55])
    out = attnc.load(STORED / "format1-mixed-sm_90.vmfb")(q, k_pages, v_pages, q_offsets, page_table, kv_lens)
    arguments = q, k_pages, v_pages, page_table, kv_lens, q_offsets
    assert_matches(out, *arguments, compute=reference.paged_attention, causal=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86-64 code")
def test_a_saved_model():
    """It has an embedding's weights, a check of its indices, and a range for its length."""
    model, tokens = attnc.load(STORED / "format1-model.vmfb"), np.array([3, 9, 0, 3])
    x = np.sin(np.arange(80)).reshape(1, 1, 10, 8)[:, :, tokens]
    assert_close(model(tokens), reference.attention(x, x, x, causal=True).out)
    for wrong in (tokens + 1, tokens.repeat(13)):
        with pytest.raises(ValueError):
            model(wrong)


def test_a_tuning_result_of_format_1(monkeypatch):
    monkeypatch.setenv("ATTNC_TUNED_DIR", str(STORED / "tuned"))
    monkeypatch.setattr(machine, "model_of", lambda device: "NVIDIA H200, 132 multiprocessors")
    job, _ = job_for(attnc.Attention(128, "bf16", group_size=8, causal=True, window=512), "sm_90", None, None)
    assert store.read(job._replace(split=False), 0) == attnc.Schedule(block_m=128, block_n=96)
