"""What the tests of the integrations with PyTorch share."""

import torch


def tensors(device, dtype, *shapes, grad=False):
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=grad) for shape in shapes]


def assert_close(got, expected, dtype=None):
    """`dtype` is the least precise type that `got` has been through, if that is not its own."""
    tolerance = {torch.float32: 2e-5, torch.float16: 1e-2, torch.bfloat16: 5e-2}[dtype or got.dtype]
    torch.testing.assert_close(got.double(), expected.double(), atol=tolerance, rtol=tolerance)


def in_f64(function, *inputs, **options):
    widened = (given.double() if given is not None and given.is_floating_point() else given for given in inputs)
    return function(*widened, **options)


def assert_same_gradients(function, reference, inputs):
    """And the same output. The reference runs in float64."""
    out, expected = function(*inputs), in_f64(reference, *inputs)
    assert_close(out, expected)
    d_out, wrt = torch.randn_like(out), [given for given in inputs if given.requires_grad]
    for got, wanted in zip(*(torch.autograd.grad(result, wrt, d_out) for result in (out, expected)), strict=True):
        largest = max(1, wanted.abs().max().item())
        assert_close(got / largest, wanted / largest, out.dtype)


def by_definition(q, k, v, score_mod=None, mask_mod=None, return_lse=False):
    """Attention in float64 on [batch, heads, length, dim]. The functions get whole grids of indices."""
    k, v = (keys.double().repeat_interleave(q.shape[1] // keys.shape[1], 1) for keys in (k, v))
    scores = q.double() @ k.mT * q.shape[-1] ** -0.5
    indices = torch.meshgrid(*(torch.arange(size, device=q.device) for size in scores.shape), indexing="ij")
    if score_mod:
        scores = score_mod(scores, *indices)
    if mask_mod:
        scores = scores.masked_fill(~mask_mod(*indices), -torch.inf)
    out = scores.softmax(-1).nan_to_num() @ v
    return (out, scores.logsumexp(-1)) if return_lse else out
