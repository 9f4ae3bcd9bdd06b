"""What the importers add to a module: loads of globals in place of its weights, and its guards."""

import io
import re

from iree.compiler import ir

from attnc._frontend.models import GUARDS
from attnc._frontend.models.archive import SCOPE


def builtin_type(type_: ir.Type) -> ir.Type:
    """The tensor type that a torch tensor type is lowered to."""
    if found := re.fullmatch(r"!torch\.vtensor<\[(.*)\],[su]?(\w+)>", str(type_)):
        return ir.Type.parse(f"tensor<{found[1].replace(',', 'x')}x{found[2]}>")
    return type_


def load_weight(module: ir.Operation, name: str, type_: ir.Type, contents: ir.Attribute | None = None) -> ir.Value:
    """Declares a global, and loads it at the insertion point. Without `contents`, it is the archive's entry `name`."""
    stored = builtin_type(type_)
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "type": ir.TypeAttr.get(stored),
        "initial_value": contents or ir.Attribute.parse(f'#flow.parameter.named<"{SCOPE}"::"{name}"> : {stored}'),
    }
    ir.Operation.create("util.global", attributes=attributes, ip=ir.InsertionPoint.at_block_begin(_body(module)))
    details = {"global": ir.FlatSymbolRefAttr.get(name), "is_immutable": ir.UnitAttr.get()}
    value = ir.Operation.create("util.global.load", [stored], attributes=details).result
    return value if stored == type_ else ir.Operation.create("torch_c.from_builtin_tensor", [type_], [value]).result


def _body(module: ir.Operation) -> ir.Block:
    return module.regions[0].blocks[0]


def mark_guards(function: ir.Operation, guards: list[tuple[str, str]]) -> None:
    pairs = [ir.ArrayAttr.get(list(map(ir.StringAttr.get, guard))) for guard in guards]
    function.attributes[GUARDS] = ir.ArrayAttr.get(pairs)


def to_bytecode(module: ir.Operation) -> bytes:
    data = io.BytesIO()
    module.write_bytecode(data)
    return data.getvalue()
