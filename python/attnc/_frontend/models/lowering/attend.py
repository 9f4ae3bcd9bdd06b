"""Builds what `attnc.attention` would compile, in the middle of a model."""

from collections.abc import Mapping
from typing import Any

from xdsl.ir import SSAValue

from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.values import Val
from attn_passes.transforms.fold.reshapes import cast_to, with_unit_axes, without_axes
from attnc._frontend import key_indices
from attnc._frontend.build import AttentionBuilder
from attnc._frontend.checks import mismatch
from attnc._frontend.options import BROADCAST, OPTIONS, SMALL
from attnc._frontend.signature import Parameter
from attnc._frontend.tracing import Graph
from attnc._frontend.variant import input_axes, is_per_token, key_names, kind_of, variant_of
from attnc.description import PER_TOKEN, Attention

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
    for name in ("k_scale", "v_scale"):
        if name in arrays and _has_token_axes(shape_of(arrays[name].type), shape_of(k.type)):
            options[name] = PER_TOKEN
    if key_indices.NAME in arrays and key_indices.heads_in(shape_of(arrays[key_indices.NAME].type)) > max(kv_heads, 1):
        options[key_indices.NAME] = "heads"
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
        if parameter.name in BROADCAST:
            parameter, tensor = _without_broadcast_axes(parameter, tensor)
        elif len(shape_of(tensor.type)) != len(axes):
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


def _has_token_axes(scale: tuple[int, ...], keys: tuple[int, ...]) -> bool:
    """A dynamic size counts as one of several elements."""
    return is_per_token(*(tuple(2 if size == DYNAMIC else size for size in shape) for shape in (scale, keys)))


def _without_broadcast_axes(parameter: Parameter, tensor: SSAValue) -> tuple[Parameter, SSAValue]:
    axes, shape = list(map(str, parameter.axes or ())), shape_of(tensor.type)
    if parameter.name != "mask" and parameter.is_per_key and len(shape) > len(axes) and shape[-1] == 1:
        return _without_broadcast_axes(parameter, without_axes(tensor, [len(shape) - 1]))
    if set(shape[: -len(axes)]) - {1}:
        raise ValueError(mismatch(parameter.name, tensor.type, f"the axes {axes}"))
    stay = 2 if parameter.name == key_indices.NAME else 0  # The op wants the lists' rows and places, however few.
    tensor = with_unit_axes(tensor, range(stay - len(shape)))
    sizes = shape_of(tensor.type)[: len(shape_of(tensor.type)) - stay]
    kept = [axis for axis, size in zip(reversed(axes[: len(axes) - stay]), reversed(sizes), strict=False) if size != 1]
    dropped = tuple(axis for axis in axes[: len(axes) - stay] if axis not in kept)
    tensor = without_axes(tensor, [axis for axis, size in enumerate(sizes) if size == 1])
    return parameter._replace(dropped=dropped), tensor
