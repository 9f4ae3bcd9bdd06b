"""Tensors that have the axes of "bhsd" and lie in memory as "bshd", as most models give them to PyTorch's SDPA.

They take the kernels of "bshd", so that the output and the gradients lie in memory as they do. Launchers go by address,
so only the layouts are transposed. Views would add four nodes to autograd's graph.
"""

from typing import NamedTuple

from attnc._frontend.binding import DirectLauncher, Run, Values
from attnc._frontend.signature import Parameter, Signature
from attnc._frontend.variant import Variant
from attnc._runtime.launch.plan import Layout, swapped

AS_BSHD = "as bshd"
"""An option that asks for this. The call must have no other array with the axes of Q or of K, and no `out`."""
_TRANSPOSED = ("q", "k", "v", "out", "d_q", "d_k", "d_v", "d_out")


def as_compiled(variant: Variant, values: Values) -> Variant:
    if AS_BSHD not in values:
        return variant
    training = variant.training and variant.training._replace(primal=_signature(variant.training.primal))
    return variant._replace(signature=_signature(variant.signature), training=training)


class TransposingLauncher(NamedTuple):
    """Makes a launcher of "bshd" serve a `signature` of "bhsd"."""

    launcher: DirectLauncher
    signature: Signature

    def bind(self, layouts: list[Layout | None]) -> Run:
        pairs = zip(self.signature.parameters, layouts, strict=True)
        layouts = [it.transposed() if it and given.name in _TRANSPOSED else it for given, it in pairs]
        results = [number for number, result in enumerate(self.signature.results) if result.name in _TRANSPOSED]
        return self.launcher.bind(layouts, results)


def _signature(signature: Signature) -> Signature:
    parameters, results = (tuple(map(_parameter, side)) for side in (signature.parameters, signature.results))
    return signature._replace(parameters=parameters, results=results)


def _parameter(parameter: Parameter) -> Parameter:
    is_transposed = parameter.axes and parameter.name in _TRANSPOSED
    return parameter._replace(axes=swapped(parameter.kept_axes())) if is_transposed else parameter
