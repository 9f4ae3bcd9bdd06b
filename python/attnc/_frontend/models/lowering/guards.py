"""Turns the conditions that a model was exported for into assertions, which hold in any runtime."""

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.base import OpError
from attn_passes.build.insertion import before, upstream
from attn_passes.build.tensors import size_of
from attn_passes.build.values import Val, cast, compare, constant, elementwise, maximum, minimum, value_of
from attnc._frontend.models import GUARDS
from attnc._frontend.models.lowering.torch_values import plain

_floor_divide = partial(elementwise, "arith.floordivsi")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: a - _floor_divide(a, b) * b,
    ast.USub: lambda a: 0 - a,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Not: lambda a: a ^ True,
    ast.Eq: partial(compare, "eq"),
    ast.NotEq: partial(compare, "ne"),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def assert_guards(module: ModuleOp) -> None:
    for function in module.body.ops:
        for code, message in function.attributes.pop(GUARDS, ()):  # type: ignore[union-attr]
            body = function.regions[0].block
            assert isinstance(body.first_op, Operation)
            with before(body.first_op):
                try:
                    holds = evaluate(code.data, partial(_argument, body))
                except NotImplementedError:
                    raise OpError(function, f"{message.data}, which attnc cannot check") from None
                upstream("cf.assert", [holds.ssa], msg=message)


def _argument(body: Block, number: int) -> SSAValue:
    return plain(body.args[number], body.last_op)  # type: ignore[arg-type,no-any-return]


def evaluate(code: str, argument: Callable[[int], SSAValue]) -> Val:
    """Inserts the ops of a Python expression over sizes such as "arg0.size()[1]"."""
    return _evaluate(ast.parse(code, mode="eval").body, argument)


def _evaluate(node: ast.expr, argument: Callable[[int], SSAValue]) -> Val:
    def apply(function: Callable[..., Any], *operands: ast.expr) -> Val:
        values = [_evaluate(operand, argument) for operand in operands]
        return reduce(function, values) if len(values) > 1 else function(*values)  # type: ignore[no-any-return]

    match node:
        case ast.Constant(int(number)):
            return constant(number, i64)
        case ast.Subscript(ast.Call(ast.Attribute(ast.Name(name), "size")), ast.Constant(int(axis))):
            return cast(value_of(size_of(argument(int(name.removeprefix("arg"))), axis)), i64)
        case ast.Call(ast.Name("min" | "max" as name), operands):
            return apply(minimum if name == "min" else maximum, *operands)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], operand)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], left, right)
        case ast.BoolOp(op, operands):
            return apply(_OPERATORS[type(op)], *operands)
    raise NotImplementedError
