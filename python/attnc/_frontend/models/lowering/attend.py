"""Builds what `attnc.attention` would compile, in the middle of a model."""

from collections.abc import Mapping
from typing import Any

from xdsl.ir import SSAValue

from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.values import Val
from attn_passes.transforms.fold.reshapes import cast_to, without_axes
from attnc._frontend.build import AttentionBuilder
from attnc._frontend.checks import mismatch
from attnc._frontend.options import BROADCAST, OPTIONS, SMALL
from attnc._frontend.tracing import Graph
from attnc._frontend.variant import input_axes, key_names, kind_of, variant_of
from attnc.description import Attention

_FLAGS = [name for name in SMALL if name in OPTIONS]


def attend(
    q: SSAValue,
    k: SSAValue,
    v: SSAValue,
    arrays: Mapping[str, SSAValue],
    graphs: Mapping[str, Graph],
    is_attnc_call: bool = False,
    **options: Any,
) -> list[SSAValue]:
    """`arrays` and `options` are named as in a call. A bad one raises ValueError or TypeError."""
    kind = kind_of(arrays)
    query_axes, key_axes = input_axes(kind, options.get("layout", "bhsd"), "q_offsets" in arrays)
    heads, kv_heads = shape_of(q.type)[query_axes.index("heads")], shape_of(k.type)[key_axes.index("kv_heads")]
    depth, width = max(shape_of(q.type)[-1], shape_of(k.type)[-1]), shape_of(v.type)[-1]
    if DYNAMIC in (depth, width):
        raise ValueError("the head size is dynamic, but attnc compiles it in")
    group = 1 if DYNAMIC in (heads, kv_heads) else heads // kv_heads
    options.update((name, True) for name in _FLAGS if name in arrays)
    description = Attention(
        depth,
        str(element_of(q.type)),
        v_head_dim=width,
        kv_dtype=str(element_of(k.type)),
        group_size=group,
        kind=kind,
        q_offsets=kind == "paged" and "q_offsets" in arrays,
        rope_head_dim=shape_of(arrays["q_rope"].type)[-1] if "q_rope" in arrays else None,
        mask="mask" in arrays and str(element_of(arrays["mask"].type)),
        **options,
    )
    variant = variant_of(description, graphs)
    tensors = dict(zip(("q", *key_names(kind)), (q, k, v), strict=True)) | dict(arrays)
    parameters = []
    for parameter in variant.signature.parameters:
        tensor, axes = tensors[parameter.name], parameter.axes or ()
        shape = shape_of(tensor.type)
        if parameter.name in BROADCAST and len(shape) <= len(axes):
            padded = (1,) * (len(axes) - len(shape)) + shape
            parameter = parameter._replace(
                dropped=tuple(str(it) for it, size in zip(axes, padded, strict=True) if size == 1)
            )
            tensor = without_axes(tensor, [axis for axis, size in enumerate(shape) if size == 1])
        elif len(shape) != len(axes):
            raise ValueError(mismatch(parameter.name, tensor.type, f"the axes {list(axes)}"))
        sizes = zip(parameter.kept_axes(), shape_of(tensor.type), strict=True)
        tensors[parameter.name] = cast_to(
            tensor, [it if isinstance(it, int) and size == DYNAMIC else size for it, size in sizes]
        )
        parameters.append(parameter)
    variant = variant._replace(signature=variant.signature._replace(parameters=tuple(parameters)))
    builder = AttentionBuilder(variant, {name: Val(it) for name, it in tensors.items()})
    if is_attnc_call:  # ONNX defines what attnc's own call refuses.
        builder.refuse_ambiguous_padding()
    return [it.ssa for it in builder.build()]
