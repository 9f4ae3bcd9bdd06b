"""A model's own matmuls as grids: on the CPU's back end, in the emulator, and in whole models on a GPU."""

import pytest
import torch
from torch.nn.functional import gelu, group_norm, scaled_dot_product_attention, silu

import attnc
from attn_passes.backends.standalone import lower, prepare_for_iree
from attn_passes.conversion import text
from attn_passes.targets import target_named
from support.emulator.device import Device
from support.programs import optimized

PASS = "attn-tile-contractions{target=%s}"


def linear(rows, columns, depth, type_, is_transposed=True):
    """max(lhs · rhs + bias, 0) + residual, rounded after the matmul."""
    lhs, out, sums = f"{rows}x{depth}x{type_}", f"{rows}x{columns}x{type_}", f"{rows}x{columns}xf32"
    rhs = f"{columns}x{depth}x{type_}" if is_transposed else f"{depth}x{columns}x{type_}"
    size = "%rows" if rows == "?" else ""
    rounded = "arith.truncf %sum : f32 to " + type_ if type_ != "f32" else "arith.maximumf %sum, %sum : f32"
    return f"""
    #all = affine_map<(m, n) -> (m, n)>
    func.func @main(%lhs: tensor<{lhs}>, %rhs: tensor<{rhs}>, %bias: tensor<{columns}x{type_}>,
        %residual: tensor<{out}>) -> tensor<{out}> {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %floor = arith.constant 0.0 : {type_}
      %rows = tensor.dim %lhs, %c0 : tensor<{lhs}>
      %empty = tensor.empty({size}) : tensor<{sums}>
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<{sums}>) -> tensor<{sums}>
      %sums = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> ({"n, k" if is_transposed else "k, n"})>, affine_map<(m, n, k) -> (m, n)>]
          ins(%lhs, %rhs : tensor<{lhs}>, tensor<{rhs}>) outs(%zeros : tensor<{sums}>) -> tensor<{sums}>
      %into = tensor.empty({size}) : tensor<{out}>
      %out = linalg.generic {{indexing_maps = [#all, affine_map<(m, n) -> (n)>, #all, #all],
                             iterator_types = ["parallel", "parallel"]}}
          ins(%sums, %bias, %residual : tensor<{sums}>, tensor<{columns}x{type_}>, tensor<{out}>)
          outs(%into : tensor<{out}>) {{
      ^bb0(%sum: f32, %b: {type_}, %r: {type_}, %unused: {type_}):
        %0 = {rounded}
        %1 = arith.addf %0, %b : {type_}
        %2 = arith.maximumf %1, %floor : {type_}
        %3 = arith.addf %2, %r : {type_}
        linalg.yield %3 : {type_}
      }} -> tensor<{out}>
      return %out : tensor<{out}>
    }}"""


@pytest.mark.parametrize(
    ("target", "rows", "columns", "depth", "dtype", "is_transposed"),
    [
        ("sm_90", 200, 328, 128, torch.bfloat16, True),
        ("sm_90", 3, 72, 512, torch.float16, False),
        ("sm_90", 1, 40, 768, torch.bfloat16, True),
        ("sm_90", 70, 17, 64, torch.float32, True),
        ("sm_80", 130, 136, 192, torch.float16, True),
        pytest.param("sm_80-portable", 130, 72, 64, torch.bfloat16, False, marks=pytest.mark.slow),
        pytest.param("sm_86", 70, 40, 64, torch.float32, False, marks=pytest.mark.slow),
    ],
)
def test_in_the_emulator(monkeypatch, target, rows, columns, depth, dtype, is_transposed):
    type_ = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}[dtype]
    tiled = optimized(linear(rows if rows < 9 else "?", columns, depth, type_, is_transposed), PASS % target)
    assert "linalg.matmul" not in tiled and "linalg.generic" not in tiled
    gpu = Device(monkeypatch, target)
    lhs, rhs, bias, residual = (
        torch.randn(shape).to(dtype) for shape in ((rows, depth), (columns, depth), columns, (rows, columns))
    )
    got = attnc.compile_attention(tiled, target)(lhs, rhs if is_transposed else rhs.T.contiguous(), bias, residual)
    expected = (lhs.double() @ rhs.double().T + bias).relu() + residual
    assert gpu.matrix_instructions
    torch.testing.assert_close(got.double(), expected, rtol=0, atol=8 * torch.finfo(dtype).eps * depth**0.5)


