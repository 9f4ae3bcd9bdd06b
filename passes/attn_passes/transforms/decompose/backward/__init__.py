"""Turns attn.attention_backward into grids. With P the weights, and the weight region left out:

    δ = rowsum(dO ∘ O) − dLSE      dS = P ∘ (dO Vᵀ − δ), pulled back through the score code
    dQ = scale · dS K              dK = scale · dSᵀ Q              dV = Pᵀ dO

Each element of dQ, dK and dV is summed in one order, so every run gives the same bits.

spaces.py       how the grids are cut: like the forward one, or with queries and keys exchanged
statistics.py   δ and what else is kept for each query; the sinks' gradient
addends.py      how a matmul adds those to its columns
scores.py       P and dS of one tile
products.py     dQ, dK and dV
one_sweep.py    all three from one grid
kept_ds.py      dQ from the dS that the grid over keys stores, where strips.py says
listed_ds.py    the same under a `visible` region, where slots.py says
shares.py       their sum, where a walk was split to occupy the machine
learned/        the gradients of a mask and of captured tensors
"""

from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_passes.build.tensors import assert_sizes_agree
from attn_passes.transforms.decompose.backward.kept_ds import keeps_ds, with_kept_ds
from attn_passes.transforms.decompose.backward.learned import learned_gradients, survey_for
from attn_passes.transforms.decompose.backward.listed_ds import keeps_listed_ds, with_listed_ds
from attn_passes.transforms.decompose.backward.one_sweep import in_one_sweep, takes_one_sweep
from attn_passes.transforms.decompose.backward.products import input_gradients
from attn_passes.transforms.decompose.backward.scores import Sweeps


def decompose_backward(op: AttentionBackwardOp) -> list[SSAValue]:
    assert_sizes_agree(op)
    sweeps, wanted = Sweeps(op), op.wanted()
    survey = survey_for(sweeps)
    if takes_one_sweep(op):
        found = in_one_sweep(sweeps)
    elif keeps_listed_ds(op):
        found = with_listed_ds(sweeps)
    else:
        found = with_kept_ds(sweeps) if keeps_ds(op) else input_gradients(sweeps, survey)
    if "sinks" in wanted:
        found["sinks"] = sweeps.statistics.sink_gradient()
    learned = [] if "mask" in found else learned_gradients(sweeps, survey)
    if "mask" in wanted and "mask" not in found:
        found["mask"] = learned.pop(0)
    return [*(found[name] for name in wanted), *learned]
