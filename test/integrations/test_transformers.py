"""attn_implementation="attnc" against "eager", on small random models."""

import copy

import pytest
import torch
import transformers

import attnc
from attnc.transformers import Structure, attention_forward
from support.api_helpers import python

attnc.transformers.register()

SIZES = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 32}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
CONFIGS = {
    "llama": lambda: transformers.LlamaConfig(**SIZES),
    "gemma2": lambda: transformers.Gemma2Config(**SIZES, sliding_window=8, attn_logit_softcapping=0.5),
    "gpt_oss": lambda: transformers.GptOssConfig(**SIZES, sliding_window=8, num_local_experts=2, num_experts_per_tok=2),
}


def ours_and_eager(name, device, dtype):
    """The eager one is in f32, with the same rounded weights."""
    eager = transformers.AutoModelForCausalLM.from_config(CONFIGS[name](), attn_implementation="eager").to(
        device, dtype
    )
    ours = copy.deepcopy(eager)
    ours.set_attn_implementation("attnc")
    return ours.eval(), eager.float().eval()


def assert_close(got, expected):
    tolerance = 1e-4 if got.dtype == torch.float32 else 2e-2
    torch.testing.assert_close(got.float(), expected, rtol=0, atol=tolerance * expected.abs().max().item() + 1e-6)


def padded_batch(device):
    mask = torch.ones(3, 20, dtype=torch.long, device=device)
    mask[0, :6] = mask[1, 15:] = 0
    return torch.randint(2, 64, mask.shape, device=device), mask


@pytest.mark.parametrize("name", CONFIGS)
def test_logits_and_gradients_with_padding_on_either_side(device, name):
    """In f32 on every device: in 16 bits, the rest of the model would blur the gradients more than attention does."""
    (tokens, mask), models = padded_batch(device), ours_and_eager(name, device, torch.float32)
    logits = [model.train()(tokens, attention_mask=mask).logits[mask.bool()] for model in models]
    assert_close(*logits)
    weights = torch.randn_like(logits[1])
    for it in logits:
        (it * weights).sum().backward()
    for ours, eager in zip(*(model.parameters() for model in models), strict=True):
        assert_close(ours.grad, eager.grad)


@pytest.mark.parametrize(("name", "cache"), [("gemma2", "static"), ("gemma2", "dynamic")])
def test_generation(device, dtype, name, cache, monkeypatch):
    monkeypatch.setattr(transformers.masking_utils, "sdpa_mask", None)  # No dense mask may be made.
    (tokens, mask), (ours, eager) = padded_batch(device), ours_and_eager(name, device, dtype)
    tokens, mask = tokens[:, 4:10], mask[:, 4:10]  # The window fills on the way.
    options = {"max_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
    made = ours.generate(tokens, attention_mask=mask, cache_implementation=cache, **options)
    monkeypatch.undo()
    mask = torch.nn.functional.pad(mask, (0, 6), value=1)
    expected = eager(made.sequences, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0)).logits
    assert_close(torch.stack(made.logits, 1).to(dtype), expected[:, 5:-1])


@torch.no_grad()
def test_packed_documents_and_a_dense_mask(device, dtype):
    ours, eager = ours_and_eager("llama", device, dtype)
    tokens, positions = padded_batch(device)[0][:1], torch.tensor([[*range(12), *range(8)]], device=device)
    options = {"position_ids": positions, "use_cache": False}
    assert_close(ours(tokens, **options).logits, eager(tokens, **options).logits)
    offsets = torch.tensor([0, 12, 20], dtype=torch.int32, device=device)
    packed = ours(tokens, cu_seq_lens_q=offsets, cu_seq_lens_k=offsets, max_length_q=12, max_length_k=12, **options)
    assert_close(packed.logits, eager(tokens, **options).logits)
    bias = torch.randn(1, 1, 20, 20, device=device, dtype=dtype)
    assert_close(ours(tokens, attention_mask=bias).logits, eager(tokens, attention_mask=bias.float()).logits)


@torch.no_grad()
def test_a_model_compiles_into_one_graph(device, dtype):
    (tokens, mask), (ours, eager) = padded_batch(device), ours_and_eager("gemma2", device, dtype)
    compiled = torch.compile(ours, fullgraph=True, backend="eager")
    assert_close(*(model(tokens, attention_mask=mask).logits[mask.bool()] for model in (compiled, eager)))


@pytest.mark.parametrize(
    "given", [{"output_attentions": True}, {"head_mask": torch.ones(4)}, {"indices": torch.ones(4)}]
)
def test_an_argument_that_is_not_honoured_raises(given):
    q = torch.zeros(1, 1, 4, 32)
    with pytest.raises(NotImplementedError, match=next(iter(given))):
        attention_forward(torch.nn.Identity(), q, q, q, Structure(), **given)


def test_a_model_that_computes_with_its_mask_is_told_so():
    config = transformers.BloomConfig(vocab_size=64, hidden_size=64, n_layer=1, n_head=2)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="attnc")
    with pytest.raises(NotImplementedError, match="this model computes with its attention mask"):
        model(torch.ones(1, 5, dtype=torch.long))


def test_a_program_ends_quietly():
    code = """
import os, attnc, torch, transformers
os.dup2(1, 2)
attnc.transformers.register()
config = transformers.LlamaConfig(vocab_size=64, hidden_size=64, num_hidden_layers=1, num_attention_heads=2)
model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="attnc")
model.generate(torch.ones(1, 5, dtype=torch.long), max_new_tokens=1)
"""
    assert "leaked" not in python(code)


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_distilgpt2_generates_the_same_tokens(device, cache):
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", pad_token="<|endoftext|>")
    prompts = tokenizer(["A compiler is", "The quick brown fox jumps over the"], padding=True, return_tensors="pt")
    ours, eager = (
        transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation=it) for it in ("attnc", "eager")
    )
    options = {"max_new_tokens": 40, "cache_implementation": cache, "disable_compile": True}
    made = [model.to(device).generate(**prompts.to(device), **options) for model in (ours, eager)]
    assert torch.equal(*made)
