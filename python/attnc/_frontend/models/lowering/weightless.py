"""Splits a large MLIR file into its weights and the rest. MLIR does the copying, so Python never holds them."""

import math
from contextlib import suppress

from iree.compiler import ir, passmanager

from attn_passes.conversion.text.source import Source as Text
from attn_passes.limits import read_source
from attnc._frontend.models.archive import LARGEST_INLINE_BYTES, SCOPE, is_weight
from attnc._frontend.models.weights import builtin_type, load_weight, to_bytecode
from attnc._runtime.compiler.job import Source

_CONSTANTS = {
    "arith.constant": "value",
    "stablehlo.constant": "value",
    "torch.vtensor.literal": "value",
    "torch.operator": "torch.onnx.value",
}


def without_weights(source: Source, archive: str) -> bytes:
    with ir.Context() as context:
        context.allow_unregistered_dialects = True
        try:
            module = _parse(source)
        except ir.MLIRError as error:
            raise ValueError(f"{source.name}: {error}") from None
        _export_weights(module.operation, archive)
        return to_bytecode(module.operation)


def _parse(source: Source) -> ir.Module:
    """MLIR reads a file by itself if it can. A byte order mark and the attention ops' own syntax need `Text`."""
    if not (data := source.data):
        with suppress(ir.MLIRError):
            return ir.Module.parseFile(source.name)
        with open(source.name, "rb") as file:
            data = read_source(source.name, file)
    return ir.Module.parse(Text(data, source.name).for_mlir)


def _export_weights(module: ir.Operation, path: str) -> None:
    constants: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if (key := _CONSTANTS.get(op.name)) and key in op.attributes and _is_weight(op.attributes[key], op.result.type):
            constants.append(op)
        return ir.WalkResult.ADVANCE

    module.walk(visit)
    for number, op in enumerate(constants):
        with ir.InsertionPoint(op), op.location:
            contents = op.attributes[_CONSTANTS[op.name]]
            op.result.replace_all_uses_with(load_weight(module, f"attnc_weight_{number}", op.result.type, contents))
        op.erase()
    export = (
        f'builtin.module(iree-io-export-parameters{{path="{SCOPE}={path}" minimum-size={LARGEST_INLINE_BYTES + 1}}})'
    )
    passmanager.PassManager.parse(export).run(module)


def _is_weight(contents: ir.Attribute, type_: ir.Type) -> bool:
    if isinstance(contents, ir.DenseElementsAttr) and contents.is_splat:
        return False
    stored = builtin_type(type_)
    # A global of a signless type cannot hold torch's signed integers.
    if not isinstance(stored, ir.RankedTensorType) or contents.type != stored:
        return False
    elements = math.prod(stored.shape)
    return is_weight(elements, elements * getattr(stored.element_type, "width", 64) // 8)
