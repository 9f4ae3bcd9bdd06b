"""Ops of torch that IREE alone refuses or gets wrong."""

import pytest
import torch
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

import attnc


class Beside(torch.nn.Module):
    """A function of x and of integers, beside an attention."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, q, x, integers):
        return functional.scaled_dot_product_attention(q, q, q), *self.function(x, integers)


def inputs(batch, height):
    return torch.randn(1, 4, 16), torch.randn(batch, 4, height, 6), torch.randint(-4, 4, (batch, 4, height, 6))


@torch.no_grad()
def assert_matches(function, is_dynamic=True):
    module, sizes = Beside(function).eval(), {0: torch.export.Dim.AUTO, 2: torch.export.Dim.AUTO}
    dynamic_shapes = [None, sizes, sizes] if is_dynamic else None
    compiled = attnc.compile_attention(module, "cpu", example_args=inputs(3, 9), dynamic_shapes=dynamic_shapes)
    q, x, integers = inputs(5, 12) if is_dynamic else inputs(3, 9)
    got, expected = compiled(q, x, integers), module.double()(q.double(), x.double(), integers)
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4, check_dtype=False, equal_nan=True)
    return compiled


def test_an_update_may_read_the_tensor_that_it_overwrites():
    def updates(x, integers):
        a, b, c = x + 1, x + 2, x + 3
        return (
            x.slice_scatter(x[:, :, :-1], 2, 1),
            a.slice_scatter(a[1:], 0, 0, -1),
            b.slice_scatter(b[:-1].cumsum(0), 0, 1),
            c.index_add(2, integers[0, 0, :, 0].abs(), c),
        )

    assert_matches(updates, is_dynamic=False)


def test_an_update_leaves_other_users_their_tensor():
    def updates(x, integers):
        zeros, ramps = torch.zeros_like(x), torch.arange(6.0).expand(4, 6) * 2
        return (
            zeros,
            zeros.slice_scatter(x[:, :1], 1, 2, 3),
            zeros.scatter_add(1, integers % 4, x),
            ramps.slice_scatter(torch.ones(1, 6), 0, 0, 1) + x[0, 0, 0],
            ramps.slice_scatter(torch.ones(1, 6), 0, 2, 3) + x[0, 0, 0],
        )

    assert_matches(updates)


def test_a_nan_sorts_above_infinity():
    def ordered(x, integers):
        values = x.log().masked_fill(integers == 0, torch.inf)
        wide = values.double()
        return (
            values.sort(2).values,
            values.sort(descending=True).values,
            values.topk(2).values,
            wide.sort().values,
            wide.topk(3, 2, largest=False).values,
            x.argsort(2),
        )

    assert_matches(ordered)


def test_a_nan_is_kept_and_equals_nothing():
    def with_nans(x, _):
        nans = x.log()
        extremes = nans.maximum(x), x.minimum(nans), nans.clamp(0, 1), functional.relu6(nans)
        return (
            *extremes,
            nans.argmax(2),
            x.round().argmin(-3, keepdim=True),
            functional.threshold(nans, 0.0, 1.0),
            torch.where(nans == nans, nans, 0),
        )

    assert_matches(with_nans, is_dynamic=False)


def written(x, index, values):
    x = x.clone()
    x[index] = values
    return x


def test_writes_at_the_end_or_at_no_place_and_shifts_beyond_an_axis():
    def edges(x, _):
        nowhere, factor = x[..., 0] > 99, x[0, :, :2]
        return (
            written(x, (..., -1), x[..., 0]),
            written(x, (slice(None), slice(None), -2), 1.0),
            written(x, nowhere, x[0, 0, 1]),
            written(x, torch.where(nowhere), 1.0),
            x.masked_scatter(x > 99, x[x > 99]),
            x.roll((-20, 7), (2, 3)),
            torch.baddbmm(factor[..., :2].log(), factor, factor.mT, beta=0, alpha=2),
        )

    assert_matches(edges)


def test_bytes_are_unsigned_and_a_number_is_not_rounded_to_f16():
    def narrow(x, integers):
        pixels = integers.to(torch.uint8)
        return (
            *(pixels / 255, pixels * x, pixels - 8, pixels == 255, pixels.sum(-1), pixels.any(-1)),
            *(torch.cat([pixels, x]), pixels.sort().values, (integers > 0).sort().values),
            (integers > 0).half() * -1e9,
        )

    assert_matches(narrow)


def test_functions_far_from_zero_and_of_negative_numbers():
    def functions(x, integers):
        whole = integers.to(x.dtype)
        return (
            *((whole * 1e5).sin(), (integers.double() * 1e9).cos(), (x * 1e3).asinh(), (whole - 0.5) ** integers),
            *(whole.atan2(whole.flip(0)), (whole * 100).logcumsumexp(2), (whole * 2**40).fmod(7.0)),
            whole // 0.1,
            functional.binary_cross_entropy_with_logits(x * 50, x.sigmoid()),
        )

    assert_matches(functions, is_dynamic=False)


def test_arithmetic_on_constants():
    def constants(x, _):
        filled = torch.full_like(x, 2.5)
        return (
            filled * -3,
            1 - filled.sign(),
            filled < 0,
            filled % -3,
            (filled * 84).to(torch.uint8),
            torch.full((2,), 3).div(-3, rounding_mode="trunc"),
        )

    assert_matches(constants, is_dynamic=False)


class Vision(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.convolution = torch.nn.BatchNorm2d(4), weight_norm(torch.nn.Conv1d(4, 2, 3), dim=2)
        self.norm.running_var.uniform_(1, 2)
        self.wide, self.pooler = torch.nn.Linear(6, 768), torch.nn.Linear(768, 64)

    def forward(self, x, _):
        return (
            self.norm(x),
            self.convolution(x[..., 0]),
            self.pooler(self.wide(x[:, 0])[:, 0]),
            functional.adaptive_avg_pool1d(x[..., 0], 1),
            functional.pad(x, (-1, 2, 1, -2)),
        )


def test_layers_of_vision_and_speech_models():
    assert_matches(Vision())


def test_indices_whose_dynamic_axes_meet_are_each_held_to_their_range():
    compiled = assert_matches(lambda x, integers: [x[:, integers[:, 0, 0, 0], :, integers[:, 1, 0, 0]]])
    q, x, integers = inputs(3, 9)
    integers[0, 0], integers[0, 1] = 0, 6
    with pytest.raises(ValueError, match="out of range"):
        compiled(q, x, integers)


@pytest.mark.slow
def test_masks_as_indices():
    def masked(x, integers):
        is_set = integers > 0
        return x[is_set], x[:, :, is_set[0, 0]], x.masked_select(is_set[0]), x.masked_scatter(is_set, x.flip(0))

    assert_matches(masked)


@pytest.mark.slow
def test_resampling_and_logarithms():
    def resampled(x, _):
        return (
            functional.interpolate(x, (7, 13), mode="bilinear"),
            functional.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False),
            functional.unfold(x, 3, padding=1),
            functional.pad(x, (1, 2, 2, 1), "reflect"),
            functional.instance_norm(x),
            functional.logsigmoid(x),
            x.logsumexp(2),
            x.abs().log10(),
            x.fmod(16),
        )

    assert_matches(resampled)


@pytest.mark.gpu
def test_a_number_that_becomes_a_tensor_on_the_gpu():
    module = Beside(lambda x, _: [torch.where(x > 0, x, 0.5)])
    arguments = tuple(tensor.cuda() for tensor in inputs(3, 9))
    got = attnc.compile_attention(module, example_args=arguments)(*arguments)
    torch.testing.assert_close(got[1], module(*arguments)[1])


@pytest.mark.gpu
def test_a_nan_sorts_above_infinity_on_the_gpu():
    module = Beside(lambda x, _: [x.log().sort(2).values, x.double().log().topk(2).values])
    arguments = tuple(tensor.cuda() for tensor in inputs(3, 9))
    got = attnc.compile_attention(module, example_args=arguments)(*arguments)
    torch.testing.assert_close(got[1:], module(*arguments)[1:], equal_nan=True, rtol=1e-4, atol=1e-4)
