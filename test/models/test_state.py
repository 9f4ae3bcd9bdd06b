"""Models that update their arguments and buffers in place, and transformers' caches."""

import copy

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention as sdpa

import attnc

OVERWRITES = """
!t = !torch.vtensor<[1,2,8,16],f32>
func.func @main(%cache: !torch.tensor<[1,2,8,16],f32>, %q: !t) -> (!t, !t) {
  %old = torch.copy.to_vtensor %cache : !t
  %product = torch.aten.mul.Tensor %old, %q : !t, !t -> !t
  torch.overwrite.tensor.contents %product overwrites %cache : !t, !torch.tensor<[1,2,8,16],f32>
  %new = torch.copy.to_vtensor %cache : !t
  %none = torch.constant.none
  %zero = torch.constant.float 0.0
  %no = torch.constant.bool false
  %out = torch.aten.scaled_dot_product_attention %q, %new, %old, %none, %zero, %no, %none, %no
      : !t, !t, !t, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !t
  return %out, %old : !t, !t
}
"""


def test_mlir_that_overwrites_an_argument(device, tmp_path):
    compiled = attnc.compile_attention(OVERWRITES, "cpu" if device == "cpu" else None)
    compiled.save(tmp_path / "model.vmfb")
    q = torch.randn(1, 2, 8, 16, device=device)
    for run in (compiled, attnc.load(tmp_path / "model.vmfb")):
        for cache in (torch.randn_like(q), torch.randn(1, 2, 16, 8, device=device).mT):
            old = cache.clone()
            torch.testing.assert_close(run(cache, q), (sdpa(q, old * q, old), old), rtol=0, atol=2e-5)
            torch.testing.assert_close(cache, old * q)
    if device == "cpu":
        cache = np.ones(q.shape, np.float32)
        compiled(cache, q.numpy())
        np.testing.assert_array_equal(cache, q)
        cache.flags.writeable = False
        with pytest.raises(ValueError, match="arg0: got a read-only array"):
            compiled(cache, q.numpy())


class Decoder(torch.nn.Module):
    """Its keys and its position are buffers, and its values are an argument."""

    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 2, 3, 16))
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))
        self.table = torch.nn.Parameter(torch.randn(200))

    def forward(self, q, k, values):
        self.keys.index_copy_(2, self.position, k)
        values[:, :, self.position] = q
        self.position += 1
        visible = torch.arange(3, device=q.device) < self.position
        return sdpa(q, self.keys, values, visible[None]), q.clone(), self.table.clone()


@torch.no_grad()
def test_buffers_and_arguments_that_a_module_updates(device):
    module = Decoder().to(device)
    q, values = torch.randn(1, 2, 1, 16, device=device), torch.zeros(1, 2, 3, 16, device=device)
    # One tensor stands for two arguments in the example.
    compiled = attnc.compile_attention(module, "cpu" if device == "cpu" else None, example_args=(q, q, values))
    expected_values = values.clone()
    for q, k in torch.randn(3, 2, 1, 2, 1, 16, device=device):
        results = compiled(q, k, values)
        torch.testing.assert_close(results, module(q, k, expected_values), rtol=0, atol=2e-5)
        for result in results:  # Each is the caller's own.
            result.zero_()
        assert q.any()
    with pytest.raises(ValueError, match=r"an index of index_put.* is out of range"):
        compiled(q, k, values)
    torch.testing.assert_close(values, expected_values)
    torch.testing.assert_close(dict(compiled.state), dict(module.named_buffers()))
    compiled.state["position"].zero_()
    torch.testing.assert_close(compiled(q, k, values)[0], q)


