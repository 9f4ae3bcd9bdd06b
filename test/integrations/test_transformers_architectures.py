"""Every causal architecture of transformers gives eager attention's logits with attnc, or is refused."""

import pytest
import torch
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from support.small_models import small_model

SUPPORTED = ("llama", "mistral")
SAMPLE = (*SUPPORTED, "deepseek_v4", "xglm", "doge", "bloom")
EAGER_IS_OFF = ("moshi", "recurrent_gemma")
"""With eager attention, later tokens reach earlier ones: in Moshi if no mask is given, and in RecurrentGemma through
the padding, which sees every key. These two are compared with SDPA."""
TOKENS = torch.randint(2, 64, (2, 20), generator=torch.Generator().manual_seed(0))
PADDING = torch.tensor([[0] * 6 + [1] * 14, [1] * 20])


def plain(model):
    return model(TOKENS).logits


def padded(model):
    return model(TOKENS, attention_mask=PADDING).logits[PADDING.bool()]


def packed(model):
    positions = torch.tensor([[*range(12), *range(8)]] * 2)
    return model(TOKENS, position_ids=positions, use_cache=False).logits


def generated(model, **options):
    options |= {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True, "do_sample": False}
    return torch.stack(model.generate(TOKENS, attention_mask=PADDING, eos_token_id=None, **options).logits)


def generated_with_a_static_cache(model):
    return generated(model, cache_implementation="static", disable_compile=True)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in SAMPLE else pytest.mark.slow)
        for name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    ],
)
@torch.no_grad()
def test_an_architecture_matches_eager_or_is_refused(name, record_property):
    try:
        eager = small_model(name, "sdpa" if name in EAGER_IS_OFF else "eager")
        plain(eager)
    except Exception as error:
        if name in SAMPLE:
            raise
        pytest.skip(f"cannot be built small: {error!r:.200}")
    for use in (plain, padded, packed, generated, generated_with_a_static_cache):
        try:
            expected = use(eager)
        except Exception:  # The model does not have this use.
            continue
        try:
            got = use(small_model(name, "attnc"))
        except (NotImplementedError, KeyError, ValueError) as error:  # The last two are transformers' own refusals.
            if name in SUPPORTED or "attnc" not in str(error):
                raise
            record_property(use.__name__, f"refused: {error}")
            continue
        tolerance = 1e-4 * expected.abs().max().item()
        torch.testing.assert_close(got, expected, rtol=0, atol=tolerance, msg=f"{use.__name__}: {{}}".format)
        record_property(use.__name__, "matches")
