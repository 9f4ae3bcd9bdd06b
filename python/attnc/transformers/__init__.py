"""attnc as an attention implementation of Hugging Face transformers."""

from transformers import AttentionInterface, AttentionMaskInterface

from attnc.transformers.continuous_batching import paged_attention_forward
from attnc.transformers.layer import attention_forward
from attnc.transformers.masks import make_mask

NAME = "attnc"


def register() -> None:
    """Makes `attn_implementation="attnc"` available, and "paged|attnc", which `generate_batch` takes."""
    AttentionInterface.register(NAME, attention_forward)
    AttentionInterface.register(f"paged|{NAME}", paged_attention_forward)
    AttentionMaskInterface.register(NAME, make_mask)
