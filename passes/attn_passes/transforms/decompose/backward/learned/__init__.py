"""The gradients of a mask and of the tensors that score code reads, with the same bits on every run.

reads.py         which dimensions each read's position follows
aligned.py       walks along which the positions stay the same, so that terms add up in registers first
masks.py         a mask, whose elements each belong to one such walk
tables.py        any other tensor. Items share its elements, so their terms are added as integers.
survey.py        for those, finds the size of each row's terms beside dQ, and δ more exactly
fixed_point.py   the integers' units, and the sums in them
elementwise.py   the small grids around the walks
"""

from xdsl.ir import SSAValue

from attn_passes.transforms.decompose.backward.learned.masks import has_own_walks, mask_gradient
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.learned.tables import table_gradients
from attn_passes.transforms.decompose.backward.scores import Sweeps


def survey_for(sweeps: Sweeps) -> Survey | None:
    """None if no tensor is treated as a table."""
    op = sweeps.op
    masks = [op.indexed()["mask"].value] if "mask" in op.wanted() and not has_own_walks(op) else []
    return Survey(sweeps, [*masks, *op.captured]) if masks or op.captured else None


def learned_gradients(sweeps: Sweeps, survey: Survey | None) -> list[SSAValue]:
    """The mask's if it is wanted, and then each captured tensor's."""
    masks = [mask_gradient(sweeps)] if "mask" in sweeps.op.wanted() and has_own_walks(sweeps.op) else []
    return masks + (table_gradients(sweeps, survey) if survey else [])
