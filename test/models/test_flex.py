"""FlexAttention in whole models. Eager FlexAttention ignores a BlockMask's lists, so the truth here is worked out."""

import math

import pytest
import torch
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, create_block_mask, flex_attention

import attnc
from attnc._frontend.block_masks import BlockLists, block_table, within_blocks

BLOCK = (16, 32)
QUERIES, KEYS = 40, 90
# For each of two heads and three blocks of queries. The last of them visits nothing in the second head.
PARTIAL = [[[0], [1, 0], [2]], [[2, 0], [0], []]]
FULL = [[[2], [], [0]], [[], [1, 2], []]]


def causal(b, h, i, j):
    return i + 30 >= j


def as_lists(rows):
    counts = [[len(row) for row in head] for head in rows]
    indices = [[[*row, 1, 1, 1][:3] for row in head] for head in rows]
    return torch.tensor([counts], dtype=torch.int32), torch.tensor([indices], dtype=torch.int32)


def as_scores(rows):
    blocks = torch.tensor([[[block in row for block in range(3)] for row in head] for head in rows])
    return blocks.repeat_interleave(BLOCK[0], 1).repeat_interleave(BLOCK[1], 2)[:, :QUERIES, :KEYS]


def block_mask(*rows, mask_mod=None):
    lists = [tensor for part in rows for tensor in as_lists(part)]
    return BlockMask.from_kv_blocks(*lists, BLOCK_SIZE=BLOCK, mask_mod=mask_mod, seq_lengths=(QUERIES, KEYS))


def truth(q, k, v, visible, bias=0):
    scores = (q.double() @ k.double().mT / 4 + bias).masked_fill(~visible, -math.inf)
    return (scores.softmax(-1).nan_to_num() @ v.double()).float(), scores.logsumexp(-1).float()


class Model(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.function = forward

    def forward(self, *arguments):
        return self.function(*arguments)


CAUSAL = causal(0, 0, torch.arange(QUERIES)[:, None], torch.arange(KEYS))


@pytest.fixture
def qkv():
    return tuple(torch.randn(1, 2, length, 16) for length in (QUERIES, KEYS, KEYS))


def test_the_lists_and_the_function_of_a_block_mask_both_apply(qkv):
    masks = [block_mask(PARTIAL, mask_mod=causal), block_mask(PARTIAL, FULL, mask_mod=causal), block_mask(PARTIAL)]
    visible = [as_scores(PARTIAL) & CAUSAL, as_scores(PARTIAL) & CAUSAL | as_scores(FULL), as_scores(PARTIAL)]
    model = Model(lambda q, k, v: [flex_attention(q, k, v, block_mask=mask) for mask in masks])
    for got, seen in zip(attnc.compile_attention(model, "cpu", example_args=qkv)(*qkv), visible, strict=True):
        torch.testing.assert_close(got, truth(*qkv, seen)[0])


@pytest.mark.slow
def test_a_block_mask_made_in_the_model_with_shared_keys_typed_constants_and_the_lse(qkv):
    q, k, v = torch.randn(2, 2, QUERIES, 16), *qkv[1:]
    table = torch.randn(2, QUERIES)

    def score_mod(score, b, h, i, j):
        return score + table[h, i] + j * torch.full((), 1.9, dtype=torch.int32) / 64

    def forward(q, k, v):
        mask = create_block_mask(causal, 2, None, QUERIES, KEYS, "cpu", BLOCK)
        options = {"return_aux": AuxRequest(lse=True), "kernel_options": {"BACKEND": "FLASH"}}
        out, statistics = flex_attention(q, k, v, score_mod, mask, **options)
        return out, statistics.lse

    got = attnc.compile_attention(Model(forward), "cpu", example_args=(q, k, v))(q, k, v)
    torch.testing.assert_close(got, truth(q, k, v, CAUSAL, table[..., None] + torch.arange(KEYS) / 64))


def test_a_block_mask_as_an_argument(qkv):
    def masks(shift):
        shift = torch.tensor(shift)
        return block_mask(PARTIAL if shift else FULL, mask_mod=lambda b, h, i, j: i + shift >= j)

    model = Model(lambda q, k, v, mask: flex_attention(q, k, v, block_mask=mask))
    compiled = attnc.compile_attention(model, "cpu", example_args=(*qkv, masks(0)))
    torch.testing.assert_close(compiled(*qkv, masks(30)), truth(*qkv, as_scores(PARTIAL) & CAUSAL)[0])
    with pytest.raises(TypeError, match="a BlockMask of another function"):
        compiled(*qkv, block_mask(PARTIAL, mask_mod=causal))


def test_lists_for_only_some_heads_are_refused(qkv):
    with pytest.raises(ValueError, match="got lists for 2 heads, expected lists for 1 or for all 4"):
        block_table(BlockLists(*as_lists(PARTIAL), None, None), BLOCK, torch.empty(1, 4, QUERIES, 16), qkv[1])


def test_the_translation_serves_a_plain_call_too(qkv):
    table = block_table(BlockLists(*as_lists(PARTIAL), *as_lists(FULL)), BLOCK, *qkv[:2])
    got = attnc.attention(*qkv, mask_mod=within_blocks(causal, table, BLOCK))
    torch.testing.assert_close(got, truth(*qkv, as_scores(PARTIAL) & CAUSAL | as_scores(FULL))[0])
