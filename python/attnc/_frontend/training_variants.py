"""The signatures of a variant's two training passes, as `--attn-differentiate` makes them."""

from collections.abc import Mapping, Sequence

from attnc._frontend.checks import mismatch
from attnc._frontend.signature import Parameter, Signature
from attnc._frontend.variant import Training, Variant
from attnc.description import FP8_TYPES

BACKWARD_ARGUMENTS = ("out", "max", "sum", "d_out", "d_lse")
"""They follow the attention's own."""


def forward_variant(variant: Variant) -> Variant:
    signature = variant.signature._replace(results=(*variant.signature.results, *_saved(variant)))
    return variant._replace(signature=signature, training=Training("forward", variant.signature))


def backward_variant(
    variant: Variant, wrt: Sequence[str], shapes: Mapping[str, Sequence[int]] | None = None
) -> Variant:
    """`shapes` are those of the broadcast arguments among `wrt`: a gradient is summed over the axes of size 1."""
    check_differentiable(variant, wrt)
    parameters = tuple(_narrowed(it, (shapes or {}).get(it.name)) for it in variant.signature.parameters)
    primal = variant.signature._replace(parameters=parameters)
    numbers = tuple([it.name for it in parameters].index(name) for name in wrt)
    signature = primal._replace(
        parameters=(*parameters, primal.results[0], *_saved(variant), *map(_gradient, primal.results)),
        results=tuple(_gradient(parameters[number]) for number in numbers),
    )
    return variant._replace(signature=signature, training=Training("backward", primal, numbers))


def merge_backward_variant(variant: Variant) -> Variant:
    parts, merged = variant.signature.parameters, variant.signature.results
    return variant._replace(signature=Signature((*parts, *map(_gradient, merged)), tuple(map(_gradient, parts))))


def differentiable(variant: Variant) -> list[str]:
    return [
        it.name
        for it in variant.signature.parameters
        if it.axes is not None and it.type.startswith(("f", "bf")) and not it.name.startswith(("v_scale", "mask_mod"))
    ]


def check_differentiable(variant: Variant, wrt: Sequence[str]) -> None:
    if variant.kind == "paged":
        raise NotImplementedError("attention over a paged cache has no backward pass: call it under torch.no_grad()")
    if any(it.type in FP8_TYPES for it in variant.signature.parameters[:3]):
        raise NotImplementedError("attention on FP8 has no backward pass: call it under torch.no_grad()")
    if any(parameter.name == "q_rope" for parameter in variant.signature.parameters):
        raise NotImplementedError("q_rope and k_rope have no backward pass: concatenate them to q and k")
    if "v_scale" in wrt:
        raise NotImplementedError("v_scale has no gradient: detach it, or multiply v or the output by it instead")
    known = differentiable(variant)
    if not wrt or not set(wrt) <= set(known) or len(set(wrt)) < len(wrt):
        raise ValueError(mismatch("wrt", tuple(wrt), f"one or more distinct names among {', '.join(known)}"))


def _saved(variant: Variant) -> list[Parameter]:
    group = variant.signature.group_size
    axes = (*(() if variant.kind == "varlen" else ("batch",)), "kv_heads", *((group,) if group > 1 else ()), "q_len")
    return [Parameter(name, "f32", axes) for name in ("max", "sum")]


def _gradient(of: Parameter) -> Parameter:
    return of._replace(name=f"d_{of.name}")


def _narrowed(parameter: Parameter, shape: Sequence[int] | None) -> Parameter:
    if shape is None or parameter.axes is None:
        return parameter
    sizes = zip(parameter.axes[::-1], (*shape[::-1], *[1] * len(parameter.axes)), strict=False)
    return parameter._replace(dropped=tuple(str(axis) for axis, size in sizes if size == 1)[::-1])
