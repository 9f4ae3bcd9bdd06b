"""attn_implementation="attnc" against "eager", on small random models."""

import copy
import functools

import pytest
import torch
import transformers

import attnc
from attnc.transformers import attention_forward, layer
from support.api_helpers import python
from support.small_models import small_model

attnc.transformers.register()

SIZES = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 32}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
CONFIGS = {
    "llama": lambda: transformers.LlamaConfig(**SIZES),
    "mistral": lambda: transformers.MistralConfig(**SIZES, sliding_window=8),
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


@pytest.mark.parametrize("name", ["llama", "gemma2", "gpt_oss"])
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


@pytest.fixture
def calls(monkeypatch):
    """The function and the options that are not None, for each layer."""
    seen = []
    for name in ("attention", "varlen_attention"):

        def spy(*arrays, name=name, **options):
            seen.append((name, {option: value for option, value in options.items() if value is not None}))
            return getattr(attnc, name)(*arrays, **options)

        monkeypatch.setattr(layer, name, spy)
    return seen


def packed_row(device):
    positions = torch.tensor([[*range(12), *range(8)]], device=device)
    offsets = torch.tensor([0, 12, 20], dtype=torch.int32, device=device)
    inputs = {"input_ids": padded_batch(device)[0][:1], "position_ids": positions, "use_cache": False}
    return inputs, {"cu_seq_lens_q": offsets, "cu_seq_lens_k": offsets, "max_length_q": 12, "max_length_k": 12}


@torch.no_grad()
def test_a_band_and_a_mask_of_ones_need_no_array(device, dtype, calls):
    (tokens, mask), (ours, eager) = padded_batch(device), ours_and_eager("mistral", device, dtype)
    assert_close(ours(tokens, attention_mask=torch.ones_like(mask)).logits, eager(tokens).logits)
    assert calls == [("attention", {"layout": "bshd", "causal": True, "window": 8, "scale": 32**-0.5})] * 2


@torch.no_grad()
def test_packed_documents_need_no_dense_mask(device, dtype, calls):
    (inputs, offsets), (ours, eager) = packed_row(device), ours_and_eager("llama", device, dtype)
    expected = eager(**inputs).logits
    assert_close(ours(**inputs).logits, expected)
    assert_close(ours(**inputs, **offsets).logits, expected)
    assert_close(ours(**inputs, **offsets, attention_mask=torch.ones_like(inputs["input_ids"])).logits, expected)
    assert [(name, options.keys() & {"mask", "mask_mod"}) for name, options in calls[::2]] == [
        ("attention", {"mask_mod"}),
        ("varlen_attention", set()),
        ("varlen_attention", set()),
    ]


@torch.no_grad()
def test_a_dense_mask_from_the_caller(device, dtype):
    tokens, (ours, eager) = padded_batch(device)[0], ours_and_eager("llama", device, dtype)
    bias = torch.randn(1, 1, 20, 20, device=device, dtype=dtype)
    assert_close(ours(tokens, attention_mask=bias).logits, eager(tokens, attention_mask=bias.float()).logits)


def without_dense_masks(graph, _):
    """A back end of torch.compile."""
    for node in graph.graph.nodes:
        value = node.meta.get("example_value")
        assert not (isinstance(value, torch.Tensor) and value.shape[-2:] == (20, 20) and any(value.stride())), node
    return graph


@pytest.mark.parametrize(("name", "given"), [("llama", "tokens"), ("gemma2", "padding"), ("llama", "offsets")])
@torch.no_grad()
def test_a_model_compiles_into_one_graph_with_no_dense_mask(device, dtype, name, given):
    (inputs, offsets), (ours, eager) = packed_row(device), ours_and_eager(name, device, dtype)
    if given == "tokens":
        del inputs["position_ids"]
    if given == "padding":
        inputs["attention_mask"] = padded_batch(device)[1][1:2]
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, backend=without_dense_masks)
    assert_close(compiled(**inputs, **offsets if given == "offsets" else {}).logits, eager(**inputs).logits)


