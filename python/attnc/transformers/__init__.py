"""attnc as an attention implementation of Hugging Face transformers."""

from transformers import AttentionInterface, AttentionMaskInterface

from attnc.transformers.layer import attention_forward
from attnc.transformers.masks import make_mask

NAME = "attnc"


def register() -> None:
    """Makes `attn_implementation="attnc"` available."""
    AttentionInterface.register(NAME, attention_forward)
    AttentionMaskInterface.register(NAME, make_mask)
