"""Brings a module of the torch, ONNX, stablehlo or linalg dialects to linalg, with its attention as `attn` ops.

Attention ops are taken before the dialect that has them is lowered, while `is_causal` and grouped heads still show.
What is spelled out is recognised afterwards, in linalg, where all the dialects look alike.
"""

from contextlib import suppress
from typing import NamedTuple

from iree.compiler import ir, passmanager
from xdsl.dialects.builtin import ModuleOp

from attn_dialect.base import name_of
from attn_passes.backends.iree import refusal
from attn_passes.conversion import text
from attn_passes.conversion.text.from_mlir import place_in
from attn_passes.transforms.recognise import may_hold_softmax, recognise
from attnc._frontend.models.lowering import copies, interface, repairs
from attnc._frontend.models.lowering.constants import hide_constants, reveal_constants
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
_BLAMES_AN_ARGUMENT = tuple(
    f"failed to legalize operation 'torch.{name}" for name in ("constant.", "prim.ListConstruct")
)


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
    module, left = _to_linalg(module, has_state=bool(updates) or needs.has_mutable_globals)
    for name, function in interface.public_functions(module).items():
        if name in updates:
            interface.mark_updates(function, updates[name])  # Lowering drops the mark, and `ir()` must keep it.
    return Lowered(module, signatures, left, needs.to_files())


def _to_linalg(module: ModuleOp, has_state: bool) -> tuple[ModuleOp, list[str]]:
    assert_guards(module)
    compute_in_f32(module)
    repairs.spell_out_small_resources(module)
    repairs.respell_parameters(module)
    if any("torch.onnx_meta.opset_version" in op.attributes for op in module.body.ops):
        take_reshapes(module)
        take_onnx_attention(module)
        hide_constants(module)
        module = _lowered(module, "torch-onnx-to-torch-backend-pipeline")
    dialects = {name_of(op).partition(".")[0] for op in module.walk()}
    if is_torch := dialects & {"torch", "torch_c"}:
        repairs.refuse_masks_as_indices(module)
        take_torch_attention(module)
        hide_constants(module)
        module = _lowered(module, "torch-to-iree{emit-async-entry-points=false}")
        reveal_constants(module)
        repairs.make_nan_unequal(module)
        repairs.convert_to_bytes_through_i32(module)
    if dialects & {"stablehlo", "chlo"}:
        repairs.accumulate_in_f32(module)
        module = _lowered(module, "iree-stablehlo-input-transformation-pipeline")
        repairs.clamp_picked_rows(module)
    left = []
    if is_torch or may_hold_softmax(module):
        module = text.run_upstream(module, f"inline,{_TIDY}")
    if may_hold_softmax(module):
        left = [f"{text.Place.of(op)}: {reason}" for op, reason in recognise(module)]
        module = text.run_upstream(module, _TIDY)
    if is_torch:  # StableHLO clamps an index instead.
        check_indices(module, has_state)
    copies.protect_updates(module)
    copies.copy_sliced_factors(module)
    return module, left


def _lowered(module: ModuleOp, pipeline: str) -> ModuleOp:
    try:
        return text.run_upstream(module, pipeline)
    except text.InvalidIR as error:
        place, message = error.args[0].place, error.args[0].message
        if message.startswith(_BLAMES_AN_ARGUMENT):
            place, message = _first_left_by(pipeline, module) or (place, message)
        raise refusal(place, message) from None


def _first_left_by(pipeline: str, module: ModuleOp) -> tuple[text.Place, str] | None:
    """The place of the op that could not be lowered, and IREE's message for it."""
    parsed = text.to_mlir(module)
    with suppress(ir.MLIRError):
        passmanager.PassManager.parse(f"builtin.module({pipeline})", parsed.context).run(parsed.operation)
    left = []

    def note(op: ir.Operation) -> ir.WalkResult:
        if op.name.startswith(("torch.aten.", "torch.prims.", "torch.operator")) and "vtensor" in str(op.results.types):
            left.append((place_in(str(op.location)), f"failed to legalize operation '{op.name}'"))
        return ir.WalkResult.ADVANCE

    parsed.operation.walk(note)
    return left[0] if left else None