@torch.no_grad()
def test_layers_compile_one_by_one_with_packed_documents(device, dtype):
    inputs, (ours, eager) = packed_row(device)[0], ours_and_eager("llama", device, dtype)
    torch.compiler.reset()
    for block in ours.model.layers:
        block.compile(fullgraph=True, backend=without_dense_masks)
    assert_close(ours(**inputs).logits, eager(**inputs).logits)


@torch.no_grad()
def test_a_model_exports_with_packed_documents():
    inputs, (ours, eager) = packed_row("cpu")[0], ours_and_eager("llama", "cpu", torch.float32)
    assert_close(torch.export.export(ours, (), inputs).module()(**inputs).logits, eager(**inputs).logits)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_keeps_the_mask(device, is_reentrant):
    """GPT-2 passes it by position, so autograd saves it."""
    tokens, mask = padded_batch(device)
    gradients = []
    for implementation in ("attnc", "eager"):
        model = small_model("gpt2", implementation, attn_pdrop=0.0, resid_pdrop=0.0, embd_pdrop=0.0).to(device).train()
        model.gradient_checkpointing_enable({"use_reentrant": is_reentrant})
        model(tokens, attention_mask=mask, use_cache=False).logits[mask.bool()].square().sum().backward()
        gradients.append(model.get_input_embeddings().weight.grad)
    assert_close(*gradients)


@torch.no_grad()
def test_a_keyword_that_is_only_passed_on_is_ignored():
    (tokens, mask), (ours, eager) = padded_batch("cpu"), ours_and_eager("llama", "cpu", torch.float32)
    logits = [model(tokens, attention_mask=mask, task_ids=torch.ones(3)).logits[mask.bool()] for model in (ours, eager)]
    assert_close(*logits)


def eager_attention_forward(module, query, key, value, attention_mask, gate=None, **kwargs):
    """As a model defines it, next to its layers."""
    return kwargs.get("decay")


class Layer(torch.nn.Module):
    def forward(self, q, **kwargs):
        return attention_forward(self, q, q, q, None, chosen_keys=None, **kwargs)


@pytest.mark.parametrize("name", ["output_attentions", "head_mask", "block_indices", "gate", "decay", "chosen_keys"])
def test_a_keyword_that_is_meant_for_attention_raises(name):
    q = torch.zeros(1, 1, 4, 32)
    with pytest.raises(NotImplementedError, match=f"cannot honour {name}"):
        attention_forward(Layer(), q, q, q, None, **{name: torch.ones(4)})


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("deepseek_v32", {}),
        (
            "minimax_m3_vl_text",
            {"layer_types": ["minimax_m3_sparse"] * 4, "index_block_size": 4, "index_topk_blocks": 2},
        ),
    ],
)
@torch.no_grad()
def test_a_model_with_an_indexer_sees_only_the_keys_that_it_picks(name, overrides):
    """A prompt, and then one step of decoding."""
    tokens = torch.randint(2, 64, (2, 21), generator=torch.Generator().manual_seed(0))

    def logits(implementation):
        model = small_model(name, implementation, **overrides)
        prompt = model(tokens[:, :20])
        return prompt.logits, model(tokens[:, 20:], past_key_values=prompt.past_key_values).logits

    torch.testing.assert_close(logits("attnc"), logits("eager"), rtol=0, atol=1e-4)


def test_a_model_that_extends_its_mask_only_if_that_is_a_tensor_is_refused():
    model = small_model("deepseek_v4", "attnc")
    with pytest.raises(NotImplementedError):
        model(padded_batch("cpu")[0])


def test_a_model_that_adds_a_mask_of_unknown_form_to_its_scores_is_refused(monkeypatch):
    def same_document(b, h, q_idx, kv_idx):
        return q_idx // 12 == kv_idx // 12

    create = functools.partial(transformers.masking_utils.create_causal_mask, and_mask_function=same_document)
    monkeypatch.setattr("transformers.models.xglm.modeling_xglm.create_causal_mask", create)
    with pytest.raises(NotImplementedError, match="this model computes with its attention mask"):
        small_model("xglm", "attnc")(**packed_row("cpu")[0])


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
