"""Turns attn.attention_backward into grids. With P the weights, and the weight region left out:

    δ = rowsum(dO ∘ O) − dLSE      dS = P ∘ (dO Vᵀ − δ), pulled back through the score code
    dQ = scale · dS K              dK = scale · dSᵀ Q              dV = Pᵀ dO

Each element of dQ, dK and dV is summed in one order, so every run gives the same bits.

spaces.py       how the grids are cut: like the forward one, or with queries and keys exchanged
statistics.py   δ and what else is kept for each query; the sinks' gradient
scores.py       P and dS of one tile
products.py     dQ, dK and dV
shares.py       their sum, where a walk was split to occupy the machine
scattered.py    the gradients of a mask and of captured tensors
"""

from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_passes.build.tensors import assert_sizes_agree
from attn_passes.transforms.decompose.backward.products import input_gradients
from attn_passes.transforms.decompose.backward.scattered import scattered_gradients
from attn_passes.transforms.decompose.backward.scores import Sweeps


def decompose_backward(op: AttentionBackwardOp) -> list[SSAValue]:
    assert_sizes_agree(op)
    sweeps, wanted = Sweeps(op), op.wanted()
    found = input_gradients(sweeps)
    if "sinks" in wanted:
        found["sinks"] = sweeps.statistics.sink_gradient()
    masks = [op.indexed()["mask"].value] if "mask" in wanted else []
    summed = scattered_gradients(sweeps, [*masks, *op.captured])
    if masks:
        found["mask"] = summed.pop(0)
    return [*(found[name] for name in wanted), *summed]
