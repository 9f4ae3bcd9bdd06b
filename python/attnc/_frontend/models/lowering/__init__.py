"""Brings a module of the torch, ONNX, stablehlo or linalg dialects to linalg, with its attention as `attn` ops.

Attention ops are taken before the dialect that has them is lowered, while `is_causal` and grouped heads still show.
What is spelled out is recognised afterwards, in linalg, where all the dialects look alike.
"""

from xdsl.dialects.builtin import ModuleOp

from attn_dialect.base import name_of
from attn_passes.conversion import text
from attn_passes.transforms.recognise import may_hold_softmax, recognise
from attnc._frontend.models.lowering.guards import assert_guards
from attnc._frontend.models.lowering.onnx_attention import take_onnx_attention
from attnc._frontend.models.lowering.torch_attention import take_torch_attention

_TIDY = "resolve-shaped-type-result-dims,canonicalize,cse"


def to_linalg(module: ModuleOp) -> tuple[ModuleOp, list[str]]:
    """Also returns where and why each attention was left to IREE."""
    if any("torch.onnx_meta.opset_version" in op.attributes for op in module.body.ops):
        take_onnx_attention(module)
        module = text.run_upstream(module, "torch-onnx-to-torch-backend-pipeline")
    dialects = {name_of(op).partition(".")[0] for op in module.walk()}
    if dialects & {"torch", "torch_c"}:
        assert_guards(module)
        take_torch_attention(module)
        module = text.run_upstream(module, "torch-to-iree{emit-async-entry-points=false}")
    if dialects & {"stablehlo", "chlo"}:
        module = text.run_upstream(module, "iree-stablehlo-input-transformation-pipeline")
    if not may_hold_softmax(module):
        return module, []
    module = text.run_upstream(module, f"inline,{_TIDY}")
    left = [f"{':'.join(map(str, text.Place.of(op)))}: {reason}" for op, reason in recognise(module)]
    return text.run_upstream(module, _TIDY), left
