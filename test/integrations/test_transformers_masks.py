"""Mask functions become bands or a `mask_mod`, and a model cannot misread the mask that carries them."""

import itertools

import pytest
import torch
from transformers import masking_utils
from transformers.masking_utils import and_masks, causal_mask_function, or_masks

from attnc._frontend.tracing import trace_mask_mod
from attnc.transformers import attention_forward, make_mask
from attnc.transformers.bands import band_of

GROUPS = torch.tensor([[-1] * 3 + [0] * 6 + [-1] * 5 + [1] * 6])
IMAGES = or_masks(causal_mask_function, masking_utils.blockwise_overlay(GROUPS))
CHUNKS = masking_utils.chunked_causal_mask_function(5, torch.tensor([2]))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (causal_mask_function, (None, 0, True)),
        (masking_utils.bidirectional_mask_function, (None, None, True)),
        (masking_utils.sliding_window_causal_mask_function(8), (7, 0, True)),
        (masking_utils.sliding_window_bidirectional_mask_function(8), (8, 8, True)),
        (lambda b, h, q, kv: (q - kv >= 0) & (q - kv < 4) & (kv + 9 > q), (3, 0, True)),
        (CHUNKS, (None, 0, False)),
        (IMAGES, (None, None, False)),
        (lambda b, h, q, kv: kv < q, (None, None, False)),
        (lambda b, h, q, kv: kv <= q + b, (None, None, False)),
        (lambda b, h, q, kv: (q - kv).abs() >= 2, (None, None, False)),
        (lambda b, h, q, kv: (q - kv).to(torch.int8) >= 0, (None, None, False)),
    ],
)
def test_the_band_is_read_off_the_graph(function, expected):
    assert band_of(trace_mask_mod(function).graph) == expected


def test_every_size_of_window_stays_a_band():
    for size in (8, 512, 4096):
        structure = make_mask(1, 20, 20, 0, 0, masking_utils.sliding_window_causal_mask_function(size)).structure
        assert (structure.band, structure.mask_mod) == ({"causal": True, "window": size}, None)


def test_a_band_never_hides_what_its_function_shows():
    q, kv = torch.arange(12)[:, None], torch.arange(12)
    sides = [
        lambda q, kv: q - kv,
        lambda q, kv: kv - q,
        lambda q, kv: abs(q - kv),
        lambda q, kv: q + kv,
        lambda q, _: q,
    ]
    for side, comparison, bound in itertools.product(sides, ("lt", "le", "gt", "ge", "eq", "ne"), (-2, 0, 1, 3)):

        def function(b, h, q, kv, side=side, comparison=comparison, bound=bound):
            return getattr(side(q, kv), comparison)(bound)

        left, right, is_exact = band_of(trace_mask_mod(function).graph)
        band = (q - kv <= (99 if left is None else left)) & (kv - q <= (99 if right is None else right))
        shown = function(0, 0, q, kv).expand(12, 12)
        assert torch.equal(shown, band if is_exact else band & shown)


def float64_attention(q, k, v, visible):
    scores = q.double() @ k.double().repeat_interleave(2, 1).mT * 32**-0.5
    weights = scores.masked_fill(~visible, -torch.inf).softmax(-1)
    return (weights @ v.double().repeat_interleave(2, 1)).transpose(1, 2)


def inputs(queries, keys, device):
    return [torch.randn(1, heads, length, 32, device=device) for heads, length in ((4, queries), (2, keys), (2, keys))]


@pytest.mark.parametrize(
    ("function", "queries", "keys", "q_offset", "kv_offset"),
    [
        pytest.param(IMAGES, 20, 20, 0, 0, id="images"),
        pytest.param(CHUNKS, 3, 7, 11, 7, id="chunks in a sliding cache"),
        pytest.param(CHUNKS, 3, 20, torch.tensor(6), 0, id="chunks in a static cache"),
        pytest.param(masking_utils.sliding_window_bidirectional_mask_function(3), 9, 20, 0, 0, id="unaligned window"),
    ],
)
def test_a_mask_function_means_what_it_does_in_transformers(device, function, queries, keys, q_offset, kv_offset):
    visible = masking_utils.sdpa_mask(1, queries, keys, q_offset, kv_offset, function, allow_is_causal_skip=False)
    offset = q_offset.to(device, copy=True) if isinstance(q_offset, torch.Tensor) else q_offset
    mask = make_mask(1, queries, keys, offset, kv_offset, function, device=device)
    offset += queries  # As a static cache does, between the mask and the attention.
    q, k, v = inputs(queries, keys, device)
    got, _ = attention_forward(torch.nn.Identity(), q, k, v, mask)
    torch.testing.assert_close(got.double(), float64_attention(q, k, v, visible.to(device)), rtol=0, atol=1e-4)


def test_padding_that_was_made_for_one_query_serves_many(device):
    padding = torch.arange(20, device=device)[None] < 15
    mask = make_mask(1, 1, 20, 0, 0, masking_utils.bidirectional_mask_function, padding, device=device)
    q, k, v = inputs(20, 20, device)
    got, _ = attention_forward(torch.nn.Identity(), q, k, v, mask)
    torch.testing.assert_close(got.double(), float64_attention(q, k, v, padding), rtol=0, atol=1e-4)


def test_offsets_and_a_mask_of_other_documents_both_apply(device):
    documents = torch.tensor([[0] * 5 + [1] * 15])
    function = and_masks(causal_mask_function, masking_utils.packed_sequence_mask_function(documents))
    mask = make_mask(1, 20, 20, mask_function=function, device=device)
    offsets = torch.tensor([0, 12, 20], dtype=torch.int32, device=device)
    q, k, v = inputs(20, 20, device)
    got, _ = attention_forward(torch.nn.Identity(), q, k, v, mask, cu_seq_lens_q=offsets, cu_seq_lens_k=offsets)
    visible = torch.block_diag(*(torch.ones(size, size, dtype=torch.bool, device=device) for size in (5, 7, 8))).tril()
    torch.testing.assert_close(got.double(), float64_attention(q, k, v, visible), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "use",
    [
        lambda mask: torch.zeros(4, 4) + mask,
        lambda mask: torch.zeros(1, 1, 4, 4).add_(mask),
        lambda mask: torch.cat([mask, torch.zeros(1, 1, 4, 2)], -1),
        lambda mask: torch.nn.functional.pad(mask, (0, 2)),
        lambda mask: torch.nn.functional.scaled_dot_product_attention(*torch.zeros(3, 1, 1, 4, 8), attn_mask=mask),
        lambda mask: mask[..., :3],
        lambda mask: mask[:, :, -1:],
        lambda mask: mask[:, 0],
        lambda mask: mask[None],
        lambda mask: mask.__setitem__(..., 0),
        lambda mask: mask.to(torch.bool),
        lambda mask: mask.mT,
        lambda mask: mask.data,
        lambda mask: mask.tolist(),
        lambda mask: attention_forward(torch.nn.Identity(), *inputs(4, 6, "cpu"), mask),
    ],
)
def test_whatever_would_read_or_outgrow_the_mask_raises(use):
    with pytest.raises(NotImplementedError, match="use another implementation"):
        use(make_mask(1, 4, 4))


def test_the_mask_is_a_tensor_that_can_be_passed_around():
    mask = make_mask(2, 4, 6, q_offset=2, dtype=torch.float16)
    assert isinstance(mask, torch.Tensor)
    assert (mask.shape, mask.dim(), mask.dtype) == ((2, 1, 4, 6), 4, torch.float16)
    assert mask.to("cpu", torch.float32).contiguous().detach()[:, :, :, :6][..., :9].structure is mask.structure
