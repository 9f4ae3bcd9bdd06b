"""Copies without which IREE would give wrong numbers, or fail."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, TensorType, i8
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import element_of, shape_of
from attn_passes.build.insertion import before, upstream
from attn_passes.build.linalg import dynamic_sizes, generic, sizes_of, unfused
from attn_passes.build.tensors import empty
from attn_passes.build.values import select
from attn_passes.conversion.text.attributes import Verbatim
from attn_passes.transforms.contractions.matching import adds_a_product
from attn_passes.transforms.recognise.elements import Loops

_RESHAPES = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape")
_FLAG = "attnc_one"
_LOOPS = ("linalg.generic", "linalg.broadcast", "linalg.transpose")
_VIEWS = (*_RESHAPES, "tensor.extract_slice")


def protect_updates(module: ModuleOp) -> None:
    """IREE updates a tensor in place, and overlooks two cases in which its old values are still needed."""
    for op in list(module.walk()):
        for number in _targets_of(op):
            with before(op):
                if name_of(op) != "iree_linalg_ext.sort":
                    _copy_what_reads_the_target(op, number, module)
                _make_the_target_its_own(op, number, module)


def _targets_of(op: Operation) -> Sequence[int]:
    """The numbers of the operands that it updates."""
    numbers = range(len(op.operands))
    targets = {"tensor.insert_slice": [1], "iree_linalg_ext.scatter": numbers[-1:], "iree_linalg_ext.sort": numbers}
    return targets.get(name_of(op), ()) if op.results else ()


def _copy_what_reads_the_target(op: Operation, target: int, module: ModuleOp) -> None:
    """In `x[1:] = x[:-1]`, one kernel would read the memory that it is overwriting."""
    written = _sources(op.operands[target], _may_share_memory)
    for number, operand in enumerate(op.operands[:target]):
        if written & _sources(operand, lambda _: True):
            op.operands[number] = _hidden(_opaque_copy(operand, module, threshold=-1))


def _make_the_target_its_own(op: Operation, target: int, module: ModuleOp) -> None:
    """A tensor from a kernel without inputs, as of zeros, would change for all its users. So that kernel gets one."""
    sources = _sources(op.operands[target], lambda maker: name_of(maker) in _VIEWS)
    if any(name_of(source.owner) in _LOOPS for source in sources):
        op.operands[target] = _opaque_copy(op.operands[target], module)


def copy_sliced_factors(module: ModuleOp) -> None:
    """On a CPU, a matmul of a slice, such as each sequence's first token, would lay it out on the stack, and fail."""
    for op in list(module.walk()):
        if Loops.of(op) and op.regions and adds_a_product(op):
            factor = op.operands[0]
            sources = _sources(factor, lambda maker: name_of(maker) in _RESHAPES)
            if any(name_of(source.owner) == "tensor.extract_slice" for source in sources):
                with before(op):
                    op.operands[0] = unfused(factor)


def _sources(tensor: SSAValue, is_crossed: Callable[[Operation], bool]) -> set[SSAValue]:
    """It, and the tensors that it comes from by way of such ops."""
    found, waiting = set(), [tensor]
    while waiting:
        value = waiting.pop()
        if value not in found and isinstance(value.type, TensorType) and name_of(value.owner) != "tensor.empty":
            found.add(value)
            if isinstance(value.owner, Operation) and is_crossed(value.owner):
                waiting += [operand for op in value.owner.walk() for operand in op.operands]
    return found


def _may_share_memory(op: Operation) -> bool:
    """With its operand. IREE may find that an elementwise op changes nothing."""
    loops = Loops.of(op)
    return not loops.reduces if loops else name_of(op) in (*_VIEWS, *_LOOPS)


def _opaque_copy(tensor: SSAValue, module: ModuleOp, threshold: int = 0) -> SSAValue:
    """IREE drops any copy that it can tell is one. This selects each element on a flag that it cannot see.

    It merges two copies of one tensor unless they differ in the `threshold` that the flag exceeds.
    """
    flag_type, dims = TensorType(i8, []), tuple(range(len(shape_of(tensor.type))))
    if not any(op.properties.get("sym_name") == StringAttr(_FLAG) for op in module.body.ops):
        with before(next(iter(module.body.ops))):
            upstream(
                "util.global",
                sym_name=StringAttr(_FLAG),
                sym_visibility=StringAttr("private"),
                type=flag_type,
                initial_value=Verbatim(f"dense<1> : {flag_type}"),
                inlining_policy=Verbatim("#util.inline.never"),
            )
    [flag] = upstream("util.global.load", [], [flag_type], (), **{"global": SymbolRefAttr(_FLAG)}).results
    out = Indexed(empty(sizes_of(tensor), element_of(tensor.type)), dims)
    inputs = [Indexed(tensor, dims), Indexed(flag, ())]
    return generic(inputs, out, lambda element, one, blank: select(one > threshold, element, blank))


def _hidden(value: SSAValue) -> SSAValue:
    """The same value, of which IREE knows only the sizes."""
    [result] = upstream("util.optimization_barrier", [value], [value.type]).results
    sizes = dynamic_sizes(value)
    return upstream("flow.tensor.tie_shape", [result, *sizes], [value.type]).results[0] if sizes else result
