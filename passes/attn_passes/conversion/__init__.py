"""Into and out of the `attn` dialect: text, and IREE's own attention ops."""
