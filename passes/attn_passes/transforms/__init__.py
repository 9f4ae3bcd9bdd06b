"""The passes from `attn` IR to `attn` IR."""
