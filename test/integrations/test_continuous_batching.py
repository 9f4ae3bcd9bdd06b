"""transformers' `generate_batch` on `paged_attention`."""

import pytest
import torch
import transformers

from support.small_models import small_model

pytestmark = pytest.mark.skipif(
    "paged|sdpa" not in transformers.AttentionInterface(), reason="this release lets only its own attention batch"
)
NEW_TOKENS = 12


def check_tokens(model, eager, vocabulary, **batching):
    """Prompts are longer than a step, so steps mix chunks and single tokens."""
    prompts = [torch.randint(2, vocabulary, (length,)).tolist() for length in (3, 45, 17, 1, 30)]
    generation = transformers.GenerationConfig(
        max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=-1, pad_token_id=0
    )
    config = transformers.ContinuousBatchingConfig(block_size=16, num_blocks=64, max_batch_tokens=24, **batching)
    results = model.generate_batch(prompts, generation, continuous_batching_config=config, progress_bar=False)
    got = {tuple(result.prompt_ids): result.generated_tokens for result in results.values()}
    for prompt in prompts:
        tokens = got[tuple(prompt)]
        with torch.no_grad():
            logits = eager(torch.tensor([prompt + tokens[:-1]], device=eager.device)).logits
        assert len(tokens) == NEW_TOKENS and tokens == logits[0, len(prompt) - 1 :].argmax(-1).tolist()


@pytest.mark.parametrize(
    "name", ["gpt_oss", *(pytest.param(name, marks=pytest.mark.slow) for name in ("llama", "mistral", "gemma2"))]
)
def test_small_models_give_the_tokens_of_eager_attention(device, name):
    """gpt-oss has sinks, and layers with and without a window."""
    check_tokens(*(small_model(name, kind).to(device) for kind in ("paged|attnc", "eager")), vocabulary=64)


@pytest.mark.gpu
def test_in_cuda_graphs():
    check_tokens(
        *(small_model("gemma2", kind).cuda() for kind in ("paged|attnc", "eager")), vocabulary=64, use_cuda_graph=True
    )


@pytest.mark.slow
def test_distilgpt2(device):
    load = transformers.AutoModelForCausalLM.from_pretrained
    models = (load("distilbert/distilgpt2", attn_implementation=kind).to(device) for kind in ("attnc", "eager"))
    check_tokens(*models, vocabulary=50000)


def test_a_plain_call_is_refused():
    with pytest.raises(ValueError, match="is for generate_batch"):
        small_model("llama", "paged|attnc")(torch.tensor([[1, 2]]))
