"""attn-bench: times attnc beside the other attention kernels that are installed."""

from attn_tools.bench.cli import main

__all__ = ["main"]
