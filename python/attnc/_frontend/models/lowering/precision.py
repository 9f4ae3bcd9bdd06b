"""Normalisations and sums of 16-bit tensors. Their libraries work in f32 and round once; IREE would stay in 16 bits."""

import re

from xdsl.dialects.builtin import ModuleOp, TensorType, bf16, f16, f32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_passes.build.insertion import before, upstream
from attn_passes.build.linalg import mapped
from attn_passes.build.values import cast
from attn_passes.conversion.text.attributes import Verbatim
from attnc._frontend.models.lowering.torch_values import builtin_type, operator_name, plain

_WITH_DTYPE = r"torch\.aten\.((log_)?softmax|_safe_softmax|mean|(cum)?(sum|prod)|linalg_(vector_)?norm)(\.\w+)?"
"""Their last operand may ask for a type."""
_OTHERS = (
    r"torch\.aten\.(\w*norm(_\w+)?|_(log_)?softmax|var|var_mean|std|logsumexp|\w*avg_pool\dd|gelu|silu)(\.\w+)?",
    r"onnx\.(\w+Normalization|Reduce(Sum\w*|Mean|L\w+|Prod)|(Log)?Softmax|CumSum|\w*(Average|Lp)Pool|LRN|Gelu)",
)
_IN_F32 = re.compile("|".join([_WITH_DTYPE, *_OTHERS]))


def compute_in_f32(module: ModuleOp) -> None:
    for op in list(module.walk()):
        name = operator_name(op)
        if _IN_F32.fullmatch(name) and op.results and _narrow(op.results[0]):
            _widen(op, has_dtype=re.fullmatch(_WITH_DTYPE, name) is not None)


def _widen(op: Operation, has_dtype: bool) -> None:
    with before(op):
        operands = [_converted(value, f32, op) if _narrow(value) else value for value in op.operands]
        if has_dtype:
            operands[-1] = upstream("torch.constant.none", results=[Verbatim("!torch.none")]).results[0]
    op.operands = operands
    following = op.next_op
    assert following is not None
    for result in list(op.results):
        if narrow := _narrow(result):
            wide = Rewriter.replace_value_with_new_type(result, _with_element(result.type, f32))
            users = list(wide.uses)
            with before(following):
                rounded = _converted(wide, narrow.element_type, op)
            for use in users:
                use.operation.operands[use.index] = rounded


def _narrow(value: SSAValue) -> TensorType[Attribute] | None:
    type_ = builtin_type(value.type)
    return type_ if type_ and type_.element_type in (f16, bf16) else None


def _with_element(type_: Attribute, element: Attribute) -> Attribute:
    return Verbatim(f"{str(type_).rpartition(',')[0]},{element}>")


def _converted(value: SSAValue, element: Attribute, op: Operation) -> SSAValue:
    tensor = mapped(plain(value, op), lambda number: cast(number, element), element)
    return upstream("torch_c.from_builtin_tensor", [tensor], [_with_element(value.type, element)]).results[0]
