"""Models as other tools write them: in bf16, with their weights in a file, or with an op that IREE lacks."""

import numpy as np
import pytest
import torch
from iree import runtime
from torch.nn.functional import scaled_dot_product_attention as sdpa

import attnc
from attn_tools.compile import main as attn_compile


def test_small_weights_in_bf16_compile_and_save(tmp_path):
    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.factors = torch.nn.ParameterList(torch.rand(size, 1, dtype=torch.bfloat16) for size in (8, 100, 200))

        def forward(self, *inputs):
            q, k, v = (x * factor for x, factor in zip(inputs, self.factors, strict=True))
            return sdpa(q, k, v[:, 100:])

    module, inputs = Scaled(), tuple(torch.randn(2, length, 16, dtype=torch.bfloat16) for length in (8, 100, 200))
    compiled = attnc.compile_attention(module, "cpu", example_args=inputs)
    compiled.save(tmp_path / "model.vmfb")
    for run in (compiled, attnc.load(tmp_path / "model.vmfb")):
        torch.testing.assert_close(run(*inputs), module(*inputs).detach(), rtol=0, atol=4e-3)


def test_norms_and_sums_in_16_bits_are_computed_in_f32():
    class Statistics(torch.nn.Module):
        def forward(self, q, x):
            functional = torch.nn.functional
            norms = functional.layer_norm(x, [600]), functional.group_norm(x, 2), functional.rms_norm(x, [600])
            sums = x.mean(-1), x.std(-1), x.norm(dim=-1), (x / 64).cumsum(-1, dtype=x.dtype), (x / 64).softmax(-1)
            return sdpa(q, q, q), *norms, *sums, functional.avg_pool1d(x, 600)

    # Both the sums and the squares overflow f16.
    inputs = (torch.randn(2, 8, 16).half(), (torch.randn(1, 2, 600) * 300 + 400).half())
    got = attnc.compile_attention(Statistics(), "cpu", example_args=inputs)(*inputs)
    expected = Statistics()(*(tensor.double() for tensor in inputs))
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-3, check_dtype=False)


def test_jax_in_bf16_sums_its_products_in_f32():
    jax = pytest.importorskip("jax")

    def model(q, x, w):
        return jax.nn.dot_product_attention(q, q, q), x @ w

    with jax.default_device(jax.devices("cpu")[0]):
        q = jax.random.normal(jax.random.key(0), (1, 30, 2, 16), "bfloat16")
        ones = jax.numpy.ones((2, 600), "bfloat16")  # A sum in bf16 would stop at 256.
        compiled = attnc.compile_attention(jax.jit(model).lower(q, ones, ones.T).as_text(), "cpu")
        assert compiled.attention == (1, ())
        out, product = (np.asarray(result, np.float64) for result in compiled(q, ones, ones.T))
    exact = torch.tensor(np.asarray(q, np.float64)).transpose(1, 2)
    np.testing.assert_allclose(out, sdpa(exact, exact, exact).transpose(1, 2), atol=2e-2)
    np.testing.assert_array_equal(product, np.full((2, 2), 600))


WITH_PARAMETERS = """
!t = !torch.vtensor<[1,2,8,16],f32>
util.global private @keys = #flow.parameter.named<"model"::"layer.keys"> : tensor<1x2x8x16xf32>
util.global private mutable @values = #stream.parameter.named<"model"::"values"> : tensor<1x2x8x16xf32>
func.func @main(%q: !t) -> !t {
  %keys = util.global.load @keys : tensor<1x2x8x16xf32>
  %values = util.global.load @values : tensor<1x2x8x16xf32>
  %k = torch_c.from_builtin_tensor %keys : tensor<1x2x8x16xf32> -> !t
  %v = torch_c.from_builtin_tensor %values : tensor<1x2x8x16xf32> -> !t
  %none = torch.constant.none
  %zero = torch.constant.float 0.0
  %no = torch.constant.bool false
  %out = torch.aten.scaled_dot_product_attention %q, %k, %v, %none, %zero, %no, %none, %no
      : !t, !t, !t, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !t
  %new = torch_c.to_builtin_tensor %out : !t -> tensor<1x2x8x16xf32>
  util.global.store %new, @values : tensor<1x2x8x16xf32>
  return %out : !t
}
"""


def write_archive(path, tensors):
    index = runtime.ParameterIndex()
    for name, tensor in tensors.items():
        index.add_buffer(name, tensor.numpy())
    index.create_archive_file(str(path))
    return path


def test_parameters_in_a_file_and_a_mutable_global(tmp_path):
    q, k, v = torch.randn(3, 1, 2, 8, 16)
    archive = write_archive(tmp_path / "weights.irpa", {"layer.keys": k, "values": v})
    compiled = attnc.compile_attention(WITH_PARAMETERS, "cpu", parameters=archive)
    compiled.save(tmp_path / "whole.vmfb")
    (tmp_path / "model.mlir").write_text(WITH_PARAMETERS)
    assert attn_compile([str(tmp_path / "model.mlir"), "--target=cpu", "-o", str(tmp_path / "bare.vmfb")]) == 0
    bare = attnc.load(tmp_path / "bare.vmfb", parameters={"model": archive})
    for run in (compiled, attnc.load(tmp_path / "whole.vmfb"), bare):
        torch.testing.assert_close([run(q), run(q)], [sdpa(q, k, v), sdpa(q, k, sdpa(q, k, v))])

    (tmp_path / "damaged.irpa").write_bytes(archive.read_bytes()[:40])
    for parameters, message in (
        (None, "parameters: got None, expected the .irpa"),
        (write_archive(tmp_path / "part.irpa", {"values": v}), "'layer.keys' in .* got nothing, expected 1024 bytes"),
        (write_archive(tmp_path / "half.irpa", {"layer.keys": k.half(), "values": v}), "got 512 bytes"),
        (tmp_path / "damaged.irpa", "is truncated, damaged or not"),
    ):
        with pytest.raises(ValueError, match=message):
            attnc.compile_attention(WITH_PARAMETERS, "cpu", parameters=parameters)


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (torch.special.bessel_j0, "special_bessel_j0"),
        (lambda x: torch.ones(3, dtype=torch.uint16).float(), "ones"),
        (lambda x: x.kthvalue(1, 1)[0], "kthvalue"),
    ],
)
def test_an_op_that_iree_lacks_is_named_with_its_node_and_line(function, op):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(sdpa(x, x, x))

    with pytest.raises(ValueError, match=rf"^{op}\.\w+ \(node {op}\) in .*test_files\.py:\d+: .*IREE cannot [^%]*$"):
        attnc.compile_attention(Model(), "cpu", example_args=(torch.randn(2, 8, 16),))
