"""Whole models from torch and from MLIR."""

import io
import math

import numpy as np
import pytest
import torch
from iree.compiler.extras.fx_importer import FxImporter
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention as sdpa

import attnc
from attn_tools.bench import models
from attnc._frontend.models import Example
from attnc._frontend.models.decompositions import stable_sort
from attnc.compiled import job_for, stage_text


class Block(torch.nn.Module):
    """Projections around a function of Q, K and V, which has 4 heads over `kv_heads`."""

    def __init__(self, attend, kv_heads=4):
        super().__init__()
        self.attend = attend
        self.q, self.k, self.v, self.out = (torch.nn.Linear(128, 32 * heads) for heads in (4, kv_heads, kv_heads, 4))

    def forward(self, x, *others):
        q, k, v = (layer(x).unflatten(-1, (-1, 32)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        return {"out": self.out(self.attend(q, k, v, *others).transpose(1, 2).flatten(2))}


def grouped_causal(q, k, v):
    return sdpa(q, k, v, is_causal=True, enable_gqa=True)


def spelled_out(q, k, v, bias):
    scores = 5 * torch.tanh(q @ k.mT / 9) + bias
    hidden = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
    return scores.masked_fill(hidden, -math.inf).softmax(-1, dtype=torch.float32).to(v.dtype) @ v


@torch.no_grad()
def assert_matches(compiled, module, *inputs):
    got, expected = compiled(*inputs), module(*inputs)
    torch.testing.assert_close(got, expected, rtol=0, atol=2e-5 if inputs[0].dtype == torch.float32 else 5e-3)


def folded(module, *inputs):
    return stage_text(job_for(module, "cpu", None, None, Example(inputs))[0], "folded")


def test_a_module_with_sdpa_and_a_spelled_out_attention(device, dtype, tmp_path):
    def both(q, k, v, bias):
        return spelled_out(grouped_causal(q, k, v), *(it.repeat_interleave(2, 1) for it in (k, v)), bias)

    module = Block(both, kv_heads=2).to(device, dtype)
    inputs = [torch.randn(shape, device=device, dtype=dtype) for shape in ((2, 40, 128), (4, 1, 40))]
    compiled = attnc.compile_attention(module, "cpu" if device == "cpu" else None, example_args=tuple(inputs))
    assert compiled.attention == (2, ())
    assert_matches(compiled, module, *inputs)

    text = compiled.ir("folded")
    assert "#attn.band<right = 0, align = start>" in text
    assert "flow.parameter.named" in text
    assert len(text) < 30_000  # The weights are 200,000 bytes.
    assert "math.exp" not in text

    compiled.save(tmp_path / "model.vmfb")
    expected = compiled(*inputs)["out"]
    del compiled
    torch.testing.assert_close(attnc.load(tmp_path / "model.vmfb")(*inputs), expected)


def test_dynamic_sizes_of_an_exported_program_are_held_to_their_range():
    def both(q, k, v):
        return spelled_out(grouped_causal(q, k, v), q, q, 0)

    module, sizes = Block(both, 2), {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=100)}
    program = torch.export.export(module, (torch.randn(2, 40, 128),), dynamic_shapes=(sizes,))
    compiled = attnc.compile_attention(program, "cpu")
    assert compiled.attention == (2, ())
    for shape in ((1, 1), (3, 77)):
        assert_matches(compiled, module, torch.randn(*shape, 128))
    assert_matches(compiled, program.module(), torch.randn(2, 5, 128))
    with pytest.raises(ValueError, match=r"exported for x.shape\[1\] <= 100: got the shapes \[1, 101, 128\]"):
        compiled(torch.randn(1, 101, 128))
    with pytest.raises(TypeError, match="laid out like the example's"):
        compiled(torch.randn(1, 5, 128), causal=True)


def test_a_saved_model_keeps_the_conditions_of_the_branches_that_it_took(tmp_path):
    class Branches(torch.nn.Module):
        def forward(self, q, *others):
            k, v = others[0]["k"], others[0]["v"]
            if q.shape[2] % 2 == 0 and max(q.shape[2], 9) > k.shape[2] - 3:
                q = -q
            return sdpa(q, k, v)

    def inputs(queries, keys):
        return torch.randn(1, 1, queries, 16), {"k": torch.randn(1, 1, keys, 16), "v": torch.randn(1, 1, keys, 16)}

    auto = {2: torch.export.Dim.AUTO}
    sizes = (auto, ({"k": auto, "v": auto},))
    compiled = attnc.compile_attention(Branches(), "cpu", example_args=inputs(12, 5), dynamic_shapes=sizes)
    assert_matches(compiled, Branches(), *inputs(4, 11))
    compiled.save(tmp_path / "model.vmfb")
    loaded = attnc.load(tmp_path / "model.vmfb")
    for lengths, broken in {(7, 5): "% 2", (4, 12): "max"}.items():
        q, others = inputs(*lengths)
        with pytest.raises(ValueError, match=f"the model was exported for .*{broken}"):
            loaded(q, *others.values())


@pytest.mark.parametrize("descending", [False, True])
def test_the_stable_sort_that_stands_in_for_torchs(descending):
    x = torch.tensor([[2, math.nan, 1, 2, math.nan, -math.inf, 1], [0, 0, 0, 3, 3, -1, 0]]).T
    options = {"stable": True, "dim": 0, "descending": descending}
    torch.testing.assert_close(stable_sort(x, **options), tuple(torch.sort(x, **options)), equal_nan=True)


def test_flex_attention_our_own_op_and_broadcast_sdpa():
    slopes, documents = torch.rand(4), torch.arange(40) // 15
    blocks = create_block_mask(lambda b, h, i, j: (documents[i] == documents[j]) & (i >= j), None, None, 40, 40, "cpu")

    def three(q, k, v):
        q = flex_attention(q, k, v, lambda score, b, h, i, j: score.tanh() + slopes[h] * (j - i), blocks)
        q = attnc.attention(q, k, v, causal=True, window=7, sinks=slopes)
        return sdpa(q.unflatten(1, (2, 2)), k[:1, None, :2], v[0, 0], documents > 0).flatten(1, 2)

    module, x = Block(three), torch.randn(2, 40, 128)
    compiled = attnc.compile_attention(module, "cpu", example_args=(x,))
    assert compiled.attention == (3, ())
    assert_matches(compiled, module, x)


def test_our_own_op_with_lists_of_keys_and_a_scale_for_each_token():
    class Sparse(torch.nn.Module):
        def forward(self, q, k, scales, picks):
            return attnc.attention(q, k, k, k_scale=scales, v_scale=scales[..., 0], key_indices=picks)

    q, k = torch.randn(2, 4, 5, 16), torch.randn(2, 2, 20, 16).to(torch.float8_e4m3fn)
    scales, picks = torch.rand(2, 2, 20, 1), torch.randint(20, (4, 1, 6))
    got = attnc.compile_attention(Sparse(), "cpu", example_args=(q, k, scales, picks))(q, k, scales, picks)
    picked = (k.double() * scales).repeat_interleave(2, 1).take_along_dim(picks.view(1, 4, 6, 1), 2)
    torch.testing.assert_close(got.double(), sdpa(q.double(), picked, picked), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("attend", "reason"),
    [
        (lambda q, k, v: q + k + v, "holds no attention$"),
        (lambda q, k, v: (q @ k.mT).softmax(-1).square() @ v, r"\.py:\d+.*changed between the softmax and the matmul"),
        (lambda q, k, v: (w := (q @ k.mT).softmax(-1)) @ v + w.amax(), "also used by linalg.generic"),
        (lambda q, k, v: (q @ k.mT).cumsum(-1).softmax(-1) @ v, "do not come from a matmul"),
        (lambda q, k, v: (q @ k.mT).softmax(-1)[..., 1:] @ v[:, :, 1:], "through a tensor.extract_slice"),
        (lambda q, k, v: (q @ k.mT).to(torch.float8_e5m2).float().softmax(-1) @ v, "its scores are quantised"),
        (lambda q, k, v: (q @ k.mT).softmax(-1).to(torch.float8_e5m2).float() @ v, "changed between the softmax"),
        (lambda q, k, v: (q @ k.mT).softmax(-2) @ v, "holds no attention$"),
        (lambda q, k, v: sdpa(q, k, v, dropout_p=0.1), "it has dropout"),
    ],
)
def test_what_is_not_taken_says_why(attend, reason):
    with pytest.raises(ValueError, match=reason):
        folded(Block(attend), torch.randn(1, 8, 128))


def test_large_mlir_of_the_torch_dialect_leaves_its_weights_behind(tmp_path):
    module, x = Block(grouped_causal, 2), torch.randn(2, 40, 128)
    module.out = torch.nn.Linear(128, 2100)
    importer, data = FxImporter(), io.BytesIO()
    importer.import_frozen_program(torch.export.export(module, (x,)))
    importer.module_op.write_bytecode(data)
    (tmp_path / "model.mlirbc").write_bytes(data.getvalue())
    compiled = attnc.compile_attention(tmp_path / "model.mlirbc", "cpu")
    assert len(compiled.ir("imported")) < 30_000
    torch.testing.assert_close(compiled(x), module(x)["out"].detach(), rtol=0, atol=2e-5)


def test_stablehlo_from_jax_with_its_arrays_by_dlpack():
    jax = pytest.importorskip("jax")

    def model(q, k, v):
        return jax.nn.dot_product_attention(q, k, v, is_causal=True) + 1

    with jax.default_device(jax.devices("cpu")[0]):
        inputs = [jax.random.normal(jax.random.key(seed), (2, 30, heads, 32)) for seed, heads in enumerate((4, 2, 2))]
        compiled = attnc.compile_attention(jax.jit(model).lower(*inputs).as_text(), "cpu")
        assert compiled.attention == (1, ())
        for got in (compiled(*inputs), attnc.attention(*inputs, layout="bshd", causal=True) + 1):
            assert isinstance(got, jax.Array)
            np.testing.assert_allclose(got, model(*inputs), atol=1e-5)
        with pytest.raises(TypeError, match=r"q: got .*Tracer, expected an array"):
            jax.jit(attnc.attention)(*inputs)


def test_a_gather_of_stablehlo_clamps_its_rows():
    jax = pytest.importorskip("jax")
    model = jax.jit(lambda q, table, rows: (jax.nn.dot_product_attention(q, q, q), table.take(rows, 0, mode="clip")))
    table, rows = np.arange(1, 25, dtype="f4").reshape(4, 6), np.array([-9, 2, 4, 7], "i4")
    inputs = np.ones((1, 8, 2, 16), "f4"), table, rows
    compiled = attnc.compile_attention(model.lower(*inputs).as_text(), "cpu")
    np.testing.assert_array_equal(compiled(*inputs)[1], table[[0, 2, 3, 3]])


@pytest.mark.gpu
def test_cupy_arrays_go_in_and_come_out():
    cupy = pytest.importorskip("cupy")
    inputs = [torch.randn(2, 4, 40, 32, device="cuda", dtype=torch.float16) for _ in range(3)]
    got = attnc.attention(*map(cupy.from_dlpack, inputs))
    assert isinstance(got, cupy.ndarray)
    torch.testing.assert_close(torch.from_dlpack(got), sdpa(*inputs), rtol=0, atol=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("load", "layers"), [(models.distilgpt2, 6), (models.vit, 12)])
@pytest.mark.parametrize("target", ["cpu", "sm_90", "gfx942"])
def test_pretrained_models(load, layers, target):
    module, x = load()
    compiled = attnc.compile_attention(module, target, example_args=(x,))
    assert compiled.attention == (layers, ())
    if target == "cpu":
        with torch.no_grad():
            torch.testing.assert_close(compiled(x).logits, module(x).logits, rtol=1e-4, atol=1e-3)