def test_an_argument_is_changed_only_if_the_model_changes_it_and_indices_are_checked():
    class Lookup(torch.nn.Module):
        def forward(self, table, rows, tokens):
            x = torch.nn.functional.embedding(tokens, table)
            return table.index_put((rows,), sdpa(x, x, x))

    table, rows, tokens = torch.randn(9, 16), torch.tensor([-1, 2]), torch.tensor([8, 0])
    compiled, before = attnc.compile_attention(Lookup(), "cpu", example_args=(table, rows, tokens)), table.clone()
    torch.testing.assert_close(compiled(table, rows, tokens), Lookup()(before, rows, tokens))
    assert torch.equal(table, before)
    with pytest.raises(ValueError, match=r"an index of embedding.* is out of range"):
        compiled(table, rows, tokens + 1)
    with pytest.raises(ValueError, match=r"an index of index_put.* is out of range"):
        compiled(table, rows - 9, tokens)


def language_model(name, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.AutoConfig.for_model(name, vocab_size=50, initializer_range=0.3, **sizes, **options)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@torch.no_grad()
def assert_decodes_like(model, new_cache, with_mask=False):
    """A prompt, a token, and two more. With a mask, the second sequence is padded on the left."""
    tokens = torch.randint(50, (2, 8)).to(model.device)
    mask = (torch.arange(8) >= torch.tensor([[0], [2]])).long().to(model.device)

    def step(start, end, cache):
        return {"input_ids": tokens[:, start:end], "past_key_values": cache} | (
            {"attention_mask": mask[:, :end]} if with_mask else {}
        )

    tolerance = 1e-4 if model.device.type == "cpu" else 2e-3
    ours, theirs = new_cache(), new_cache()
    compiled = attnc.compile_attention(
        model, None if model.device.type == "cuda" else "cpu", example_kwargs=step(0, 5, ours)
    )
    assert compiled.attention == (model.config.num_hidden_layers, ())
    for start, end in ((0, 5), (5, 6), (6, 8)):
        got, expected = compiled(**step(start, end, ours)), model(**step(start, end, theirs))
        torch.testing.assert_close(got.logits, expected.logits, rtol=0, atol=tolerance)
        assert got.past_key_values is ours
    assert ours.get_seq_length() == 8
    for layer, expected in zip(ours.layers, theirs.layers, strict=True):
        torch.testing.assert_close((layer.keys, layer.values), (expected.keys, expected.values), rtol=0, atol=tolerance)
    return compiled, step(0, 2, ours)


@pytest.mark.parametrize("window", [None, pytest.param(3, marks=pytest.mark.slow)])
def test_a_dynamic_cache(device, window):
    model = language_model("mistral", num_hidden_layers=1, sliding_window=window).to(device)
    compiled, step = assert_decodes_like(model, lambda: transformers.DynamicCache(config=model.config), with_mask=True)
    with pytest.raises(TypeError, match="past_key_values: got a StaticCache with other layers"):
        compiled(**step | {"past_key_values": transformers.StaticCache(model.config, 9)})


@pytest.mark.parametrize("window", [None, pytest.param(20, marks=pytest.mark.slow)])
def test_a_static_cache(device, window):
    model = language_model("mistral", num_hidden_layers=1, sliding_window=window).to(device)
    compiled, step = assert_decodes_like(model, lambda: transformers.StaticCache(model.config, 9))
    before = copy.deepcopy(step["past_key_values"].layers[0])
    with pytest.raises(ValueError, match=r"an index of index_put.* is out of range"):
        compiled(**step)
    after = step["past_key_values"].layers[0]
    torch.testing.assert_close((after.keys, after.cumulative_length), (before.keys, before.cumulative_length))


@pytest.mark.slow
@torch.no_grad()
def test_a_cache_that_the_model_makes_itself():
    model, tokens = language_model("mistral", num_hidden_layers=1, sliding_window=4), torch.randint(50, (1, 8))
    sizes = ({1: torch.export.Dim.AUTO},)
    compiled = attnc.compile_attention(model, "cpu", example_args=(tokens[:, :6],), dynamic_shapes=sizes)
    cache = compiled(tokens[:, :7]).past_key_values
    torch.testing.assert_close(model(tokens[:, 7:], past_key_values=cache).logits, model(tokens).logits[:, 7:])
