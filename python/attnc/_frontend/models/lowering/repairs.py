"""Rewrites of what IREE would refuse or get wrong."""

import re

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, TensorType, bf16, f16, f32, i8, i32, i64
from xdsl.ir import Operation

from attn_dialect.base import OpError, name_of
from attn_dialect.types import element_of, shape_of
from attn_passes.build.insertion import before, replace, upstream
from attn_passes.build.linalg import sizes_of
from attn_passes.build.values import FLOAT_PREDICATES, Val, cast, clamp, value_of
from attn_passes.conversion.text.attributes import Verbatim
from attn_passes.conversion.text.from_mlir import RESOURCES
from attn_passes.conversion.text.scanner import STRING
from attnc._frontend.models.archive import LARGEST_INLINE_BYTES

_EQUAL_OR_UNORDERED = 8
_SMALL_RESOURCE = re.compile(rf'^ +({STRING}|[\w$.-]+): "0x.{{8}}(\w{{2,{2 * LARGEST_INLINE_BYTES}}})"', re.MULTILINE)
"""Its name, and its bytes in hexadecimal, which follow four that give their alignment."""


def spell_out_small_resources(module: ModuleOp) -> None:
    """IREE moves a small constant into its kernel, where it cannot convert a resource from bf16 or FP8."""
    contents = dict(_SMALL_RESOURCE.findall(str(module.attributes.get(RESOURCES, ""))))
    for op in module.walk() if contents else ():
        for attributes in (op.properties, op.attributes):
            for key, attribute in attributes.items():
                spelled = attribute.data if isinstance(attribute, Verbatim) else ""
                found = re.fullmatch(r"dense_resource<(.+)> : (tensor<.*(?:bf16|f8\w+)>)", spelled)
                if found and found[1] in contents:
                    attributes[key] = Verbatim(f'dense<"0x{contents[found[1]]}"> : {found[2]}')


def respell_parameters(module: ModuleOp) -> None:
    """Older releases of iree-turbine name a parameter in a way that IREE loads, but cannot build into a module."""
    for op in module.body.ops:
        if (spelled := str(op.properties.get("initial_value"))).startswith("#stream.parameter.named<"):
            op.properties["initial_value"] = Verbatim(spelled.replace("#stream.", "#flow.", 1))


def refuse_masks_as_indices(module: ModuleOp) -> None:
    """IREE's lowering would allocate memory without end. A torch module's are rewritten before they get here."""
    for op in module.walk():
        indices = op.operands[1].owner if name_of(op).startswith("torch.aten.index.Tensor") else None
        if isinstance(indices, Operation) and any(str(type_).endswith(",i1>") for type_ in indices.operand_types):
            raise OpError(op, "has a boolean mask as an index, which IREE cannot compile")


def make_nan_unequal(module: ModuleOp) -> None:
    """As the torch dialect is lowered, a NaN would equal everything."""
    for op in module.walk():
        if name_of(op) == "arith.cmpf" and op.properties["predicate"] == IntegerAttr(_EQUAL_OR_UNORDERED, i64):
            op.properties["predicate"] = IntegerAttr(FLOAT_PREDICATES["eq"], i64)


def convert_to_bytes_through_i32(module: ModuleOp) -> None:
    """As the torch dialect is lowered, a float becomes a uint8 by way of int8, which cannot hold 128 to 255."""
    for op in list(module.walk()):
        if name_of(op) == "arith.fptosi" and op.result_types[0] == i8:
            with before(op):
                replace(op, [cast(cast(Val(op.operands[0]), i32), i8).ssa])


def accumulate_in_f32(module: ModuleOp) -> None:
    """IREE sums a product of StableHLO in its result's type, where XLA takes f32. Nor does it know an `algorithm`.

    Without one, the operands keep all their bits, which is as precise as any algorithm.
    """
    for op in list(module.walk()):
        if name_of(op) in ("stablehlo.dot", "stablehlo.dot_general", "stablehlo.convolution"):
            op.properties.pop("algorithm", None)
            narrow = op.results[0].type
            if element_of(narrow) in (f16, bf16):
                with before(op):
                    wide = upstream(name_of(op), op.operands, [TensorType(f32, shape_of(narrow))], (), **op.properties)
                    replace(op, upstream("stablehlo.convert", wide.results, [narrow]).results)


def clamp_picked_rows(module: ModuleOp) -> None:
    """A gather of StableHLO clamps its indices. IREE leaves that out of one that picks whole rows."""
    for op in list(module.walk()):
        if name_of(op) == "tensor.extract" and len(op.operands) > 1 and name_of(op.parent_op()) == "linalg.generic":
            table, row = op.operands[:2]
            is_cast = isinstance(maker := row.owner, Operation) and name_of(maker).startswith("arith.index_cast")
            if is_cast and maker.operands[0].owner is op.parent:  # type: ignore[union-attr]
                with before(op):
                    op.operands[1] = value_of(clamp(Val(row), 0, sizes_of(table, [0])[0] - 1)).ssa
