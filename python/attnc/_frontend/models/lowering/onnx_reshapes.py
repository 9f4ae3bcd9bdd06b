"""Reshape and Expand to dynamic sizes, as `onnx_graph` writes them: with a formula for each size.

IREE's own lowerings guess which dynamic axes are 1, and then fail or give wrong numbers.
"""

from xdsl.dialects.builtin import ModuleOp, TensorType, i64
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import upstream
from attn_passes.build.linalg import generic
from attn_passes.build.tensors import empty
from attn_passes.build.values import Int, value_of
from attn_passes.transforms.fold.reshapes import cast_to, without_axes
from attnc._frontend.models.lowering.guards import evaluate
from attnc._frontend.models.lowering.torch_attention import take_ops


def take_reshapes(module: ModuleOp) -> None:
    take_ops(module, {"onnx.AttncReshape": _reshape, "onnx.AttncExpand": _expand})


def _sizes(op: Operation, measured: tuple[SSAValue, ...]) -> list[Int]:
    formulas = [formula.data for formula in op.attributes["torch.onnx.sizes"]]  # type: ignore[attr-defined]
    return [int(formula) if formula.isdigit() else evaluate(formula, measured.__getitem__) for formula in formulas]


def _static(sizes: list[Int]) -> list[int]:
    return [size if isinstance(size, int) else DYNAMIC for size in sizes]


def _reshape(op: Operation, source: SSAValue, *measured: SSAValue) -> list[SSAValue]:
    sizes = _sizes(op, measured)
    shape = upstream(
        "tensor.from_elements", [value_of(size, i64).ssa for size in sizes], [TensorType(i64, [len(sizes)])]
    )
    return list(
        upstream(
            "tensor.reshape", [source, *shape.results], [TensorType(element_of(source.type), _static(sizes))]
        ).results
    )


def _expand(op: Operation, source: SSAValue, *measured: SSAValue) -> list[SSAValue]:
    sizes, shape = _sizes(op, measured), shape_of(source.type)
    dims = tuple(range(len(sizes)))
    kept = tuple(dim for dim, size in zip(dims[len(dims) - len(shape) :], shape, strict=True) if size != 1)
    source = without_axes(source, [axis for axis, size in enumerate(shape) if size == 1])
    source = cast_to(source, [_static(sizes)[dim] for dim in kept])
    return [
        generic([Indexed(source, kept)], Indexed(empty(sizes, element_of(source.type)), dims), lambda value, _: value)
    ]
