"""Between IREE's `lowering_config` and `compilation_info`, and our schedule."""
