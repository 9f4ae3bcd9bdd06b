"""The table that stands for a BlockMask's lists, from torch's ops and from attnc's own kernel."""

import pytest
import torch

from attnc._frontend.block_masks import BlockLists, block_table, table_in_one_launch
from support.emulator.device import Device

BLOCKS = 7


def random_lists(device, shape, width):
    """With counts and entries out of range, repeated entries, and every other element of a longer tensor."""
    counts = torch.randint(-1, width + 2, shape, dtype=torch.int32, device=device)
    return counts, torch.randint(-2, BLOCKS + 2, (*shape, 2 * width), dtype=torch.int32, device=device)[..., ::2]


def by_definition(lists):
    table = torch.zeros(*lists.kv_num_blocks.shape, BLOCKS, dtype=torch.int32)
    for kind, (counts, indices) in enumerate((lists[:2], lists[2:]), 1):
        rows = zip(table.view(-1, BLOCKS), counts.flatten().tolist(), indices.flatten(0, -2).tolist(), strict=True)
        for row, count, listed in rows:
            row[[block for block in listed[: max(count, 0)] if 0 <= block < BLOCKS]] = kind
    return table


def lists_on(device):
    return BlockLists(*random_lists(device, (2, 3, 5), 6), *random_lists(device, (2, 3, 5), 2))


def test_a_block_has_the_kind_of_the_last_list_that_holds_it(device):
    lists, q = lists_on(device), torch.empty(2, 3, 16 * BLOCKS - 3, 8)
    assert torch.equal(block_table(lists, (16, 16), q, q).cpu(), by_definition(lists))


@pytest.mark.parametrize("target", ["sm_90", pytest.param("gfx942", marks=pytest.mark.slow)])
def test_the_kernel_on_an_emulated_gpu(target, monkeypatch):
    Device(monkeypatch, target)
    lists = lists_on("cpu")
    table = table_in_one_launch(lists._asdict() | {"row": lists.kv_indices.new_empty(BLOCKS)})
    assert torch.equal(table, by_definition(lists))