class Block(torch.nn.Module):
    """Has a bias, activations that use their input twice, residuals, a batch of matmuls and sizes that fit no tile."""

    def __init__(self, width=96, inner=200):
        super().__init__()
        self.gate, self.up = torch.nn.Linear(width, inner, bias=False), torch.nn.Linear(width, inner)
        self.down, self.head = torch.nn.Linear(inner, width), torch.nn.Linear(width, 131)
        self.mixing = torch.nn.Parameter(torch.randn(3, width // 3, width // 3) / 6)

    def forward(self, x):
        heads = x.unflatten(-1, (3, -1)).transpose(1, 2)
        heads = scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        x = x + torch.einsum("bhtd,hde->bthe", heads, self.mixing).flatten(2)
        x = x + self.down(silu(self.gate(x)) * self.up(x))
        return gelu(self.head(x)), x


def exported(module, x):
    return {"example_args": (x,), "dynamic_shapes": [{1: torch.export.Dim.AUTO}]}


def test_the_grids_give_the_models_numbers():
    module, x = Block().eval(), torch.randn(2, 40, 96)
    model = attnc.compile_attention(module, "cpu", **exported(module, x))
    tiled = optimized(model.ir("imported"), PASS % "sm_90")
    assert tiled.count("attn.grid") == 5 and "linalg.matmul" not in tiled and "linalg.batch_matmul" not in tiled
    compiled = attnc.compile_attention(tiled, "cpu", parameters={"attnc": model._archives["attnc"]})
    for x in (torch.randn(2, 150, 96), torch.randn(2, 3, 96)):
        torch.testing.assert_close(compiled(x), module(x), rtol=0, atol=2e-5)


@pytest.mark.parametrize("target", ["sm_90", pytest.param("sm_80", marks=pytest.mark.slow)])
def test_a_model_for_nvidia_leaves_iree_no_matmul(target):
    module, x = Block().eval().half(), torch.randn(2, 40, 96).half()
    lowered = attnc.compile_attention(module, target, **exported(module, x)).ir("lowered")
    assert "linalg.matmul" not in lowered and "linalg.batch_matmul" not in lowered


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-2), (torch.bfloat16, 8e-2), (torch.float32, 1e-4)])
def test_a_model_on_the_gpu_is_in_order_with_the_callers_stream(dtype, tolerance):
    module = Block().eval().to("cuda", dtype)
    compiled = attnc.compile_attention(module, **exported(module, torch.randn(2, 40, 96).to("cuda", dtype)))
    module.double()
    for length in (700, 3):
        values = torch.randn(2, length + 1, 96).to("cuda", dtype)
        x = torch.zeros_like(values)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**8)
            got = compiled(x.copy_(values)[:, 1:])
        for result, expected in zip(got, module(values[:, 1:].double()), strict=True):
            torch.testing.assert_close(result.double(), expected, rtol=0, atol=tolerance)


class FrontEnd(torch.nn.Module):
    """Has strides, dilation and padding, sums in 64 bits, rotary embedding, and a scatter into an argument."""

    def __init__(self):
        super().__init__()
        self.image = torch.nn.Conv2d(4, 24, (3, 2), stride=(2, 1), padding=1, dilation=(1, 2))
        self.sound = torch.nn.Conv1d(24, 32, 3, stride=2, bias=False)

    def forward(self, x, cache, places):
        tokens = self.sound(group_norm(self.image(x), 2).flatten(2)).mT / (x > 0).sum((1, 2, 3))[:, None, None] ** 0.1
        heads = tokens.to(x.dtype).unflatten(-1, (2, 16)).transpose(1, 2)
        turned = torch.cat([-heads[..., 8:], heads[..., :8:2], heads[..., 3:7]], -1)
        cache[:, :, places] = turned[:, :, :3]
        return scaled_dot_product_attention(turned, cache, cache)


def front_end_inputs(height, dtype=torch.float32, device="cpu"):
    x, cache = (torch.randn(shape).to(device, dtype) for shape in ((2, 4, height, 7), (2, 2, 9, 16)))
    return x, cache, torch.tensor([7, -6, 0], device=device)


def compiled_front_end(module, target, inputs):
    sizes = [{2: torch.export.Dim.AUTO}, None, None]
    return attnc.compile_attention(module, target, example_args=inputs, dynamic_shapes=sizes)


def assert_front_end_matches(compiled, module, inputs, tolerance):
    x, cache, places = inputs
    exact_cache = cache.double()
    got, expected = compiled(*inputs), module.double()(x.double(), exact_cache, places)
    torch.testing.assert_close((got.double(), cache.double()), (expected, exact_cache), rtol=0, atol=tolerance)


@torch.no_grad()
def test_convolutions_concatenations_and_scatters_as_a_gpu_gets_them():
    module = FrontEnd()
    model = compiled_front_end(module, "cpu", front_end_inputs(10))
    program = text.read(model.ir("decomposed"))
    prepare_for_iree(program, target_named("sm_90"))
    lowered = lower(program, target_named("cpu"))
    assert not any(op in lowered for op in ("linalg.conv", "concat dim(3)", "iree_linalg_ext.scatter"))
    compiled = attnc.compile_attention(lowered, "cpu", parameters={"attnc": model._archives["attnc"]})
    assert_front_end_matches(compiled, module, front_end_inputs(33), 1e-5)


@pytest.mark.gpu
@torch.no_grad()
def test_convolutions_concatenations_and_scatters_on_the_gpu():
    module = FrontEnd().to("cuda", torch.float16)
    compiled = compiled_front_end(module, None, front_end_inputs(10, torch.float16, "cuda"))
    assert_front_end_matches(compiled, module, front_end_inputs(133, torch.float16, "cuda"), 5e-3)
