"""Brings a module of the torch, ONNX, stablehlo or linalg dialects to linalg, with its attention as `attn` ops.

Attention ops are taken before the dialect that has them is lowered, while `is_causal` and grouped heads still show.
What is spelled out is recognised afterwards, in linalg, where all the dialects look alike.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from attn_dialect.base import name_of
from attn_passes.backends.iree import refusal
from attn_passes.conversion import text
from attn_passes.transforms.recognise import may_hold_softmax, recognise
from attnc._frontend.models.lowering import interface, repairs
from attnc._frontend.models.lowering.guards import assert_guards
from attnc._frontend.models.lowering.index_checks import check_indices
from attnc._frontend.models.lowering.onnx_attention import take_onnx_attention
from attnc._frontend.models.lowering.onnx_reshapes import take_reshapes
from attnc._frontend.models.lowering.precision import compute_in_f32
from attnc._frontend.models.lowering.torch_attention import take_torch_attention
from attnc._frontend.models.needs import Needs
from attnc._frontend.signature import Signature
from attnc._runtime.compiler.job import Files, Source

_TIDY = "resolve-shaped-type-result-dims,canonicalize,cse"


class Lowered(NamedTuple):
    module: ModuleOp
    functions: dict[str, Signature]
    left: list[str]
    """Where and why each attention was left to IREE."""
    files: Files
    """What else a runnable module needs."""


def read_model(source: Source) -> Lowered:
    module = text.read(source.data, source.name)
    functions = interface.public_functions(module)
    for function in functions.values():
        interface.return_mutable_tensors(function)
    signatures = {name: interface.signature_of(function) for name, function in functions.items()}
    updates = {name: numbers for name, function in functions.items() if (numbers := interface.updates_of(function))}
    parameters = list(interface.external_parameters(module))
    needs = Needs(updates, parameters, interface.has_mutable_globals(module), protects_arguments=True)
    module, left = _to_linalg(module)
    for name, function in interface.public_functions(module).items():
        if name in updates:
            interface.mark_updates(function, updates[name])  # Lowering drops the mark, and `ir()` must keep it.
    return Lowered(module, signatures, left, needs.to_files())


def _to_linalg(module: ModuleOp) -> tuple[ModuleOp, list[str]]:
    assert_guards(module)
    compute_in_f32(module)
    repairs.spell_out_small_resources(module)
    repairs.respell_parameters(module)
    if any("torch.onnx_meta.opset_version" in op.attributes for op in module.body.ops):
        take_reshapes(module)
        take_onnx_attention(module)
        module = _lowered(module, "torch-onnx-to-torch-backend-pipeline")
    dialects = {name_of(op).partition(".")[0] for op in module.walk()}
    if is_torch := dialects & {"torch", "torch_c"}:
        take_torch_attention(module)
        module = _lowered(module, "torch-to-iree{emit-async-entry-points=false}")
    if dialects & {"stablehlo", "chlo"}:
        repairs.accumulate_in_f32(module)
        module = _lowered(module, "iree-stablehlo-input-transformation-pipeline")
    left = []
    if is_torch or may_hold_softmax(module):
        module = text.run_upstream(module, f"inline,{_TIDY}")
    if may_hold_softmax(module):
        left = [f"{text.Place.of(op)}: {reason}" for op, reason in recognise(module)]
        module = text.run_upstream(module, _TIDY)
    if is_torch:  # StableHLO clamps an index instead.
        check_indices(module)
    return module, left


def _lowered(module: ModuleOp, pipeline: str) -> ModuleOp:
    try:
        return text.run_upstream(module, pipeline)
    except text.InvalidIR as error:
        raise refusal(error.args[0].place, error.args[0].message) from None
