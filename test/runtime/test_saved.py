"""Saved modules, under attnc and under stock IREE."""

import pickle
import subprocess
import weakref

import numpy as np
import pytest
import torch

import attnc
from attn_passes.targets.cpus import Cpu
from attnc import reference
from attnc._runtime import machine, saved
from support.api_helpers import assert_close, inputs, mlir, mlir_inputs, python, tool

Q, K, V = inputs(heads=4, kv_heads=2)
SINKS = np.arange(4, dtype=np.float32)
EXPECTED = reference.attention(Q, K, V, causal=True, sinks=SINKS).out


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.vmfb"
    attnc.compile_attention(attnc.Attention(16, causal=True, sinks=True, group_size=2), "cpu").save(path)
    return path


def test_a_module_that_has_run_can_be_pickled(path):
    module = attnc.load(path)
    module(Q, K, V, SINKS)
    assert_close(pickle.loads(pickle.dumps(module))(Q, K, V, SINKS), EXPECTED)


def run_stock(module, device, arrays, folder):
    command = [tool("iree-run-module"), f"--module={module}", f"--device={device}", "--function=main"]
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
        command.append(f"--input=@{folder}/{number}.npy")
    done = subprocess.run([*command, f"--output=@{folder}/out.npy"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "out.npy")


def test_a_loaded_module_is_callable(path, tmp_path):
    model = attnc.load(path)
    assert_close(model(Q, K, V, sinks=SINKS), EXPECTED)
    assert_close(model(Q, np.asfortranarray(K), V, SINKS), EXPECTED)
    model.save(tmp_path / "again.vmfb")
    assert (tmp_path / "again.vmfb").read_bytes() == path.read_bytes()
    with pytest.raises(ValueError, match="a saved module does not hold"):
        model.ir()


def test_loading_needs_no_compiler(path):
    code = f"""if True:
        import sys, numpy as np, attnc
        ones = np.ones((1, 2, 1, 16), np.float32)
        out = attnc.load({str(path)!r})(0 * ones, ones[:, :1], ones[:, :1], [0.0, 0.0])
        print(out.mean().round(4), attnc.cache_info()[1:], "xdsl" in sys.modules, "iree.compiler" in sys.modules)
    """
    assert python(code) == "0.5 (0, 0) False False"


def test_stock_iree_runs_bf16(tmp_path):
    """With AMX, the kernel itself must ask Linux for it."""
    attnc.compile_attention(attnc.Attention(32, "bf16"), "cpu").save(path := tmp_path / "bf16.vmfb")
    inputs = [f"--input=1x1x40x32xbf16={number}" for number in (1, 1, 3)]
    command = [tool("iree-run-module"), f"--module={path}", "--device=local-task", "--function=main", *inputs]
    done = subprocess.run([*command, "--expected_output=1x1x40x32xbf16=3"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "SUCCESS" in done.stdout, done.stdout + done.stderr


def test_stock_iree_runs_it(path, tmp_path):
    assert_close(run_stock(path, "local-task", [Q, K, V, SINKS], tmp_path), EXPECTED)


def test_a_module_with_other_work_is_saved_too(tmp_path):
    attnc.compile_attention(mlir(plus_q=True), "cpu").save(tmp_path / "model.vmfb")
    q, k, v = mlir_inputs()
    expected = reference.attention(q[None], k[None], v[None], scale=0.5).out[0] + q
    assert_close(attnc.load(tmp_path / "model.vmfb")(q, k, v), expected)
    assert_close(run_stock(tmp_path / "model.vmfb", "local-task", [q, k, v], tmp_path), expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data[:999] + data[1000:],
    ],
    ids=["empty", "half", "last byte", "inner byte"],
)
def test_a_truncated_file_is_refused(path, tmp_path, damage):
    (tmp_path / "bad.vmfb").write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"bad\.vmfb is (truncated|damaged)"):
        attnc.load(tmp_path / "bad.vmfb")


def test_a_changed_byte_is_refused(path, tmp_path):
    data = bytearray(path.read_bytes())
    data[1000] ^= 1
    (tmp_path / "bad.vmfb").write_bytes(data)
    with pytest.raises(ValueError, match="its checksum does not match"):
        attnc.load(tmp_path / "bad.vmfb")


@pytest.mark.parametrize(
    ("module", "name", "value", "message"),
    [
        (Cpu, "missing_features", lambda _: ["AVX2"], "was built for .*, but this CPU lacks AVX2"),
        (machine, "library_versions", lambda: {"iree-base-runtime": "9.0"}, "but this is IREE 9.0"),
        (saved, "FORMAT", 0, "but this attnc reads up to 0: upgrade"),
    ],
)
def test_another_machine_refuses_it(path, monkeypatch, module, name, value, message):
    monkeypatch.setattr(module, name, value)
    with pytest.raises(ValueError, match=message):
        attnc.load(path)


@pytest.fixture(scope="module")
def hopper_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "hopper.vmfb"
    attnc.compile_attention(attnc.Attention(64, "f16", causal=True), "sm_90").save(path)
    return path


def test_a_hopper_module_is_saved_without_a_gpu(hopper_path):
    model = attnc.load(hopper_path)
    assert model.target == "sm_90"
    assert "wgmma" in model.asm()


@pytest.mark.gpu
def test_a_gpu_module_runs_in_a_graph_and_under_stock_iree(tmp_path):
    path, driver = tmp_path / "gpu.vmfb", "hip" if torch.version.hip else "cuda"
    attnc.compile_attention(attnc.Attention(64, "f16", causal=True), machine.target_of(0)).save(path)
    arrays = [it.astype(np.float16) for it in inputs(queries=200, keys=300, dim=64)]
    expected = reference.attention(*arrays, causal=True).out
    model, graph = attnc.load(path), torch.cuda.CUDAGraph()
    tensors = [torch.from_numpy(it).cuda() for it in arrays]
    model(*tensors)
    with torch.cuda.graph(graph):
        out = model(*tensors)
    graph.replay()
    np.testing.assert_allclose(out.cpu().numpy(), expected, atol=2e-3)
    np.testing.assert_allclose(run_stock(path, driver, arrays, tmp_path), expected, atol=2e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("keys", [296, 300], ids=["aligned rows", "odd rows"])
def test_stock_iree_runs_a_gpu_module_with_an_additive_mask(tmp_path, keys):
    path, driver = tmp_path / "gpu.vmfb", "hip" if torch.version.hip else "cuda"
    attnc.compile_attention(attnc.Attention(64, "f16", mask="f16"), machine.target_of(0)).save(path)
    q, k, v = (array.astype(np.float16) for array in inputs(queries=200, keys=keys, dim=64))
    mask = np.random.default_rng(0).standard_normal((*q.shape[:3], keys)).astype(np.float16)
    expected = reference.attention(q, k, v, mask=mask).out
    np.testing.assert_allclose(run_stock(path, driver, [q, k, v, mask], tmp_path), expected, atol=3e-3)


def test_a_dropped_module_is_freed_at_once():
    """Freed by a later collection, its memory on a GPU could break the capture of a graph."""
    model = attnc.compile_attention(mlir(plus_q=True), "cpu")
    model(*mlir_inputs())
    [launcher] = model._launchers.values()
    loaded = weakref.ref(launcher._module.loaded())
    del model, launcher
    assert loaded() is None


@pytest.mark.gpu
def test_other_work_runs_on_the_gpu():
    text = mlir(plus_q=True).replace("xf32", "xf16")
    q, k, v = (it.astype(np.float16) for it in mlir_inputs())
    out = attnc.compile_attention(text, machine.target_of(0))(*(torch.from_numpy(it).cuda() for it in (q, k, v)))
    expected = reference.attention(q[None], k[None], v[None], scale=0.5).out[0] + q
    assert out.is_cuda
    np.testing.assert_allclose(out.cpu().numpy(), expected, atol=5e-3)
