"""The `attn` dialect's ops: attention, its online state, and tiles."""
