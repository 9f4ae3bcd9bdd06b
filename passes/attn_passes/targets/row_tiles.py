from attn_passes.targets.calls import FEW_QUERIES as FEW_QUERIES
