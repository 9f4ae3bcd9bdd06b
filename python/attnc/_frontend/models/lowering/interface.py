"""What a caller must know of a module: its functions, the arguments that they update, and its external parameters."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, IntegerAttr, ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import before, replace, upstream
from attn_passes.build.values import INDEX
from attn_passes.conversion.text.attributes import Verbatim, unquoted
from attn_passes.conversion.text.scanner import STRING
from attnc._frontend.models import RESULT_STORAGE, UPDATES
from attnc._frontend.models.archive import SCOPE
from attnc._frontend.models.lowering.torch_values import builtin_type
from attnc._frontend.signature import Parameter, Signature

_TORCH_SCALARS = {"!torch.int": "i64", "!torch.float": "f64", "!torch.bool": "i1"}
_PARAMETER = re.compile(rf"#\w+\.parameter\.named<(?:({STRING})::)?({STRING})[^>]*> : tensor<((?:\d+x)*)\D+(\d+)")


def public_functions(module: ModuleOp) -> dict[str, Operation]:
    functions = {}
    for op in module.body.ops:
        details = op.attributes | op.properties
        name, visibility = details.get("sym_name"), details.get("sym_visibility", StringAttr("public"))
        if visibility == StringAttr("public") and isinstance(name, StringAttr) and "function_type" in details:
            functions[name.data] = op
    return functions


def signature_of(function: Operation) -> Signature:
    type_ = function.properties["function_type"]
    assert isinstance(type_, FunctionType)
    return Signature(
        tuple(_parameter(f"arg{number}", argument) for number, argument in enumerate(type_.inputs)),
        tuple(_parameter(f"result{number}", result) for number, result in enumerate(type_.outputs)),
    )


def _parameter(name: str, type_: Attribute) -> Parameter:
    unsigned = re.search(r"[x,<]ui(\d+)>$", str(type_))
    type_ = builtin_type(type_) or type_
    if not isinstance(type_, TensorType):
        return Parameter(name, _TORCH_SCALARS.get(str(type_), str(type_)), None)
    axes = tuple(None if size == DYNAMIC else size for size in shape_of(type_))
    return Parameter(name, f"uint{unsigned[1]}" if unsigned else str(element_of(type_)), axes)


def external_parameters(module: ModuleOp) -> Iterator[tuple[str, str, int]]:
    """The scope, name and size in bytes of each tensor that the module leaves to a file."""
    for op in module.walk():
        for attribute in (op.properties.get("initial_value"), op.properties.get("value")):
            if attribute is not None and (found := _PARAMETER.match(str(attribute))):
                scope, name, shape, bits = found.groups('""')
                elements = math.prod(map(int, shape.split("x")[:-1]))
                yield unquoted(scope), unquoted(name), elements * (8 if bits == "1" else int(bits)) // 8


def has_mutable_globals(module: ModuleOp) -> bool:
    return any("is_mutable" in op.properties for op in module.body.ops)


# An argument that a function updates in place is a value like any other, and its new value is one more result.


def updates_of(function: Operation) -> list[int]:
    """The numbers of those arguments, in the order of the function's last results."""
    numbers: Any = function.attributes.get(UPDATES, ())
    return [number.value.data for number in numbers]


def return_mutable_tensors(function: Operation) -> None:
    """Brings the torch dialect's own way to say it, with `!torch.tensor` and overwrites, into that form."""
    for body in list(function.regions[0].blocks)[:1]:
        mutable = [argument for argument in body.args if str(argument.type).startswith("!torch.tensor<")]
        values = {argument.index: _last_value(argument) for argument in mutable}
        updated = {number: value for number, value in values.items() if value is not body.args[number]}
        if mutable and (end := body.last_op):
            end.operands = [*end.operands, *updated.values()]
            function.properties["function_type"] = FunctionType.from_lists(body.arg_types, end.operand_types)
            mark_updates(function, list(updated))
            function.properties.pop("res_attrs", None)


def _last_value(mutable: Any) -> SSAValue:
    value = argument = Rewriter.replace_value_with_new_type(mutable, Verbatim(str(mutable.type).replace(".", ".v", 1)))
    users = {use.operation for use in argument.uses}
    for op in [op for op in mutable.block.ops if op in users]:
        if name_of(op) == "torch.copy.to_vtensor":
            replace(op, [value])
        elif name_of(op) == "torch.overwrite.tensor.contents":
            value = op.operands[0]
            Rewriter.erase_op(op)
        else:
            raise OpError(op, "uses a mutable tensor, which attnc can only read whole or overwrite whole")
    return value


def mark_updates(function: Operation, numbers: list[int]) -> None:
    function.attributes[UPDATES] = ArrayAttr(IntegerAttr(number, INDEX) for number in numbers)


def protect_arguments(module: ModuleOp) -> None:
    """IREE may write over an argument after its last use. So each that is not updated gets one more, at the end."""
    for function in public_functions(module).values():
        for block in function.regions[0].blocks:
            if (end := block.last_op) and name_of(end).endswith(".return"):
                for argument in function.regions[0].blocks[0].args:
                    if isinstance(argument.type, TensorType) and argument.index not in updates_of(function):
                        with before(end):
                            upstream("util.optimization_barrier", [argument], [argument.type])


def take_storage_for_results(module: ModuleOp) -> None:
    """Gives functions more arguments: the caller's memory for each result whose size is known now.

    On a GPU, that saves a copy and a second wait. The new value of a large argument is more likely in place already.
    Only a module with an archive of ours may be changed so, since it is compiled again to be saved.
    """
    if not any(scope == SCOPE for scope, _, _ in external_parameters(module)):
        return
    for function in public_functions(module).values():
        type_, blocks = function.properties["function_type"], function.regions[0].blocks
        assert isinstance(type_, FunctionType)
        first_update = len(type_.outputs) - len(updates_of(function))
        numbers = [
            number
            for number, result in enumerate(type_.outputs)
            if isinstance(result, TensorType) and all(size > 0 for size in shape_of(result))
            if number < first_update or math.prod(shape_of(result)) == 1
        ]
        for _ in numbers:
            blocks[0].insert_arg(Verbatim("!hal.buffer"), len(blocks[0].args))
        marks = [DictionaryAttr({"iree.abi.output": IntegerAttr(number, INDEX)}) for number in numbers]
        old_marks: Any = function.properties.get("arg_attrs", [DictionaryAttr({})] * len(type_.inputs))
        function.properties["arg_attrs"] = ArrayAttr([*old_marks, *marks])
        function.properties["function_type"] = FunctionType.from_lists(blocks[0].arg_types, type_.outputs.data)
        function.attributes["iree.reflection"] = DictionaryAttr({RESULT_STORAGE: StringAttr(json.dumps(numbers))})
