"""attnc in PyTorch. Importing this registers the custom ops, which a saved ExportedProgram needs."""

from attnc._frontend import torch_ops as ops
from attnc.torch import flops  # noqa: F401 (it registers the formulas)
from attnc.torch.flex import flex_attention
from attnc.torch.installation import Installation, install
from attnc.torch.sdpa import scaled_dot_product_attention

__all__ = ["Installation", "flex_attention", "install", "ops", "scaled_dot_product_attention"]
