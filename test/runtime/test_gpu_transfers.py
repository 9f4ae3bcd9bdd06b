"""A GPU's way of passing arrays to IREE, tried on IREE's device for the host."""

from types import SimpleNamespace

import pytest
import torch

import attnc
from attn_passes.backends import standalone
from attn_passes.backends.standalone import lower
from attnc._frontend.models.lowering.interface import take_storage_for_results
from attnc._runtime.compiler import products
from attnc._runtime.launch import iree
from attnc._runtime.launch.iree_transfers import GpuTransfer


@pytest.fixture
def transfers(monkeypatch):
    made = []

    def transfer(*arguments):
        made.append(GpuTransfer("cpu", *arguments))
        return made[-1]

    monkeypatch.setattr(iree, "HostTransfer", transfer)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(synchronize=lambda: None))
    return made


class Step(torch.nn.Module):
    def forward(self, x, cache, place, keep, nothing):
        cache.index_copy_(2, place, x)
        out = torch.nn.functional.scaled_dot_product_attention(x, cache, cache)
        return out, out, x, out.sum() > 0, ~keep, nothing + 1


def test_results_are_apart_and_an_updated_argument_stays_in_place(transfers):
    x, cache = torch.randn(1, 2, 3, 17).bfloat16()[..., 1:], torch.randn(1, 2, 9, 16).bfloat16()
    others = torch.tensor([4, 0, 7]), torch.tensor([True, False]), torch.zeros(0, 3)
    compiled = attnc.compile_attention(Step(), "cpu", example_args=(x, cache.clone(), *others))
    expected_cache = cache.clone()
    got, expected = compiled(x, cache, *others), Step()(x, expected_cache, *others)
    torch.testing.assert_close((got, cache), (expected, expected_cache), rtol=0, atol=2e-2)
    assert len({tensor.data_ptr() for tensor in (*got[:3], x, cache)}) == 5
    assert len(transfers[0].copies) == 5


class Counting(Step):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Buffer(torch.randn(20, 16))
        self.count = torch.nn.Buffer(torch.tensor(0))

    def forward(self, x, *others):
        return *super().forward(x, *others), x[0, 1], self.weight, self.count + 0, self.count.add_(1)


def test_results_of_known_sizes_are_written_where_the_caller_wants_them(transfers, monkeypatch):
    def lower_with_storage(module, *arguments, **options):
        take_storage_for_results(module)
        return lower(module, *arguments, **options)

    monkeypatch.setattr(standalone, "lower", lower_with_storage)
    monkeypatch.setattr("attnc.compiled.files_for", lambda job: products.produce(job, lambda *_: None))
    module, x, cache = Counting(), torch.randn(1, 2, 3, 16), torch.randn(1, 2, 9, 16)
    others = torch.tensor([4, 0, 7]), torch.tensor([True, False]), torch.zeros(0, 3)
    compiled = attnc.compile_attention(module, "cpu", example_args=(x, cache.clone(), *others))
    expected_cache = cache.clone()
    for _ in range(2):
        torch.testing.assert_close(
            (compiled(x, cache, *others), cache), (module(x, expected_cache, *others), expected_cache)
        )
    assert compiled.state["count"] == 2 and not transfers[0].copies
